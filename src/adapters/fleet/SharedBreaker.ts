/** The `Breaker` service on Effect's `CircuitBreakerStore`, so that a fleet shares its circuits through Redis. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Admission, Transition as StoreTransition } from "effect/persistence/CircuitBreaker"
import { CircuitBreakerStore } from "effect/persistence/CircuitBreaker"
import * as Scope from "effect/Scope"
import { transient } from "../../errors/construct.ts"
import * as Check from "../../internal/options.ts"
import * as Breaker from "../../policies/Breaker.ts"
import { checkOptions } from "../../policies/breakerOptions.ts"
import {
  asProbe,
  dependencyOf,
  evidenceOf,
  isInsideProbe,
  makeAnnouncer,
  refusal
} from "../../policies/breakerParts.ts"
import type { Evidence, Settings } from "../../policies/circuit.ts"
import { recordCircuitState } from "../../telemetry/metrics.ts"
import { inBackground } from "./backgroundStore.ts"
import type { Override } from "./manualOverrides.ts"
import { circuitKey, makeManualOverrides } from "./manualOverrides.ts"
import { makeReporter } from "./reports.ts"
import { makeStoreGuard } from "./storeGuard.ts"

/** The options of `Breaker.layer`, and one more. Give every process the same. */
export interface Options extends Breaker.Options {
  /** How long to wait for the store before a call goes through unguarded. 1 second by default. */
  readonly storeTimeout?: Duration.Input | undefined
}

const states = { Closed: "closed", Open: "open", HalfOpen: "half_open" } as const

const OVERRIDE_TRIES = 5

/** A call's place in a circuit, or for how many more milliseconds calls are refused. */
type Entry = { readonly at: Override; readonly admission: Admission } | number

const make = Effect.fnUntraced(function* (settingsOf: (dependency: string) => Settings, storeTimeout: number) {
  const store = yield* CircuitBreakerStore
  const announcer = makeAnnouncer()
  const overrides = yield* makeManualOverrides(store)
  const reportOf = makeReporter()
  const attempt = yield* makeStoreGuard(storeTimeout)

  // A scope's circuit follows the settings, holds and resets of its dependency.
  const known = (name: string) => overrides.known(dependencyOf(name))
  const latest = (name: string) => overrides.latest(dependencyOf(name))
  const settings = (name: string) => settingsOf(dependencyOf(name))
  const isDependency = (name: string) => name === dependencyOf(name)

  const gauge = (name: string, state: Breaker.State) =>
    isDependency(name)
      ? Effect.withFiberSucceed((fiber) => recordCircuitState(name, state, fiber.context))
      : Effect.void

  const publish = Effect.fnUntraced(function* (name: string, from: Breaker.State, to: Breaker.State) {
    yield* gauge(name, to)
    if (from !== to) announcer.announce({ name, from, to, at: yield* Clock.currentTimeMillis })
  })

  const announce = (name: string, at: Override, moved: StoreTransition | undefined) =>
    moved && isDependency(name) && known(name).serial === at.serial
      ? publish(name, states[moved.from], states[moved.to])
      : Effect.void

  const enter = Effect.fnUntraced(function* (name: string) {
    const at = yield* latest(name)
    if (at.held) return Infinity
    return yield* store.admit(circuitKey(name, at)).pipe(
      Effect.map((admission): Entry => ({ at, admission })),
      Effect.catchReasons("CircuitBreakerError", {
        CircuitOpen: ({ retryAfter }) => Effect.succeed(Duration.toMillis(retryAfter)),
        // The store does not say when the probe began, and a probe blocks other calls for a cooldown at most.
        CircuitHalfOpen: () => Effect.succeed(settings(name).cooldown)
      })
    )
  })

  const record = (name: string, at: Override, admission: Admission, evidence: Evidence) =>
    Clock.currentTimeMillis.pipe(
      Effect.flatMap((now) => reportOf(circuitKey(name, at), settings(name), admission, evidence, now)),
      Effect.flatMap((report) => attempt(store.record(report))),
      Effect.flatMap((moved) => announce(name, at, moved))
    )

  const guard: Breaker.Service["protect"] = (name, self) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.scopedWith(
        Effect.fnUntraced(function* (scope) {
          const entry = yield* attempt(Scope.provide(enter(name), scope))
          // A hold that this process knows of outlasts an outage of the store.
          if (entry === undefined) return yield* known(name).held ? refusal(name, Infinity) : restore(self)
          if (typeof entry === "number") return yield* Effect.andThen(gauge(name, "open"), refusal(name, entry))

          const { at, admission } = entry
          yield* gauge(name, admission.probe ? "half_open" : "closed")
          yield* announce(name, at, admission.transition)
          if (admission.probe) {
            // If a probe hangs, the store would refuse every other call for ever.
            yield* Effect.forkIn(Effect.delay(record(name, at, admission, "neither"), settings(name).cooldown), scope, {
              startImmediately: true
            })
          }
          const call = admission.probe ? asProbe(name, self) : self
          return yield* Effect.onExit(restore(call), (exit) => record(name, at, admission, evidenceOf(exit)))
        })
      )
    )

  const stateUnder = (name: string, at: Override) =>
    at.held
      ? Effect.succeed<Breaker.State>("open")
      : Effect.map(store.state(circuitKey(name, at)), (state) =>
          state._tag === "Open" && Duration.isZero(state.retryAfter) ? "half_open" : states[state._tag]
        )

  const override = Effect.fnUntraced(function* (name: string, held: boolean) {
    const tryOnce = Effect.gen(function* () {
      const at = yield* latest(name)
      const from = yield* stateUnder(name, at)
      if (held && at.held) return true
      const done = yield* overrides.set(name, at, held)
      if (done) yield* publish(name, from, held ? "open" : "closed")
      return done
    })
    for (let tries = 0; tries < OVERRIDE_TRIES; tries++) {
      const done = yield* attempt(tryOnce)
      if (done) return
      if (done === undefined) break
    }
    const message = `The circuit store did not confirm the change to ${name}. Try again.`
    return yield* transient({ code: "store_unavailable", message, applied: "maybe" })
  })

  const state = (name: string) =>
    attempt(Effect.flatMap(latest(name), (at) => stateUnder(name, at))).pipe(
      Effect.map((found) => found ?? (known(name).held ? "open" : "closed"))
    )

  return Breaker.Breaker.of({
    protect: (name, self) =>
      Effect.withFiber((fiber) => (isInsideProbe(name, fiber) && !known(name).held ? self : guard(name, self))),
    state,
    subscribe: announcer.subscribe,
    holdOpen: (name) => override(name, true),
    reset: (name) => override(name, false),
    circuits: Effect.suspend(() =>
      Effect.forEach(overrides.names(), (name) => Effect.map(state(name), (found) => ({ name, state: found })), {
        concurrency: 32
      })
    )
  })
})

