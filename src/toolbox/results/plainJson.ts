/** JSON for the model from any value, with bounds on the work that a value can cause. */
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import type * as Schema from "effect/Schema"
import { maskWhole, maskText, secretsIn } from "../../redaction/secrets.ts"
import { cut, isSecretName, MASK, MESSAGE_LIMIT, redact } from "../../redaction/text.ts"

const MAX_DEPTH = 256

/**
 * The rules for a copy. A part that appears twice counts twice against the limits, because shared parts can give a
 * small value a huge JSON text.
 */
interface Rules {
  readonly values: number
  readonly characters: number
  readonly text: (text: string) => string
  readonly number: (value: number) => number | string
  readonly hides: (key: string) => boolean
  /** Stands in for a part that is circular, too deep or unreadable. */
  readonly instead: (problem: unknown) => Schema.Json
}

const isList = (value: object): value is Iterable<unknown> =>
  Array.isArray(value) ||
  value instanceof Map ||
  value instanceof Set ||
  (ArrayBuffer.isView(value) && Symbol.iterator in value)

const simplified = (value: unknown): unknown => {
  if (!Predicate.isObjectOrArray(value)) return value
  if (Redacted.isRedacted(value)) return MASK
  return !isList(value) && "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value
}

/** Like a trip through `JSON.stringify`, but BigInts, Maps, Sets and NaN are kept, and it stops at the limits. */
const copy = (root: unknown, rules: Rules): { readonly json: Schema.Json; readonly isWhole: boolean } => {
  let { values, characters } = rules
  let isWhole = true
  const ancestors = new Set<object>()
  const hasRoom = () => (isWhole &&= values-- > 0 && characters >= 0)

  const text = (raw: string): string => {
    characters -= raw.length
    return rules.text(raw)
  }
  const items = (list: Iterable<unknown>): Schema.Json => {
    const out: Array<Schema.Json> = []
    for (const item of list) {
      if (!hasRoom()) break
      out.push(read(() => item) ?? null)
    }
    return out
  }
  const fields = (record: object): Schema.Json => {
    const out: Array<[string, Schema.Json]> = []
    for (const key of Object.keys(record)) {
      if (!hasRoom()) break
      const json = rules.hides(key) ? MASK : read(() => Reflect.get(record, key))
      if (json !== undefined) out.push([text(key), json])
    }
    return Object.fromEntries(out)
  }
  const convert = (value: unknown): Schema.Json | undefined => {
    if (value === null || typeof value === "boolean") return value
    if (typeof value === "number" && Number.isFinite(value)) return rules.number(value)
    if (typeof value === "string" || typeof value === "number" || typeof value === "bigint") return text(String(value))
    if (typeof value !== "object") return undefined
    if (ancestors.has(value) || ancestors.size >= MAX_DEPTH) {
      return rules.instead(new RangeError(`The result is circular, or nested over ${MAX_DEPTH} deep.`))
    }
    ancestors.add(value)
    try {
      return isList(value) ? items(value) : fields(value)
    } finally {
      ancestors.delete(value)
    }
  }
  const read = (get: () => unknown): Schema.Json | undefined => {
    try {
      return convert(simplified(get()))
    } catch (problem) {
      return rules.instead(problem)
    }
  }
  const json = read(() => root) ?? null
  return { json, isWhole }
}

const whole: Rules = {
  values: 2_000_000,
  characters: 64_000_000,
  text: (text) => text,
  // JSON has no negative zero.
  number: (value) => value + 0,
  hides: () => false,
  instead: (problem) => {
    throw problem
  }
}

/** All of a value as plain JSON. It throws if the value is circular, unreadable or far too large for any model. */
export const plainJson = (value: unknown): Schema.Json => {
  const { json, isWhole } = copy(value, whole)
  if (isWhole) return json
  throw new RangeError(`The result has over ${whole.values} values or ${whole.characters} characters.`)
}

/** Redacted JSON of at most 2,000 characters; for a larger value, the start of its JSON text. It never throws. */
export const excerptJson = (value: unknown, echoes: ReadonlyArray<string>): Schema.Json => {
  const secrets = [...echoes, ...secretsIn(value)]
  const { json, isWhole } = copy(value, {
    values: MESSAGE_LIMIT,
    characters: MESSAGE_LIMIT,
    text: (text) => redact(maskText(text, secrets)).toWellFormed(),
    number: (number) => maskWhole(number + 0, secrets),
    hides: isSecretName,
    instead: () => "[left out: it cannot be written as JSON]"
  })
  const text = JSON.stringify(json)
  return isWhole && text.length <= MESSAGE_LIMIT ? json : cut(text, MESSAGE_LIMIT)
}
