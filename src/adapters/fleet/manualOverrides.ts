/**
 * Manual holds and resets, shared through a store that has no such operations and cannot close an open circuit early.
 *
 * Each one is a numbered marker: a circuit of its own, opened for thousands of years. The latest marker says whether the
 * dependency is held, and its number is part of the real circuit's key, so a reset moves everyone to a fresh circuit.
 *
 * A Redis that is short of memory evicts the older markers, which nobody reads. So the search for the latest looks past
 * gaps, and one more key, the flag, says that a dependency has markers to look for.
 */
import * as Cache from "effect/Cache"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { CircuitBreakerError, CircuitBreakerStore } from "effect/persistence/CircuitBreaker"
import * as Ref from "effect/Ref"
import { makeNamedRefs, MAX_NAMES } from "../../policies/namedRefs.ts"

export interface Override {
  readonly serial: number
  readonly held: boolean
}

export interface ManualOverrides {
  /** The dependencies that this process has asked about. */
  readonly names: () => ReadonlyArray<string>
  /** The latest that this process has seen. */
  readonly known: (name: string) => Override
  readonly latest: (name: string) => Effect.Effect<Override, CircuitBreakerError>
  /** Says whether it took effect; it does not when another process has just made a change of its own. */
  readonly set: (name: string, after: Override, held: boolean) => Effect.Effect<boolean, CircuitBreakerError>
}

// A marker's remaining time tells the two kinds apart. The Redis store takes up to 2^50.
const RESET_MILLIS = 2 ** 48
const HOLD_MILLIS = 2 ** 49

/** How far a search looks past the last marker that it found: when markers are known to exist, and when not. */
const LONG_GAP = 256
const SHORT_GAP = 16

/** The latest override that this process has seen. */
interface Seen extends Override {
  /** False until a search has run to its end. */
  readonly searched: boolean
  /** Whether that search found the flag. */
  readonly flagged: boolean
}

const untouched: Seen = { serial: 0, held: false, searched: false, flagged: false }

export const circuitKey = (name: string, { serial }: Override): string => `circuit:${serial}:${name}`

const markerKey = (name: string, serial: number): string => `switch:${serial}:${name}`

const flagKey = (name: string): string => `switched:${name}`

/** The caller puts a time limit on each effect. What a cut-off search has learnt is kept for the next. */
export const makeManualOverrides = Effect.fnUntraced(function* (
  store: CircuitBreakerStore["Service"]
): Effect.fn.Return<ManualOverrides> {
  const seen = makeNamedRefs(untouched, ({ held }) => held)
  const known = seen.get

  const remember = (name: string, { serial, held }: Override, searched: boolean, flagged: boolean) =>
    Ref.set(seen.refOf(name), { serial, held, searched, flagged })

  const readMarker = (name: string, serial: number) =>
    Effect.map(store.state(markerKey(name, serial)), (state): Override | undefined =>
      state._tag === "Open" ? { serial, held: Duration.toMillis(state.retryAfter) > RESET_MILLIS } : undefined
    )

  const readFlag = (name: string) => Effect.map(store.state(flagKey(name)), (state) => state._tag === "Open")

  /** The last marker among `count` numbers, starting at `first`. */
  const lastMarker = (name: string, first: number, count: number) =>
    Effect.map(
      Effect.forEach(Array.from({ length: count }), (_, n) => readMarker(name, first + n), { concurrency: count }),
      (markers) => markers.findLast((marker) => marker !== undefined)
    )

  const search = Effect.fnUntraced(function* (name: string) {
    const flagged = yield* readFlag(name)
    const { serial } = known(name)
    const gap = flagged || serial > 0 ? LONG_GAP : SHORT_GAP
    let found = yield* lastMarker(name, Math.max(1, serial), gap)
    // The store has lost its data, so the count has started again.
    if (found === undefined && serial > 1) found = yield* lastMarker(name, 1, gap)
    for (let next = found; next !== undefined; next = yield* lastMarker(name, next.serial + 1, LONG_GAP)) {
      yield* remember(name, (found = next), false, flagged)
    }
    yield* remember(name, found ?? untouched, true, flagged)
  })

  // Calls that arrive together share one search.
  const searches = yield* Cache.make({ lookup: search, capacity: MAX_NAMES, timeToLive: Duration.zero })

  const latest = Effect.fnUntraced(function* (name: string) {
    for (;;) {
      const last = seen.get(name)
      if (last.searched) {
        const unchanged: Effect.Effect<boolean, CircuitBreakerError> =
          last.serial === 0
            ? Effect.map(readFlag(name), (flagged) => flagged === last.flagged)
            : Effect.map(readMarker(name, last.serial), (marker) => marker?.held === last.held)
        const [same, next] = yield* Effect.all([unchanged, readMarker(name, last.serial + 1)], { concurrency: 2 })
        if (same && next === undefined) return last
      }
      yield* Cache.get(searches, name)
    }
  })

  /** Says whether this call created the key. */
  const create = Effect.fnUntraced(
    function* (key: string, millis: number) {
      const { generation } = yield* store.admit(key)
      const tripPolicy = { _tag: "Consecutive", failures: 1 } as const
      const openFor = Duration.millis(millis)
      return (yield* store.record({ key, generation, outcome: "Failure", tripPolicy, openFor })) !== undefined
    },
    Effect.scoped,
    Effect.catchIf(
      (error) => error.reason._tag === "CircuitOpen",
      () => Effect.succeed(false)
    )
  )

  const set = Effect.fnUntraced(function* (name: string, after: Override, held: boolean) {
    const serial = after.serial + 1
    const created = yield* create(markerKey(name, serial), held ? HOLD_MILLIS : RESET_MILLIS)
    if (created) yield* remember(name, { serial, held }, true, true)
    yield* create(flagKey(name), HOLD_MILLIS)
    return created
  })

  return { names: seen.names, known, latest, set }
})
