/** The transition by which a sender records how the attempts of its claim ended. */
import type { Happening } from "../history.ts"
import { describeFailure } from "../history.ts"
import { isIn, isLeased, sentParamsOf } from "../reading.ts"
import type { Failure, StoredResult, WriteRecord } from "../record.ts"
import type { Claimed } from "./claims.ts"
import { leaseEnd } from "./claims.ts"
import type { Landing } from "./evidence.ts"
import { isOfEarlierAttempt, LANDED_EARLIER, receiveLanding } from "./evidence.ts"
import type { Stamp } from "./move.ts"
import { applied, move, notApplied, toAnnounce, withParams } from "./move.ts"
import { LIBRARY, reopen } from "./reopening.ts"

/** How the attempts of one claim ended. An interruption has no `failure`. */
export type Ending =
  | { readonly _tag: "Landed"; readonly result: StoredResult; readonly byQuery?: boolean }
  | { readonly _tag: "Accepted"; readonly handle: string; readonly within: number }
  | { readonly _tag: "InDoubt"; readonly failure: Failure | undefined }
  | {
      readonly _tag: "NoEffect"
      readonly failure: Failure | undefined
      readonly rejected: boolean
      /** A refusal was only inferred, and the tool has a `verify` to ask before the next send. */
      readonly unconfirmed?: boolean
      /** Set if that refusal may still hide a send: the time from which `absent` confirms it. */
      readonly confirmAt?: number | undefined
    }

const happeningOf = (ending: Ending): Happening => {
  if (ending._tag === "Accepted") return { event: "accepted", message: ending.handle }
  if (ending._tag === "Landed")
    return ending.byQuery ? { event: "verified", outcome: "applied" } : { event: "succeeded" }
  return { event: ending._tag === "InDoubt" ? "unanswered" : "refused", ...describeFailure(ending.failure) }
}

const afterEnding = (record: WriteRecord, params: string, ending: Ending, stamp: Stamp): WriteRecord => {
  const endedAt = Math.ceil(stamp.now)
  const happening = happeningOf(ending)
  if (ending._tag === "Landed") return applied(record, ending.result, happening, stamp)
  if (ending._tag === "Accepted") {
    const accepted = { handle: ending.handle, dueAt: Math.ceil(leaseEnd(stamp.now, ending.within)) }
    const state = { _tag: "Unknown", ...withParams(params, true), endedAt, accepted, needsNewKey: true } as const
    return move(record, state, happening, stamp)
  }
  const failure = ending.failure && { failure: ending.failure }
  if (ending._tag === "InDoubt") {
    if (record.idempotent) return notApplied(record, { ...failure, mayHaveLanded: true }, false, happening, stamp)
    const state = { _tag: "Unknown", ...withParams(params, record.occurrence !== undefined), endedAt } as const
    return move(record, { ...state, ...failure }, happening, stamp)
  }
  // Services answer a repeated key with the refusal that they stored, so a rejected write needs a new key.
  const { rejected, unconfirmed, confirmAt } = ending
  const refusal = { ...failure, ...(unconfirmed && { unconfirmedParams: params }) }
  if (confirmAt === undefined) return notApplied(record, refusal, rejected, happening, stamp)
  // Until the refusal is confirmed, the old key is all that lets the other side recognise a hidden send.
  return notApplied(record, { ...refusal, confirmAt, ...(rejected && { needsNewKey: true }) }, false, happening, stamp)
}

/** The sender's claim has been taken over or settled by others. Only news that its request arrived still counts. */
const afterLateEnding = (current: WriteRecord, own: Claimed, params: string, ending: Ending, stamp: Stamp) => {
  if (ending._tag !== "Landed" && ending._tag !== "Accepted") return undefined
  const news = ending._tag === "Landed" ? { result: ending.result } : { result: undefined, handle: ending.handle }
  const { idempotencyKey } = own
  const landing: Landing = {
    source: "sender",
    happening: happeningOf(ending),
    idempotencyKey,
    about: own,
    params,
    ...news
  }
  const { outcome, next } = receiveLanding(current, landing, stamp)
  if (ending._tag === "Landed" || outcome !== "settled" || isOfEarlierAttempt(current, landing)) return next
  // A job that was only accepted does not apply the write.
  return isIn(current, "Unknown") && current.state.accepted ? undefined : afterEnding(current, params, ending, stamp)
}

/** What the owner of the claim `own` makes of the `current` record. It gives nothing if there is nothing to store. */
export const finish = (
  current: WriteRecord | undefined,
  own: Claimed,
  ending: Ending,
  stamp: Stamp
): WriteRecord | undefined => {
  if (current === undefined) return undefined
  const isOwn = current.claim === own.claim && "leaseUntil" in current.state
  if (!isIn(own, "InFlight")) {
    // An idempotent write may be made twice, so it never goes to a person.
    const isNews = isOwn || (ending._tag === "Landed" && !isIn(current, "Applied"))
    return isNews ? afterEnding(current, "null", ending, stamp) : undefined
  }
  const params = sentParamsOf(own)
  if (!isOwn) return afterLateEnding(current, own, params, ending, stamp)

  const next = afterEnding(current, params, ending, stamp)
  if (current.earlierLanding) return reopen(next, { by: LIBRARY, note: LANDED_EARLIER, params }, stamp)
  const wasPending = !isLeased(current, stamp.now)
  return wasPending && !isIn(next, "Unknown") ? toAnnounce(next, "sender") : next
}
