import type * as JsonSchema from "effect/JsonSchema"
import * as Schema from "effect/Schema"
import type * as Tool from "../Tool.ts"

/** The self-contained JSON Schema of a tool's parameters. */
export const jsonSchemaOf = (tool: Pick<Tool.Any, "name" | "parameters">): JsonSchema.JsonSchema => {
  const { schema, definitions } = Schema.toJsonSchemaDocument(tool.parameters)
  return Object.keys(definitions).length === 0 ? schema : { ...schema, $defs: definitions }
}
