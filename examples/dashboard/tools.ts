/** Three ways in which a shop's agent pays a customer, all through one bank. */
import { Effect, Schema } from "effect"
import { Classify, Tool, Verdict } from "effect-triage"
import type { Bank } from "../support/bank.ts"

export const Payment = Schema.Struct({
  orderId: Schema.String,
  cents: Schema.Int,
  customer: Schema.String,
  reason: Schema.String
})

export type Payment = typeof Payment.Type

const Receipt = Schema.Struct({
  receipt: Schema.String.check(Schema.isPattern(/^R-\d+$/, { message: "A receipt looks like R-12." })).annotate({
    description: "As the bank's ledger shows it, such as R-12."
  })
})

const dollars = (cents: number) => `$${(cents / 100).toFixed(2)}`

const inCents = { window: "24 hours", amount: ({ cents }: Payment) => cents } as const

/** Refunds by card and by transfer share this total, across all shops. */
const refunded = { ...inCents, name: "refunds", max: 500_000, acrossScopes: true } as const

export const paymentTools = (bank: Bank) => {
  const common = { parameters: Payment, success: Receipt, key: ({ orderId }: Payment) => orderId, verifyFor: 0 }
  const pay = (payment: Payment, { idempotencyKey }: Tool.WriteContext) =>
    Classify.tryPromise((signal) => bank.refund(payment, idempotencyKey, signal))
  const verify = (_payment: Payment, { idempotencyKey }: Tool.WriteContext) =>
    Classify.tryPromise((signal) => bank.find(idempotencyKey, signal)).pipe(
      Effect.map((found) => (found ? Verdict.applied(found) : Verdict.absent))
    )

  return {
    refund: Tool.write({
      ...common,
      name: "refund",
      description: "Refund an order to the customer's card",
      summary: ({ cents, orderId }) => `Refund ${dollars(cents)} for ${orderId}`,
      spendingLimits: [refunded],
      needsApproval: ({ cents }) => cents > 20_000 && "Refunds over $200 need a person's approval.",
      run: pay,
      verify,
      timeout: "1 second",
      settleAfter: "15 minutes"
    }),
    // It has no `verify`, so only a person can settle it.
    credit: Tool.write({
      ...common,
      name: "goodwill_credit",
      description: "Pay a customer a goodwill credit",
      summary: ({ cents, orderId }) => `Credit ${dollars(cents)} for ${orderId}`,
      spendingLimits: [{ ...inCents, name: "goodwill", max: 20_000, whenOver: "ask" }],
      needsApproval: ({ cents }) => cents > 5000 && "Goodwill over $50 needs a team lead's approval.",
      run: pay,
      timeout: "1 second"
    }),
    transfer: Tool.write({
      ...common,
      name: "bank_transfer",
      description: "Refund an order by bank transfer",
      summary: ({ cents, orderId }) => `Transfer ${dollars(cents)} for ${orderId}`,
      spendingLimits: [refunded],
      needsApproval: ({ cents }) => cents > 50_000 && "Transfers over $500 need approval from finance.",
      run: (payment, context) => Effect.as(pay(payment, context), Tool.accepted(`job-${payment.orderId}`)),
      verify
    })
  }
}