/**
 * Shares circuits through the program's `CircuitBreakerStore`, and lets calls through while that is down. A Layer that
 * you provide to it must build first, so for Redis use `layerWithStore`, which also starts while Redis is down.
 *
 * ```ts
 * import { Layer } from "effect"
 * import { SharedBreaker } from "effect-triage/fleet"
 * import { CircuitBreaker } from "effect/persistence"
 *
 * const breaker = Layer.provide(SharedBreaker.layer({ threshold: 3 }), CircuitBreaker.layerStoreMemory())
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<Breaker.Breaker, never, CircuitBreakerStore> =>
  Layer.effect(
    Breaker.Breaker,
    make(
      checkOptions("SharedBreaker.layer", options),
      Check.positiveMillis("SharedBreaker.layer: storeTimeout", options.storeTimeout ?? "1 second")
    )
  )

/**
 * Shares circuits through `store`, which it builds in the background and tries again within 5 seconds. It never
 * fails: until the store is up, also if its address is wrong, calls go through and warnings are logged.
 *
 * ```ts
 * import * as NodeRedis from "@effect/platform-node/NodeRedis"
 * import { Layer } from "effect"
 * import { SharedBreaker } from "effect-triage/fleet"
 * import { CircuitBreaker } from "effect/persistence"
 *
 * const redis = Layer.provide(CircuitBreaker.layerStoreRedis(), NodeRedis.layer({ url: "redis://127.0.0.1:6379" }))
 * const breaker = SharedBreaker.layerWithStore(redis, { threshold: 3 })
 * ```
 */
export const layerWithStore = <E, R>(
  store: Layer.Layer<CircuitBreakerStore, E, R>,
  options: Options = {}
): Layer.Layer<Breaker.Breaker, never, R> => Layer.provide(layer(options), inBackground(store))
