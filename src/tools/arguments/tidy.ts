/** Mends what a model can only have meant one way, and notes what a write must not guess at. */
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { unwrap } from "./parse.ts"
import type { Path } from "./path.ts"
import type { Shape } from "./shape.ts"
import {
  admits,
  fieldOf,
  fieldShape,
  isJsonArray,
  isJsonObject,
  isOptional,
  itemShape,
  mayBeString,
  structsFor
} from "./shape.ts"
import { fold, looksLike } from "./spelling.ts"

/** Why one value is refused, though its schema may not object. The reason quotes no value. */
export interface Objection {
  readonly path: Path
  readonly reason: string
}

export interface Tidied {
  readonly json: Schema.Json
  readonly objections: ReadonlyArray<Objection>
  /** The text of every value that is bound for a `Redacted`. */
  readonly secrets: ReadonlyArray<string>
}

const NON_FINITE: ReadonlyArray<Schema.Json> = ["NaN", "Infinity", "-Infinity"]

const LOOKS_ENCODED = /^\s*(?:[[{"]|```|~~~)/

/** The field that an unknown one may stand for. Ignoring it could turn a partial refund into a full one. */
const meantField = (structs: ReadonlyArray<SchemaAST.Objects>, json: Schema.JsonObject, key: string) => {
  const folded = fold(key)
  const names = structs.flatMap((struct) => struct.propertySignatures.map(({ name }) => String(name)))
  return names.find((name) =>
    Object.hasOwn(json, name) && json[name] !== null
      ? fold(name) === folded && json[name] !== json[key]
      : looksLike(fold(name), folded)
  )
}

/** Models that must fill in every field send `null` for the ones they would leave out. */
const meansLeftOut = (structs: ReadonlyArray<SchemaAST.Objects>, key: string, shape: Shape): boolean =>
  !admits(shape, null) &&
  structs.some((struct) => {
    const field = fieldOf(struct, key)
    return field !== undefined && isOptional(field)
  })

export const tidy = (root: Schema.Json, rootShape: Shape, isWrite: boolean): Tidied => {
  const objections: Array<Objection> = []
  const secrets: Array<string> = []
  const object = (path: Path, reason: string) => objections.push({ path, reason })

  const fields = (json: Schema.JsonObject, shape: Shape, path: Path): Schema.Json => {
    const structs = structsFor(shape, json)
    const entries = Object.entries(json).flatMap(([key, value]) => {
      const inner = fieldShape(shape, structs, key)
      if (value === null && meansLeftOut(structs, key, inner)) return []
      const isUnknown = inner.forms.length === 0
      const meant = isWrite && isUnknown && value !== null ? meantField(structs, json, key) : undefined
      if (meant !== undefined) object([...path, key], `unknown field. If you mean "${meant}", use that name alone`)
      return [[key, visit(value, inner, [...path, key])]]
    })
    return Object.fromEntries(entries)
  }

  const decoded = (text: string, shape: Shape, path: Path): Schema.Json => {
    const wantsMore = admits(shape, []) || admits(shape, {})
    if (!wantsMore || !LOOKS_ENCODED.test(text) || mayBeString(shape)) return text
    const parsed = unwrap(text, path)
    if (Result.isFailure(parsed)) object(path, `got a string that cannot be decoded. ${parsed.failure}`)
    const json = Result.getOrNull(parsed)
    return typeof json === "object" && json !== null && admits(shape, json) ? visit(json, shape, path) : text
  }

  const checkNumber = (json: string | number, shape: Shape, path: Path): void => {
    if (NON_FINITE.includes(json) && shape.forms.some(SchemaAST.isNumber) && !mayBeString(shape)) {
      object(path, `expected a finite number, got ${shape.secret ? "a string" : JSON.stringify(json)}`)
    }
    // A framework that parsed the arguments first has already rounded it, without a trace.
    if (typeof json === "number" && Math.abs(json) > Number.MAX_SAFE_INTEGER && admits(shape, json)) {
      object(path, `got a number beyond ±${Number.MAX_SAFE_INTEGER}, which is too large to be read exactly`)
    }
  }

  const visit = (json: Schema.Json, shape: Shape, path: Path): Schema.Json => {
    if (json === null || typeof json === "boolean") return json
    if (isJsonObject(json)) return fields(json, shape, path)
    if (isJsonArray(json)) {
      return json.map((item, index) => visit(item, itemShape(shape, index, json.length), [...path, index]))
    }
    if (shape.secret) secrets.push(String(json))
    if (isWrite) checkNumber(json, shape, path)
    return typeof json === "string" ? decoded(json, shape, path) : json
  }

  return { json: visit(root, rootShape, []), objections, secrets }
}
