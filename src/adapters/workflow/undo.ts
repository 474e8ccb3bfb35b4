/** Undoes a step once its workflow has failed. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Workflow from "effect/workflow/Workflow"
import { WorkflowInstance } from "effect/workflow/WorkflowEngine"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { isToolError } from "../../errors/colours.ts"
import { safeText } from "../../redaction/text.ts"
import { logProblem } from "../../telemetry/logs.ts"
import type { CallOptions } from "../../tools/call.ts"
import { beginCall, EnclosingCall } from "../../tools/call.ts"
import { openSteps } from "../../tools/steps.ts"
import { isIn, isUnsettled } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { WriteStatus } from "../../writes/status.ts"
import { markUndone } from "../../writes/transitions.ts"
import type { Attempt, Done, Ending, Past } from "./attempts.ts"
import { attemptUntilOver, held, nothingMade } from "./attempts.ts"
import { holdFor, holdForDoubt } from "./hold.ts"
import type { Engine } from "./memos.ts"
import { resultOf } from "./misfits.ts"
import { listForPerson, questionAbout, reopenForPerson } from "./questions.ts"
import { changeRecord, readRecord } from "./records.ts"
import { currentReplay } from "./replay.ts"
import type { Step } from "./step.ts"
import { appliedAmong, callTool, mayVerify } from "./step.ts"

export type Undo<A, R> = (result: A) => Effect.Effect<unknown, ToolError, R>

/** Runs the user's code as one call, to learn which writes it made. */
const asOneCall = <R>(self: Effect.Effect<unknown, ToolError, R>, options: CallOptions) =>
  Effect.withFiber((fiber) => {
    const call = beginCall(fiber, options)
    openSteps(call)
    const exit = Effect.exit(Effect.provideService(self, EnclosingCall, { call }))
    return Effect.map(exit, (ended) => ({ exit: ended, writes: call.writes }))
  })

/** A write that has been pruned has no record, and still stands. */
const recordsOf = ({ made }: Done) =>
  Effect.map(Effect.forEach(made, readRecord), (records) => records.filter((record) => record !== undefined))

/** Hands the undo to a person. It lists `unmade`, a write that the undo could not make, or else the step's own writes. */
const giveUp = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  done: Done,
  why: string,
  unmade?: WriteStatus,
  cause?: Cause.Cause<unknown>
): Effect.fn.Return<Attempt, Classified> {
  const { execution, tool } = step
  const note = safeText(`A workflow failed and could not undo ${tool.name}, which still stands. ${why}`, 1000)
  yield* logProblem("Error", note, { tool: tool.name, execution }, cause)
  if (unmade && unmade.state !== "applied")
    return yield* Effect.as(listForPerson(unmade.intent, note, execution), nothingMade)
  const records = yield* recordsOf(done)
  for (const record of records) yield* reopenForPerson(record, note, execution)
  if (records.length === 0) yield* questionAbout(step, "undo").ask(note)
  return nothingMade
})

/**
 * A finished step's record can be unsettled: the store failed as the success was recorded, or a person has reopened it.
 * An inquiry asks the tool's `verify`, which may settle it.
 */
const askVerify = <P, A, R>(step: Step<P, A, R>) =>
  Exit.isSuccess(step.params) ? Effect.asVoid(callTool(step, step.params.value, { maySend: false })) : Effect.void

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

/** A write that was made before this undo asked for it may have been meant for something else, such as another occurrence. */
const findReplayed = Effect.fnUntraced(function* <P, A, R>(step: Step<P, A, R>, writes: ReadonlyArray<WriteStatus>) {
  for (const { intent, replayOf, state } of writes) {
    if (state !== "applied") continue
    if (step.usedWrites.has(intent.writeId)) return intent
    if (replayOf !== undefined && (yield* readRecord(intent.writeId))?.madeBy !== step.execution) return intent
  }
  return undefined
})

const attemptUndo = Effect.fnUntraced(function* <P, A, R, R2>(
  step: Step<P, A, R>,
  done: Done,
  undo: Effect.Effect<unknown, ToolError, R2>,
  isSecondUndo: boolean,
  { waits, awaitedApproval }: Past
): Effect.fn.Return<Attempt, Classified, R | R2> {
  const { execution } = step
  let records = yield* recordsOf(done)
  if (records.some(isUnsettled)) records = yield* Effect.andThen(askVerify(step), recordsOf(done))
  const doubt = records.find(isUnsettled)
  if (doubt) return held(yield* holdForDoubt(doubt.writeId, waits, mayVerify(step)))

  // If a person has ruled the write out, such as a payment that bounced, another caller may even have made it again.
  const isGone = (record: WriteRecord) => record.madeBy !== execution || wasRuledOutByPerson(record)
  if (records.filter(isGone).length === done.made.length) return nothingMade
  const reason = reasonNotToUndo(execution, done, records)
  if (reason !== undefined) return yield* giveUp(step, done, reason)
  for (const record of records) {
    if (isIn(record, "Applied") && record.state.undone) continue
    yield* changeRecord(record, (now, at) => (isIn(now, "Applied") ? markUndone(now, at) : undefined))
  }

  const { exit, writes } = yield* asOneCall(undo, { execution, awaitedApproval })
  const last = writes.at(-1)
  if (Exit.isFailure(exit)) {
    const error = Cause.squash(exit.cause)
    if (!isToolError(error)) return yield* giveUp(step, done, "Its undo has a defect.", last, exit.cause)
    const hold = holdFor(error, waits, true)
    if (hold) return held(yield* hold)
    const why = `Its undo was refused with ${error.code}: ${error.message}`
    if (error.code !== "key_conflict") return yield* giveUp(step, done, why, last)
    // If a person has marked the undo's write applied and has given no result, the undo is made all the same.
    if (last?.state !== "applied") return yield* giveUp(step, done, why)
  }
  const replayed = isSecondUndo ? undefined : yield* findReplayed(step, writes)
  if (replayed === undefined) return { ...nothingMade, used: appliedAmong(writes) }
  const why = `Its undo sent no ${replayed.tool}, because one with the key ${replayed.key} had been made already.`
  return yield* giveUp(step, done, why)
})

export const undoStep = Effect.fnUntraced(function* <P, A, R, R2>(
  step: Step<P, A, R>,
  ending: Ending,
  undo: Undo<A, R2>
): Effect.fn.Return<void, never, R | R2 | Engine> {
  if (ending._tag === "Failed" || ending.made.length === 0) return
  const result = yield* resultOf(step, ending, { maySuspend: false, wasReplayed: true })
  const undoing = Effect.suspend(() => undo(result))
  const series = { name: `${step.name}/undo`, maySuspend: false, paramsFit: true }
  // Two steps can ask for one write. If both have the same undo, the second is rightly answered by the first.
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
      // A runner that shuts down interrupts its runs too, and they go on elsewhere.
      if (Cause.hasInterruptsOnly(exit.cause) && !(yield* WorkflowInstance).interrupted) return
      // An undo may wait for a person, and must not keep a runner from shutting down.
      yield* Effect.onInterrupt(Effect.interruptible(undoing), () => Effect.sync(() => (replay.undoWasCutShort = true)))
    })
  )
