import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Tool from "../Tool.ts"

/** Decodes parsed arguments to a tool's parameters, or fails with a message for the model. */
export const makeDecoder = (
  tool: Pick<Tool.Any, "kind" | "parameters">
): ((json: Schema.Json) => Effect.Effect<unknown, string>) => {
  const decode = Schema.decodeUnknownEffect(Schema.toCodecJson(tool.parameters), { errors: "all" })
  return (json) => Effect.mapError(decode(json), (error) => error.message)
}
