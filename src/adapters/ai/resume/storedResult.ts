/** The results that a resume gives to calls when their own tools give none. */
import { permanent } from "../../../errors/construct.ts"
import { safeText } from "../../../redaction/text.ts"
import { isRed } from "../../../toolbox/results/inspect.ts"
import { excerptJson } from "../../../toolbox/results/plainJson.ts"
import type { Failure, ToolResult } from "../../../toolbox/results/ToolResult.ts"
import { fromError } from "../../../toolbox/results/ToolResult.ts"
import { doubtAmong, withStepsMade } from "../../../tools/steps.ts"
import type { Hold } from "../../../tools/run.ts"
import { deniedAsEnded, deniedByPerson } from "../../../writes/approvals/refusals.ts"
import type { Request } from "../../../writes/approvals/request.ts"
import { dangerous, keyConflict } from "../../../writes/failures.ts"
import { idempotencyKeyOf } from "../../../writes/keys.ts"
import { isIn } from "../../../writes/reading.ts"
import type { WriteRecord } from "../../../writes/record.ts"
import type { WriteStatus } from "../../../writes/status.ts"
import { statusOf } from "../../../writes/status.ts"
import type { Intent } from "../../../writes/transitions.ts"
import type { Call } from "../outcome.ts"
import { parse } from "../wire/json.ts"

/** The write that a call asked for. */
export interface Expected {
  readonly paramsHash: string
  readonly showsResult: boolean
}

/** Without `expected`, the record may belong to just one step of the call, so it is never reported as a success. */
export const fromRecord = (record: WriteRecord, expected: Expected | undefined): ToolResult => {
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

export const storeIsDown = (intent: Intent): Failure => {
  const idempotencyKey = idempotencyKeyOf(intent.writeId, intent.paramsHash, 0)
  return fromError(dangerous({ ...intent, idempotencyKey }, "its store cannot be reached", undefined))
}

const CAVEAT =
  " That may be out of date: the store cannot be reached, and the write may have been approved and made since."

/** For a call that waited for approval, while nothing can be learned about it. */
export const withCaveat = (waiting: Failure): Failure => ({ ...waiting, message: waiting.message + CAVEAT })

/** A history comes from the user, so its result may lack a message. */
export const withoutCaveat = (stored: Failure): Failure =>
  String(stored.message).endsWith(CAVEAT) ? { ...stored, message: stored.message.slice(0, -CAVEAT.length) } : stored

export const CUT_SHORT = "the run was cut short"

export const whyUnsent = (hold: Hold | undefined): string =>
  hold ? `an earlier write ${hold.state === "in_doubt" ? "is in doubt" : "waits for approval"}` : CUT_SHORT

export const unsent = (why: string): Failure => {
  const message = `This write was not sent, because ${why}. It is safe to ask for it again.`
  return fromError(permanent({ code: "cancelled", message }))
}

export const mayHaveBeenMade = ({ name }: Call): Failure => {
  const message = `${name} was cut short before it had a result. The change may have been made. It is safe to ask for it again.`
  return fromError(permanent({ code: "cancelled", message }))
}

export const heldByEarlierOccurrence = (record: WriteRecord): Failure =>
  unsent(`the occurrence before it was in doubt. That one ${isIn(record, "Applied") ? "was made" : "did not happen"}`)

/**
 * For a sequence. `steps` are those that an inquiry reached. The earlier run may have gone further, since its steps can
 * run side by side or depend on a read. So this never says that nothing was sent.
 */
export const unfinished = (why: string, steps: ReadonlyArray<WriteStatus>): Failure => {
  const message = `This call did not finish, because ${why}. It is safe to ask for it again, which makes only the missing steps.`
  const error = doubtAmong(steps, why) ?? permanent({ code: "cancelled", message })
  return fromError(withStepsMade(error, steps))
}

/** For a sequence that now fails before its first step. The earlier run's own steps may have caused that failure. */
export const mayHaveEarlierSteps = (failure: Failure): Failure => ({
  ...failure,
  retryable: false,
  message: `${failure.message} An earlier run of this call was cut short, and may have made some of its steps.`
})

export const OTHER_SCOPE = "The history was made in another scope. Run it under the same Tool.withScope."

export const inOtherScope = ({ name }: Call, open: Failure): Failure => ({
  ...open,
  message: `The write ${name} ${isRed(open) ? "may or may not have happened" : "waits for approval"}. ${OTHER_SCOPE}`
})

/** Adds to a failure the steps that a sequence had made when it began to wait. */
export const withStepsOf = ({ partial_result }: Failure, failure: Failure): Failure =>
  partial_result === undefined
    ? failure
    : { ...failure, message: `${failure.message} The steps in partial_result were made, and stand.`, partial_result }

export const refused = (intent: Intent, request: Request): Failure => {
  const status = statusOf(intent)
  const isDenied = request.state === "denied"
  return fromError(isDenied ? deniedByPerson(status, request) : deniedAsEnded(status, request.approvalId, request))
}

export const changedWhileWaiting = (waiting: Failure): Failure =>
  waiting.partial_result === undefined
    ? unsent("its tool changed while it waited for approval")
    : withStepsOf(waiting, unfinished("it no longer reaches the step that waited for approval", []))

/** For a call that waited for approval and has now failed yellow. It keeps its request, so the run stays paused. */
export const stillToSend = ({ retry_after_ms: _old, ...waiting }: Failure, yellow: Failure): Failure => ({
  ...waiting,
  message: safeText(`This call is not finished, and is tried again when its run goes on. It failed: ${yellow.message}`),
  ...(yellow.retry_after_ms !== undefined && { retry_after_ms: yellow.retry_after_ms }),
  ...(yellow.partial_result !== undefined && { partial_result: yellow.partial_result })
})
