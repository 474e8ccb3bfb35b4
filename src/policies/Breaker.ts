/** A circuit breaker with one circuit per dependency name. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { TransientError } from "../errors/ToolError.ts"
import { settingsOf } from "./breakerParts.ts"
import type { State } from "./circuit.ts"
import { makeLocalBreaker } from "./localBreaker.ts"

export type { State } from "./circuit.ts"

/** When a circuit opens, and for how long. */
export interface Options {
  /** How many transient failures in a row open a circuit. 5 by default. */
  readonly threshold?: number | undefined
  /** How long an open circuit refuses calls before it lets a probe through. 30 seconds by default. */
  readonly cooldown?: Duration.Input | undefined
}

/** A circuit's change of state. `at` is in epoch milliseconds. */
export interface Transition {
  readonly name: string
  readonly from: State
  readonly to: State
  readonly at: number
}

/** What a breaker provides. The functions of this module with the same names describe each member. */
export interface Service {
  readonly protect: <A, E, R>(name: string, self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | TransientError, R>
  readonly state: (name: string) => Effect.Effect<State>
  /** Tells `listener` of each transition until the scope closes. `transitions` is made from it. */
  readonly subscribe: (listener: (transition: Transition) => void) => Effect.Effect<void, never, Scope>
  readonly holdOpen: (name: string) => Effect.Effect<void, TransientError>
  readonly reset: (name: string) => Effect.Effect<void, TransientError>
}

/** The service that every tool needs. */
export class Breaker extends Context.Service<Breaker, Service>()("effect-triage/Breaker") {}

/** Circuits for this process. Provide it once: a Layer built for each call starts closed every time. */
export const layer = (options: Options = {}): Layer.Layer<Breaker> => {
  const settings = settingsOf("Breaker.layer", options)
  return Layer.sync(Breaker, () => makeLocalBreaker(settings))
}

/**
 * Guards an effect with the named circuit. Only a `TransientError` counts as a failure. While the circuit is open the
 * effect does not run, and fails with `circuit_open`. Put it inside a retry, so that a probe is one request.
 */
export const protect: {
  (name: string): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | TransientError, R | Breaker>
  <A, E, R>(self: Effect.Effect<A, E, R>, name: string): Effect.Effect<A, E | TransientError, R | Breaker>
} = dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, name: string) =>
  Effect.withFiber((fiber) => Context.getUnsafe(fiber.context, Breaker).protect(name, self))
)

/** The state of a circuit. It reads `"half_open"` from the moment the cooldown ends. */
export const state = (name: string): Effect.Effect<State, never, Breaker> => Breaker.use((b) => b.state(name))

/** Every circuit's changes of state, from the time the stream starts. A reader 1,024 behind misses the oldest. */
export const transitions: Stream.Stream<Transition, never, Breaker> = /* @__PURE__ */ Stream.unwrap(
  /* @__PURE__ */ Effect.gen(function* () {
    const queue = yield* Queue.sliding<Transition>(1024)
    yield* (yield* Breaker).subscribe((transition) => Queue.offerUnsafe(queue, transition))
    return Stream.fromQueue(queue)
  })
)

/**
 * Opens a circuit until `reset`, with no probes: for maintenance, or as a kill switch. It fails only if a shared
 * breaker cannot reach its store.
 */
export const holdOpen = (name: string): Effect.Effect<void, TransientError, Breaker> =>
  Breaker.use((b) => b.holdOpen(name))

/** Closes a circuit and forgets its failures. It fails only if a shared breaker cannot reach its store. */
export const reset = (name: string): Effect.Effect<void, TransientError, Breaker> => Breaker.use((b) => b.reset(name))
