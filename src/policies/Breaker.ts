/** A circuit breaker with one circuit per dependency name. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import type { TransientError } from "../errors/ToolError.ts"
import type { Options } from "./breakerOptions.ts"
import { checkOptions } from "./breakerOptions.ts"
import type { Service, Transition } from "./breakerService.ts"
import type { State } from "./circuit.ts"
import { makeLocalBreaker } from "./localBreaker.ts"
import { forgetScopes } from "./scopedBreaker.ts"

export type { CircuitOptions, Options } from "./breakerOptions.ts"
export type { Service, Transition } from "./breakerService.ts"
export type { State } from "./circuit.ts"

/** The service that every tool needs. */
export class Breaker extends Context.Service<Breaker, Service>()("effect-triage/Breaker") {}

/**
 * Circuits for this process. Provide it once: a Layer built for each call starts closed every time.
 *
 * ```ts
 * import { Breaker } from "effect-triage"
 *
 * const breaker = Breaker.layer({ maxCooldown: "5 minutes", dependencies: { search: { threshold: 20 } } })
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<Breaker> => {
  const settingsOf = checkOptions("Breaker.layer", options)
  return Layer.sync(Breaker, () => makeLocalBreaker(settingsOf))
}

/**
 * Guards an effect with the named circuit. Only a `TransientError` counts as a failure. While the circuit is open the
 * effect does not run, and fails with `circuit_open`. Put it inside a retry, so that a probe is one request.
 *
 * ```ts
 * import { Breaker, Classify, Retry } from "effect-triage"
 *
 * const rates = Classify.tryPromise((signal) => fetch("https://rates.example", { signal })).pipe(
 *   Breaker.protect("rates"),
 *   Retry.transient()
 * )
 * ```
 */
export const protect: {
  (name: string): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | TransientError, R | Breaker>
  <A, E, R>(self: Effect.Effect<A, E, R>, name: string): Effect.Effect<A, E | TransientError, R | Breaker>
} = /* @__PURE__ */ dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, name: string) =>
  Breaker.use((breaker) => breaker.protect(name, self))
)

/**
 * The state of a circuit. It reads `"half_open"` from the moment the cooldown ends.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Breaker } from "effect-triage"
 *
 * const bankIsUp = Effect.map(Breaker.state("bank"), (state) => state === "closed")
 * ```
 */
export const state = (name: string): Effect.Effect<State, never, Breaker> => Breaker.use((b) => b.state(name))

/**
 * Every dependency's changes of state, from the time the stream starts. A reader 1,024 behind misses the oldest.
 *
 * ```ts
 * import { Effect, Stream } from "effect"
 * import { Breaker } from "effect-triage"
 *
 * const report = Stream.runForEach(Breaker.transitions, ({ name, to }) => Effect.log(`${name} is ${to}`))
 * ```
 */
export const transitions: Stream.Stream<Transition, never, Breaker> = /* @__PURE__ */ Stream.unwrap(
  /* @__PURE__ */ Effect.gen(function* () {
    const queue = yield* Queue.sliding<Transition>(1024)
    yield* (yield* Breaker).subscribe((transition) => Queue.offerUnsafe(queue, transition))
    return Stream.fromQueue(queue)
  })
)

/**
 * Opens a circuit for every scope until `reset`, with no probes: for maintenance, or as a kill switch. It fails only
 * if a shared breaker cannot reach its store.
 *
 * ```ts
 * import { Breaker } from "effect-triage"
 *
 * const stopPayments = Breaker.holdOpen("bank")
 * ```
 */
export const holdOpen = (name: string): Effect.Effect<void, TransientError, Breaker> =>
  Breaker.use((b) => b.holdOpen(name))

/**
 * Closes a circuit and forgets its failures, each scope's rate limits included. It fails only if a shared breaker
 * cannot reach its store.
 *
 * ```ts
 * import { Breaker } from "effect-triage"
 *
 * const resumePayments = Breaker.reset("bank")
 * ```
 */
export const reset = (name: string): Effect.Effect<void, TransientError, Breaker> =>
  Breaker.use((b) => Effect.andThen(b.reset(name), forgetScopes(b, name)))
