/** What a record remembers of its past. It travels in the record, so it costs no commit of its own. */
import { bound } from "../redaction/text.ts"
import type { Failure, HistoryEntry, WriteRecord } from "./record.ts"

/**
 * | Event | Means | `outcome` |
 * |---|---|---|
 * | `claimed` | A call is about to send. `by` is who approved it | |
 * | `retried` | An attempt failed, and another follows | the error's code |
 * | `succeeded`, `accepted` | The other side said so. `message` is the handle | |
 * | `refused`, `unanswered` | The send failed with no effect, or perhaps with one | the error's code |
 * | `verified` | A status query gave a new answer | `applied`, `not-applied`, `absent`, `failed` |
 * | `decided`, `reported` | A person, or the other side's webhook, settled it | `applied`, `not-applied` |
 * | `reopened`, `listed` | It was put in doubt, after being settled or with no record | |
 * | `undone` | Its workflow began to undo it | |
 * | `gap` | Entries were dropped here | how many |
 */
export type HistoryEvent =
  | "claimed"
  | "retried"
  | "succeeded"
  | "accepted"
  | "refused"
  | "unanswered"
  | "verified"
  | "decided"
  | "reported"
  | "reopened"
  | "listed"
  | "undone"
  | "gap"

export type Happening = Omit<HistoryEntry, "at" | "event"> & { readonly event: HistoryEvent }

export const MAX_HISTORY = 50

const MESSAGE_LIMIT = 300

export const describeFailure = (failure: Failure | undefined): Pick<HistoryEntry, "outcome" | "message"> =>
  failure ? { outcome: failure.code, message: bound(failure.message, MESSAGE_LIMIT) } : { outcome: "interrupted" }

/**
 * Adds an entry. Past the limit it keeps the first entry and the latest ones, and says how many are missing between
 * them.
 */
export const remember = (
  history: WriteRecord["history"] = [],
  happening: Happening,
  now: number
): ReadonlyArray<HistoryEntry> => {
  const entry = { at: Math.floor(now), ...happening }
  if (history.length < MAX_HISTORY) return [...history, entry]
  const [first, second, third] = history as readonly [HistoryEntry, HistoryEntry, HistoryEntry]
  const dropped = second.event === "gap" ? Number(second.outcome) + 1 : 2
  return [first, { at: third.at, event: "gap", outcome: String(dropped) }, ...history.slice(3), entry]
}

/** The entries about the latest claim. */
export const sinceLastClaim = ({ history = [] }: WriteRecord): ReadonlyArray<HistoryEntry> =>
  history.slice(history.findLastIndex(({ event }) => event === "claimed") + 1)

const beforeLastClaim = ({ history = [] }: WriteRecord): ReadonlyArray<HistoryEntry> =>
  history.slice(
    0,
    Math.max(
      0,
      history.findLastIndex(({ event }) => event === "claimed")
    )
  )

/** The handle of the job that the other side accepted for the latest claim, if it is known. */
export const handleOf = (record: WriteRecord): string | undefined =>
  (record.state._tag === "Unknown" ? record.state.accepted?.handle : undefined) ??
  sinceLastClaim(record).find(({ event, idempotencyKey }) => event === "accepted" && !idempotencyKey)?.message

export const hasEarlierJob = (record: WriteRecord, handle: string): boolean =>
  beforeLastClaim(record).some(({ event, message }) => event === "accepted" && message === handle)

/** Whether an earlier claim under the present key may have started a job. A claim that was refused started none. */
export const keyMayHaveEarlierJob = (record: WriteRecord): boolean => {
  const earlier = beforeLastClaim(record)
  const claims = earlier.flatMap((entry, at) => (entry.event === "claimed" ? [{ ...entry, at }] : []))
  const mayHaveArrived = ({ idempotencyKey, at }: (typeof claims)[number], index: number) =>
    idempotencyKey === record.idempotencyKey &&
    !earlier.slice(at, claims[index + 1]?.at).some(({ event }) => event === "refused")
  // The first release erases a history, and a long one has a gap. The decisions of people are kept in both cases.
  const wasDecided = record.audit.some(
    (entry) => entry.idempotencyKey === record.idempotencyKey && entry.at <= record.claimedAt
  )
  return wasDecided || claims.some(mayHaveArrived) || earlier.some(({ event }) => event === "gap")
}

/** The note by which an entry names the job that a report was about. */
export const describeJob = (handle: string): string => `Its job is ${handle}.`
