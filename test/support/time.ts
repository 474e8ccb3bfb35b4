import { Effect, Fiber } from "effect"
import type { Duration } from "effect"
import { TestClock } from "effect/testing"

/** Starts an effect and lets it run as far as it can without time passing. */
export const start = <A, E, R>(self: Effect.Effect<A, E, R>) =>
  Effect.tap(Effect.forkChild(self, { startImmediately: true }), () => TestClock.adjust(0))

/** Runs an effect while the test clock moves on. */
export const within = <A, E, R>(self: Effect.Effect<A, E, R>, duration: Duration.Input = "5 minutes") =>
  Effect.flatMap(start(self), (fiber) => Effect.andThen(TestClock.adjust(duration), Fiber.join(fiber)))

/** The error that an effect ends in while the test clock moves on. */
export const failureOf = <A, E, R>(self: Effect.Effect<A, E, R>, duration?: Duration.Input) =>
  within(Effect.flip(self), duration)

/** The outcome of an effect, as a value or an error, and the time at which it came. */
export const timed = <A, E, R>(self: Effect.Effect<A, E, R>) =>
  within(
    Effect.flatMap(Effect.catch(self, Effect.succeed), (outcome) =>
      Effect.clockWith((clock) => Effect.succeed({ outcome, at: clock.currentTimeMillisUnsafe() }))
    )
  )

export const timesOf = (events: ReadonlyArray<{ readonly at: number }>) => events.map(({ at }) => at)
