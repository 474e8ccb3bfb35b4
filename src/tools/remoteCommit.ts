/** How a write to another service commits: it stores a claim, and then makes its attempts under that claim's lease. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Classified, TransientError } from "../errors/colours.ts"
import { amend } from "../errors/construct.ts"
import { Breaker } from "../policies/Breaker.ts"
import { retryLoop } from "../policies/retryLoop.ts"
import { protectInScope } from "../policies/scopedBreaker.ts"
import type { Send } from "../writes/currentSend.ts"
import { CurrentSend, SendWatcher } from "../writes/currentSend.ts"
import type { Deliver } from "../writes/send.ts"
import { claimAndSend } from "../writes/send.ts"
import { runsAround } from "./call.ts"
import { announceRetry, withAttemptTimeout, withDeadline } from "./pipeline.ts"
import { asAttemptOf } from "./run.ts"
import { guarded } from "./userCode.ts"
import type { Committer, Writing } from "./writing.ts"
import { runContextOf } from "./writing.ts"

const resendRules = {
  never: () => false,
  "not-applied": (error: TransientError) => error.applied === "no",
  "same-key": () => true
}

/** One attempt, as its transports see it. Once one of them has seen a change, no later failure is certain. */
const asSend = <A, R>(tool: string, idempotencyKey: string, self: Effect.Effect<A, Classified, R>) =>
  Effect.withFiber((fiber) => {
    const send: Send = { tool, idempotencyKey, changes: 0 }
    const keyed = Effect.provideService(self, CurrentSend, send)
    return Effect.mapError(fiber.getRef(SendWatcher)?.(send, keyed) ?? keyed, (error) =>
      send.changes > 0 && error.applied === "no" ? amend(error, { applied: "maybe" }) : error
    )
  })

export const remoteCommitter = <P, A, R>(writing: Writing<P, A, R>): Committer<A, R> => {
  const { write, policy, call, params, dependency, deadlineAt, services } = writing
  const { name, backoff } = policy
  const breaker = Context.getUnsafe(services, Breaker)

  const deliver: Deliver<A, R> = (lease, { idempotencyKey }) => {
    const code = guarded(name, params, () => write.run(params, runContextOf(writing, idempotencyKey)))
    const send = withAttemptTimeout(policy, deadlineAt, asSend(name, idempotencyKey, code))
    const once = asAttemptOf(runsAround(call), protectInScope(breaker, dependency, call.scope, lease.attempt(send)))
    const retried = retryLoop(write.verify ? Effect.andThen(lease.beforeRetry, once) : once, {
      backoff,
      dependency,
      deadlineAt,
      allows: resendRules[write.resend],
      beforeWait: (error, count, wait) =>
        Effect.andThen(announceRetry(name, call)(error, count, wait), lease.cover(wait, error))
    })
    return withDeadline(policy, deadlineAt, retried)
  }
  return {
    slotOwner: breaker,
    readsFirst: false,
    commit: (previous, permit) => claimAndSend(writing, previous, permit, deliver)
  }
}
