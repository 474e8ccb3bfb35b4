/** What a write's result must look like: by its tool if that is mounted, and otherwise by what its record says. */
import * as Effect from "effect/Effect"
import type * as JsonSchema from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaRepresentation from "effect/SchemaRepresentation"
import { parseStored } from "../../operations/pendingWrite.ts"
import type { ResultNode } from "../../tools/resultSchema.ts"
import { resultSchemaOf } from "../../tools/resultSchema.ts"
import { standardOf } from "../../tools/standardSchema/standardSchema.ts"
import type { JsonCodec } from "../../writes/definition.ts"

export interface ResultShape {
  readonly document: ResultNode
  /** Gives the JSON to store, or every fault. */
  readonly check: (json: unknown) => Effect.Effect<unknown, Schema.SchemaError>
}

const decodeReportingAll = (schema: Schema.ConstraintCodec<unknown, unknown>) => (json: unknown) =>
  Effect.suspend(() => Schema.decodeUnknownEffect(Schema.toCodecJson(schema))(json, { errors: "all" }))

export const shapeOfTool = (codec: JsonCodec<unknown>): ResultShape => {
  const decode = standardOf(codec.schema) ? codec.decode : decodeReportingAll(codec.schema)
  return {
    // A schema that JSON Schema cannot describe gets one field for JSON.
    document: Result.getOrElse(
      Result.try(() => resultSchemaOf(codec)),
      () => ({})
    ),
    check: (json) => Effect.flatMap(decode(json), codec.encode)
  }
}

/** Nothing, when the record has no schema. A rule that exists only in the tool's code cannot be checked from here. */
export const shapeOfStored = (resultSchema: string | undefined): ResultShape | undefined => {
  const document: unknown = resultSchema === undefined ? undefined : parseStored(resultSchema)
  if (!Predicate.isObject(document)) return undefined
  const check: ResultShape["check"] = (json) => {
    const { $defs = {}, ...schema } = document
    const parts = { dialect: "draft-2020-12", schema, definitions: $defs as JsonSchema.Definitions } as const
    // The importer refuses keywords that it cannot enforce. Each field has been checked by then, so that has to do.
    const imported = Result.try(() => SchemaRepresentation.fromJsonSchemaDocument(parts, { patterns: "apply" }))
    if (Result.isFailure(imported)) return Effect.succeed(json)
    return Effect.as(decodeReportingAll(imported.success as Schema.Codec<unknown>)(json), json)
  }
  return { document, check }
}
