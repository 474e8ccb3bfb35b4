/** What a call is given for a write that has already happened. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { PermanentError } from "../errors/colours.ts"
import { amend } from "../errors/construct.ts"
import { mayHoldSecrets } from "../redaction/secrets.ts"
import type { JsonCodec, WriteCall } from "./definition.ts"
import { readStored } from "./definition.ts"
import { keyConflict } from "./failures.ts"
import { nextOccurrence } from "./occurrences.ts"
import type { RecordIn, WriteRecord } from "./record.ts"

export interface Written<A> {
  readonly value: A
  /** The value is that of another call's send. */
  readonly replayed: boolean
  /** With `replayed`: when that call claimed the write, in epoch milliseconds. */
  readonly madeAt?: number | undefined
  readonly nextOccurrence?: number | undefined
}

const howItDiffers = (record: WriteRecord, sameParams: boolean): string | undefined => {
  if (sameParams) return undefined
  return record.paramsHash === "" ? ", with parameters that are no longer known" : ", with different parameters"
}

const storedValue = /* @__PURE__ */ Effect.fnUntraced(function* <A>(
  codec: JsonCodec<A>,
  record: RecordIn<"Applied">,
  differs: string | undefined
): Effect.fn.Return<A, PermanentError> {
  const text = record.state.result
  const nothing: unknown = undefined
  const missing = text === undefined && codec.is(nothing) ? Exit.succeed(nothing) : Exit.fail("no result")
  const result = typeof text === "string" ? yield* readStored(codec, text) : missing
  if (Exit.isSuccess(result)) return differs ? yield* keyConflict(record, differs, result.value) : result.value
  // In JSON that does not decode, a secret would look like any other field. So a result that may hold one is not shown.
  const shown = typeof text !== "string" || mayHoldSecrets(codec.schema.ast) ? undefined : JSON.parse(text)
  const lost = record.state.resultTooLarge ? "was too large to keep" : "cannot be read"
  return yield* keyConflict(
    record,
    differs ?? `, but its result ${lost}. The write was made and it stands, so tell the user that`,
    shown
  )
})

/** `found` is the value, if this call's own query has just given it. `isOwn` is true if this call sent the write. */
export const replay = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  record: RecordIn<"Applied">,
  isOwn: boolean,
  found?: { readonly value: A }
): Effect.fn.Return<Written<A>, PermanentError> {
  const differs = howItDiffers(record, record.paramsHash === call.intent.paramsHash)
  const isUndone = record.state.undone && record.madeBy !== call.origin.execution
  const answer = isUndone
    ? keyConflict(record, ", and has since been undone", undefined)
    : found && !differs
      ? Effect.succeed(found.value)
      : storedValue(call.write.result, record, differs)
  if (isOwn) return { value: yield* answer, replayed: false }

  const next = call.write.maxOccurrences > 1 ? yield* nextOccurrence(call) : undefined
  const value = yield* Effect.mapError(answer, (error) => (next ? amend(error, { nextOccurrence: next }) : error))
  call.status.replayOf = record.claimedAt
  return { value, replayed: true, madeAt: record.claimedAt, nextOccurrence: next }
})
