/**
 * JSON for a Standard Schema's output, which the schema itself cannot encode. A value that JSON lacks is an object with
 * one marker, such as `{"$date": "2026-03-04T00:00:00.000Z"}`. Records hold this form, and keys are derived from it, so
 * it can never change.
 */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"

const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  Predicate.isObject(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value))

const readers = new Map<string, (content: never) => unknown>([
  ["$undefined", () => undefined],
  ["$date", (text: string) => new Date(text)],
  ["$bigint", (text: string) => BigInt(text)],
  ["$set", (items: Schema.JsonArray) => new Set(items.map(fromStoredForm))],
  ["$map", (entries: Schema.JsonArray) => new Map(entries.map(fromStoredForm) as Array<[unknown, unknown]>)],
  // This marker wraps a user's own object that happens to look like a marker.
  ["$object", (fields: Schema.JsonObject) => Record.map(fields, fromStoredForm)]
])

const markerOf = (json: object): string | undefined => {
  const [key = "", ...others] = Object.keys(json)
  return others.length === 0 && readers.has(key) ? key : undefined
}

/** It throws for a value that would not come back whole, such as an instance of a class. */
export const toStoredForm = (value: unknown): Schema.Json => {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value
  if (typeof value === "number" && Number.isFinite(value)) return value
  if (value === undefined) return { $undefined: true }
  if (typeof value === "bigint") return { $bigint: String(value) }
  if (value instanceof Date) return { $date: value.toISOString() }
  if (value instanceof Set) return { $set: Array.from(value, toStoredForm) }
  if (value instanceof Map) return { $map: Array.from(value, toStoredForm) }
  if (Array.isArray(value)) return Array.from(value, toStoredForm)
  if (isPlainObject(value)) {
    // A field that is `undefined` equals one that was never given, in a write's identity too.
    const fields = Record.map(Record.filter(value, Predicate.isNotUndefined), toStoredForm)
    return markerOf(fields) === undefined ? fields : { $object: fields }
  }
  const what = typeof value === "number" ? String(value) : `a ${Object(value).constructor?.name}`
  throw new TypeError(`${what} cannot be stored and read back. Use JSON, Date, BigInt, Map or Set.`)
}

export const fromStoredForm = (json: unknown): unknown => {
  if (Array.isArray(json)) return json.map(fromStoredForm)
  if (!Predicate.isObject(json)) return json
  const marker = markerOf(json)
  return marker === undefined ? Record.map(json, fromStoredForm) : readers.get(marker)?.(json[marker] as never)
}
