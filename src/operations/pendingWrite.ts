import type * as Schema from "effect/Schema"
import type { Labels } from "../writes/labels.ts"
import type { Doubt } from "../writes/reading.ts"
import { doubtOf, shownVersionOf } from "../writes/reading.ts"
import type { WriteRecord } from "../writes/record.ts"

/** A write in doubt, as a person sees it. Times are in epoch milliseconds. */
export interface PendingWrite {
  readonly writeId: string
  /** `Confirmations.resolve` settles this version and no other. A query or a notice does not change it. */
  readonly version: string
  readonly scope: string
  readonly tool: string
  readonly key: string
  /** The parameters that were sent, as their schema's JSON. `Redacted` fields are in the clear. `null` if not kept. */
  readonly params: Schema.Json
  readonly idempotencyKey: string
  /** When the write was claimed, just before it was sent. */
  readonly claimedAt: number
  /** When the send ended or, if its process never said, when its lease did. */
  readonly endedAt: number
  /** The error that the send ended in. There is none after a crash or an interruption. */
  readonly error?: { readonly code: string; readonly message: string }
  /** The tool's one line for people, if it has a `summary`. */
  readonly summary?: string
  /** From `Tool.withLabels`, if there were any. */
  readonly labels?: Labels
  /** Which deliberate repeat this is. It is left out for the first. */
  readonly occurrence?: number
  /** The other side has taken it on as a job, which is overdue from `dueAt`. */
  readonly accepted?: { readonly handle: string; readonly dueAt: number }
  /** It was settled once and has been put back in doubt. Only a person settles it. */
  readonly reopened?: boolean
  /** Its record cannot be read in full, so other fields may be empty. It still blocks its key. */
  readonly damaged?: boolean
}

/** Nothing, when the text is not JSON. */
export const parseStored = (text: string): Schema.Json | undefined => {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** Nothing, unless the record is in doubt. */
export const toPendingWrite = (record: WriteRecord | undefined, now: number): PendingWrite | undefined => {
  const doubt = doubtOf(record, now)
  return record && doubt && describeDoubt(record, doubt)
}

export const describeDoubt = (record: WriteRecord, doubt: Doubt): PendingWrite => {
  const { writeId, scope, tool, key, idempotencyKey, claimedAt, summary, labels, occurrence } = record
  const { endedAt, failure, accepted } = doubt
  const params = parseStored(doubt.params)
  return {
    writeId,
    version: shownVersionOf(record),
    scope,
    tool,
    key,
    params: params ?? null,
    idempotencyKey,
    claimedAt,
    endedAt,
    ...(failure && { error: { code: failure.code, message: failure.message } }),
    ...(summary !== undefined && { summary }),
    ...(labels && { labels }),
    ...(occurrence !== undefined && { occurrence }),
    ...(accepted && { accepted }),
    ...(doubt.onlyPersonSettles && !record.damaged && { reopened: true }),
    ...((record.damaged || params === undefined) && { damaged: true })
  }
}
