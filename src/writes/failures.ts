/** The errors that the write rules produce, and the stored form of an owner's error. */
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Classified } from "../errors/colours.ts"
import { DangerousError, isTransient, PermanentError, TransientError } from "../errors/colours.ts"
import { permanent, transient, withoutStack } from "../errors/construct.ts"
import { safeText } from "../redaction/text.ts"
import type { Failure, WriteRecord } from "./record.ts"

export const toFailure = (error: Classified): Failure => {
  const retryAfterMs = isTransient(error) && error.retryAfter ? Duration.toMillis(error.retryAfter) : Infinity
  return {
    code: error.code,
    message: safeText(error.message),
    ...(Number.isFinite(retryAfterMs) && { retryAfterMs }),
    ...(error.suggestedAction && { suggestedAction: error.suggestedAction })
  }
}

/** If a later release has stored a code or an action that this one does not know, the most general one is used. */
export const fromFailure = ({ code, message, retryAfterMs, suggestedAction }: Failure): Classified => {
  const action = Schema.decodeUnknownOption(PermanentError.fields.suggestedAction)(suggestedAction)
  const common = { message, applied: "no", suggestedAction: Option.getOrUndefined(action) } as const
  if (Schema.is(TransientError.fields.code)(code)) {
    const retryAfter = retryAfterMs === undefined ? undefined : Duration.millis(retryAfterMs)
    return transient({ ...common, code, retryAfter })
  }
  return permanent({ ...common, code: Schema.is(PermanentError.fields.code)(code) ? code : "internal_error" })
}

/** `why` completes the sentence "It is in doubt because …". */
export const dangerous = (
  write: Pick<WriteRecord, "tool" | "writeId" | "idempotencyKey">,
  why: string,
  cause: Classified | undefined
): DangerousError =>
  withoutStack(
    () =>
      new DangerousError({
        message:
          `The write ${write.tool} may or may not have happened: ${why}. ` +
          "Do not repeat it or make it another way. A status check or a person must settle it.",
        writeId: write.writeId,
        idempotencyKey: write.idempotencyKey,
        partialResult: cause?.partialResult,
        cause
      })
  )

/** For a write that the other side has accepted, and has not finished. */
export const underWay = (
  { tool, writeId, idempotencyKey }: Pick<WriteRecord, "tool" | "writeId" | "idempotencyKey">,
  handle: string
): DangerousError => {
  const message =
    `The write ${tool} was accepted and is under way. It has not finished, and may still fail. ` +
    "Do not repeat it or make it another way."
  return withoutStack(() => new DangerousError({ message, writeId, idempotencyKey, handle }))
}

export const recordGone = (write: Parameters<typeof dangerous>[0]): DangerousError =>
  dangerous(write, "the store has no record of it, which may have been pruned", undefined)

/** `how` completes the sentence "This write already happened …". */
export const keyConflict = (record: WriteRecord, how: string, partialResult: unknown): PermanentError =>
  permanent({
    code: "key_conflict",
    message: `The write ${record.tool} with this key already happened${how}. Nothing was sent this time.`,
    partialResult
  })
