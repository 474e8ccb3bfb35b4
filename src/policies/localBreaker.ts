import { Clock } from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"
import * as MutableRef from "effect/MutableRef"
import * as Ref from "effect/Ref"
import { makeRoom } from "../internal/evict.ts"
import { recordCircuitState } from "../telemetry/metrics.ts"
import type { Service } from "./Breaker.ts"
import { asProbe, isInsideProbe, makeAnnouncer, outcomeOf, refusal } from "./breakerParts.ts"
import * as Circuit from "./circuit.ts"

const MAX_CIRCUITS = 10_000

type AnyFiber = Fiber<unknown, unknown>

const nowOf = (fiber: AnyFiber): number => fiber.getRef(Clock).currentTimeMillisUnsafe()

/** Each step reads and sets its `Ref` synchronously, which makes it atomic and keeps a success off the run loop. */
export const makeLocalBreaker = (settings: Circuit.Settings): Service => {
  const { announce, subscribe } = makeAnnouncer()
  // A dependency that has never failed has no entry.
  const circuits = new Map<string, Ref.Ref<Circuit.Circuit>>()

  const get = (name: string): Circuit.Circuit => {
    const ref = circuits.get(name)
    return ref === undefined ? Circuit.initial : Ref.getUnsafe(ref)
  }

  const set = (name: string, next: Circuit.Circuit, fiber: AnyFiber): Effect.Effect<void> => {
    const from = get(name).state
    const ref = circuits.get(name)
    if (ref === undefined) {
      makeRoom(circuits, MAX_CIRCUITS, (other) => Ref.getUnsafe(other).state !== "closed")
      circuits.set(name, Ref.makeUnsafe(next))
    } else {
      MutableRef.set(ref.ref, next)
    }
    if (from === next.state) return Effect.void
    recordCircuitState(name, next.state, fiber.context)
    return Effect.sync(() => announce({ name, from, to: next.state, at: nowOf(fiber) }))
  }

  const observe = <A, E, R>(name: string, epoch: number, self: Effect.Effect<A, E, R>, fiber: AnyFiber) =>
    Effect.onExitPrimitive(self, (exit) => {
      const circuit = get(name)
      const outcome = outcomeOf(exit)
      if (outcome !== "failure" && circuit.state === "closed" && circuit.failures === 0) return undefined
      return set(name, Circuit.record(circuit, epoch, outcome, nowOf(fiber), settings), fiber)
    })

  return {
    protect: <A, E, R>(name: string, self: Effect.Effect<A, E, R>) =>
      Effect.withFiber<A, E | ReturnType<typeof refusal>, R>((fiber) => {
        const circuit = get(name)
        if (circuit.state === "closed") return observe(name, circuit.epoch, self, fiber)
        if (circuit.state === "half_open" && isInsideProbe(name, fiber)) return self
        const now = nowOf(fiber)
        const wait = Circuit.refusesFor(circuit, now)
        if (wait > 0) return Effect.fail(refusal(name, wait))
        const probing = Circuit.startProbe(circuit, now, settings)
        return observe(name, probing.epoch, Effect.andThen(set(name, probing, fiber), asProbe(name, self)), fiber)
      }),
    state: (name) => Effect.withFiber((fiber) => Effect.succeed(Circuit.stateAt(get(name), nowOf(fiber)))),
    subscribe,
    holdOpen: (name) => Effect.withFiber((fiber) => set(name, Circuit.open(get(name), Infinity), fiber)),
    reset: (name) => Effect.withFiber((fiber) => set(name, Circuit.close(get(name)), fiber))
  }
}
