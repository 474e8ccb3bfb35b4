/** The transitions that take a settled write back: to a person, or to be undone. */
import { bound, parseMasked } from "../../redaction/text.ts"
import { isIn, isUnsettled, sentParamsOf } from "../reading.ts"
import type { RecordIn, StoredResult, WriteRecord } from "../record.ts"
import type { Stamp } from "./move.ts"
import { move, withParams } from "./move.ts"

/** The name in a history's `by` when the library itself made the change. */
export const LIBRARY = "effect-triage"

const RESULT_LIMIT = 300

/** The start of a result, for a person who must settle the write. A result that may hold a secret is left out. */
export const describeResult = ({ resultSchema }: WriteRecord, result: StoredResult): { readonly message?: string } =>
  typeof result === "string" && !resultSchema?.includes('"writeOnly":true')
    ? { message: bound(JSON.stringify(parseMasked(result)), RESULT_LIMIT) }
    : {}

const knownParamsOf = (record: WriteRecord): string | undefined => {
  if (isUnsettled(record)) return sentParamsOf(record)
  return isIn(record, "NotApplied") ? record.state.unconfirmedParams : undefined
}

export interface Reopening {
  readonly by: string
  readonly note: string
  /** JSON text, if the caller has it. */
  readonly params?: string | undefined
  /** Set when the other side may hold a success under the present key, whatever the record says. */
  readonly needsNewKey?: boolean | undefined
}

/** Puts a write in doubt, for a person to settle. A record in doubt has no result, so the history keeps its start. */
export const reopen = (record: WriteRecord, why: Reopening, stamp: Stamp): WriteRecord => {
  const { by, note } = why
  const { earlierLanding: _heard, ...rest } = record
  const was = record.state
  const needsNewKey = why.needsNewKey || was._tag === "Applied" || ("needsNewKey" in was && was.needsNewKey)
  const state = {
    _tag: "Unknown",
    ...withParams(why.params ?? knownParamsOf(record) ?? "null", true),
    endedAt: Math.ceil(stamp.now),
    onlyPersonSettles: true,
    ...(needsNewKey && { needsNewKey: true })
  } as const
  const former = was._tag === "Applied" && describeResult(record, was.result)
  const reopened = move(rest, state, { event: "reopened", by, note, ...former }, stamp)
  return { ...reopened, reopenings: (record.reopenings ?? 0) + 1 }
}

/** The workflow that made a write is about to undo it. From now on, no other caller is given its result. */
export const markUndone = (record: RecordIn<"Applied">, stamp: Stamp): WriteRecord =>
  move(record, { ...record.state, undone: true }, { event: "undone" }, stamp)
