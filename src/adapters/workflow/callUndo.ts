/** Calls a step's undo, and hands it to a person if it cannot be made. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { isToolError } from "../../errors/colours.ts"
import { safeText } from "../../redaction/text.ts"
import { logProblem } from "../../telemetry/logs.ts"
import { beginCall, EnclosingCall } from "../../tools/call.ts"
import { concludeSteps, forcedError, openSteps, runSteps } from "../../tools/steps.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { WriteStatus } from "../../writes/status.ts"
import type { Attempt, Done, Ending, Past } from "./attempts.ts"
import { held, nothingMade } from "./attempts.ts"
import { failed, madeAmong } from "./endings.ts"
import { holdFor } from "./hold.ts"
import { listForPerson, questionAbout, reopenForPerson } from "./questions.ts"
import { readRecord } from "./records.ts"
import { confirmRefusals, holdIfUnconfirmed } from "./refusals.ts"
import type { Rerun, Step, Writes } from "./step.ts"
import { appliedAmong, rerunOf } from "./step.ts"

/** Runs the user's code as a sequence runs its steps, so that it keeps to one path and cannot hide a doubt. */
const asOneCall = <R>(self: Effect.Effect<unknown, ToolError, R>, options: Rerun) =>
  Effect.withFiber((fiber) => {
    const call = beginCall(fiber, options)
    const steps = openSteps(call, fiber.id, undefined, [options.rerun])
    const exit = runSteps(call, steps, Effect.provideService(self, EnclosingCall, { call })).pipe(
      Effect.flatMap(Effect.mapError((error) => forcedError(call, steps) ?? error)),
      Effect.andThen(Effect.suspend(() => concludeSteps(call, steps))),
      Effect.exit
    )
    return Effect.map(exit, (ended) => ({ exit: ended, writes: call.writes }))
  })

/** The records of the writes that a step made. A write whose record has been pruned is left out, though it stands. */
export const recordsOf = ({ made }: Done): Effect.Effect<ReadonlyArray<WriteRecord>, Classified> =>
  Effect.map(Effect.forEach(made, readRecord), (records) => records.filter((record) => record !== undefined))

/** Hands the undo to a person. It lists `unmade`, a write that the undo could not make, or else the step's own writes. */
export const giveUp = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  done: Done,
  why: string,
  unmade?: WriteStatus,
  cause?: Cause.Cause<unknown>
): Effect.fn.Return<Attempt, Classified> {
  const { execution, tool } = step
  const stands = done.made.length > 0 ? "still stands" : "may have been made"
  const note = safeText(`A workflow failed and could not undo ${tool.name}, which ${stands}. ${why}`, 1000)
  yield* logProblem("Error", note, { tool: tool.name, execution }, cause)
  if (unmade && unmade.state !== "applied")
    return yield* Effect.as(listForPerson(unmade.intent, note, execution), nothingMade)
  const records = yield* recordsOf(done)
  for (const record of records) yield* reopenForPerson(record, note, execution)
  if (records.length === 0) yield* questionAbout(step, "undo").ask(note)
  return nothingMade
})

/**
 * Finds a write of the undo that had been made before the undo asked for it. Such a write may have been meant for
 * something else, such as another occurrence of the step.
 */
const findReplayed = <P, A, R>(step: Step<P, A, R>, writes: Writes, own: ReadonlyArray<string>) =>
  writes.find(({ intent: { writeId }, replayOf, state }) => {
    const isAnothers = replayOf !== undefined && !own.includes(writeId)
    return state === "applied" && (step.usedWrites.has(writeId) || isAnothers)
  })?.intent

/** `last` is the last write that the undo asked for. After `key_conflict` its record is another call's, so it is left alone. */
const afterRefusal = <P, A, R>(step: Step<P, A, R>, done: Done, error: Classified, last: WriteStatus | undefined) =>
  giveUp(
    step,
    done,
    `Its undo was refused with ${error.code}: ${error.message}`,
    error.code === "key_conflict" ? undefined : last
  )

export const callUndo = Effect.fnUntraced(function* <P, A, R, R2>(
  step: Step<P, A, R>,
  done: Done,
  undo: Effect.Effect<unknown, ToolError, R2>,
  isSecondUndo: boolean,
  past: Past,
  rerun: Rerun
): Effect.fn.Return<Attempt, Classified, R2> {
  let asked: Writes = []
  const inquiry = Effect.flatMap(rerunOf(step, `${step.name}/undo`, past), (options) =>
    Effect.map(asOneCall(undo, { ...options, maySend: false }), ({ writes }) => (asked = writes))
  )
  const confirmed = yield* confirmRefusals(past, inquiry)
  if (confirmed?._tag === "Failed") return yield* afterRefusal(step, done, confirmed.error, asked.at(-1))
  if (confirmed) return confirmed

  const beganAt = yield* Clock.currentTimeMillis
  const { exit, writes } = yield* asOneCall(undo, rerun)
  const holdIfUnsure = (ending: Ending) => holdIfUnconfirmed(ending, { ...step, writes, beganAt }, past.waits)
  const own = yield* madeAmong(step, writes, past)
  const last = writes.at(-1)
  if (Exit.isFailure(exit)) {
    const error = Cause.squash(exit.cause)
    if (!isToolError(error)) return yield* giveUp(step, done, "Its undo has a defect.", last, exit.cause)
    const hold = holdFor(error, past.waits, true)
    if (hold) return { ...held(yield* hold), made: own }
    // If a person has marked the undo's write applied and has given no result, the undo is made all the same.
    const isMade = error.code === "key_conflict" && last?.state === "applied"
    const refusal = error as Classified
    if (!isMade)
      return (yield* holdIfUnsure(failed(refusal, writes))) ?? (yield* afterRefusal(step, done, refusal, last))
  }
  const replayed = isSecondUndo ? undefined : findReplayed(step, writes, own)
  const made = { ...nothingMade, used: appliedAmong(writes) }
  if (replayed === undefined) return (yield* holdIfUnsure(made)) ?? made
  const why = `Its undo sent no ${replayed.tool}, because one with the key ${replayed.key} had been made already.`
  return yield* giveUp(step, done, why)
})
