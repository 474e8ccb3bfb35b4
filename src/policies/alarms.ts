/** Alarms on a fiber's `Clock` that cost almost nothing when they are cancelled soon, as nearly all timeouts are. */
import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"

/** One timer, and the alarms that wait for it. */
interface Timer {
  /** A cancelled alarm leaves a hole, so that its call can be collected. */
  readonly alarms: Array<(() => void) | undefined>
  waiting: number
  sleeper: Fiber<unknown, unknown> | undefined
}

const realClock = Context.get(Context.empty(), Clock)

const MILLISECOND = 1_000_000n

/** The timers that were made in the present millisecond and have not started, by their length. */
const joinable = new Map<number, Timer>()
let joinableUntil = 0n
let lastSetAt = 0n
let lastSetTimeout: unknown

const sleepAndRing = (timer: Timer, clock: Clock, millis: number): Effect.Effect<void> =>
  Effect.map(clock.sleep(Duration.millis(millis)), () => timer.alarms.forEach((ring) => ring?.()))

/**
 * Alarms of one length that are set in one millisecond share a timer. It starts in the next tick of the event loop,
 * before which it could not have fired, and only if an alarm is still set by then.
 */
const sharedTimer = (clock: Clock, millis: number): Timer => {
  const now = clock.monotonicTimeNanosUnsafe()
  // A test's fake timers may have dropped a timer's start. They show as time that stands still, or a new `setTimeout`.
  if (now >= joinableUntil || now <= lastSetAt || setTimeout !== lastSetTimeout) {
    lastSetTimeout = setTimeout
    joinable.clear()
    joinableUntil = now + MILLISECOND
  }
  lastSetAt = now
  const found = joinable.get(millis)
  if (found !== undefined) return found

  const timer: Timer = { alarms: [], waiting: 0, sleeper: undefined }
  joinable.set(millis, timer)
  const start = (sleeper: Fiber<unknown, unknown>) => {
    if (joinable.get(millis) === timer) joinable.delete(millis)
    if (timer.waiting === 0) return Effect.void
    timer.sleeper = sleeper
    const passed = Number((clock.monotonicTimeNanosUnsafe() - now) / MILLISECOND)
    return sleepAndRing(timer, clock, millis - Math.max(0, passed))
  }
  Effect.runFork(Effect.andThen(Effect.yieldNow, Effect.withFiber(start)))
  return timer
}

/**
 * Calls `ring` after `millis`, which may be before this returns. Call the result once to cancel the alarm. The timer
 * stops with its last alarm.
 */
export const setAlarm = (fiber: Fiber<unknown, unknown>, millis: number, ring: () => void): (() => void) => {
  const clock = fiber.getRef(Clock)
  // Any other clock, such as `TestClock`, can jump ahead before the next tick, so it must hear of the alarm now.
  const isShared = clock === realClock && millis > 1
  const timer: Timer = isShared ? sharedTimer(clock, millis) : { alarms: [], waiting: 0, sleeper: undefined }
  const place = timer.alarms.push(ring) - 1
  timer.waiting++
  if (!isShared) timer.sleeper = Effect.runForkWith(fiber.context)(sleepAndRing(timer, clock, millis))
  return () => {
    timer.alarms[place] = undefined
    if (--timer.waiting === 0) timer.sleeper?.interruptUnsafe()
  }
}
