/** Retries with backoff and jitter, for reads and idempotent effects. A write goes through `Tool.write`. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Schedule from "effect/Schedule"
import type { TransientError } from "../errors/ToolError.ts"
import { makeBackoff } from "./backoff.ts"
import { retryLoop } from "./retryLoop.ts"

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

/** The options of `Retry.transient`. */
export interface TransientOptions extends Options {
  /** The `RetryBudget` bucket to draw on. Effects that name none share one. */
  readonly dependency?: string | undefined
}

/**
 * A Schedule that recurs only on a `TransientError` other than `circuit_open`, waits at least its `retryAfter`, and puts
 * out each wait. `Retry.transient` adds the budget and the count of attempts.
 */
export const schedule = (options: Options = {}): Schedule.Schedule<Duration.Duration> => makeBackoff("Retry: ", options)

type Retrying = <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

const retrying = (options: TransientOptions = {}): Retrying => {
  const plan = { backoff: schedule(options), dependency: options.dependency ?? "" }
  return (self) => retryLoop(self, plan)
}

/**
 * Retries an effect's transient failures. The last error gains `attempts`, and is `applied: "maybe"` if any attempt was.
 * It repeats requests that may have had an effect, so never put it inside a write.
 */
export function transient(options?: TransientOptions): Retrying
/** The form of `Retry.transient` that takes the effect first. */
export function transient<A, E, R>(self: Effect.Effect<A, E, R>, options?: TransientOptions): Effect.Effect<A, E, R>
export function transient<A, E, R>(
  first?: Effect.Effect<A, E, R> | TransientOptions,
  options?: TransientOptions
): Effect.Effect<A, E, R> | Retrying {
  // Not `dual`, which would leave the options unchecked until an effect arrives.
  return Effect.isEffect(first) ? retrying(options)(first) : retrying(first)
}
