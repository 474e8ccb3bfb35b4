/** How the engine stores an error. A runner of an earlier release must be able to read it. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaTransformation from "effect/SchemaTransformation"
import type { Classified } from "../../errors/colours.ts"
import { isTransient, PermanentError, TransientError } from "../../errors/colours.ts"
import { permanent, transient } from "../../errors/construct.ts"
import { safeText } from "../../redaction/text.ts"

/** Each code that an earlier release would fail on, with the released code that is stored in its place. */
const storedCodes = new Map<unknown, Classified["code"]>([
  ["frozen", "circuit_open"],
  ["limit_exceeded", "business_reject"]
])

const toStored = (error: unknown): unknown =>
  Predicate.isObject(error) && storedCodes.has(error["code"])
    ? { ...error, code: storedCodes.get(error["code"]), realCode: error["code"] }
    : error

/** If a later release stored a `realCode` that this one does not know, the released code is used. */
const fromStored = (error: unknown): unknown =>
  Predicate.isObject(error) && storedCodes.has(error["realCode"]) ? { ...error, code: error["realCode"] } : error

export const Failure: Schema.Codec<Classified, unknown> = Schema.Any.pipe(
  Schema.decodeTo(
    Schema.toCodecJson(Schema.Union([TransientError, PermanentError])),
    SchemaTransformation.transform({
      decode: (stored) => fromStored(stored) as Schema.Json,
      encode: (json) => toStored(json)
    })
  )
)

/** A copy that the engine can store. The cause is left out, since it may hold secrets. */
export const storable = (error: Classified, partialResult: Schema.Json | undefined): Classified => {
  const { applied, suggestedAction } = error
  const common = {
    message: safeText(error.message),
    applied,
    ...(suggestedAction && { suggestedAction }),
    ...(partialResult !== undefined && { partialResult })
  }
  if (isTransient(error)) {
    const { code, retryAfter, attempts } = error
    return transient({ ...common, code, ...(retryAfter && { retryAfter }), ...(attempts && { attempts }) })
  }
  const { code, approvalId, nextOccurrence } = error
  return permanent({ ...common, code, ...(approvalId && { approvalId }), ...(nextOccurrence && { nextOccurrence }) })
}
