/** `Tool.read`, and its way through the pipeline. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Classified, TransientError } from "../errors/colours.ts"
import { isTransient } from "../errors/colours.ts"
import { withNow } from "../internal/now.ts"
import { Breaker } from "../policies/Breaker.ts"
import { inSlot } from "../policies/concurrency.ts"
import { retryIn } from "../policies/retryLoop.ts"
import { protectInScope } from "../policies/scopedBreaker.ts"
import { withTimeout } from "../policies/timeout.ts"
import type { Call, Outcome, NeedsToolWithScope as Scope } from "./call.ts"
import { asEnclosing, assemble, describe, policyOf } from "./define.ts"
import type { ReadSpec } from "./options.ts"
import type { Policy } from "./pipeline.ts"
import { announceRetry, begin, slotOf, withAttemptTimeout, withDeadline } from "./pipeline.ts"
import type { Read } from "./types.ts"
import { effectful, guarded } from "./userCode.ts"

interface ReadCode<P, A, R> {
  readonly run: (params: P) => Effect.Effect<A, Classified, R>
  readonly fallback?: ((params: P, error: TransientError) => Effect.Effect<A, Classified, R>) | undefined
}

const callRead = <P, A, R>(policy: Policy, { run, fallback }: ReadCode<P, A, R>, params: P, call: Call) =>
  begin(policy, call, (dependency, deadlineAt) =>
    Effect.withFiber((fiber): Effect.Effect<Outcome<A>, Classified, R | Breaker> => {
      const breaker = Context.getUnsafe(fiber.context, Breaker)
      const { name, backoff } = policy
      const code = guarded(name, params, () => run(params))
      const once = protectInScope(breaker, dependency, call.scope, withAttemptTimeout(policy, deadlineAt, code))
      const retried = retryIn(fiber, once, { backoff, dependency, deadlineAt, beforeWait: announceRetry(name, call) })
      const slot = slotOf(policy, call, breaker, dependency)
      const queued = slot ? inSlot(slot, retried) : retried
      // Most reads have nothing to pass on to a nested call, and so leave the context alone.
      const enclosing = slot || call.caller ? asEnclosing(call, queued) : queued
      const live = Effect.map(withDeadline(policy, deadlineAt, enclosing), (value): Outcome<A> => ({ value }))
      if (fallback === undefined) return live

      return Effect.catchIf(live, isTransient, (error) =>
        withNow((now) => {
          const standIn = guarded(name, params, () => fallback(params, error))
          // After the deadline, the fallback is used only if it answers without waiting.
          const timed = withTimeout(standIn, Math.min(policy.timeout, deadlineAt - now), () => error)
          return Effect.map(timed, (value) => ({ value, degraded: error }))
        })
      )
    })
  )

/**
 * Defines a tool that changes nothing. Its transient failures are retried, so anything that must not happen twice
 * belongs in `Tool.write`. It throws, naming the option, if one makes no sense.
 *
 * ```ts
 * import { Schema } from "effect"
 * import { Classify, Tool } from "effect-triage"
 *
 * declare const findOrder: (orderId: string, signal: AbortSignal) => Promise<{ status: string }>
 *
 * const lookup = Tool.read({
 *   name: "lookup",
 *   description: "The status of an order",
 *   parameters: Schema.Struct({ orderId: Schema.String }),
 *   success: Schema.Struct({ status: Schema.String }),
 *   run: ({ orderId }) => Classify.tryPromise((signal) => findOrder(orderId, signal))
 * })
 * ```
 */
export const read = <const Name extends string, P, A, R = never, R2 = never, Scoped extends boolean = false>(
  options: ReadSpec<Name, P, A, R, R2, Scoped>
): Read<Name, P, A, R | R2 | (Scoped extends true ? Scope : never)> => {
  const owner = `Tool.read(${JSON.stringify(options.name)}): `
  const described = describe(owner, options, false, ["run", "fallback"])
  const policy = policyOf(owner, options, Infinity)
  const code = {
    run: effectful(`${owner}run`, options.run),
    fallback: options.fallback && effectful(`${owner}fallback`, options.fallback)
  }
  return assemble("read", described, { invoke: (params, call) => callRead<P, A, R | R2>(policy, code, params, call) })
}
