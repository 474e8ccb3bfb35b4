/** The calls that the rules make, and what people do in them. */
import { Effect } from "effect"
import { Approvals, Confirmations } from "effect-triage"
import { expect } from "vitest"
import { always } from "../bank.ts"
import type { Cell } from "../cell.ts"
import type { Call } from "../entries/entry.ts"
import { SCOPE } from "../entries/entry.ts"
import type { Gates } from "../kinds.ts"

export const call = (name: string, orderId = "A", cents = 100): Call => ({ name, arguments: { orderId, cents } })

export const refund = call("refund")

export const credit = call("credit")

/** The options of a workflow's step. */
export const inScope = { scope: SCOPE }

export const PERSON = { by: "on-call", note: "Checked by hand" }

const theOnly = <A>(list: ReadonlyArray<A>): A => {
  expect(list).toHaveLength(1)
  return list[0]!
}

export const theDoubt = Effect.map(Confirmations.pending(), theOnly)

export const decide = (verdict: Parameters<typeof Confirmations.resolve>[1]) =>
  Effect.flatMap(theDoubt, (write) => Confirmations.resolve(write, verdict, PERSON))

export const theRequest = Effect.map(Approvals.pending(), theOnly)

export const grant = Effect.tap(theRequest, ({ approvalId }) => Approvals.grant(approvalId, PERSON))

export const deny = Effect.tap(theRequest, ({ approvalId }) => Approvals.deny(approvalId, PERSON))

/** From now on no request for a refund gets a reply, and no status check does. */
export const cutOff = ({ bank }: Cell, fault: "lose-reply" | "lose-request") => {
  bank.plan("refund", ...always(fault))
  bank.status.isDown = true
}

/** Leaves the refund in doubt, and gives what its caller heard. Later requests succeed, but status checks still fail. */
export const leaveInDoubt = Effect.fnUntraced(function* (
  cell: Cell,
  fault: "lose-reply" | "lose-request",
  gates?: Gates
) {
  cell.deploy(cell.write("refund", gates))
  cutOff(cell, fault)
  const answer = yield* cell.ask(refund)
  cell.bank.plan("refund")
  return answer
})
