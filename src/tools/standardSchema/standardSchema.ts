/** Reads a Standard Schema (https://standardschema.dev), such as one from zod, Valibot or ArkType. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "effect/StandardSchema"
import * as Check from "../../internal/options.ts"
import { withTimeout } from "../../policies/timeout.ts"
import { withPlainDefinitionNames } from "./definitionNames.ts"
import type { JsonNode, Place } from "./places.ts"
import { placeOf } from "./places.ts"

/** A Standard Schema whose output is `A`, and which also gives JSON Schema. */
export interface StandardSchema<A> {
  readonly "~standard": StandardSchemaV1.Props<unknown, A> & { readonly jsonSchema: StandardJSONSchemaV1.Converter }
}

export interface Standard {
  /** The option's full name. */
  readonly option: string
  readonly isStored: boolean
  readonly props: StandardSchema<unknown>["~standard"]
  readonly input: Place
  readonly output: Place
}

/** The annotation under which an Effect schema carries the Standard Schema that it was made from. */
export const STANDARD = "effect-triage/standard"

export const standardOf = (schema: Schema.Constraint): Standard | undefined =>
  schema.ast.annotations?.[STANDARD] as Standard | undefined

/** What Valibot's converter gives to its hooks. */
export interface ValibotContext {
  readonly valibotSchema: { readonly type: string }
  readonly valibotAction: { readonly kind: string; readonly type: string }
  readonly jsonSchema: JsonNode
}

/** Without these options, zod and Valibot throw for a refinement or a transform. Each library ignores the other's. */
const lenientOptions = (isOutput: boolean) => ({
  unrepresentable: "any",
  errorMode: "ignore",
  // Valibot would describe what a transform gives by what it takes, and a loose object as a closed one.
  overrideAction: ({ valibotAction: { kind, type } }: ValibotContext) =>
    isOutput && kind === "transformation" && !/trim|case|brand|flavor|readonly/.test(type) ? {} : undefined,
  overrideSchema: ({ valibotSchema, jsonSchema }: ValibotContext) =>
    valibotSchema.type === "loose_object" ? { ...jsonSchema, additionalProperties: true } : undefined
})

export const readStandardSchema = (option: string, given: StandardSchema<unknown>, isStored: boolean): Standard => {
  const props = given?.["~standard"]
  if (!props?.validate) Check.reject(option, "a Schema", given)
  const describe = (side: "input" | "output"): Place => {
    try {
      const document = withPlainDefinitionNames(
        props.jsonSchema[side]({ target: "draft-2020-12", libraryOptions: lenientOptions(side === "output") })
      )
      return placeOf(document, [document])
    } catch (error) {
      if (side === "output") return placeOf({}, [true])
      const expected = "a schema that gives JSON Schema (use zod 4.2 or later, or Valibot's toStandardJsonSchema)"
      return Check.reject(option, expected, props.jsonSchema ? String(error) : props.vendor)
    }
  }
  return { option, isStored, props, input: describe("input"), output: describe("output") }
}

/** An async refinement runs outside the tool's `timeout`, so it has this limit of its own. */
const VALIDATION_LIMIT = 30_000

/** It dies if the schema's own code throws, or takes too long. */
export const runValidation = (
  { option, props }: Standard,
  value: unknown
): Effect.Effect<StandardSchemaV1.Result<unknown>> =>
  Effect.suspend(() => {
    const result = props.validate(value)
    if (!(result instanceof Promise)) return Effect.succeed(result)
    const tooSlow = () => new Error(`${option} took over 30 seconds to validate`)
    return Effect.orDie(
      withTimeout(
        Effect.promise(() => result),
        VALIDATION_LIMIT,
        tooSlow
      )
    )
  })

export const pathOfIssue = ({ path = [] }: StandardSchemaV1.Issue): Array<string | number> =>
  Array.from(path, (step) => {
    const key = typeof step === "object" ? step.key : step
    return typeof key === "number" ? key : String(key)
  })
