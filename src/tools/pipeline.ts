/**
 * The steps that reads and writes share. The order of a call:
 *
 * deadline → wait for a slot → retry → breaker → timeout → run
 *
 * The breaker is inside the retry, so that a probe is one request. A write passes the gates of writePipeline.ts before
 * its retries, so a replay works while a circuit is open.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Classified, PermanentError, TransientError } from "../errors/colours.ts"
import { transient } from "../errors/construct.ts"
import { withNow } from "../internal/now.ts"
import * as Check from "../internal/options.ts"
import type { Backoff } from "../policies/backoff.ts"
import type { Limit } from "../policies/concurrency.ts"
import { withTimeout } from "../policies/timeout.ts"
import { toolMetrics } from "../telemetry/metrics.ts"
import { spanEvent } from "../telemetry/spans.ts"
import type { Call } from "./call.ts"
import { reportBug } from "./userCode.ts"

/** The settings that reads and writes share. Times are in milliseconds. `deadline` and `concurrency` may be infinite. */
export interface Policy {
  readonly name: string
  readonly dependency: string | ((call: { readonly scope: string }) => string)
  readonly timeout: number
  readonly deadline: number
  readonly concurrency: number
  readonly backoff: Backoff
}

/** Gives `use` the call's dependency, and the time of its deadline. */
export const begin = <A, E, R>(
  { name, dependency, deadline }: Policy,
  { scope }: Call,
  use: (dependency: string, deadlineAt: number) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | PermanentError, R> => {
  const timed = (named: string) =>
    deadline === Infinity ? use(named, Infinity) : withNow((now) => use(named, now + deadline))
  if (typeof dependency === "string") return timed(dependency)
  const named = Effect.try({
    try: () => Check.text("The result of dependency", dependency({ scope })),
    catch: Cause.die
  })
  return Effect.matchEffect(named, { onFailure: (cause) => reportBug(name, cause, "no"), onSuccess: timed })
}

/**
 * The slot that a call must wait for. Calls share slots if they have the same `owner`, which is their breaker or their
 * store.
 */
export const slotOf = (policy: Policy, call: Call, owner: object, dependency: string): Limit | undefined => {
  if (policy.concurrency === Infinity) return undefined
  // If a caller has a slot for this dependency, the call shares it. Waiting for another could deadlock.
  for (let outer = call.caller; outer; outer = outer.caller) if (outer.slotAt === dependency) return undefined
  call.slotAt = dependency
  return { owner, name: dependency, limit: policy.concurrency }
}

const missedDeadline = ({ name, deadline }: Policy) =>
  transient({ code: "timeout", message: `${name} did not finish within its deadline of ${deadline} ms.` })

/**
 * At the deadline, an attempt times out by itself, which counts against its circuit. Any other wait is ended this many
 * milliseconds later.
 */
const DEADLINE_SLACK = 10

export const withDeadline = <A, E, R>(
  policy: Policy,
  deadlineAt: number,
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E | TransientError, R> =>
  deadlineAt === Infinity
    ? self
    : withNow((now) => withTimeout(self, deadlineAt - now + DEADLINE_SLACK, () => missedDeadline(policy)))

/** Bounds one run of a user's code by the tool's `timeout`, or by the deadline if that comes first. */
export const withAttemptTimeout = <A, R>(
  policy: Policy,
  deadlineAt: number,
  self: Effect.Effect<A, Classified, R>
): Effect.Effect<A, Classified, R> => {
  const { name, timeout } = policy
  const timed = withTimeout(self, timeout, () =>
    transient({ code: "timeout", message: `${name} timed out after ${timeout} ms.` })
  )
  return deadlineAt === Infinity
    ? timed
    : withNow((now) =>
        now + timeout <= deadlineAt ? timed : withTimeout(self, deadlineAt - now, () => missedDeadline(policy))
      )
}

export const announceRetry =
  (tool: string, call: Call) =>
  (error: TransientError, attempt: number, wait: number): Effect.Effect<void> =>
    Effect.withFiber((fiber) => {
      toolMetrics(tool).retries(error.code).updateUnsafe(1, fiber.context)
      return Effect.andThen(
        spanEvent("retry", { attempt, "error.type": error.code, wait_ms: Math.round(wait) }),
        call.onRetry?.({ attempt, error, wait }) ?? Effect.void
      )
    })
