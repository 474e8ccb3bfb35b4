/** Retries with backoff and jitter, for reads and idempotent effects. A write goes through `Tool.write`. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Schedule from "effect/Schedule"
import type { Options } from "./backoff.ts"
import { makeBackoff } from "./backoff.ts"
import { retryLoop } from "./retryLoop.ts"

export type { Options } from "./backoff.ts"

/** The options of `Retry.transient`. */
export interface TransientOptions extends Options {
  /** The `RetryBudget` bucket to draw on. Effects that name none share one. */
  readonly dependency?: string | undefined
}

/**
 * A Schedule that recurs only on a `TransientError` other than `circuit_open` and `frozen`, waits at least its `retryAfter`, and puts
 * out each wait. `Retry.transient` adds the budget and the count of attempts.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Classify, Retry } from "effect-triage"
 *
 * const rates = Classify.tryPromise((signal) => fetch("https://rates.example", { signal })).pipe(
 *   Effect.retry(Retry.schedule({ retries: 2 }))
 * )
 * ```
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
 *
 * ```ts
 * import { Classify, Retry } from "effect-triage"
 *
 * const rates = Classify.tryPromise((signal) => fetch("https://rates.example", { signal })).pipe(
 *   Retry.transient({ retries: 2, base: "500 millis" })
 * )
 * ```
 */
export function transient(options?: TransientOptions): Retrying
/** The form of `Retry.transient` that takes the effect first. */
export function transient<A, E, R>(self: Effect.Effect<A, E, R>, options?: TransientOptions): Effect.Effect<A, E, R>
export function transient<A, E, R>(
  first?: Effect.Effect<A, E, R> | TransientOptions,
  options?: TransientOptions
): Effect.Effect<A, E, R> | Retrying {
  // This does not use `dual`, which would leave the options unchecked until an effect arrives.
  return Effect.isEffect(first) ? retrying(options)(first) : retrying(first)
}
