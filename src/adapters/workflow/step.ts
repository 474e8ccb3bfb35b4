/** One attempt at a step: the tool's call, and what its outcome means for a workflow. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Result from "effect/Result"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { excerptJson } from "../../toolbox/results/plainJson.ts"
import type { CallOptions } from "../../tools/call.ts"
import { jsonCodec } from "../../tools/codec.ts"
import { internalsOf } from "../../tools/internals.ts"
import { callWith } from "../../tools/invoke.ts"
import type { Kind, Tool } from "../../tools/types.ts"
import { isIn, isUnsettled } from "../../writes/reading.ts"
import type { RecordIn } from "../../writes/record.ts"
import type { WriteStatus } from "../../writes/status.ts"
import { markShared } from "../../writes/transitions/workflow.ts"
import type { Attempt, Past } from "./attempts.ts"
import { held, nothingMade } from "./attempts.ts"
import { storable } from "./failure.ts"
import { holdFor, holdForDoubt, holdUntilChanged } from "./hold.ts"
import { askAboutParams } from "./misfits.ts"
import { questionAbout, reopenForPerson } from "./questions.ts"
import { changeRecord, readRecord } from "./records.ts"

/** What `Durable.call` was asked to do in this replay. */
export interface Asked<P, A, R> {
  readonly tool: Tool<Kind, string, P, A, ToolError, R>
  readonly computedParams: P
  readonly scope: string
  /** The workflow's name and the execution's id. It is stored as the `madeBy` of each write. */
  readonly execution: string
  readonly hasUndo: boolean
  /** The writes that the workflow's finished steps and undos have used. */
  readonly usedWrites: ReadonlySet<string>
}

export interface Step<P, A, R> extends Asked<P, A, R> {
  readonly name: string
  /** The step's write, if its tool has a key. */
  readonly writeId: string | undefined
  /** The parameters that the step was first asked with. It is a failure if they no longer fit the tool's schema. */
  readonly params: Exit.Exit<P, unknown>
  readonly undoInRace?: boolean | undefined
}

type Writes = ReadonlyArray<WriteStatus>

interface Called<A> {
  readonly result: Result.Result<A, ToolError>
  readonly writes: Writes
}

export const callTool = <P, A, R>(
  { tool, execution }: Asked<P, A, R>,
  params: P,
  options: CallOptions
): Effect.Effect<Called<A>, never, R> =>
  Effect.suspend(() => {
    let writes: Writes = []
    const called = callWith(tool, params, { ...options, execution }, (call) => (writes = call.writes))
    return Effect.map(Effect.result(called), (result) => ({ result, writes }))
  })

/** A sequence may have a step with a `verify`, so only a plain write can say no. */
export const mayVerify = <P, A, R>({ tool }: Step<P, A, R>): boolean => {
  const { write } = internalsOf("Durable.call", tool)
  return write === undefined || write.verify !== undefined
}

export const appliedAmong = (writes: Writes): ReadonlyArray<string> => [
  ...new Set(writes.flatMap(({ state, intent }) => (state === "applied" ? [intent.writeId] : [])))
]

/** The record of a write that this execution has made, unless an earlier step or undo accounts for it. */
const ownWrite = <P, A, R>({ execution, usedWrites }: Step<P, A, R>, writeId: string | undefined) =>
  writeId === undefined || usedWrites.has(writeId)
    ? Effect.undefined
    : Effect.map(readRecord(writeId), (record) => (record?.madeBy === execution ? record : undefined))

const NO_RESULT =
  "This write happened, and its workflow cannot go on without its result. Mark it applied again, with the result."

/**
 * The step's own write has happened, but the call gave no result that can be stored. To fail now would undo the earlier
 * steps and leave this one standing. So the step takes the result from the record, or a person is asked for it.
 */
