/** What every implementation of the `Breaker` service has in common. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type { Fiber } from "effect/Fiber"
import type { TransientError } from "../errors/colours.ts"
import { isTransient } from "../errors/colours.ts"
import { transient } from "../errors/construct.ts"
import type { Service, Transition } from "./breakerService.ts"
import type { Evidence } from "./circuit.ts"

const SCOPE_MARK = "#scope:"

/** The circuit that counts one scope's `rate_limited` failures. It is kept out of metrics, transitions and lists. */
export const scopeCircuit = (dependency: string, scope: string): string => dependency + SCOPE_MARK + scope

/** The dependency that a circuit belongs to. That is its own name, unless it is the circuit of a scope. */
export const dependencyOf = (name: string): string => {
  const mark = name.indexOf(SCOPE_MARK)
  return mark < 0 ? name : name.slice(0, mark)
}

export interface Announcer extends Pick<Service, "subscribe"> {
  readonly announce: (transition: Transition) => void
}

/** This does not use a `PubSub`, which would add 5 kB to the bundle of every program, whether or not it listens. */
export const makeAnnouncer = (): Announcer => {
  const listeners = new Set<(transition: Transition) => void>()
  return {
    announce: (transition) => listeners.forEach((listener) => listener(transition)),
    subscribe: (listener) =>
      Effect.acquireRelease(
        Effect.sync(() => void listeners.add(listener)),
        () => Effect.sync(() => listeners.delete(listener))
      )
  }
}

interface Probe {
  readonly name: string
  running: boolean
}

const CurrentProbes = Context.Reference<ReadonlyArray<Probe>>("effect-triage/Probes", { defaultValue: () => [] })

/** Marks what runs inside as part of a circuit's probe, until that ends. */
export const asProbe = <A, E, R>(name: string, self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    const probe = { name, running: true }
    const marked = Effect.provideService(self, CurrentProbes, [...fiber.getRef(CurrentProbes), probe])
    return Effect.onExitPrimitive(marked, (): undefined => {
      probe.running = false
    })
  })

/** A probe that calls its own dependency again must be let through, or its circuit could never close. */
export const isInsideProbe = (name: string, fiber: Fiber<unknown, unknown>): boolean =>
  fiber.getRef(CurrentProbes).some((probe) => probe.running && probe.name === name)

/** A write that a freeze has stopped says nothing about the dependency, even if it was called inside another tool. */
const isOutage = (error: unknown): boolean => isTransient(error) && error.code !== "frozen"

export const evidenceOf = (exit: Exit.Exit<unknown, unknown>): Evidence => {
  if (exit._tag === "Success") return "success"
  return exit.cause.reasons.some((r) => Cause.isFailReason(r) && isOutage(r.error)) ? "failure" : "neither"
}

/** `millisLeft` is infinite for a circuit that is held open. */
export const refusal = (name: string, millisLeft: number): TransientError =>
  transient({
    code: "circuit_open",
    message: `Calls to ${dependencyOf(name)} are paused because its circuit is open. Nothing was sent.`,
    retryAfter: millisLeft === Infinity ? undefined : Duration.millis(millisLeft)
  })
