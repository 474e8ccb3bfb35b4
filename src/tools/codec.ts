import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { JsonCodec } from "../writes/definition.ts"
import { standardCodec } from "./standardSchema/codec.ts"
import { standardOf } from "./standardSchema/standardSchema.ts"

export const jsonCodec = <A>(schema: Schema.ConstraintCodec<A, unknown>): JsonCodec<A> => {
  const standard = standardOf(schema)
  if (standard) return standardCodec(schema, standard)
  const json = Schema.toCodecJson(schema)
  const encode = Schema.encodeUnknownEffect(json)
  const decode = Schema.decodeUnknownEffect(json)
  // Both are suspended, because a schema's own functions may run, and throw, as soon as the schema is applied.
  return {
    schema,
    is: Schema.is(schema),
    encode: (value) => Effect.suspend(() => encode(value)),
    decode: (value) => Effect.suspend(() => decode(value))
  }
}
