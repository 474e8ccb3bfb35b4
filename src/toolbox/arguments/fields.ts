/** The rules for one object's fields: unknown ones, missing ones, and `null`. */
import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import type { Shape } from "./shape.ts"
import { fieldNamesOf, fieldOf, isEmptyStruct, isOptional, jsonStageOf, requiredNamesOf, wrongTagOf } from "./shape.ts"

type Structs = ReadonlyArray<SchemaAST.Objects>

/** An annotation for a struct whose author asked that it refuse unknown fields. */
export const STRICT = "effect-triage/strict"

/**
 * Effect's empty struct keeps every field that it is given. A struct that was made from JSON Schema has the annotation,
 * and does not.
 */
export const keepsAnyField = (struct: SchemaAST.Objects): boolean =>
  isEmptyStruct(struct) && struct.annotations?.[STRICT] === undefined

const foldName = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "")

/**
 * Gives the reason to refuse an unknown field of this object, or nothing if the field can be ignored. A write ignores
 * no field, because without its `dry_run` or `currency` it is not what the model asked for. A read ignores an unknown
 * field only if no known field is missing. Otherwise the model may have written `state` for `status`, and an answer
 * without that filter would be wrong.
 */
export const makeUnknownFieldRule = (
  shape: Shape,
  structs: Structs,
  json: Schema.JsonObject,
  isWrite: boolean
): ((key: string) => string | undefined) => {
  const names = fieldNamesOf(structs)
  const spellings = new Map(names.map((name) => [foldName(name), name]))
  const leftOut = names.filter((name) => !Object.hasOwn(json, name) || json[name] === null)
  const isStrict = isWrite || structs.every((struct) => struct.annotations?.[STRICT] === true)
  const otherwise = isStrict
    ? "unknown field. This tool cannot act on it; call again only if it is not needed"
    : undefined
  const reason =
    leftOut.length > 0 ? `unknown field. Leave it out, or use the one you mean: ${leftOut.join(", ")}` : otherwise
  return (key) => {
    if (isWrite && shape.structs.some((other) => fieldOf(other, key))) return "does not go with the other fields given"
    const meant = spellings.get(foldName(key))
    if (meant === undefined) return reason
    return json[meant] === json[key] ? undefined : `unknown field. If you mean "${meant}", use that name alone`
  }
}

/** The JSON codec writes `undefined` as `null`. That alone does not mean that the field accepts `null` as a value. */
const isNullAValue = (shape: Shape): boolean =>
  shape.isOpen ||
  shape.members.some((member) => !SchemaAST.isUndefined(member) && SchemaAST.isNull(jsonStageOf(member)))

/** Models that must fill in every field send `null` for the ones they would leave out. */
export const nullMeansLeftOut = (structs: Structs, key: string, shape: Shape): boolean =>
  !isNullAValue(shape) &&
  structs.some((struct) => {
    const field = fieldOf(struct, key)
    return field !== undefined && isOptional(field)
  })

const NONE: ReadonlyArray<string> = []

/** Finds the struct that the object comes nearest to, and gives the required fields that the object still lacks. */
export const missingFields = (structs: Structs, json: Schema.JsonObject): ReadonlyArray<string> => {
  let fewest: ReadonlyArray<string> | undefined
  for (const struct of structs) {
    const tag = structs.length > 1 ? wrongTagOf(struct, json) : undefined
    // If the tag picks no member of the union, we cannot know which other fields are required.
    if (tag !== undefined) return Object.hasOwn(json, tag) ? NONE : [tag]
    let missing: Array<string> | undefined
    for (const name of requiredNamesOf(struct)) if (!Object.hasOwn(json, name)) (missing ??= []).push(name)
    if (missing === undefined) return NONE
    if (fewest === undefined || missing.length < fewest.length) fewest = missing
  }
  return fewest ?? NONE
}

const isKeyPattern = ({ parameter }: SchemaAST.IndexSignature): boolean =>
  !SchemaAST.isString(parameter) || parameter.checks !== undefined

export const hasKeyPattern = (struct: SchemaAST.Objects): boolean => struct.indexSignatures.some(isKeyPattern)
