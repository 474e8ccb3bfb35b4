import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import type * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { byteLength, MAX_BYTES, MAX_DEPTH, runReader, TOO_DEEP, TOO_LARGE } from "./limits.ts"
import { nameOf } from "./path.ts"

/** JSON writes each of these characters as one byte. */
const PLAIN_TEXT = /^[ !#-[\]-~]*$/

/** Copying the fields of a Map, a Promise or a Redacted would lose what it holds. */
const isRecord = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]" && !Redacted.isRedacted(value)

/**
 * Copies a value as JSON, stopping when its JSON text would pass a limit. `JSON.stringify`
 * will not do: it has no limits, and turns `NaN` into `null` and a Map into `{}`.
 */
export const fromValue = (root: unknown): Result.Result<Schema.Json, string> =>
  runReader((refuse) => {
    const path: Array<string | number> = []
    const ancestors = new Set<unknown>()
    let room = MAX_BYTES

    const spend = (bytes: number): void => {
      if ((room -= bytes) < 0) refuse(TOO_LARGE)
    }
    const leaf = <A extends string | number | boolean | null>(value: A): A => {
      if (typeof value === "string" && value.length > room) refuse(TOO_LARGE)
      spend(typeof value === "string" && PLAIN_TEXT.test(value) ? value.length + 2 : byteLength(JSON.stringify(value)))
      return value
    }
    const copyAt = (key: string | number, value: unknown): Schema.Json => {
      path.push(key)
      const json = copy(value)
      path.pop()
      return json
    }

    const items = (array: ReadonlyArray<unknown>): Schema.Json => {
      const { length } = array
      spend(Math.max(2, length + 1))
      return Array.from({ length }, (_, index) => copyAt(index, array[index] ?? null))
    }
    const fields = (record: Record<string, unknown>): Schema.Json => {
      const keys = Object.keys(record)
      spend(Math.max(2, keys.length * 2 + 1))
      // The spread makes "__proto__" an own field, so that assigning to it below is safe.
      const json = { ...record }
      for (const key of keys) {
        if (json[key] === undefined) delete json[key]
        else json[leaf(key)] = copyAt(key, json[key])
      }
      return json as Schema.JsonObject
    }

    const copy = (value: unknown): Schema.Json => {
      if (value === null || typeof value === "string" || typeof value === "boolean") return leaf(value)
      if (typeof value === "number" && Number.isFinite(value)) return leaf(value)
      // A bigint and a date become the text that their schemas decode.
      if (typeof value === "bigint") return leaf(String(value))
      if (Predicate.isDate(value) && !Number.isNaN(value.getTime())) return leaf(value.toISOString())
      if (!Array.isArray(value) && !isRecord(value)) {
        const what = typeof value === "number" ? String(value) : "a kind of value"
        return refuse(`Found ${what} that JSON cannot hold in ${nameOf(path)}.`)
      }
      if (ancestors.has(value)) refuse(`The arguments are circular at ${nameOf(path)}, so JSON cannot hold them.`)
      if (path.length >= MAX_DEPTH) refuse(TOO_DEEP)
      ancestors.add(value)
      const json = Array.isArray(value) ? items(value) : fields(value)
      ancestors.delete(value)
      return json
    }

    return copy(root)
  })
