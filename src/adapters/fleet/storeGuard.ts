/** Keeps a circuit store that is down or slow from holding up the calls that it is there to protect. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { logProblem } from "../../telemetry/logs.ts"

/** Gives `undefined` when the store did not answer. */
export type Attempt = <A, E, R>(operation: Effect.Effect<A, E, R>) => Effect.Effect<A | undefined, never, R>

/** After a timeout the store is left alone for this long. It is also the least time between two warnings. */
const REST = 5000

export const makeStoreGuard = (timeout: number): Attempt => {
  let restUntil = -Infinity
  let quietUntil = -Infinity

  const onFailure = (cause: Cause.Cause<unknown>) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      // A Redis client queues commands while it reconnects, so every call would wait out the timeout.
      if (Cause.isTimeoutError(Cause.squash(cause))) restUntil = now + REST
      if (now < quietUntil) return Effect.undefined
      quietUntil = now + REST
      const summary = "The circuit store cannot be reached. Calls go through unguarded."
      return Effect.as(logProblem("Warn", summary, {}, cause), undefined)
    })

  return (operation) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      now < restUntil ? Effect.undefined : Effect.catchCause(Effect.timeout(operation, timeout), onFailure)
    )
}
