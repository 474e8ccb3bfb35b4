/** One step of a sequence that has a path: what the path answers in its place, and what it learns from it. */
import * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { mayHoldSecrets } from "../../redaction/secrets.ts"
import type { WriteCall } from "../../writes/definition.ts"
import { storedResult } from "../../writes/definition.ts"
import { fromFailure, toFailure } from "../../writes/failures.ts"
import { cannotInquire, readRecord } from "../../writes/protocol.ts"
import { isIn, mayHaveLanded } from "../../writes/reading.ts"
import type { Written } from "../../writes/replay.ts"
import { replay } from "../../writes/replay.ts"
import type { WriteStatus } from "../../writes/status.ts"
import { noteRecord } from "../../writes/status.ts"
import type { Intent } from "../../writes/transitions.ts"
import { settledRecord } from "../../writes/transitions.ts"
import { currentTime } from "../../internal/now.ts"
import type { OnPath } from "./follow.ts"
import { loadPath } from "./follow.ts"
import type { Path } from "./path.ts"
import { askIdOf, countAsk, stepOf } from "./path.ts"
import type { MadeStep, Step } from "./stored.ts"

/** In characters of JSON. A history or an engine keeps no larger result of a step. */
const MAX_KEPT_RESULT = 32_000

const meet = ({ met, unmet }: Path, step: Step): void => {
  if (!met.has(step.writeId)) met.set(step.writeId, step)
  unmet.delete(step.writeId)
}

export const beginStep = (path: Path, intent: Intent): OnPath => {
  const step = stepOf(intent, countAsk(path, intent.writeId))
  meet(path, step)
  return { path, step, begunBefore: path.begun++, isSaved: false }
}

/** Stands in for the record of a step that was made, and has been pruned since. */
const standIn = ({ madeAt, result, ...step }: MadeStep) =>
  settledRecord(step, { _tag: "Applied", ...(result !== undefined && { result }) } as const, {
    now: madeAt,
    version: ""
  })

/** Gives the step the answer that it got in an earlier run. It gives nothing if the step must take its usual way. */
export const answerFromPath = Effect.fnUntraced(function* <P, A, R>(
  { path, step }: OnPath,
  call: WriteCall<P, A, R>
): Effect.fn.Return<Written<A> | undefined, ToolError> {
  yield* Effect.mapError(loadPath(path, call.store), (error) =>
    call.maySend || error._tag === "PermanentError" ? error : cannotInquire(call, error)
  )
  const refusal = path.passedOver.get(askIdOf(step))
  const known = path.steps.get(step.writeId)
  const made = path.made.get(step.writeId)
  const hasChanged = path.isRerun && known !== undefined && known.paramsHash !== step.paramsHash
  if (!refusal && !made && !hasChanged) return undefined

  const record = (yield* readRecord(call)) ?? (made && standIn(made))
  // A write that has landed since then is answered from its record, unless the sequence itself made it at a later ask.
  if (refusal && (!mayHaveLanded(record) || (known?.ask ?? 0) > step.ask)) return yield* fromFailure(refusal.failure)
  if (!path.isRerun || !isIn(record, "Applied") || record.paramsHash !== known?.paramsHash) return undefined

  // The same call may compute other parameters when it runs again, such as a timestamp. It still means the same write.
  // But if one run asks with two sets of parameters, the second is a conflict.
  const isSameWrite = (path.met.get(step.writeId) ?? step).paramsHash === step.paramsHash
  const intent = isSameWrite ? { ...call.intent, paramsHash: record.paramsHash } : call.intent
  noteRecord(call.status, record)
  if (isSameWrite) call.status.state = "applied"
  return yield* replay({ ...call, intent }, record, false)
})

export const noteMade = Effect.fnUntraced(function* <P, A, R>(
  { path, step }: OnPath,
  { write, intent }: WriteCall<P, A, R>,
  { value, madeAt }: Written<A>
): Effect.fn.Return<void> {
  meet(path, step)
  const known = path.steps.get(step.writeId)
  if (known === undefined) path.unsavedSteps.set(step.writeId, step)
  // A write that is asked for again at once was retried, and not passed over.
  for (let ask = 1; ask < step.ask; ask++) path.unsavedRefusals.delete(askIdOf({ ...step, ask }))
  if (!path.isRerun || path.made.has(step.writeId)) return

  const stored = mayHoldSecrets(write.result.schema.ast) ? null : yield* storedResult(write.result, value, intent)
  const result = (stored?.length ?? 0) > MAX_KEPT_RESULT ? null : stored
  const paramsHash = madeAt === undefined ? step.paramsHash : (known ?? step).paramsHash
  const at = Math.floor(madeAt ?? (yield* currentTime))
  path.made.set(step.writeId, { ...step, paramsHash, madeAt: at, ...(result !== undefined && { result }) })
})

/** `refusal` is the step's error, if the write itself was refused. */
export const noteNotMade = ({ path, step }: OnPath, status: WriteStatus, refusal: Classified | undefined): void => {
  const { writeId, ask } = step
  if (status.state === "in_doubt") path.doubted.add(writeId)
  const isFirstAsk = path.met.get(writeId) === step
  // An idempotent write that may have landed stays on the path, and this run has not left it out.
  if (isFirstAsk && !status.mayHaveLanded) path.met.delete(writeId)
  if (path.passedOver.has(askIdOf(step))) return
  if (path.steps.has(writeId) && !path.met.has(writeId)) path.unmet.add(writeId)
  if (refusal === undefined) return
  const failure = toFailure(refusal)
  path.unsavedRefusals.set(askIdOf(step), { refusal: { writeId, ask, failure }, begunBefore: path.begun })
}
