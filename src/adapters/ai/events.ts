import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { logProblem } from "../../telemetry/logs.ts"
import type { Turn } from "../../toolbox/turn.ts"
import type { Call, Event } from "./outcome.ts"

const LISTENER_TIMEOUT = "10 seconds"

/** Takes a function, so that a run with no listener builds no events. */
export type Emit = (event: () => Event) => Effect.Effect<void>

/** A listener can run between a write's attempts, so a listener that fails or hangs must not affect the run. */
export const makeEmit = <R>(
  listener: ((event: Event) => Effect.Effect<unknown, unknown, R>) | undefined
): Effect.Effect<Emit, never, R> =>
  Effect.map(Effect.context<R>(), (context): Emit => {
    if (listener === undefined) return () => Effect.void
    return (event) =>
      Effect.suspend(() => listener(event())).pipe(
        Effect.timeout(LISTENER_TIMEOUT),
        Effect.asVoid,
        Effect.catchCause((cause) => logProblem("Warn", "An agent's onEvent failed. The run goes on.", {}, cause)),
        Effect.setContext(context)
      )
  })

export const announceRetries =
  (emit: Emit, calls: ReadonlyArray<Call>): NonNullable<Turn["onRetry"]> =>
  (id, retry) => {
    const call = calls.find((made) => made.id === id)
    return call ? emit(() => ({ _tag: "ToolRetried", call, ...retry, wait: Duration.millis(retry.wait) })) : Effect.void
  }
