/** The other side's own word about a write, such as a webhook brings. It may come early, late, or more than once. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { permanent, transient } from "../errors/construct.ts"
import { describeJob, handleOf, keyMayHaveEarlierJob, MAX_HISTORY, sinceLastClaim } from "../writes/history.ts"
import { idempotencyKeyOf } from "../writes/keys.ts"
import { MAX_HANDLE, problemWithSignature } from "../writes/limits.ts"
import { doubtOf, isIn, isLeased } from "../writes/reading.ts"
import type { WriteRecord } from "../writes/record.ts"
import { stamp, withStoreTimeout } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Landing, Received, Stamp } from "../writes/transitions.ts"
import { applyReport, isOfEarlierAttempt, noteReport, receiveLanding, reopen } from "../writes/transitions.ts"
import type { FinalVerdict } from "./decisions.ts"
import { existingRecord, invalid, resultOf } from "./decisions.ts"

/**
 * What a report did.
 *
 * - `settled`: the write was in doubt, and now has this verdict.
 * - `unchanged`: the verdict was known already.
 * - `reopened`: the report is at odds with the record, and the write now waits for a person.
 * - `left_for_person`: the report is stored but settles nothing, since the write is reopened or damaged, or the
 *   report may be about another job.
 */
export type ReportOutcome = "settled" | "unchanged" | "reopened" | "left_for_person"

const LONGEST_WAIT = 120_000
const FIRST_POLL = 10
const LONGEST_POLL = 500

const FAILED_AFTER_ALL = "It was settled as applied, but the other side reports that it did not happen."

/** Whether a report of failure may be about another job than the one that the latest claim started. */
const mayBeOfAnotherJob = (record: WriteRecord, handle: string | undefined): boolean => {
  const present = handleOf(record)
  return handle !== undefined && present !== undefined ? handle !== present : keyMayHaveEarlierJob(record)
}

/** What a report of failure makes of a record that nobody is sending. */
const receiveFailure = (record: WriteRecord, by: string, handle: string | undefined, at: Stamp): Received => {
  const doubt = doubtOf(record, at.now)
  if (doubt && !doubt.onlyPersonSettles && !mayBeOfAnotherJob(record, handle)) {
    return { outcome: "settled", next: applyReport(record, doubt, { by, verdict: "not-applied" }, undefined, at) }
  }
  if (isIn(record, "NotApplied")) return { outcome: "unchanged" }

  const note = handle === undefined ? undefined : describeJob(handle)
  const past = sinceLastClaim(record)
  const heardAt = past.findIndex(
    (entry) => entry.event === "reported" && entry.outcome === "not-applied" && entry.note === note
  )
  const noted = noteReport(record, { event: "reported", outcome: "not-applied", by, ...(note && { note }) }, at)
  // Storing a damaged record would overwrite what is left of the real one.
  if (doubt) return { outcome: "left_for_person", ...(heardAt < 0 && !record.damaged && { next: noted }) }

  const present = handleOf(record)
  const isOfAnotherJob = handle !== undefined && present !== undefined && handle !== present
  if (isOfAnotherJob) return { outcome: "unchanged", ...(heardAt < 0 && { next: noted }) }
  // A webhook that is delivered again must not undo the decision of a person who had it in view.
  const isOverruled = heardAt >= 0 && past.slice(heardAt).some(({ event }) => event === "decided")
  return isOverruled
    ? { outcome: "unchanged" }
    : { outcome: "reopened", next: reopen(noted, { by, note: FAILED_AFTER_ALL }, at) }
}

/** Whether any claim of the write has sent this key. The first release keeps no history, so the key is derived too. */
const hasSent = (record: WriteRecord, key: string): boolean => {
  const { writeId, paramsHash, generation, history = [], audit } = record
  if ([record, ...history, ...audit].some(({ idempotencyKey }) => idempotencyKey === key)) return true
  const latest = Array.from({ length: Math.min(generation, MAX_HISTORY) }, (_, back) => generation - back - 1)
  return latest.some((earlier) => idempotencyKeyOf(writeId, paramsHash, earlier) === key)
}

const problemWith = (idempotencyKey: unknown, handle: unknown): string | undefined => {
  if (typeof idempotencyKey !== "string") return "idempotencyKey must be text."
  const isHandle = handle === undefined || (typeof handle === "string" && handle.length <= MAX_HANDLE)
  return isHandle ? undefined : `handle must be text of at most ${MAX_HANDLE} characters.`
}

/** Which write, and which of its attempts, a report is about. */
export interface Reported {
  readonly writeId: string
  readonly idempotencyKey: string
  /** The job's handle, as `run` gave it to `Tool.accepted`. It tells apart two jobs that share one key. */
  readonly handle?: string | undefined
}

export const reportVerdict = Effect.fnUntraced(function* (
  { writeId, idempotencyKey, handle }: Reported,
  verdict: FinalVerdict,
  { by }: { readonly by: string }
): Effect.fn.Return<ReportOutcome, Classified, IdempotencyStore> {
  const problem = problemWith(idempotencyKey, handle) ?? problemWithSignature(by, undefined)
  if (problem !== undefined) return yield* invalid(problem)
  const result = yield* resultOf(verdict)
  const happening = { event: "reported", outcome: "applied", by } as const
  const landing: Landing | undefined =
    verdict._tag === "Applied" ? { source: "report", happening, idempotencyKey, handle, result } : undefined

  const store = yield* IdempotencyStore
  const giveUpAt = (yield* Clock.currentTimeMillis) + LONGEST_WAIT
  for (let poll = FIRST_POLL; ; poll = Math.min(poll * 2, LONGEST_POLL)) {
    const record = yield* existingRecord(writeId)
    const isKnown = record.idempotencyKey === idempotencyKey || (landing && hasSent(record, idempotencyKey))
    if (!record.damaged && !isKnown) {
      const message = "The report is about another attempt than this write's latest. Nothing was changed."
      return yield* permanent({ code: "key_conflict", message })
    }
    // An idempotent write is never in doubt, so there is nothing to settle.
    if (record.idempotent) return "unchanged"
    const at = yield* stamp
    // Word of an earlier landing must reach the record at once, since it stops the sender's further attempts.
    if (!isLeased(record, at.now) || (landing && isOfEarlierAttempt(record, landing))) {
      const { outcome, next } = landing ? receiveLanding(record, landing, at) : receiveFailure(record, by, handle, at)
      if (next === undefined || (yield* withStoreTimeout(() => store.compareAndSet(record.version, next)))) {
        return outcome
      }
    }
    if (at.now >= giveUpAt) {
      const message = "A call is still sending this write, so nothing was changed. Report it again later."
      return yield* transient({ code: "timeout", message })
    }
    if (isLeased(record, at.now) || poll > FIRST_POLL) yield* Effect.sleep(poll)
  }
})