const finishFromRecord = Effect.fnUntraced(function* <P, A, R>(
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

/** Gives nothing, unless the call's last write is the step's own and has happened. */
const finishIfOwn = Effect.fnUntraced(function* <P, A, R>(step: Step<P, A, R>, writes: Writes) {
  const intent = writes.at(-1)?.intent
  const record = yield* ownWrite(step, intent?.writeId)
  if (!isIn(record, "Applied")) return undefined
  const isAsAsked = record.paramsHash === intent?.paramsHash
  if (!isAsAsked && record.writeId !== step.writeId) return undefined
  return yield* finishFromRecord(step, record, isAsAsked ? intent.params : undefined)
})

const failed = (error: Classified, writes: Writes): Attempt => {
  const partialResult = error.partialResult === undefined ? undefined : excerptJson(error.partialResult, [])
  return { _tag: "Failed", error: storable(error, partialResult), used: appliedAmong(writes) }
}

/** Tells the execution that made a write that this one now relies on it. If its undo has begun, the attempt fails. */
const noteReliance = Effect.fnUntraced(function* (execution: string, writes: Writes) {
  for (const { intent, replayOf } of writes) {
    const record = replayOf === undefined ? undefined : yield* readRecord(intent.writeId)
    const isAnotherExecutions = record?.madeBy !== undefined && record.madeBy !== execution
    if (!isAnotherExecutions || record.sharedWith !== undefined) continue
    yield* changeRecord(record, (now, at) =>
      isIn(now, "Applied") && !now.state.undone ? markShared(now, execution, at) : undefined
    )
  }
})

const succeeded = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  value: A,
  writes: Writes
): Effect.fn.Return<Attempt, Classified> {
  const { tool, execution, hasUndo } = step
  const json = yield* Effect.exit(jsonCodec(tool.success).encode(value))
  if (Exit.isFailure(json)) {
    const message = `The result of ${tool.name} does not fit its success schema, so a workflow cannot store it.`
    return (yield* finishIfOwn(step, writes)) ?? failed(permanent({ code: "internal_error", message }), writes)
  }
  const used = appliedAmong(writes)
  const records = hasUndo ? yield* Effect.forEach(used, readRecord) : []
  const made = records.flatMap((record) => (record?.madeBy === execution ? [record.writeId] : []))
  const shared = made.length < records.length && { shared: true }
  return { _tag: "Done", result: JSON.stringify(json.value), made, used, ...shared }
})

/** A yellow failure ends the step, unless the store is away, writes are frozen, or the write may have been made. */
const mustWait = (error: ToolError, kind: Kind): boolean =>
  error._tag !== "TransientError" ||
  error.code === "store_unavailable" ||
  error.code === "frozen" ||
  (kind === "write" && error.applied === "maybe")

const attemptWith = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  params: P,
  { waits, awaitedApproval }: Past
): Effect.fn.Return<Attempt, Classified, R> {
  const { result, writes } = yield* callTool(step, params, { awaitedApproval })
  yield* noteReliance(step.execution, writes)
  if (result._tag === "Success") return yield* succeeded(step, result.success, writes)
  const error = result.failure
  const hold = mustWait(error, step.tool.kind) ? holdFor(error, waits, mayVerify(step)) : undefined
  if (hold) return held(yield* hold)
  const own = error.code === "key_conflict" ? yield* finishIfOwn(step, writes) : undefined
  return own ?? failed(error as Classified, writes)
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
  { waits }: Past
): Effect.fn.Return<Attempt, Classified, R> {
  const params = Exit.isSuccess(step.params) ? step.params.value : step.computedParams
  const { result, writes } = yield* callTool(step, params, { maySend: false })
  if (result._tag === "Success") return yield* succeeded(step, result.success, writes)
  if (result.failure.code === "key_conflict") return (yield* finishIfOwn(step, writes)) ?? nothingMade
  const record = yield* ownWrite(step, writes.at(-1)?.intent.writeId)
  if (record === undefined || isIn(record, "NotApplied")) return nothingMade
  return held(yield* holdForDoubt(record.writeId, waits, mayVerify(step)))
})
