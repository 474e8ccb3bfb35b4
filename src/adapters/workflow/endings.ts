/** How a step ends once its tool's call has: what the engine stores, and which writes an undo would be for. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Classified } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { excerptJson } from "../../toolbox/results/plainJson.ts"
import { jsonCodec } from "../../tools/codec.ts"
import { isIn } from "../../writes/reading.ts"
import type { RecordIn, WriteRecord } from "../../writes/record.ts"
import { markShared } from "../../writes/transitions/workflow.ts"
import type { Attempt, Ending, Past } from "./attempts.ts"
import { held } from "./attempts.ts"
import { storable } from "./failure.ts"
import { holdUntilChanged } from "./hold.ts"
import { reopenForPerson } from "./questions.ts"
import { changeRecord, readRecord } from "./records.ts"
import type { Step, Writes } from "./step.ts"
import { appliedAmong } from "./step.ts"

/** The record of a write that this execution has made, unless an earlier step or undo of it has used that write. */
export const ownWrite = <P, A, R>(
  { execution, usedWrites }: Step<P, A, R>,
  writeId: string | undefined
): Effect.Effect<WriteRecord | undefined, Classified> =>
  writeId === undefined || usedWrites.has(writeId)
    ? Effect.undefined
    : Effect.map(readRecord(writeId), (record) => (record?.madeBy === execution ? record : undefined))

const NO_RESULT =
  "This write happened, and its workflow cannot go on without its result. Mark it applied again, with the result."

/**
 * The step's own write has happened, but the call gave no result that can be stored. To fail now would undo the earlier
 * steps and leave this one standing. So the step takes the result from the record, or a person is asked for it.
 */
export const finishFromRecord = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  record: RecordIn<"Applied">,
  params: string | undefined
): Effect.fn.Return<Attempt, Classified> {
  const { writeId, state } = record
  const isWholeStep = writeId === step.writeId
  const needsNoResult = state.result === undefined && jsonCodec(step.tool.success).is(undefined)
  if (isWholeStep && (typeof state.result === "string" || needsNoResult)) {
    return { _tag: "Done", result: state.result ?? "null", made: [writeId], used: [writeId] }
  }
  return held(holdUntilChanged(yield* reopenForPerson(record, NO_RESULT, step.execution, params)))
})

/** Ends the step from its record if the call's last write is the step's own and has happened. Otherwise it gives nothing. */
export const finishIfOwn = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  writes: Writes
): Effect.fn.Return<Attempt | undefined, Classified> {
  const intent = writes.at(-1)?.intent
  const record = yield* ownWrite(step, intent?.writeId)
  if (!isIn(record, "Applied")) return undefined
  const isAsAsked = record.paramsHash === intent?.paramsHash
  if (!isAsAsked && record.writeId !== step.writeId) return undefined
  return yield* finishFromRecord(step, record, isAsAsked ? intent.params : undefined)
})

export const failed = (error: Classified, writes: Writes): Ending => {
  const partialResult = error.partialResult === undefined ? undefined : excerptJson(error.partialResult, [])
  return { _tag: "Failed", error: storable(error, partialResult), used: appliedAmong(writes) }
}

/**
 * If another execution made one of these writes, this marks its record, so that the other execution will not undo it. If
 * that undo has begun already, this fails, and the next attempt gets `key_conflict`.
 */
export const noteReliance = Effect.fnUntraced(function* (
  execution: string,
  writes: Writes
): Effect.fn.Return<void, Classified> {
  for (const { intent, replayOf } of writes) {
    const record = replayOf === undefined ? undefined : yield* readRecord(intent.writeId)
    const isAnotherExecutions = record?.madeBy !== undefined && record.madeBy !== execution
    if (!isAnotherExecutions || record.sharedWith !== undefined) continue
    yield* changeRecord(record, (now, at) =>
      isIn(now, "Applied") && !now.state.undone ? markShared(now, execution, at) : undefined
    )
  }
})

/** Which of the call's applied writes this execution has made. If a record has been pruned, an earlier attempt may know. */
export const madeAmong = <P, A, R>(
  { execution }: Step<P, A, R>,
  writes: Writes,
  past: Past
): Effect.Effect<ReadonlyArray<string>, Classified> =>
  Effect.filter(appliedAmong(writes), (writeId) =>
    Effect.map(readRecord(writeId), (record) => (record ? record.madeBy === execution : past.made.includes(writeId)))
  )

export const succeeded = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  value: A,
  writes: Writes,
  past: Past
): Effect.fn.Return<Attempt, Classified> {
  const { tool, hasUndo } = step
  const json = yield* Effect.exit(jsonCodec(tool.success).encode(value))
  if (Exit.isFailure(json)) {
    const message = `The result of ${tool.name} does not fit its success schema, so a workflow cannot store it.`
    return (yield* finishIfOwn(step, writes)) ?? failed(permanent({ code: "internal_error", message }), writes)
  }
  const used = appliedAmong(writes)
  const made = hasUndo ? yield* madeAmong(step, writes, past) : []
  const shared = hasUndo && made.length < used.length && { shared: true }
  return { _tag: "Done", result: JSON.stringify(json.value), made, used, ...shared }
})
