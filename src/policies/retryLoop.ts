/** Steps a backoff Schedule, and adds what a Schedule cannot: the deadline, the budget and the count of attempts. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import type { TransientError } from "../errors/colours.ts"
import { isClassified, isTransient } from "../errors/colours.ts"
import { amend } from "../errors/construct.ts"
import { nowOf } from "../internal/now.ts"
import type { Backoff } from "./backoff.ts"
import { isRetryable } from "./backoff.ts"
import { CurrentBudget } from "./budget.ts"

export interface RetryPlan<E = never> {
  readonly backoff: Backoff
  readonly dependency: string
  /** No wait may reach this time, in epoch milliseconds. */
  readonly deadlineAt?: number | undefined
  /** Narrows which transient failures recur. */
  readonly allows?: ((error: TransientError) => boolean) | undefined
  /** Runs once a retry is decided, before its wait. */
  readonly beforeWait?: ((error: TransientError, attempt: number, wait: number) => Effect.Effect<void, E>) | undefined
}

/** The error that a call ends with: it counts the attempts, and is in doubt if any of them was. */
const conclude = <E>(error: E, attempts: number, doubted: boolean): E => {
  if (!isClassified(error)) return error
  if (isTransient(error)) return amend(error, { attempts, applied: doubted ? "maybe" : error.applied })
  return doubted ? amend(error, { applied: "maybe" }) : error
}

const recover = <A, E, R, E2>(self: Effect.Effect<A, E, R>, plan: RetryPlan<E2>, first: E & TransientError) =>
  Effect.flatMap(Schedule.toStep(plan.backoff), (step) => {
    let attempts = 0
    let doubted = false
    let last: E = first
    const giveUp = () => Effect.fail(conclude(last, attempts, doubted))

    const onFailure = (error: E): Effect.Effect<A, E | E2, R> => {
      // If the breaker refuses a retry, nothing was attempted, so the call ends with the failure before it.
      if (isTransient(error) && error.code === "circuit_open") return giveUp()
      attempts++
      last = error
      if (!isTransient(error) || plan.allows?.(error) === false) return giveUp()
      doubted ||= error.applied === "maybe"
      return Effect.withFiber((fiber) => {
        const now = nowOf(fiber)
        return Effect.matchEffect(step(now, error), {
          onFailure: giveUp,
          onSuccess: ([, delay]) => {
            const wait = Duration.toMillis(delay)
            if (now + wait >= (plan.deadlineAt ?? Infinity)) return giveUp()
            if (fiber.getRef(CurrentBudget)?.spend(plan.dependency) === false) return giveUp()
            const again = Effect.flatMap(Effect.sleep(delay), () => Effect.catch(self, onFailure))
            return plan.beforeWait ? Effect.andThen(plan.beforeWait(error, attempts, wait), again) : again
          }
        })
      })
    }
    return onFailure(first)
  })

/** `retryLoop` for a caller that is already running in `fiber`. */
export const retryIn = <A, E, R, E2 = never>(
  fiber: Fiber<unknown, unknown>,
  self: Effect.Effect<A, E, R>,
  plan: RetryPlan<E2>
): Effect.Effect<A, E | E2, R> => {
  const budget = fiber.getRef(CurrentBudget)
  // A call earns when its first attempt ends. If it earned at its start, a burst would find the bucket full and earn nothing.
  const first = budget === undefined ? self : Effect.onExitPrimitive(self, () => budget.earn(plan.dependency))
  return Effect.catch(first, (error): Effect.Effect<A, E | E2, R> =>
    isRetryable(error) ? recover(self, plan, error) : Effect.fail(error)
  )
}

/** Like `Effect.retry`, but the backoff is not started until something fails, so a success pays nothing for it. */
export const retryLoop = <A, E, R, E2 = never>(
  self: Effect.Effect<A, E, R>,
  plan: RetryPlan<E2>
): Effect.Effect<A, E | E2, R> => Effect.withFiber((fiber) => retryIn(fiber, self, plan))
