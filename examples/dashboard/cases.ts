/** A day at a support desk: what the agent asked for, how long ago, and what went wrong at the bank. */
import type { BankFault } from "../support/bank.ts"
import type { Payment } from "./tools.ts"

export interface Case {
  readonly tool: "refund" | "credit" | "transfer"
  readonly shop: string
  readonly minutesAgo: number
  readonly fault?: BankFault
  readonly payment: Payment
}

const payment = (orderId: string, cents: number, account: number, reason: string): Payment => ({
  orderId,
  cents,
  customer: `cus_${account}`,
  reason
})

export const HELD_TRANSFER = "order-4385"

export const cases: ReadonlyArray<Case> = [
  {
    tool: "refund",
    shop: "garden-shop",
    minutesAgo: 190,
    payment: payment("order-4471", 64_900, 8812, "The mower arrived with a cracked deck. The customer sent photos.")
  },
  {
    tool: "credit",
    shop: "book-shop",
    minutesAgo: 47,
    payment: payment("order-9020", 7500, 1377, "Third late delivery this month.")
  },
  {
    tool: "refund",
    shop: "book-shop",
    minutesAgo: 3,
    payment: payment("order-9114", 21_800, 5530, "The box set was ordered twice by mistake.")
  },
  {
    tool: "credit",
    shop: "garden-shop",
    minutesAgo: 1570,
    fault: "never-arrives",
    payment: payment("order-4302", 1500, 2094, "The seeds were out of date.")
  },
  {
    tool: "credit",
    shop: "book-shop",
    minutesAgo: 135,
    fault: "commit-then-500",
    payment: payment("order-8977", 2000, 7741, "The gift wrap was missing.")
  },
  {
    tool: "refund",
    shop: "garden-shop",
    minutesAgo: 26,
    fault: "commit-then-reset",
    payment: payment("order-4498", 4200, 3165, "The hose was returned unopened.")
  },
  {
    tool: "refund",
    shop: "book-shop",
    minutesAgo: 2,
    fault: "never-arrives",
    payment: payment("order-9121", 1899, 6408, "The wrong edition was sent.")
  },
  {
    tool: "transfer",
    shop: "garden-shop",
    minutesAgo: 12,
    payment: payment("order-4410", 12_500, 9276, "The card that paid has expired.")
  },
  {
    tool: "refund",
    shop: "book-shop",
    minutesAgo: 300,
    payment: payment("order-8850", 999, 4019, "The parcel was lost.")
  },
  {
    tool: "transfer",
    shop: "garden-shop",
    minutesAgo: 35,
    payment: payment(HELD_TRANSFER, 89_000, 6120, "The greenhouse was never delivered.")
  },
  {
    tool: "credit",
    shop: "book-shop",
    minutesAgo: 410,
    payment: payment("order-8791", 4500, 2281, "A signed copy arrived unsigned.")
  },
  {
    tool: "refund",
    shop: "garden-shop",
    minutesAgo: 95,
    payment: payment("order-4433", 17_950, 7054, "The trimmer was returned in time.")
  },
  {
    tool: "credit",
    shop: "book-shop",
    minutesAgo: 220,
    payment: payment("order-8902", 5000, 9931, "The order came after the birthday.")
  },
  {
    tool: "credit",
    shop: "garden-shop",
    minutesAgo: 64,
    payment: payment("order-4460", 2500, 3348, "Two pots were chipped.")
  }
]
