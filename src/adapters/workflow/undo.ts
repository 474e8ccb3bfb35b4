/** Undoes a step once its workflow has failed, if the step's writes are this execution's to undo. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Workflow from "effect/workflow/Workflow"
import { WorkflowInstance } from "effect/workflow/WorkflowEngine"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { isIn, isUnsettled } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { markUndone } from "../../writes/transitions.ts"
import type { Attempt, Done, Ending, Past } from "./attempts.ts"
import { attemptUntilOver, held, noPast, nothingMade } from "./attempts.ts"
import { callUndo, giveUp, recordsOf } from "./callUndo.ts"
import { holdForDoubt } from "./hold.ts"
import type { Engine } from "./memos.ts"
import { resultOf } from "./misfits.ts"
import { changeRecord } from "./records.ts"
import { currentReplay } from "./replay.ts"
import type { Step } from "./step.ts"
import { inquire, keepingSteps, mayVerify, rerunOf, setsState } from "./step.ts"

export type Undo<A, R> = (result: A) => Effect.Effect<unknown, ToolError, R>

/**
 * A finished step's record can be unsettled: the store failed as the success was recorded, or a person has reopened it.
 * An inquiry asks the tool's `verify`, which may settle it.
 */
const askVerify = <P, A, R>(step: Step<P, A, R>) =>
  Exit.isSuccess(step.params) ? Effect.asVoid(inquire(step, step.params.value, noPast)) : Effect.void

const wasRuledOutByPerson = (record: WriteRecord): boolean =>
  isIn(record, "NotApplied") && record.audit.some(({ at }) => at >= record.claimedAt)

const reasonNotToUndo = (execution: string, done: Done, records: ReadonlyArray<WriteRecord>): string | undefined => {
  if (records.some((record) => isIn(record, "NotApplied") && !wasRuledOutByPerson(record))) {
    return "Its call succeeded, but a status check has since said that it did not happen."
  }
  const sharedWith = records.find((record) => record.sharedWith !== undefined)?.sharedWith
  if (sharedWith !== undefined) return `The execution ${sharedWith} was given its result, and may rely on it.`
  const isAllOwn = !done.shared && records.every((record) => isIn(record, "Applied") && record.madeBy === execution)
  return isAllOwn ? undefined : "Only some of its writes are this workflow's."
}

const attemptUndo = Effect.fnUntraced(function* <P, A, R, R2>(
  step: Step<P, A, R>,
  done: Done,
  undo: Effect.Effect<unknown, ToolError, R2>,
  isSecondUndo: boolean,
  past: Past
): Effect.fn.Return<Attempt, Classified, R | R2> {
  const { execution } = step
  let records = yield* recordsOf(done)
  if (records.some(isUnsettled)) records = yield* Effect.andThen(askVerify(step), recordsOf(done))
  const doubt = records.find(isUnsettled)
  if (doubt) return held(yield* holdForDoubt(doubt.writeId, past.waits, mayVerify(step)))

  // A person may have ruled the write out since, for example because the payment bounced. Another caller may then have
  // made it again. In both cases this execution has nothing left to undo.
  const isGone = (record: WriteRecord) => record.madeBy !== execution || wasRuledOutByPerson(record)
  if (records.filter(isGone).length === done.made.length) return nothingMade
  const reason = reasonNotToUndo(execution, done, records)
  if (reason !== undefined) return yield* giveUp(step, done, reason)
  for (const record of records) {
    if (isIn(record, "Applied") && record.state.undone) continue
    yield* changeRecord(record, (now, at) => (isIn(now, "Applied") ? markUndone(now, at) : undefined))
  }

  const rerun = yield* rerunOf(step, `${step.name}/undo`, past)
  return keepingSteps(yield* callUndo(step, done, undo, isSecondUndo, past, rerun), rerun)
})

export const undoStep = Effect.fnUntraced(function* <P, A, R, R2>(
  step: Step<P, A, R>,
  ending: Ending,
  undo: Undo<A, R2>
): Effect.fn.Return<void, never, R | R2 | Engine> {
  const series = { name: `${step.name}/undo`, maySuspend: false, paramsFit: true }
  if (ending._tag === "Failed" && setsState(step.tool) && ending.error.applied === "maybe") {
    const why = "It gave no result, and its undo needs one."
    yield* attemptUntilOver(series, () => giveUp(step, nothingMade, why))
  }
  if (ending._tag === "Failed" || ending.made.length === 0) return
  const result = yield* resultOf(step, ending, { maySuspend: false, wasReplayed: true })
  const undoing = Effect.suspend(() => undo(result))
  // Two steps can ask for the same write. The second one's undo is then a replay of the first one's, and that is no fault.
  const { undoneWrites } = yield* currentReplay
  const isSecondUndo = ending.made.every((writeId) => undoneWrites.has(writeId))
  yield* attemptUntilOver(series, (past) => attemptUndo(step, ending, undoing, isSecondUndo, past))
  for (const writeId of ending.made) undoneWrites.add(writeId)
})

/** Runs `undoing` if the workflow fails or is interrupted. What was registered last runs first. */
export const onWorkflowFailure = <R>(undoing: Effect.Effect<void, never, R>): Effect.Effect<void, never, R | Engine> =>
  Workflow.addFinalizer(
    Effect.fnUntraced(function* (exit) {
      const replay = yield* currentReplay
      if (Exit.isSuccess(exit) || replay.undoWasCutShort) return
      // A runner that shuts down also interrupts its workflows. Another runner continues them, so nothing is undone.
      if (Cause.hasInterruptsOnly(exit.cause) && !(yield* WorkflowInstance).interrupted) return
      // An undo may wait for a person, and must not keep a runner from shutting down.
      yield* Effect.onInterrupt(Effect.interruptible(undoing), () => Effect.sync(() => (replay.undoWasCutShort = true)))
    })
  )
