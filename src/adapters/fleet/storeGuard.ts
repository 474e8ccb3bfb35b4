/** Keeps a circuit store that is down or slow from holding up the calls that it is there to protect. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Ref from "effect/Ref"
import { logProblem } from "../../telemetry/logs.ts"

/** Gives `undefined` when the store did not answer. */
export type Attempt = <A, E, R>(operation: Effect.Effect<A, E, R>) => Effect.Effect<A | undefined, never, R>

/** After a timeout the store is left alone for this long. It is also the least time between two warnings. */
const REST = 5000

export const makeStoreGuard = Effect.fnUntraced(function* (timeout: number): Effect.fn.Return<Attempt> {
  const restUntil = yield* Ref.make(-Infinity)
  const quietUntil = yield* Ref.make(-Infinity)

  const onFailure = Effect.fnUntraced(function* (cause: Cause.Cause<unknown>) {
    const now = yield* Clock.currentTimeMillis
    // A Redis client queues commands while it reconnects, so every call would wait out the timeout.
    if (Cause.isTimeoutError(Cause.squash(cause))) yield* Ref.set(restUntil, now + REST)
    const mayWarn = yield* Ref.modify(quietUntil, (until) => (now < until ? [false, until] : [true, now + REST]))
    if (mayWarn)
      yield* logProblem("Warn", "The circuit store cannot be reached. Calls go through unguarded.", {}, cause)
    return undefined
  })

  return (operation) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      now < Ref.getUnsafe(restUntil)
        ? Effect.undefined
        : Effect.catchCause(Effect.timeout(operation, timeout), onFailure)
    )
})
