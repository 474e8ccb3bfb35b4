/**
 * The one way that every kind of write takes:
 *
 * identify → replay? → is its run held? → wait for a slot → check → save its path → approval → commit
 *
 * A commit stores the claim together with its spending, and looks at the freezes before each attempt.
 *
 * The rules that keep a write to once are in writes/protocol.ts.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Tracer from "effect/Tracer"
import type { ToolError } from "../errors/colours.ts"
import { amend, permanent } from "../errors/construct.ts"
import type { Applicant, Bound } from "../writes/approvals/binding.ts"
import { bindToRequest } from "../writes/approvals/binding.ts"
import { passFreezes } from "../writes/freezes/gate.ts"
import type { Gates } from "../writes/protocol.ts"
import { performWrite } from "../writes/protocol.ts"
import { statusOf } from "../writes/status.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Origin } from "../writes/transitions.ts"
import { nextKeyOf } from "../writes/transitions.ts"
import { applicantOf, approvalGateOf } from "./approvalGate.ts"
import type { Call, Outcome } from "./call.ts"
import { noteWrite } from "./call.ts"
import { asEnclosing } from "./define.ts"
import type { Policy } from "./pipeline.ts"
import { begin, slotOf } from "./pipeline.ts"
import { spendingGateOf } from "./spendingGate.ts"
import { stepGatesOf } from "./stepGates.ts"
import type { Committer, Write, Writing } from "./writing.ts"
import { beforeClaim, runContextOf, summaryOf } from "./writing.ts"

/** Smaller parameters may mend a read's timeout. For a write they would make it a different write. */
const adviseWaiting = (error: ToolError): ToolError =>
  error.code === "timeout" && !error.suggestedAction ? amend(error, { suggestedAction: "wait_or_degrade" }) : error

const traceIdIn = (services: Context.Context<never>): string | undefined => {
  const traceId = Context.getOrUndefined(services, Tracer.ParentSpan)?.traceId
  // With tracing off, Effect gives every span this id.
  return traceId === "noop" ? undefined : traceId
}

const passGatesAndCommit = <P, A, R>(writing: Writing<P, A, R>, committer: Committer<A, R>, applicant?: Applicant) => {
  const { write, policy, call, params, intent, dependency } = writing
  const { check } = write
  const step = stepGatesOf(call, writing)
  const approval = applicant && approvalGateOf(writing, applicant)
  const spending = write.spendingLimits && spendingGateOf(writing, write.spendingLimits)
  const readsTotals = committer.readsFirst || !!approval?.readsFirst
  const unlessFrozen = passFreezes(writing)

  const permit: Gates<A, R>["permit"] | undefined =
    (check || approval || step || spending) &&
    Effect.fnUntraced(function* (previous, hasRead) {
      const context = runContextOf(writing, nextKeyOf(previous, intent))
      if (check && (yield* beforeClaim(writing, () => check(params, context))) === false) {
        const message = `${policy.name} is not allowed. Nothing was sent.`
        return yield* permanent({ code: "business_reject", message })
      }
      const standing = spending && (yield* spending.look(previous, readsTotals))
      // If a freeze or a limit stops the write, it changes no path and asks nobody. But a request that it has already, or
      // a denial, says more, so the approval gate answers first.
      const maySend = yield* Effect.exit(standing ? Effect.andThen(unlessFrozen, standing.unlessRefused) : unlessFrozen)
      // This comes before a person is asked, so that nobody approves a write that is on another path.
      if (step?.enterPaths && Exit.isSuccess(maySend)) yield* step.enterPaths
      const asking = { over: standing?.over, mayAsk: maySend }
      const permitted = approval && (yield* hasRead ? approval.pass(previous, context, asking) : approval.passUnread)
      yield* maySend
      if (step?.savePaths) yield* step.savePaths
      // A write beside this one may have come to hold the run while this one waited.
      if (step) yield* step.admit
      if (permitted) yield* permitted.take(previous)
      return { approvedBy: permitted?.approvedBy, bill: standing?.billWith(permitted?.overLimits ?? []) }
    })

  const written = performWrite(writing, {
    admit: step?.admit,
    slot: slotOf(policy, call, committer.slotOwner, dependency),
    permit: permit ?? (() => Effect.as(unlessFrozen, {})),
    commit: committer.commit,
    reportPermit: approval?.report,
    readsFirst: committer.readsFirst || !!check || !!approval?.readsFirst || !!step?.readsFirst
  })
  const closed = approval ? Effect.onExit(written, () => approval.close) : written
  const told = Effect.mapError(closed, (error) => {
    spending?.noteFailure(error)
    return adviseWaiting(write.finalError?.(error, writing.status) ?? error)
  })
  return step ? step.around(told) : told
}

export const callWrite = <P, A, R>(
  policy: Policy,
  write: Write<P, A, R>,
  asked: Bound<P>,
  call: Call
): Effect.Effect<Outcome<A>, ToolError, R | IdempotencyStore> =>
  begin(policy, call, (dependency, deadlineAt) =>
    Effect.withFiber(({ context: services }) => {
      // Every service is fetched before the claim, so that a missing Layer cannot leave a record behind.
      const store = Context.getUnsafe(services, IdempotencyStore)
      const { labels, execution, maySend } = call

      const perform = (
        { intent, params }: Bound<P>,
        applicant?: Applicant
      ): Effect.Effect<Outcome<A>, ToolError, R> => {
        const [summary, resultSchema] = [summaryOf(write, params), write.resultSchema()]
        const origin: Origin = { labels, execution, traceId: traceIdIn(services), summary, resultSchema }
        const status = statusOf(intent)
        const isPartOfSend = call.outerSend !== undefined
        const writing: Writing<P, A, R> = {
          write,
          store,
          intent,
          name: policy.name,
          deadlineAt,
          status,
          maySend,
          origin,
          isPartOfSend,
          policy,
          call,
          params,
          dependency,
          services
        }
        const committer = write.committerFor(writing)
        if (!("commit" in committer)) return Effect.fail(committer)
        noteWrite(call, status)
        return asEnclosing(call, passGatesAndCommit(writing, committer, applicant))
      }

      const applying = applicantOf(write, asked.intent, call, services, store, deadlineAt)
      if (applying === undefined) return perform(asked)
      return Effect.flatMap(applying, (applicant) =>
        Effect.flatMap(bindToRequest(applicant, write.params, asked), (bound) => perform(bound, applicant))
      )
    })
  )
