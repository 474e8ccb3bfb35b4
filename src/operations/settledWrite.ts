import type * as Schema from "effect/Schema"
import type { Settlement, WriteRecord } from "../writes/record.ts"
import type { PendingWrite } from "./pendingWrite.ts"
import { parseStored } from "./pendingWrite.ts"

/** A write that was in doubt. Its parameters are not kept once it is settled. */
export type SettledWrite = Pick<
  PendingWrite,
  "writeId" | "scope" | "tool" | "key" | "idempotencyKey" | "summary" | "labels" | "occurrence"
>

/** How a doubt ended. */
export interface Outcome {
  /** The same each time that this settlement is announced, so deduplicate on it. */
  readonly id: string
  readonly verdict: "applied" | "not-applied"
  /** As the tool's `success` schema encodes it. It is left out if there is none, or the write was reopened since. */
  readonly result?: Schema.Json
  /** In epoch milliseconds. */
  readonly at: number
  /** `"verify"`, `"person"`, `"report"`, `"sender"` for a late answer, or `"unknown"` for an older release. */
  readonly source: string
  /** The person, or the name that a report gave. */
  readonly by?: string
}

export const describeSettlement = (record: WriteRecord, settlement: Settlement): [SettledWrite, Outcome] => {
  const { writeId, scope, tool, key, summary, labels, occurrence, state, unannounced } = record
  const { idempotencyKey, ...outcome } = settlement
  const isLatest = outcome.verdict === "applied" && (unannounced?.length ?? 0) <= 1
  const result = isLatest && state._tag === "Applied" && state.result ? parseStored(state.result) : undefined
  return [
    {
      writeId,
      scope,
      tool,
      key,
      idempotencyKey,
      ...(summary !== undefined && { summary }),
      ...(labels && { labels }),
      ...(occurrence && { occurrence })
    },
    { ...outcome, ...(result !== undefined && { result }) }
  ]
}
