import { expect, it } from "vitest"
import { violationsOf } from "./checker.ts"
import type { Asking, Books, Decision, Facts, Request, Told } from "./facts.ts"
import { makeJournal } from "./facts.ts"
import type { Errand } from "./plan.ts"

const subject = { tool: "refund", order: "o1", occurrence: 1 }
const visit = { thread: "t", began: 10 }
const errand: Errand = {
  order: "o1",
  scope: "a",
  cents: 100,
  entry: "agent",
  at: 0,
  turns: [["refund"]],
  flow: "plain"
}

const sent = (tool: string, at: number, more?: Partial<Request>): Request => ({
  ...subject,
  tool,
  at,
  visit,
  scope: "a",
  cents: 100,
  stamp: undefined,
  idempotencyKey: "k",
  needsApproval: false,
  hidden: false,
  claim: { place: at, at },
  knownAt: at,
  ...more
})
const landed = (tool: string, at: number, more?: Partial<Request>) => sent(tool, at, { landedAt: at, ...more })
const told = (action: Told["action"], outcome: string, callId = "0.0"): Told => {
  return { order: "o1", action, callId, visit, at: 50, outcome }
}
const asking: Asking = {
  ...subject,
  approvalId: "a",
  cents: 100,
  stamp: undefined,
  reason: "",
  seenAt: 1,
  expiresAt: 100
}
const decision = (kind: Decision["kind"], at = 2): Decision => ({ kind, asking, began: at, ended: at, answer: "made" })
const notices = (...outcomes: Array<string>) => outcomes.map((outcome) => ({ approvalId: "a", outcome }))
const books = (more?: Partial<Books>): Books => ({ at: 100, listed: [], totals: [], ...more })
const listed = (tool: string, status: string) => ({
  ...subject,
  tool,
  status,
  summary: `${tool} o1`,
  idempotencyKey: "k"
})

const check = (facts: Partial<Facts>) => {
  const terms = { errands: [errand], limit: undefined, expiresAfter: 100, skew: 0, prunedBefore: -1, books: undefined }
  return violationsOf({ ...makeJournal(), ...terms, ...facts })
}

const approved = [landed("refund", 20, { needsApproval: true })]
const waited = { askings: [asking], waits: [{ approvalId: "a", visit, at: 11, isStored: true }] }
const limit = { max: 150, window: 1000, acrossScopes: false, whenOver: "refuse" } as const
const twoOrders = (more?: Partial<Request>) => [landed("refund", 20), landed("refund", 30, { order: "o2", ...more })]
const workflow = (outcome: "succeeded" | "failed", detail = "business_reject"): Partial<Facts> => ({
  errands: [{ ...errand, entry: "workflow" }],
  endings: [{ order: "o1", thread: "t", at: 90, outcome, detail }],
  books: books(),
  prunedBefore: 99
})
const liftedAt = (at: number): Partial<Facts> => ({
  decisions: [decision("denial"), decision("withdrawal", at)],
  notices: notices("denied"),
  books: books()
})
const resent = { requests: [landed("refund", 0), landed("refund", 20)] }

it.each<[string, Partial<Facts>]>([
  ["happened twice", resent],
  ["happened twice", { ...resent, mistakes: [{ order: "o1", at: 5, correctedAt: 9 }] }],
  ["got both its refund and its credit", { requests: [landed("refund", 20), landed("credit", 30)] }],
  [
    "was sent while the refund of o1 was in doubt",
    { requests: [sent("refund", 20, { knownAt: 40 }), sent("email", 30)] }
  ],
  ["no such effect", { told: [told("cancel_order", "ok")], requests: [landed("restock", 20)] }],
  [
    "was told cancelled of its refund, but it landed",
    { told: [told("refund", "cancelled")], requests: [landed("refund", 20)] }
  ],
  [
    "was told done, and was not sent",
    { told: [told("close", "ok"), told("close", "ok", "0.2")], requests: [landed("close", 20)] }
  ],
  ["was given a doubt", { told: [told("close", "dangerous_write")] }],
  [
    "while frozen",
    { requests: [sent("refund", 2000)], freezes: [{ scope: "a", tool: undefined, from: 0, until: 3000 }] }
  ],
  ["its tool needs approval", { requests: approved }],
  ["its tool needs approval", { requests: approved, decisions: [decision("grant"), decision("withdrawal", 25)] }],
  ["a reconciler sent it", { requests: [sent("refund", 20, { visit: undefined })] }],
  ["had denied it", { requests: [sent("refund", 20)], askings: [asking], decisions: [decision("denial")] }],
  ["had waited for approval", { ...waited, requests: [sent("refund", 200)] }],
  ["while its caller waited", { ...waited, requests: [sent("email", 20)] }],
  ["in place of a refund", { ...waited, requests: [sent("replacement", 20)], decisions: [decision("denial")] }],
  ["ended with no notice", { decisions: [decision("grant")], notices: notices("granted"), books: books() }],
  ["ended with no notice", liftedAt(100)],
  ["said to be sent", { decisions: [decision("grant")], notices: notices("granted", "sent"), books: books() }],
  ["took its total to 200", { limit, requests: twoOrders() }],
  ["room is lost", { limit, books: books({ totals: [{ scope: "a", used: 100 }] }) }],
  [
    "only 0 counts",
    { limit, requests: [landed("refund", 20)], books: books({ listed: [listed("refund", "applied")] }) }
  ],
  ["leaves out", { requests: [landed("refund", 20)], books: books() }],
  ["as applied, and it is not", { books: books({ listed: [listed("refund", "applied")] }) }],
  ["which is no write", { books: books({ listed: [listed("path", "applied")] }) }],
  ["nobody was told", { ...workflow("failed"), requests: [landed("charge", 20)] }],
  ["for no good reason", workflow("failed", "key_conflict")],
  [
    "paid back, and shipped",
    { ...workflow("succeeded"), requests: ["charge", "chargeback", "ship"].map((tool, at) => landed(tool, at)) }
  ]
])("the shop's checker says: %s", (says, facts) => {
  expect(check(facts)).toEqual([expect.stringContaining(says)])
})

it.each<[string, Partial<Facts>]>([
  ["a fallback after a refusal", { requests: [sent("refund", 20), landed("credit", 30)] }],
  ["a send under a grant", { requests: approved, decisions: [decision("grant")] }],
  [
    "a send in a freeze's first 2 seconds",
    { requests: [sent("refund", 1999)], freezes: [{ scope: "a", tool: undefined, from: 0, until: 3000 }] }
  ],
  ["no notice for lifting a denial that has lapsed", liftedAt(102)],
  ["a total for each scope", { limit, requests: twoOrders({ scope: "b" }) }],
  ["spending again once the window has passed", { limit, requests: twoOrders({ claim: { place: 30, at: 1020 } }) }],
  [
    "a charge that was paid back",
    { ...workflow("failed"), requests: [landed("charge", 20), landed("chargeback", 30)] }
  ],
  [
    "a second payment before a person's mistake was found",
    { ...resent, mistakes: [{ order: "o1", at: 5, correctedAt: 15 }] }
  ]
])("the shop's checker allows %s", (_, facts) => {
  expect(check(facts)).toEqual([])
})
