/** What a person can decide about a write, when each decision applies, and how it is stored. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Classified } from "../errors/colours.ts"
import * as Confirmations from "../operations/Confirmations.ts"
import type { HistoryEntry } from "../operations/history.ts"
import type { WriteView } from "../operations/views/write.ts"
import * as Approvals from "../writes/approvals/Approvals.ts"
import { isIn } from "../writes/reading.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import * as Verdict from "../writes/Verdict.ts"
import type { Found } from "./lookUp.ts"
import { readResult } from "./result/readResult.ts"
import { changesSince } from "./seen.ts"
import type { Problems } from "./ui/controls.ts"
import { noteOf, problemsWithNote } from "./ui/controls.ts"

/** `withdraw` takes back a grant, and `lift` takes back a denial. */
export const DECISIONS = ["approve", "deny", "withdraw", "lift", "happened", "did-not-happen", "reopen"] as const

export type Decision = (typeof DECISIONS)[number]

/** What a form may carry to name what the person saw. There is none when the decision does not apply to the write now. */
export const versionsFor = (
  decision: Decision,
  { approval, denials, status, version, idempotent }: WriteView
): ReadonlyArray<string> => {
  const only = (applies: boolean, name: string | undefined) => (applies && name !== undefined ? [name] : [])
  switch (decision) {
    case "approve":
    case "deny":
      return only(approval?.state === "open", approval?.approvalId)
    case "withdraw":
      return only(approval?.state === "granted", approval?.approvalId)
    case "lift":
      return denials.map(({ approvalId }) => approvalId)
    case "happened":
    case "did-not-happen":
      return only(status === "in-doubt", version)
    case "reopen":
      return only(!idempotent && (status === "applied" || status === "not-applied"), version)
  }
}

export interface Answers {
  readonly note: string
  readonly result: unknown
  readonly newKey: boolean
}

export const readAnswers = Effect.fnUntraced(function* (
  decision: Decision,
  { shape }: Found,
  form: URLSearchParams
): Effect.fn.Return<Answers, Problems> {
  const note = noteOf(form)
  const result = yield* Effect.result(decision === "happened" ? readResult(shape, form) : Effect.undefined)
  const isUnticked = decision === "did-not-happen" && !form.has("checked")
  const problems = new Map<string, string>([
    ...(Result.isFailure(result) ? result.failure : []),
    ...(isUnticked ? [["checked", "Tick this once you have checked."] as const] : []),
    ...problemsWithNote(note, decision === "reopen" ? "Say why you are reopening it." : undefined)
  ])
  if (problems.size > 0) return yield* Effect.fail(problems)
  return { note, result: Result.getOrUndefined(result), newKey: form.has("newKey") }
})

export const storeDecision = (
  decision: Decision,
  shown: { readonly writeId: string; readonly version: string },
  by: string,
  { note, result, newKey }: Answers
): Effect.Effect<void, Classified, IdempotencyStore> => {
  const signature = { by, note: note || undefined }
  switch (decision) {
    // `Approvals` is in the context for these, since their request has just been read from it.
    case "approve":
      return Approvals.grant(shown.version, signature) as Effect.Effect<void, Classified>
    case "deny":
      return Approvals.deny(shown.version, signature) as Effect.Effect<void, Classified>
    case "withdraw":
    case "lift":
      return Approvals.withdraw(shown.version, signature) as Effect.Effect<void, Classified, IdempotencyStore>
    case "happened":
      return Confirmations.resolve(shown, Verdict.applied(result), signature)
    case "did-not-happen":
      return Confirmations.resolve(shown, Verdict.notApplied, { ...signature, newKey })
    case "reopen":
      return Confirmations.reopen(shown, { by, note })
  }
}

/** The entry that each decision leaves in a history. */
const traces: Readonly<Record<Decision, Pick<HistoryEntry, "event" | "outcome">>> = {
  approve: { event: "approval_granted" },
  deny: { event: "approval_denied" },
  withdraw: { event: "approval_withdrawn" },
  lift: { event: "approval_withdrawn" },
  happened: { event: "decided", outcome: "applied" },
  "did-not-happen": { event: "decided", outcome: "not-applied" },
  reopen: { event: "reopened" }
}

/** Whether this very form was recorded already, and nobody has decided since. A double click or a lost reply causes that. */
export const isRepeated = (
  decision: Decision,
  { write, record }: Found,
  by: string,
  form: URLSearchParams,
  { note, result, newKey }: Answers
): boolean => {
  const { entries } = changesSince(form.get("seen"), write)
  const last = entries.findLast((entry) => entry.by !== undefined && entry.event !== "claimed")
  const { event, outcome } = traces[decision]
  if (last?.event !== event || last.outcome !== outcome || last.by !== by || (last.note ?? "") !== note) return false
  if (last.approvalId !== undefined) return last.approvalId === form.get("version")
  if (decision === "happened") return isIn(record, "Applied") && record.state.result === JSON.stringify(result)
  return !newKey || write.audit.at(-1)?.newKey === true
}
