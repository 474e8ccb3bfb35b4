/** A write's way through the pipeline. The rules that keep it to once are in writes/protocol.ts. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Tracer from "effect/Tracer"
import type { Classified, ToolError, TransientError } from "../errors/colours.ts"
import { amend, permanent } from "../errors/construct.ts"
import { Breaker } from "../policies/Breaker.ts"
import { retryIn } from "../policies/retryLoop.ts"
import { protectInScope } from "../policies/scopedBreaker.ts"
import type { Gate } from "../writes/approvals/gate.ts"
import { passApproval, reportApproval, spendApproval } from "../writes/approvals/gate.ts"
import { Approvals, deskOf } from "../writes/approvals/service.ts"
import type { Send } from "../writes/currentSend.ts"
import { CurrentSend, SendWatcher } from "../writes/currentSend.ts"
import type { RunContext } from "../writes/definition.ts"
import { MAX_NOTE } from "../writes/limits.ts"
import type { Steps } from "../writes/protocol.ts"
import { performWrite } from "../writes/protocol.ts"
import { statusOf } from "../writes/status.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Intent, Origin } from "../writes/transitions.ts"
import { nextKeyOf } from "../writes/transitions.ts"
import type { Call, Outcome } from "./call.ts"
import { noteWrite } from "./call.ts"
import { asEnclosing } from "./define.ts"
import type { Policy } from "./pipeline.ts"
import { announceRetry, begin, slotOf, withAttemptTimeout, withDeadline } from "./pipeline.ts"
import { guarded, reportBug } from "./userCode.ts"
import type { Write } from "./writeDefinition.ts"

const resendRules = {
  never: () => false,
  "not-applied": (error: TransientError) => error.applied === "no",
  "same-key": () => true
}

/** Smaller parameters may mend a read's timeout. For a write they would make it a different write. */
const adviseWaiting = (error: ToolError): ToolError =>
  error.code === "timeout" && !error.suggestedAction ? amend(error, { suggestedAction: "wait_or_degrade" }) : error

/** One attempt, as its transports see it. Once one of them has seen a change, no later failure is certain. */
const asSend = <A, R>(tool: string, idempotencyKey: string, self: Effect.Effect<A, Classified, R>) =>
  Effect.withFiber((fiber) => {
    const send: Send = { tool, idempotencyKey, changes: 0 }
    const keyed = Effect.provideService(self, CurrentSend, send)
    return Effect.mapError(fiber.getRef(SendWatcher)?.(send, keyed) ?? keyed, (error) =>
      send.changes > 0 && error.applied === "no" ? amend(error, { applied: "maybe" }) : error
    )
  })

const reasonFrom = (tool: string, ruling: unknown): Effect.Effect<string | undefined, Classified> => {
  if (ruling === false) return Effect.undefined
  if (ruling === true || ruling === "") return Effect.succeed("The tool's rule asks for it.")
  if (typeof ruling === "string" && ruling.length <= MAX_NOTE) return Effect.succeed(ruling)
  const got = typeof ruling === "string" ? `${ruling.length} characters` : typeof ruling
  const problem = `needsApproval must give a boolean, or a reason of at most ${MAX_NOTE} characters, got ${got}`
  return reportBug(tool, Cause.die(new TypeError(problem)), "no")
}

export const originOf = ({ labels, execution }: Call, context: Context.Context<never>): Origin => {
  const traceId = Context.getOrUndefined(context, Tracer.ParentSpan)?.traceId
  // With tracing off, Effect gives every span this id.
  return { labels, execution, traceId: traceId === "noop" ? undefined : traceId }
}

export const callWrite = <P, A, R>(
  policy: Policy,
  write: Write<P, A, R>,
  intent: Intent,
  params: P,
  call: Call
): Effect.Effect<Outcome<A>, ToolError, R | Breaker | IdempotencyStore> =>
  begin(policy, call, (dependency, deadlineAt) =>
    Effect.withFiber((fiber) => {
      const services = fiber.context
      const { name, backoff } = policy
      const { check, needsApproval } = write
      const { scope, labels } = call
      // All are fetched before the claim, so that a missing Layer cannot leave a record behind.
      const store = Context.getUnsafe(services, IdempotencyStore)
      const breaker = Context.getUnsafe(services, Breaker)
      const desk = needsApproval && deskOf(Context.getUnsafe(services, Approvals))
      const status = statusOf(intent)
      const gate: Gate | undefined = desk && { desk, store, status, labels, awaited: call.awaitedApproval, deadlineAt }
      noteWrite(call, status)

      const contextWith = (idempotencyKey: string): RunContext => {
        return { idempotencyKey, scope, labels, writeId: intent.writeId, occurrence: intent.occurrence }
      }
      const beforeClaim = (code: () => Effect.Effect<unknown, Classified, R>) =>
        Effect.mapError(withAttemptTimeout(policy, deadlineAt, guarded(name, params, code)), (error) =>
          amend(error, { applied: "no" })
        )

      const permit: Steps<A, R>["permit"] =
        (check || gate) &&
        Effect.fnUntraced(function* (previous) {
          const context = contextWith(nextKeyOf(previous, intent))
          if (check && (yield* beforeClaim(() => check(params, context))) === false) {
            return yield* permanent({ code: "business_reject", message: `${name} is not allowed. Nothing was sent.` })
          }
          if (!gate || !needsApproval) return undefined
          const ruling = beforeClaim(() => needsApproval(params, context))
          const rule = Effect.flatMap(ruling, (given) => reasonFrom(name, given))
          const { approvedBy, take } = yield* passApproval(gate, previous?.reopenings ?? 0, rule)
          yield* take(previous)
          return approvedBy
        })

      const deliver: Steps<A, R>["deliver"] = (lease, { idempotencyKey }) => {
        const code = guarded(name, params, () => write.run(params, contextWith(idempotencyKey)))
        const send = withAttemptTimeout(policy, deadlineAt, asSend(name, idempotencyKey, code))
        const once = protectInScope(breaker, dependency, scope, lease.attempt(send))
        const retried = retryIn(fiber, write.verify ? Effect.andThen(lease.confirmRefusal, once) : once, {
          backoff,
          dependency,
          deadlineAt,
          allows: resendRules[write.resend],
          beforeWait: (error, count, wait) =>
            Effect.andThen(announceRetry(name, call)(error, count, wait), lease.cover(wait, error))
        })
        return withDeadline(policy, deadlineAt, retried)
      }

      const { maySend } = call
      const origin = originOf(call, services)
      const isPartOfSend = call.outerSend !== undefined
      const written = performWrite(
        { write, store, intent, deadlineAt, status, maySend, origin, isPartOfSend },
        {
          slot: slotOf(policy, call, breaker, dependency),
          permit,
          deliver,
          reportPermit: gate && ((previous) => reportApproval(gate, previous?.reopenings ?? 0))
        }
      )
      const closed = gate
        ? Effect.onExit(written, () => (status.state === "applied" ? spendApproval(gate) : Effect.void))
        : written
      return asEnclosing(call, Effect.mapError(closed, adviseWaiting))
    })
  )
