/** The circuits of one process. Each is in a `Ref`, and changes only by the pure rules of `circuit.ts`. */
import * as Effect from "effect/Effect"
import * as Ref from "effect/Ref"
import type { TransientError } from "../errors/colours.ts"
import { nowOf, withNow } from "../internal/now.ts"
import { recordCircuitState } from "../telemetry/metrics.ts"
import { asProbe, dependencyOf, evidenceOf, isInsideProbe, makeAnnouncer, refusal } from "./breakerParts.ts"
import type { Service } from "./breakerService.ts"
import * as Circuit from "./circuit.ts"
import { makeNamedRefs } from "./namedRefs.ts"

type Rule = (circuit: Circuit.Circuit, now: number, settings: Circuit.Settings) => Circuit.Circuit

const makeCircuits = () => makeNamedRefs(Circuit.initial, ({ state }) => state !== "closed")

export const makeLocalBreaker = (settingsOf: (dependency: string) => Circuit.Settings): Service => {
  const { announce, subscribe } = makeAnnouncer()
  const dependencies = makeCircuits()
  // The scopes' circuits are kept apart, so that many tenants cannot push out a dependency that is held open.
  const scopes = makeCircuits()
  const circuitsOf = (name: string) => (dependencyOf(name) === name ? dependencies : scopes)

  /** Applies `rule` to a circuit atomically, and announces a dependency's change of state. */
  const change = (name: string, rule: Rule) =>
    Effect.withFiber((fiber) => {
      const now = nowOf(fiber)
      const dependency = dependencyOf(name)
      return Ref.modify(circuitsOf(name).refOf(name), (before) => {
        const after = rule(before, now, settingsOf(dependency))
        return [{ before, after, now }, after]
      }).pipe(
        Effect.tap(({ before, after }) =>
          Effect.sync(() => {
            if (before.state === after.state || name !== dependency) return
            recordCircuitState(name, after.state, fiber.context)
            announce({ name, from: before.state, to: after.state, at: now })
          })
        ),
        Effect.uninterruptible
      )
    })

  /** Runs a call that was admitted in `epoch`, and counts how it ends unless the circuit has moved on since then. */
  const observe = <A, E, R>(name: string, epoch: number, self: Effect.Effect<A, E, R>) =>
    Effect.onExitPrimitive(self, (exit) => {
      const present = circuitsOf(name).get(name)
      const isHealthy = present.state === "closed" && present.failures === 0
      const changesNothing = isHealthy && exit._tag === "Success" && !settingsOf(dependencyOf(name)).failureRate
      if (changesNothing) return undefined
      return Effect.asVoid(
        change(name, (circuit, now, settings) =>
          circuit.epoch === epoch ? Circuit.record(circuit, evidenceOf(exit), now, settings) : circuit
        )
      )
    })

  /** This cannot be interrupted before `observe` begins. Otherwise a probe could be admitted and never counted. */
  const probeOrRefuse = <A, E, R>(name: string, self: Effect.Effect<A, E, R>) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(change(name, Circuit.admit), ({ before, after, now }): Effect.Effect<A, E | TransientError, R> => {
        if (after.state === "closed") return observe(name, after.epoch, restore(self))
        const isProbe = after.epoch !== before.epoch
        return isProbe ? observe(name, after.epoch, restore(asProbe(name, self))) : refusal(name, after.until - now)
      })
    )

  const stateOf = (name: string, now: number) => Circuit.stateAt(circuitsOf(name).get(name), now)

  return {
    protect: (name, self) =>
      Effect.withFiber((fiber) => {
        const circuit = Ref.getUnsafe(circuitsOf(name).refOf(name))
        if (circuit.state === "closed") return observe(name, circuit.epoch, self)
        return circuit.state === "half_open" && isInsideProbe(name, fiber) ? self : probeOrRefuse(name, self)
      }),
    state: (name) => withNow((now) => Effect.succeed(stateOf(name, now))),
    subscribe,
    holdOpen: (name) => Effect.asVoid(change(name, (circuit) => Circuit.open(circuit, Infinity))),
    reset: (name) =>
      Effect.suspend(() => {
        for (const scope of scopes.names()) if (dependencyOf(scope) === name) scopes.forget(scope)
        return Effect.asVoid(change(name, Circuit.close))
      }),
    circuits: withNow((now) =>
      Effect.succeed(dependencies.names().map((name) => ({ name, state: stateOf(name, now) })))
    )
  }
}
