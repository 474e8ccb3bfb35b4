/** What becomes of a record when `verify`, a webhook or a late reply says that its write landed. None is dropped. */
import type { Happening } from "../history.ts"
import { describeJob, handleOf, hasEarlierJob, sinceLastClaim } from "../history.ts"
import { doubtOf, isIn, isLeased, shownVersionOf } from "../reading.ts"
import type { StoredResult, WriteRecord } from "../record.ts"
import type { Stamp } from "./move.ts"
import { applied, move, toAnnounce } from "./move.ts"
import { describeResult, LIBRARY, reopen } from "./reopening.ts"

/** Word that a request of a write arrived at the other side. */
export interface Landing {
  readonly source: "sender" | "verify" | "report"
  /** How the history names it. */
  readonly happening: Happening
  readonly idempotencyKey: string
  readonly result: StoredResult
  readonly handle?: string | undefined
  /** The record as the sender held it, or as `verify` was asked about it. A report has none. */
  readonly about?: Pick<WriteRecord, "claim" | "reopenings"> | undefined
  /** The parameters that were sent, as JSON text. */
  readonly params?: string | undefined
}

export interface Received {
  readonly outcome: "settled" | "unchanged" | "reopened" | "left_for_person"
  /** There is none if the record stays as it is. */
  readonly next?: WriteRecord
}

export const LANDED_EARLIER =
  "An earlier attempt of this write is known to have arrived, and the write was claimed again. It may have happened twice."

const LANDED_AFTER_ALL = "It was settled as not applied, but the other side says that it happened."

/** Whether the landing is of an earlier attempt than the record's latest claim. */
export const isOfEarlierAttempt = (
  record: WriteRecord,
  { idempotencyKey, handle, about, result }: Landing
): boolean => {
  if (idempotencyKey !== record.idempotencyKey) return true
  if (handle !== undefined) {
    const present = handleOf(record)
    if (present !== undefined) return handle !== present
    if (hasEarlierJob(record, handle)) return true
  }
  if (about === undefined || about.claim === record.claim) return false
  // Two claims have used one key. If both gave the same result, the other side has made one change for the two.
  return isIn(record, "Applied") ? record.state.result !== result : isIn(record, "InFlight")
}

/** A landing that does not apply the write is stored with all that a person needs to find it at the other side. */
const inFull = (record: WriteRecord, { happening, idempotencyKey, handle, result }: Landing): Happening => ({
  ...describeResult(record, result),
  ...happening,
  idempotencyKey,
  ...(handle !== undefined && { note: describeJob(handle) })
})

/** A webhook may be delivered again. That must not overrule a person who had it in view, or call one a second time. */
const isRepeated = (past: NonNullable<WriteRecord["history"]>, record: WriteRecord, landing: Landing): boolean => {
  const { event, outcome, idempotencyKey, note } = inFull(record, landing)
  const isSame = (entry: (typeof past)[number]) =>
    entry.event === event &&
    entry.outcome === outcome &&
    (entry.idempotencyKey ?? record.idempotencyKey) === idempotencyKey &&
    (entry.note === note || entry.idempotencyKey === undefined)
  return landing.source === "report" && past.some(isSame)
}

const ofEarlierAttempt = (record: WriteRecord, landing: Landing, stamp: Stamp): Received => {
  const isPersons = doubtOf(record, stamp.now)?.onlyPersonSettles || record.earlierLanding !== undefined
  const inFullOnly = (record.history ?? []).filter(({ idempotencyKey }) => idempotencyKey !== undefined)
  if (isRepeated(inFullOnly, record, landing)) return { outcome: isPersons ? "left_for_person" : "unchanged" }

  const noted = move(record, record.state, inFull(record, landing), stamp)
  if (isLeased(record, stamp.now)) {
    // The new version makes the sender's next renewal fail, so it starts no further attempt.
    const { idempotencyKey, handle } = landing
    const earlierLanding = { idempotencyKey, ...(handle !== undefined && { handle }) }
    return { outcome: "left_for_person", next: { ...noted, earlierLanding } }
  }
  if (isPersons) return { outcome: "left_for_person", next: noted }
  return { outcome: "reopened", next: reopen(noted, { by: LIBRARY, note: LANDED_EARLIER }, stamp) }
}

export const receiveLanding = (record: WriteRecord, landing: Landing, stamp: Stamp): Received => {
  // Storing a damaged record would overwrite what is left of the real one.
  if (record.damaged) return { outcome: "left_for_person" }
  if (isOfEarlierAttempt(record, landing)) return ofEarlierAttempt(record, landing, stamp)
  if (isIn(record, "Applied")) return { outcome: "unchanged" }

  const { source, happening, about, params } = landing
  const isHeard = isRepeated(sinceLastClaim(record), record, landing)
  const noted = () => move(record, record.state, inFull(record, landing), stamp)
  if (doubtOf(record, stamp.now)?.onlyPersonSettles || record.earlierLanding) {
    // A person who has not seen this landing must not rule the write out.
    const next = { ...noted(), versionBeforeLanding: shownVersionOf(record) }
    return { outcome: "left_for_person", ...(!isHeard && { next }) }
  }
  if (isIn(record, "NotApplied") && record.state.confirmAt === undefined) {
    if (isHeard) return { outcome: "unchanged" }
    // The payment may have bounced since. So a report, or news older than a reopening, cannot overrule the record.
    if (about === undefined || about.reopenings !== record.reopenings) {
      const why = { by: happening.by ?? LIBRARY, note: LANDED_AFTER_ALL, params }
      return { outcome: "reopened", next: reopen(noted(), why, stamp) }
    }
  }
  return {
    outcome: "settled",
    next: toAnnounce(applied(record, landing.result, happening, stamp), source, happening.by)
  }
}
