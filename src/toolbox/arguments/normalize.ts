/**
 * Repairs the arguments where the model can only have meant one thing, and notes the values that would need a guess.
 */
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import type { FaultList } from "./faults.ts"
import { emptyFaultList, hasRoomFor } from "./faults.ts"
import { hasKeyPattern, keepsAnyField, makeUnknownFieldRule, missingFields, nullMeansLeftOut } from "./fields.ts"
import { expectedInPlaceOf } from "./guesses.ts"
import { parseWrappedText } from "./parse.ts"
import type { Shape } from "./shape.ts"
import { admits, fieldShape, isJsonArray, isJsonObject, itemShape, mayBeString, structsFor } from "./shape.ts"

export interface Normalized {
  readonly json: Schema.Json
  /** Reasons to refuse the call, whatever its schema says. */
  readonly objections: FaultList
  /** Values that are missing or of a wrong type. The schema has the last word on these, since it may have a fallback. */
  readonly mismatches: FaultList
  /** The text of every value that the schema will put in a `Redacted`. */
  readonly secrets: ReadonlyArray<string>
  /** Set if the schema may drop fields somewhere, when it picks a union's member or matches keys against a pattern. */
  readonly mayLoseFields: boolean
  readonly hasUnions: boolean
  /** About how many faults a schema could report, if it went down every member of every union. */
  readonly mostFaults: number
}

const LOOKS_ENCODED = /^\s*(?:[[{"]|```|~~~)/

/**
 * Gives the number, boolean or null whose JSON is exactly this text. It gives nothing for "007", "1.000" or an id that
 * would be rounded.
 */
export const scalarOf = (text: string): Schema.Json | undefined => {
  if (text === "true" || text === "false") return text === "true"
  if (text === "null") return null
  const value = Number(text)
  return Number.isFinite(value) && String(value) === text ? value : undefined
}

/** It leaves `root` as it is, and copies only the parts that it changes. */
export const normalizeArguments = (root: Schema.Json, rootShape: Shape, isWrite: boolean): Normalized => {
  const objections = emptyFaultList()
  const mismatches = emptyFaultList()
  const secrets: Array<string> = []
  const path: Array<string | number> = []
  let mayLoseFields = false
  let hasUnions = false
  let mostFaults = 0
  /** The number of combinations of union members through which a schema can reach the present place. */
  let ways = 1

  const addObjection = (reason: string, showsValue?: true): void => {
    if (!hasRoomFor(objections, path.length)) return
    objections.kept.push({ path: [...path], reason, ...(showsValue && { showsValue }) })
  }
  const noteMismatch = (...key: ReadonlyArray<string>): void => {
    if (hasRoomFor(mismatches, path.length + key.length)) mismatches.kept.push({ path: [...path, ...key], message: "" })
  }

  const visitFields = (json: Readonly<Record<string, Schema.Json>>, shape: Shape): Schema.Json => {
    const structs = structsFor(shape, json)
    // If a tool's whole parameters are an empty struct, the tool takes no fields.
    const takesAnyField = structs.length === 0 || (path.length > 0 && structs.some(keepsAnyField))
    const waysOutside = ways
    mayLoseFields ||= structs.length > 1 || structs.some(hasKeyPattern)
    hasUnions ||= shape.structs.length > 1
    for (const struct of shape.structs) mostFaults += ways * struct.propertySignatures.length
    ways *= Math.max(1, shape.structs.length)

    let copy: Record<string, Schema.Json> | undefined
    let whyRefused: ReturnType<typeof makeUnknownFieldRule> | undefined
    for (const key in json) {
      const given = json[key] ?? null
      const inner = fieldShape(shape, structs, key)
      path.push(key)
      let value: Schema.Json | undefined
      if (inner.forms.length === 0 && !takesAnyField) {
        const reason =
          given === null ? undefined : (whyRefused ??= makeUnknownFieldRule(shape, structs, json, isWrite))(key)
        if (reason !== undefined) addObjection(reason)
        if (inner.secret) visit(given, inner)
      } else {
        const isNull = given === null || (given === "null" && !admits(inner, given))
        if (!isNull || !nullMeansLeftOut(structs, key, inner)) value = visit(given, inner)
      }
      path.pop()
      if (value === given) continue
      copy ??= { ...json }
      if (value === undefined) delete copy[key]
      else copy[key] = value
    }

    ways = waysOutside
    if (!shape.isOpen) for (const name of missingFields(structs, copy ?? json)) noteMismatch(name)
    return copy ?? json
  }

  const visitItems = (json: Schema.JsonArray, shape: Shape): Schema.Json => {
    let copy: Array<Schema.Json> | undefined
    for (let index = 0; index < json.length; index++) {
      const given = json[index] ?? null
      const inner = itemShape(shape, index, json.length)
      path.push(index)
      if (inner.forms.length === 0 && shape.arrays.length > 0) addObjection("is one item too many")
      const value = visit(given, inner)
      path.pop()
      if (value !== given) (copy ??= [...json])[index] = value
    }
    return copy ?? json
  }

  /** For a string in a place that takes no string: the value that the model meant by it, if that is clear. */
  const meaningOf = (text: string, shape: Shape): Schema.Json | undefined => {
    const scalar = scalarOf(text)
    if (scalar !== undefined) return admits(shape, scalar) ? scalar : undefined
    if (shape.structs.length + shape.arrays.length === 0 || mayBeString(shape) || !LOOKS_ENCODED.test(text))
      return undefined
    // The call is refused already, and each further attempt to parse would cost a thrown error.
    if (objections.dropped > 0) return undefined
    const parsed = parseWrappedText(text, path)
    if (Result.isFailure(parsed)) addObjection(`got a string that cannot be decoded. ${parsed.failure}`)
    const json = Result.getOrNull(parsed)
    return typeof json === "object" && json !== null && admits(shape, json) ? json : undefined
  }

  const visit = (json: Schema.Json, shape: Shape): Schema.Json => {
    mostFaults += ways
    const isLeaf = typeof json === "string" || typeof json === "number"
    if (isLeaf && shape.secret) secrets.push(String(json))
    if (!admits(shape, json) && shape.forms.length > 0) {
      const meant = typeof json === "string" ? meaningOf(json, shape) : undefined
      if (meant !== undefined) return visit(meant, shape)
      noteMismatch()
    }
    if (isJsonArray(json)) return visitItems(json, shape)
    if (isJsonObject(json)) return visitFields(json, shape)
    const expected = isLeaf ? expectedInPlaceOf(json, shape, isWrite) : undefined
    if (expected !== undefined) addObjection(`expected ${expected}`, true)
    return json
  }

  const json = visit(root, rootShape)
  return { json, objections, mismatches, secrets, mayLoseFields, hasUnions, mostFaults }
}
