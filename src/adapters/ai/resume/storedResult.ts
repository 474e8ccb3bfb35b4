/** What the model reads of a write that only its record can speak for, since its tool has changed or gone. */
import { permanent } from "../../../errors/construct.ts"
import { excerptJson } from "../../../toolbox/results/plainJson.ts"
import type { Failure, ToolResult } from "../../../toolbox/results/ToolResult.ts"
import { fromError } from "../../../toolbox/results/ToolResult.ts"
import { doubtAmong, withStepsMade } from "../../../tools/steps.ts"
import { dangerous, keyConflict } from "../../../writes/failures.ts"
import { idempotencyKeyOf } from "../../../writes/keys.ts"
import { isIn } from "../../../writes/reading.ts"
import type { WriteRecord } from "../../../writes/record.ts"
import type { WriteStatus } from "../../../writes/status.ts"
import type { Intent } from "../../../writes/transitions.ts"
import { parse } from "../wire/json.ts"

/** The write that a call asked for. */
export interface Expected {
  readonly paramsHash: string
  readonly showsResult: boolean
}

/** With no `expected`, the record may be that of one step of the call, so it cannot stand for the call's success. */
export const resultOfRecord = (record: WriteRecord, expected: Expected | undefined): ToolResult => {
  const steps = expected ? "" : " If the call had other steps, some may be missing."
  if (isIn(record, "NotApplied")) {
    const message = `The write ${record.tool} has been checked and did not happen. It is safe to ask for it again.`
    return fromError(permanent({ code: "cancelled", message: message + steps }))
  }
  if (!isIn(record, "Applied")) return fromError(dangerous(record, "its record is not settled", undefined))
  if (record.state.undone) return fromError(keyConflict(record, ", and has been undone", undefined))
  if (expected === undefined) {
    const message = `The write ${record.tool}, which held this call, was made. Do not make it another way.${steps}`
    return fromError(permanent({ code: "key_conflict", message }))
  }

  const result = excerptJson((expected.showsResult ? parse(record.state.result ?? "") : null) ?? null, [])
  if (expected.paramsHash !== record.paramsHash) {
    return fromError(keyConflict(record, ", with different parameters", result ?? undefined))
  }
  const message = `This write was already made at ${new Date(record.claimedAt).toISOString()}. Nothing was sent now.`
  return { status: "ok", result, replayed: true, message }
}

/** In the same words as an inquiry uses. */
export const STORE_IS_DOWN = "its store cannot be reached"

export const storeIsDown = (intent: Intent): Failure => {
  const idempotencyKey = idempotencyKeyOf(intent.writeId, intent.paramsHash, 0)
  return fromError(dangerous({ ...intent, idempotencyKey }, STORE_IS_DOWN, undefined))
}

export const unsentResult = (why: string): Failure => {
  const message = `This write was not sent, because ${why}. It is safe to ask for it again.`
  return fromError(permanent({ code: "cancelled", message }))
}

/**
 * For a sequence, as far as an inquiry came. That need not be as far as the earlier run did: its steps may run side by
 * side, or depend on a read. So this never says that nothing was sent.
 */
export const unfinishedResult = (why: string, steps: ReadonlyArray<WriteStatus>): Failure => {
  const message = `This call did not finish, because ${why}. It is safe to ask for it again, which makes only the missing steps.`
  const error = doubtAmong(steps, why) ?? permanent({ code: "cancelled", message })
  return fromError(withStepsMade(error, steps))
}
