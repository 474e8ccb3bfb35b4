import { sha256 } from "@noble/hashes/sha2.js"
import { bytesToHex } from "@noble/hashes/utils.js"
import * as Predicate from "effect/Predicate"

const utf8 = new TextEncoder()

/** Synchronous, unlike Web Crypto, whose promises race with `TestClock`. */
export const digest = (text: string): string => bytesToHex(sha256(utf8.encode(text)))

const fieldOf = (source: unknown, key: string | number): unknown =>
  Predicate.hasProperty(source, key) ? source[key] : null

/**
 * JSON text with sorted keys. `source` is the value that `json` encodes: Schema writes an `undefined` field as `null`,
 * and such a field is left out here, so that it equals one that was never given.
 */
export const canonical = (json: unknown, source: unknown = null): string => {
  if (Array.isArray(json)) return `[${json.map((item, index) => canonical(item, fieldOf(source, index))).join(",")}]`
  if (!Predicate.isObject(json)) return JSON.stringify(json) ?? "null"
  const fields = Object.keys(json)
    .filter((key) => json[key] !== null || fieldOf(source, key) !== undefined)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonical(json[key], fieldOf(source, key))}`)
  return `{${fields.join(",")}}`
}
