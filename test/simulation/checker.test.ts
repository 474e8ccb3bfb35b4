import { Exit } from "effect"
import { PermanentError, TransientError } from "effect-triage"
import { expect, it } from "vitest"
import { violationsOf } from "./checker.ts"
import type { CallResult, Decision, Facts, Landing, Sent } from "./facts.ts"

const target = { write: 0, occurrence: 1, cents: 100 }

const sent = (call: number, at: number, more: Partial<Sent> = {}): Sent => {
  return { ...target, call, callBegan: at, at, needsApproval: false, hidden: false, ...more }
}
const effect = (call: number, sentAt: number, at: number, more?: Partial<Sent>): Landing => {
  return { params: sent(call, sentAt, more), at, receipt: `R-${call}`, idempotencyKey: "k" }
}
const result = (exit: CallResult["exit"]): Pick<Facts, "results"> => {
  const call = { ...target, id: 2, trusted: false, at: 10, slot: 0, inquiry: false }
  return { results: [{ call, began: 10, ended: 20, exit }] }
}
const decision = (more: Partial<Decision> = {}): Decision => {
  const times = { listedAt: 1, began: 2, ended: 3, requestExpiresAt: 100 }
  return { ...target, ...times, approvalId: "a", granted: true, answer: "made", ...more }
}
const terms = {
  settleAfterIsTrue: true,
  maxOccurrences: 2,
  expiresAfter: 100,
  skew: 0,
  withdrawn: new Map<string, number>()
}
const check = (facts: Partial<Facts>) =>
  violationsOf({ ...terms, ledger: [], requests: [], results: [], decisions: [], ...facts })

const done = result(Exit.succeed({ receipt: "R-2" }))
const notApplied = result(Exit.fail(new TransientError({ code: "rate_limited", message: "" })))
const inDoubt = result(Exit.fail(new TransientError({ code: "timeout", message: "" })))
const conflict = result(Exit.fail(new PermanentError({ code: "key_conflict", message: "" })))
const askedAgain = result(Exit.fail(new PermanentError({ code: "approval_required", message: "", approvalId: "b" })))
const bounced = { ...effect(2, 0, 5), bouncedAt: 6, bounceKnownAt: 7 }
const gated = (at: number) => ({ requests: [sent(3, at, { needsApproval: true })] })
const occurrence = (n: number) => effect(n, n, n, { occurrence: n })

it.each<[string, Partial<Facts>]>([
  ["happened twice", { ledger: [effect(1, 0, 5), effect(2, 10, 15)] }],
  ["no such effect", done],
  ["no such effect", { ...done, ledger: [effect(2, 10, 25)] }],
  ["had bounced", { ...done, ledger: [bounced] }],
  ["but it landed", { ...notApplied, ledger: [effect(2, 10, 99)] }],
  ["but it landed", { ...notApplied, ledger: [effect(2, 10, 15, { hidden: true })] }],
  ["an earlier request landed", { ...notApplied, ledger: [effect(1, 0, 99)] }],
  ["not red", inDoubt],
  ["but it had not", { ...conflict, ledger: [effect(1, 0, 5)] }],
  ["died", result(Exit.die("bug"))],
  ["before the occurrence that it follows", { ledger: [occurrence(2), occurrence(1)] }],
  ["past the maximum", { ledger: [1, 2, 3].map(occurrence) }],
  ["no approval for its parameters", { ...gated(30), decisions: [decision({ cents: 200 })] }],
  ["no approval for its parameters", { ...gated(30), decisions: [decision({ occurrence: 2 })] }],
  ["no approval for its parameters", { ...gated(30), decisions: [decision({ answer: "refused" })] }],
  ["expired, withdrawn or spent", { ...gated(200), decisions: [decision()] }],
  ["expired, withdrawn or spent", { ...gated(30), ...askedAgain, decisions: [decision()] }],
  ["expired, withdrawn or spent", { ...gated(30), ledger: [bounced], decisions: [decision()] }],
  ["expired, withdrawn or spent", { ...gated(30), withdrawn: new Map([["a", 25]]), decisions: [decision()] }],
  ["had denied it", { requests: [sent(3, 30)], decisions: [decision({ granted: false })] }],
  ["decided twice", { decisions: [decision(), decision({ granted: false })] }],
  ["after it had expired", { decisions: [decision({ began: 100 })] }],
  ["after it was withdrawn", { ...askedAgain, decisions: [decision({ began: 30 })] }]
])("the checker says: %s", (says, facts) => {
  expect(check(facts)).toEqual([expect.stringContaining(says)])
})

it.each<[string, Partial<Facts>]>([
  ["a later call that makes a write which was not applied", { ...notApplied, ledger: [effect(3, 30, 35)] }],
  ["a payment made again after it bounced", { ledger: [bounced, effect(3, 30, 35)] }],
  ["occurrences in order", { ledger: [1, 2].map(occurrence) }],
  ["a send after its grant", { ...gated(30), decisions: [decision()] }]
])("the checker allows %s", (_, facts) => {
  expect(check(facts)).toEqual([])
})
