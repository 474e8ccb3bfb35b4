/** A process's reading of the freezes in force. The write that finds it too old renews it, so no fiber runs between. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Classified } from "../../errors/colours.ts"
import { withNow } from "../../internal/now.ts"
import { storeUnavailable, withStoreTimeout } from "../store/access.ts"
import type { Freeze, Freezes } from "./freeze.ts"

/** The store is asked at most this often. */
const RENEW_AFTER = 1000

/** No write relies on an older reading. It is under the promised 2 seconds, to leave time for the send to begin. */
const USABLE_FOR = 1800

/** A reading can be too old as it arrives, if the store is slow or this process has stalled. */
const MAX_ROUNDS = 8

interface Reading {
  readonly inForce: ReadonlyArray<Freeze>
  /** When the query began. Its answer may be from any time after that. */
  readonly askedAt: number
  readonly localChanges: number
}

interface Watch {
  reading: Reading | undefined
  /** The query that is under way, which other writes wait for. */
  renewal: Deferred.Deferred<void, Classified> | undefined
}

/** A store may be a user's own, so its reading cannot be one of its members. */
const watches = /* @__PURE__ */ new WeakMap<Freezes, Watch>()

/** One count for the whole process, since two of its stores may be on one database. */
let localChanges = 0

/** Makes every reading in this process out of date, so that a freeze which was set or lifted here holds at once. */
export const forgetReadings: Effect.Effect<void> = /* @__PURE__ */ Effect.sync(() => {
  localChanges++
})

/** A reading from before a change, or from before the clock was put back, has no age that can be trusted. */
const ageOf = (reading: Reading | undefined, now: number): number =>
  reading?.localChanges === localChanges && now >= reading.askedAt ? now - reading.askedAt : Infinity

const renew = (freezes: Freezes, watch: Watch, askedAt: number): Effect.Effect<void, Classified> =>
  Effect.uninterruptibleMask((restore) => {
    if (watch.renewal) return Effect.void
    const asked = { askedAt, localChanges }
    const renewal = (watch.renewal = Deferred.makeUnsafe<void, Classified>())
    const query = Effect.map(
      withStoreTimeout(() => freezes.inForce()),
      (inForce) => {
        watch.reading = { ...asked, inForce }
      }
    )
    return Effect.onExit(restore(query), (exit) =>
      Effect.suspend(() => {
        watch.renewal = undefined
        // If the write that asked has given up, one of those that waited asks again.
        return Deferred.done(renewal, Exit.hasInterrupts(exit) ? Exit.void : exit)
      })
    )
  })

const awaitReading = (
  freezes: Freezes,
  watch: Watch,
  round: number
): Effect.Effect<ReadonlyArray<Freeze>, Classified> =>
  withNow((now) => {
    const { reading, renewal } = watch
    const goodFor = renewal || round > 0 ? USABLE_FOR : RENEW_AFTER
    if (reading && ageOf(reading, now) < goodFor) return Effect.succeed(reading.inForce)
    if (round === MAX_ROUNDS) return storeUnavailable("The write store is too slow to say whether writes are frozen.")
    const renewed = renewal ? Deferred.await(renewal) : renew(freezes, watch, now)
    return Effect.andThen(renewed, awaitReading(freezes, watch, round + 1))
  })

const youngerThan = (age: number, freezes: Freezes, now: number): ReadonlyArray<Freeze> | undefined => {
  const reading = watches.get(freezes)?.reading
  return ageOf(reading, now) < age ? reading?.inForce : undefined
}

/** The freezes in force, if this process has read them within the last second. */
export const recentFreezes = (freezes: Freezes, now: number): ReadonlyArray<Freeze> | undefined =>
  youngerThan(RENEW_AFTER, freezes, now)

/** The freezes in force, if this process has a reading that a write may still rely on. */
export const usableFreezes = (freezes: Freezes, now: number): ReadonlyArray<Freeze> | undefined =>
  youngerThan(USABLE_FOR, freezes, now)

/** The freezes in force, by a reading that is under 2 seconds old. It waits no later than `deadlineAt` for one. */
export const readFreezes = (freezes: Freezes, deadlineAt: number): Effect.Effect<ReadonlyArray<Freeze>, Classified> =>
  withStoreTimeout(() => {
    const watch = watches.get(freezes) ?? { reading: undefined, renewal: undefined }
    watches.set(freezes, watch)
    return awaitReading(freezes, watch, 0)
  }, deadlineAt)
