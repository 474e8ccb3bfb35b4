/** A toolbox's tools: what the model is told of them, and which one a name means. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Check from "../internal/options.ts"
import { safeText } from "../redaction/text.ts"
import { jsonCodec } from "../tools/codec.ts"
import type { Internals } from "../tools/internals.ts"
import { internalsOf } from "../tools/internals.ts"
import { hasOwnCall } from "../tools/invoke.ts"
import type * as Tool from "../tools/Tool.ts"
import type { ToolError } from "../errors/colours.ts"
import type { JsonCodec } from "../writes/definition.ts"
import { makeCallDecoder } from "./arguments/decode.ts"
import { jsonSchemaOf } from "./arguments/jsonSchema.ts"
import type { Definition } from "./types.ts"

export interface Entry<R> {
  readonly tool: Tool.Any<R>
  readonly internals: Internals<unknown, unknown, ToolError, R>
  readonly takesOccurrence: boolean
  readonly resultCodec: JsonCodec<unknown>
  readonly decode: ReturnType<typeof makeCallDecoder>
}

export interface Catalog<R> {
  readonly definitions: ReadonlyArray<Definition>
  readonly find: (name: string) => Entry<R> | undefined
}

/** The name that a model meant, in lower case. */
export const plainNames = (name: string): ReadonlyArray<string> => {
  // Some models leak the next token of their chat template, as in `lookup<|channel|>commentary`.
  const folded = (name.split("<|", 1)[0] ?? "").trim().toLowerCase()
  // Some models see tools inside a namespace called `functions`, and put that before the name.
  return [folded, folded.replace(/^functions\./, "")]
}

/**
 * A copy such as `{ ...refund, parameters: other }` may allow less than the original write, but never more. So the
 * arguments must fit the original schema too.
 */
const heldToOriginal = <R>(tool: Tool.Any<R>, decode: Entry<R>["decode"]): Entry<R>["decode"] => {
  const original = internalsOf("Toolbox.make", tool).write?.params.schema
  // A user's own `call` may convert the parameters, and the original `call` checks what it is then given.
  if (original === undefined || original === tool.parameters || hasOwnCall(tool)) return decode
  const check = Schema.decodeUnknownEffect(Schema.toType(original))
  return (json) =>
    Effect.tap(decode(json), ({ params }) => Effect.mapError(check(params), (error) => safeText(error.message)))
}

const entryOf = <R>(tool: Tool.Any<R>): Entry<R> => {
  const internals = internalsOf("Toolbox.make", tool)
  const takesOccurrence = (internals.write?.maxOccurrences ?? 1) > 1
  for (const field of ["parameters", "success"] as const) {
    if (Schema.isSchema(tool[field])) continue
    const expected = "an Effect Schema on a copy of a tool (Tool.read and Tool.write take other kinds)"
    Check.reject(`Toolbox.make: the ${field} of ${JSON.stringify(tool.name)}`, expected, typeof tool[field])
  }
  const decode = heldToOriginal(tool, makeCallDecoder({ ...tool, takesOccurrence }))
  return { tool, internals, takesOccurrence, resultCodec: jsonCodec(tool.success), decode }
}

const definitionOf = <R>({ tool, internals, takesOccurrence }: Entry<R>): Definition => {
  const { name, description, kind } = tool
  const parameters = jsonSchemaOf(tool)
  if (!takesOccurrence) return { name, description, kind, parameters }
  if (Object.hasOwn(Object(parameters.properties), "occurrence")) {
    const expected = 'without a field named "occurrence", which maxOccurrences adds'
    Check.reject(`Toolbox.make: the parameters of ${JSON.stringify(name)}`, expected, "occurrence")
  }
  const occurrence = {
    type: "integer",
    minimum: 1,
    maximum: internals.write?.maxOccurrences,
    description: "Leave it out. Pass a result's next_occurrence only if the user wants a further change like the last."
  }
  const properties = { ...Object(parameters.properties), occurrence }
  return { name, description, kind, parameters: { ...parameters, properties } }
}

export const makeCatalog = <R>(tools: ReadonlyArray<Tool.Any<R>>): Catalog<R> => {
  const entries = new Map<string, Entry<R>>()
  const byStoredName = new Map<string, object>()
  for (const entry of tools.map(entryOf)) {
    const { tool, internals } = entry
    if (entries.has(tool.name)) Check.reject("Toolbox.make: each tool's name", "unique", tool.name)
    entries.set(tool.name, entry)
    if (internals.storedAs === undefined) continue
    // A copy of a tool under another name is the same tool, and may share its records.
    if ((byStoredName.get(internals.storedAs) ?? internals) !== internals) {
      Check.reject(
        "Toolbox.make: each write's storedAs",
        "unique, or two tools would share records",
        internals.storedAs
      )
    }
    byStoredName.set(internals.storedAs, internals)
  }
  return {
    definitions: [...entries.values()].map(definitionOf),
    find: (name) => {
      const exact = entries.get(name)
      if (exact !== undefined) return exact
      const spellings = plainNames(name)
      const alike = [...entries.values()].filter(({ tool }) => spellings.includes(tool.name.toLowerCase()))
      return alike.length === 1 ? alike[0] : undefined
    }
  }
}
