import type { WriteRecord } from "./record.ts"
import type { Intent } from "./transitions.ts"

/**
 * - `unsent`: the call has made no change that must not be made again, and it knows of no doubt.
 * - `unrecorded`: an inquiry found no record.
 * - `in_doubt`: the write may have landed, whoever sent it.
 */
export type WriteState = "unsent" | "unrecorded" | "awaiting_approval" | "in_doubt" | "applied"

/** Where a write stands, as far as one call knows. It is kept up to date, so it is true after an interruption too. */
export interface WriteStatus {
  readonly intent: Intent
  state: WriteState
  /** The key of the latest claim that the call has seen. */
  idempotencyKey: string | undefined
  /** Set as soon as this call's own send has succeeded. */
  landed: { readonly value: unknown } | undefined
  /** Set when the call was given the result of another call: the time of that call's claim. */
  replayOf: number | undefined
  /** With `unsent`: the write was refused, and until `verify` is asked at this time or later, that may hide a send. */
  confirmAt?: number | undefined
  /** With `unsent`: the write is idempotent, and an attempt of it may have landed. */
  mayHaveLanded?: boolean | undefined
}

export const statusOf = (intent: Intent): WriteStatus => ({
  intent,
  state: "unsent",
  idempotencyKey: undefined,
  landed: undefined,
  replayOf: undefined,
  confirmAt: undefined,
  mayHaveLanded: undefined
})

const states = { InFlight: "in_doubt", Unknown: "in_doubt", Applied: "applied", NotApplied: "unsent" } as const

export const noteRecord = (status: WriteStatus, record: WriteRecord | undefined): void => {
  if (record === undefined) return
  const { state, paramsHash, idempotencyKey } = record
  const isAnothers = state._tag === "Applied" && paramsHash !== status.intent.paramsHash
  const refusal = state._tag === "NotApplied" ? state : undefined
  status.state = isAnothers ? "unsent" : states[state._tag]
  status.idempotencyKey = idempotencyKey
  status.confirmAt = refusal?.confirmAt
  status.mayHaveLanded = refusal?.mayHaveLanded
}
