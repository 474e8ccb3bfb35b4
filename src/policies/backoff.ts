/** The Schedule that decides whether to retry, and how long to wait first. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import { isTransient } from "../errors/colours.ts"
import type { TransientError } from "../errors/ToolError.ts"
import * as Check from "../internal/options.ts"

/** How often to retry, and how long to wait. */
export interface Options {
  /** 3 by default, which makes 4 attempts. */
  readonly retries?: number | undefined
  /** The wait before retry n, from 0, is `base × 2ⁿ`. 1 second by default. */
  readonly base?: Duration.Input | undefined
  /** Multiplies each wait: `"proportional"` (the default) by 0.5 to 1.5, `"full"` by 0 to 1. */
  readonly jitter?: "proportional" | "full" | "none" | undefined
  /** The longest wait, after jitter. A `retryAfter` above it ends the retries. 30 seconds by default. */
  readonly maxDelay?: Duration.Input | undefined
  /** Your own Schedule, in place of `retries`, `base` and `jitter`. `maxDelay` and `retryAfter` still apply. */
  readonly schedule?: Schedule.Schedule<unknown, TransientError> | undefined
}

/** A Schedule that takes any error, and puts out the wait before the next attempt. */
export type Backoff = Schedule.Schedule<Duration.Duration>

type Waits = NonNullable<Options["schedule"]>

/** An open circuit and a freeze both outlast a retry's wait. */
export const isRetryable = (error: unknown): error is TransientError =>
  isTransient(error) && error.code !== "circuit_open" && error.code !== "frozen"

/** `Schedule.jittered` is fixed at 20% either way, which spreads a burst of retries too little. */
const jitterFactors = {
  proportional: Random.nextBetween(0.5, 1.5),
  full: Random.next,
  none: Effect.succeed(1)
}

const exponential = (owner: string, options: Options): Waits => {
  const times = Check.count(`${owner}retries`, options.retries ?? 3, 0)
  const base = Check.millis(`${owner}base`, options.base ?? 1000)
  const jitter = Check.oneOf(`${owner}jitter`, options.jitter ?? "proportional", ["proportional", "full", "none"])
  return Schedule.exponential(base).pipe(
    Schedule.modifyDelay(({ duration }) =>
      Effect.map(jitterFactors[jitter], (factor) => Duration.toMillis(duration) * factor)
    ),
    Schedule.upTo({ times })
  )
}

const stop = Cause.done(Duration.zero)

/**
 * Stops `waits` at an error that may not be retried, and keeps each wait between the error's `retryAfter` and
 * `maxDelay`. `Schedule.while` would not do: it steps `waits` first, and a user's Schedule expects a `TransientError`.
 */
const forTransientErrors = (waits: Waits, maxDelay: number): Backoff =>
  Schedule.fromStep(
    Effect.map(Schedule.toStep(waits), (step) => (now: number, error: unknown) => {
      if (!isRetryable(error)) return stop
      const shortest = error.retryAfter === undefined ? 0 : Duration.toMillis(error.retryAfter)
      if (shortest > maxDelay) return stop
      return Effect.matchEffect(step(now, error), {
        onFailure: () => stop,
        onSuccess: ([, delay]) => {
          const wait = Duration.millis(Math.max(shortest, Math.min(Duration.toMillis(delay), maxDelay)))
          return Effect.succeed<[Duration.Duration, Duration.Duration]>([wait, wait])
        }
      })
    })
  )

/** Throws if an option is bad. The error names the option, with `owner` in front. */
export const makeBackoff = (owner: string, options: Options): Backoff => {
  if (typeof options !== "object" || Schedule.isSchedule(options)) {
    Check.reject(`${owner}options`, "an object, such as { retries: 0 } or { schedule }", options)
  }
  const maxDelay = Check.millis(`${owner}maxDelay`, options.maxDelay ?? 30_000)
  const { schedule } = options
  if (schedule !== undefined && !Schedule.isSchedule(schedule)) Check.reject(`${owner}schedule`, "a Schedule", schedule)
  return forTransientErrors(schedule ?? exponential(owner, options), maxDelay)
}
