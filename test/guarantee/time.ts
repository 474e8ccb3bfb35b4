/**
 * The test clock, for code that also waits for promises, such as the AI SDK's. Fibers run on microtasks, as promises do.
 * So after one tick of the event loop all of them are asleep or finished, and only then does the clock move. A busy
 * machine therefore makes no difference to what a cell sees.
 */
import { setImmediate as nextTick } from "node:timers/promises"
import { Duration, Effect, Fiber, Layer, Scheduler } from "effect"
import { TestClock } from "effect/testing"

const onMicrotasks = new Scheduler.MixedScheduler("async", new Scheduler.MixedScheduler("sync").setImmediate)

export const testTime = Layer.provide(
  TestClock.layer({ warningDelay: "1 hour" }),
  Layer.succeed(Scheduler.Scheduler, onMicrotasks)
)

const untilIdle = Effect.promise(() => nextTick())

/** Moves the clock from the end of one sleep to the next, until `isDone`, or until `duration` has passed. */
export const passUntil = <R>(isDone: Effect.Effect<boolean, never, R>, duration: Duration.Input) =>
  Effect.gen(function* () {
    const clock = yield* TestClock.testClockWith(Effect.succeed)
    const end = clock.currentTimeMillisUnsafe() + Duration.toMillis(duration)
    while (true) {
      yield* untilIdle
      if ((yield* isDone) || clock.currentTimeMillisUnsafe() >= end) return
      const next = Math.min(clock.stateUnsafe().sleeps[0]?.[0] ?? Infinity, end)
      if (next < Infinity) yield* clock.setTime(next)
    }
  })

export const pass = (duration: Duration.Input) => passUntil(Effect.succeed(false), duration)

/** Runs an effect to its end, and lets time pass whenever it sleeps. */
export const toTheEnd = Effect.fnUntraced(function* <A, E, R>(self: Effect.Effect<A, E, R>) {
  const fiber = yield* Effect.forkChild(self)
  yield* passUntil(
    Effect.sync(() => fiber.pollUnsafe() !== undefined),
    Infinity
  )
  return yield* Fiber.join(fiber)
})
