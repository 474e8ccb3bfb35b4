/** JSON for the model from values that have no schema, or do not fit theirs. */
import type * as Schema from "effect/Schema"
import { maskText } from "../errors/secrets.ts"
import { cut, isSecretName, MASK, MESSAGE_LIMIT, redact } from "../errors/text.ts"

const widen = (value: unknown): unknown => {
  if (typeof value === "bigint") return String(value)
  return value instanceof Map || value instanceof Set ? [...value] : value
}

/** What `JSON.stringify` makes of a value, BigInts, Maps and Sets included. It throws on a cycle. */
export const plainJson = (value: unknown): Schema.Json =>
  JSON.parse(JSON.stringify(value, (_, item: unknown) => widen(item)) ?? "null")

/** Redacted JSON of at most 2,000 characters; for a larger value, the start of its JSON text. It never throws. */
export const excerptJson = (value: unknown, secrets: ReadonlyArray<string>): Schema.Json => {
  // An undercount of the text so far. It ends the walk early, since shared parts can make a small value's JSON endless.
  let written = 0
  const clean = (key: string, item: unknown): unknown => {
    if (written > MESSAGE_LIMIT) return undefined
    written++
    if (isSecretName(key)) return MASK
    const wide = widen(item)
    if (Array.isArray(wide)) return wide.slice(0, MESSAGE_LIMIT)
    if (typeof wide !== "string") return wide
    const text = redact(maskText(wide, secrets)).toWellFormed()
    written += text.length
    return text
  }
  try {
    const text = JSON.stringify(value, clean) ?? "null"
    return text.length <= MESSAGE_LIMIT && written <= MESSAGE_LIMIT ? JSON.parse(text) : cut(text, MESSAGE_LIMIT)
  } catch {
    return "[left out: it cannot be written as JSON]"
  }
}
