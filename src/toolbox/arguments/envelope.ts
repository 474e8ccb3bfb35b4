/** Some models wrap the arguments in one more object, such as `{"arguments": …}`. This file takes that envelope off. */
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { parseWrappedText } from "./parse.ts"
import type { Shape } from "./shape.ts"
import { fieldNamesOf, isEmptyStruct, isJsonObject } from "./shape.ts"

const ENVELOPE_NAMES = ["arguments", "args", "parameters", "params", "input"]

/**
 * Gives a function that takes the arguments out of `{"arguments": …}`, or out of a whole call to this tool. It leaves
 * alone whatever could be the tool's own field. Only the field named by `carried` may stand beside the envelope.
 */
export const makeEnvelopeOpener = (
  shape: Shape,
  toolName: string | undefined,
  carried: string | undefined
): ((json: Schema.JsonObject) => Schema.JsonObject) => {
  const fields = fieldNamesOf(shape.structs)
  const isRecord = shape.isOpen || (fields.length === 0 && !shape.structs.every(isEmptyStruct))
  const names = isRecord ? [] : ENVELOPE_NAMES.filter((name) => !fields.includes(name))

  const open = (json: Schema.JsonObject): Schema.JsonObject => {
    const envelope = names.find((name) => Object.hasOwn(json, name))
    if (envelope === undefined) return json
    const mayStandBeside = (key: string) => key === carried || (key === "name" && json.name === toolName)
    if (!Object.keys(json).every((key) => key === envelope || mayStandBeside(key))) return json

    const content = json[envelope]
    const inner = typeof content === "string" ? Result.getOrUndefined(parseWrappedText(content, [envelope])) : content
    if (!isJsonObject(inner)) return json
    if (carried === undefined || json[carried] === undefined) return open(inner)
    const opened: Record<string, Schema.Json> = open(inner)
    return (opened[carried] ?? json[carried]) === json[carried] ? { ...opened, [carried]: json[carried] } : json
  }
  return open
}
