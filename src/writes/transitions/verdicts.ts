/** The transitions by which `verify`, a person or a report settles a doubt or confirms a refusal. */
import type { Happening } from "../history.ts"
import { remember } from "../history.ts"
import { idempotencyKeyOf } from "../keys.ts"
import type { Doubt } from "../reading.ts"
import type { AuditEntry, Failure, RecordIn, StoredResult, WriteRecord } from "../record.ts"
import type { Stamp } from "./move.ts"
import { applied, keepBooks, move, notApplied, toAnnounce } from "./move.ts"

export const JOB_FAILED: Failure = {
  code: "business_reject",
  message: "The other side accepted the write, and its job then failed. The write did not happen."
}

const ruledOut = (record: WriteRecord, doubt: Doubt, newKey: boolean, happening: Happening, stamp: Stamp) => {
  const failure = doubt.accepted ? JOB_FAILED : doubt.failure
  return notApplied(record, failure ? { failure } : {}, newKey || !!doubt.needsNewKey, happening, stamp)
}

/** The other side's answer, with a result as JSON text. `askedAt` is when the query began. */
export type Answer =
  | { readonly _tag: "Applied"; readonly result: StoredResult }
  | { readonly _tag: "NotApplied" | "Absent"; readonly askedAt: number }

export const answerNames = { Applied: "applied", NotApplied: "not-applied", Absent: "absent" } as const

/** What a query's answer makes of a record in doubt. It gives nothing when the answer proves nothing. */
export const applyVerdict = (
  record: WriteRecord,
  doubt: Doubt,
  answer: Answer,
  settleAfter: number | undefined,
  stamp: Stamp
): WriteRecord | undefined => {
  if (doubt.onlyPersonSettles) return undefined
  const happening: Happening = { event: "verified", outcome: answerNames[answer._tag] }
  if (answer._tag === "Applied") return toAnnounce(applied(record, answer.result, happening, stamp), "verify")
  // A job that the other side has accepted can be missing from its lists for as long as it runs.
  const overdue = !doubt.accepted && settleAfter !== undefined && answer.askedAt > doubt.endedAt + settleAfter
  if (answer._tag === "Absent" && !overdue) return undefined
  // After `absent` the key stays, so that the other side can still recognise a request that arrives late.
  return toAnnounce(ruledOut(record, doubt, answer._tag === "NotApplied", happening, stamp), "verify")
}

/** From this time on, `absent` confirms a refusal that was only inferred. */
export const confirmAtOf = (refusedAt: number, settleAfter: number | undefined): number =>
  settleAfter ? Math.ceil(refusedAt + settleAfter) + 1 : Math.floor(refusedAt)

/** `verify` has confirmed a refusal that was only inferred. The key changes now, if the other side has used it up. */
export const confirmRefused = (
  record: RecordIn<"NotApplied">,
  answer: "NotApplied" | "Absent",
  stamp: Stamp
): RecordIn<"NotApplied"> => {
  const { writeId, paramsHash, generation, idempotencyKey } = record
  const { failure, needsNewKey } = record.state
  const isStillNext = idempotencyKeyOf(writeId, paramsHash, generation) === idempotencyKey
  const newKey = isStillNext && (answer === "NotApplied" || !!needsNewKey)
  const happening: Happening = { event: "verified", outcome: answerNames[answer] }
  return notApplied(record, failure ? { failure } : {}, newKey, happening, stamp)
}

/** A person's decision about a record in doubt. */
export const applyOperatorDecision = (
  record: WriteRecord,
  doubt: Doubt,
  decision: Omit<AuditEntry, "at" | "idempotencyKey">,
  result: StoredResult,
  stamp: Stamp
): WriteRecord => {
  const { by, note, verdict } = decision
  const happening: Happening = { event: "decided", outcome: verdict, by, ...(note !== undefined && { note }) }
  const { earlierLanding: _seen, ...open } = record
  const next =
    verdict === "applied"
      ? applied(open, result, happening, stamp)
      : ruledOut(open, doubt, decision.newKey, happening, stamp)
  const newKey = next.generation !== record.generation
  const entry = { ...decision, newKey, at: Math.floor(stamp.now), idempotencyKey: record.idempotencyKey }
  return toAnnounce({ ...next, audit: [...record.audit, entry] }, "person", by)
}

/** The other side's own report about a record in doubt. As with `verify`, a write that it rules out gets a new key. */
export const applyReport = (
  record: WriteRecord,
  doubt: Doubt,
  { by, verdict }: Pick<AuditEntry, "by" | "verdict">,
  result: StoredResult,
  stamp: Stamp
): WriteRecord => {
  const happening: Happening = { event: "reported", outcome: verdict, by }
  const next =
    verdict === "applied" ? applied(record, result, happening, stamp) : ruledOut(record, doubt, true, happening, stamp)
  return toAnnounce(next, "report", by)
}

/** Notes a report that settles nothing. If the write is an accepted job, a person is told now and not when it is due. */
export const noteReport = (record: WriteRecord, happening: Happening, stamp: Stamp): WriteRecord => {
  const { state } = record
  if (state._tag !== "Unknown" || state.accepted === undefined) {
    return keepBooks(record, { history: remember(record.history, happening, stamp.now) }, stamp)
  }
  const accepted = { ...state.accepted, dueAt: Math.min(state.accepted.dueAt, Math.floor(stamp.now)) }
  return move(record, { ...state, accepted }, happening, stamp)
}
