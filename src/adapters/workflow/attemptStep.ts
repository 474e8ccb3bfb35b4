/** One attempt at a step: the tool's call, and whether the workflow can go on after it or must park. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { amend } from "../../errors/construct.ts"
import { isIn, isUnsettled } from "../../writes/reading.ts"
import type { Attempt, Past } from "./attempts.ts"
import { held, nothingMade } from "./attempts.ts"
import { failed, finishFromRecord, finishIfOwn, madeAmong, noteReliance, ownWrite, succeeded } from "./endings.ts"
import { holdFor, holdForDoubt, holdUntilChanged } from "./hold.ts"
import { askAboutParams } from "./misfits.ts"
import { questionAbout } from "./questions.ts"
import { confirmAtOf, confirmRefusals, holdForRefusals, holdIfUnconfirmed } from "./refusals.ts"
import type { Called, Step } from "./step.ts"
import { callTool, inquire, keepingSteps, mayVerify, rerunOf, setsState } from "./step.ts"

/**
 * A yellow failure ends the step, unless the store is away, writes are frozen, or the write may have been made. A write
 * that sets a state is safe to ask for again, so it waits only if its undo needs its result.
 */
const mustWait = <P, A, R>({ tool, hasUndo }: Step<P, A, R>, error: ToolError): boolean => {
  if (error._tag !== "TransientError" || error.code === "store_unavailable" || error.code === "frozen") return true
  return tool.kind === "write" && error.applied === "maybe" && (hasUndo || !setsState(tool))
}

const judge = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  { result, writes }: Called<A>,
  past: Past
): Effect.fn.Return<Attempt, Classified> {
  if (result._tag === "Success") return yield* succeeded(step, result.success, writes, past)
  const error = result.failure
  const hold = mustWait(step, error) ? holdFor(error, past.waits, mayVerify(step)) : undefined
  if (hold) return held(yield* hold)
  // If the last write gave its result, the conflict is the sequence's own, and no person could mend it on that write.
  const last = writes.at(-1)
  const isAboutLast = error.code === "key_conflict" && last?.replayOf === undefined && last?.landed === undefined
  const own = isAboutLast ? yield* finishIfOwn(step, writes) : undefined
  return own ?? failed(error as Classified, writes)
})

const attemptWith = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  params: P,
  past: Past
): Effect.fn.Return<Attempt, Classified, R> {
  const inquiry = Effect.map(inquire(step, params, past), ({ writes }) => writes)
  const confirmed = yield* confirmRefusals(past, inquiry)
  if (confirmed) return confirmed

  const rerun = yield* rerunOf(step, step.name, past)
  const called = yield* callTool(step, params, rerun)
  yield* noteReliance(step.execution, called.writes)
  const judged = yield* judge(step, called, past)
  const outcome =
    judged._tag === "Held" ? judged : ((yield* holdIfUnconfirmed(judged, { ...step, ...called }, past.waits)) ?? judged)
  if (outcome._tag !== "Held") return outcome
  const made = step.hasUndo ? yield* madeAmong(step, called.writes, past) : []
  return keepingSteps(made.length > 0 ? { ...outcome, made } : outcome, rerun)
})

export const attemptStep = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  past: Past
): Effect.fn.Return<Attempt, Classified, R> {
  const question = questionAbout(step, "parameters")
  if (Exit.isSuccess(step.params)) {
    if (past.last?.misfit) yield* question.close
    return yield* attemptWith(step, step.params.value, past)
  }
  // A write that has been sent no longer needs its parameters.
  const record = yield* ownWrite(step, step.writeId)
  if (isIn(record, "Applied")) return yield* finishFromRecord(step, record, undefined)
  if (isUnsettled(record)) return { ...held(holdUntilChanged(record)), misfit: true }
  const answer = yield* askAboutParams(step, question)
  if (answer !== "as computed") return answer
  // A request that was approved had the stored parameters, so it does not cover these.
  const isFirstSinceAnswer = past.last?.misfit === true
  return yield* attemptWith(
    step,
    step.computedParams,
    isFirstSinceAnswer ? { ...past, awaitedApproval: undefined } : past
  )
})

/** Finds out what became of a step that was cut short. It sends nothing, and waits only for the step's own write. */
export const inquireStep = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  past: Past,
  waits: number
): Effect.fn.Return<Attempt, Classified, R> {
  const params = Exit.isSuccess(step.params) ? step.params.value : step.computedParams
  const { result, writes } = yield* inquire(step, params, past)
  if (result._tag === "Success") return yield* succeeded(step, result.success, writes, past)
  if (result.failure.code === "key_conflict") return (yield* finishIfOwn(step, writes)) ?? nothingMade
  const record = yield* ownWrite(step, writes.at(-1)?.intent.writeId)
  if (record === undefined) return nothingMade
  if (!isIn(record, "NotApplied")) return held(yield* holdForDoubt(record.writeId, waits, mayVerify(step)))
  if (confirmAtOf(record) !== undefined) return held(yield* holdForRefusals([record], waits))
  if (!record.state.mayHaveLanded) return nothingMade
  return failed(amend(result.failure as Classified, { applied: "maybe" }), writes)
})
