import { sha256 } from "@noble/hashes/sha2.js"
import { bytesToHex } from "@noble/hashes/utils.js"
import * as Predicate from "effect/Predicate"

const utf8 = /* @__PURE__ */ new TextEncoder()

/** The first `digits` of SHA-256 in hex. It is synchronous, because the promises of Web Crypto race with `TestClock`. */
export const digest = (text: string, digits: 32 | 64 = 64): string =>
  bytesToHex(sha256(utf8.encode(text))).slice(0, digits)

const fieldOf = (source: unknown, key: string | number): unknown =>
  Predicate.hasProperty(source, key) ? source[key] : null

/**
 * JSON text with sorted keys. `source` is the value that `json` encodes: Schema writes an `undefined` field as `null`,
 * and such a field is left out here, so that it equals one that was never given.
 */
export const canonical = (json: unknown, source: unknown = null): string => {
  if (Array.isArray(json)) return `[${json.map((item, index) => canonical(item, fieldOf(source, index))).join(",")}]`
  if (!Predicate.isObject(json)) return JSON.stringify(json) ?? "null"
  const fields: Array<string> = []
  for (const key of Object.keys(json).sort()) {
    const from = fieldOf(source, key)
    if (json[key] !== null || from !== undefined) fields.push(`${JSON.stringify(key)}:${canonical(json[key], from)}`)
  }
  return `{${fields.join(",")}}`
}
