/**
 * Reads JSON text. `JSON.parse` is not good enough here. It silently picks one of two values for a key, it rounds long
 * integers, and it has no limit on depth. Its errors quote the text with any secrets in it, and do not say whether the
 * text was cut off.
 */
import type * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { canonical } from "../../internal/canonical.ts"
import { MAX_DEPTH, runReader, TOO_DEEP } from "./limits.ts"
import type { Path } from "./path.ts"
import { nameOf } from "./path.ts"

export const CUT_OFF = "The JSON is cut off before its end, and was not completed. Send all of it again, or send less."

const TRAILING =
  "More text follows the first JSON value, so it is not clear what is meant. Send exactly one, with no text around it."

const NOT_JSON = "That is not valid JSON. Send one JSON object, with no text around it."

const SPACE = /[ \t\r\n]*/y
const WORD = /[\w.+-]*/y
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/

const QUOTE = 0x22
const BACKSLASH = 0x5c

/**
 * V8 copies a slice this short, while a longer one would keep the whole text in memory. `JSON.parse` always copies, but
 * it puts short strings in a global table, where the cost of each grows with their number.
 */
const LONGEST_SLICE = 12

const keywords = new Map([
  ["true", true],
  ["false", false],
  ["null", null]
])

const isHeldExactly = (written: string, value: number): boolean => {
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return true
  if (!Number.isFinite(value)) return false
  // A number with a fraction or an exponent was not meant to be exact, so only whole numbers are checked for rounding.
  const digits = /^(-?\d+)(?:\.0+)?$/.exec(written)?.[1]
  return digits === undefined || BigInt(digits) === BigInt(value)
}

/** If the text is the value of a field, `within` is the path of that field. */
export const fromText = (text: string, within: Path): Result.Result<Schema.Json, string> =>
  runReader((refuse) => {
    const path = [...within]
    let at = 0

    const take = (pattern: RegExp): string => {
      pattern.lastIndex = at
      pattern.test(text)
      return text.slice(at, (at = pattern.lastIndex))
    }
    const peek = (): string | undefined => {
      if (text.charCodeAt(at) <= 0x20) take(SPACE)
      return text[at]
    }
    const expected = (what: string, where = at): never =>
      refuse(where >= text.length ? CUT_OFF : `That is not valid JSON: expected ${what} at character ${where + 1}.`)
    const skip = (char: string): boolean => {
      if (peek() !== char) return false
      at++
      return true
    }

    const string = (): string => {
      const start = at++
      let isPlain = true
      for (let char = text.charCodeAt(at); char !== QUOTE; char = text.charCodeAt(at)) {
        if (at >= text.length) refuse(CUT_OFF)
        if (char === BACKSLASH || char < 0x20) isPlain = false
        at += char === BACKSLASH ? 2 : 1
      }
      if (isPlain && at - start <= LONGEST_SLICE) return text.slice(start + 1, at++)
      try {
        return JSON.parse(text.slice(start, ++at))
      } catch {
        return expected("a string with its line breaks and backslashes escaped", start)
      }
    }

    const word = (): Schema.Json => {
      const start = at
      const written = take(WORD)
      if (at === text.length && path.length > within.length) refuse(CUT_OFF)
      const keyword = keywords.get(written)
      if (keyword !== undefined) return keyword
      if (!NUMBER.test(written)) return start === 0 ? refuse(NOT_JSON) : expected("a value", start)
      const value = Number(written)
      if (isHeldExactly(written, value)) return value
      return refuse(`The number in ${nameOf(path)} is too large to be read exactly, and was not rounded.`)
    }

    /** These two say whether an array or an object has another member. */
    const hasFirst = (close: string): boolean => {
      if (path.length >= MAX_DEPTH) refuse(TOO_DEEP)
      at++
      return !skip(close)
    }
    const hasNext = (close: string): boolean => skip(",") || (skip(close) ? false : expected(`"," or "${close}"`))

    const valueAt = (key: string | number): Schema.Json => {
      path.push(key)
      const json = value()
      path.pop()
      return json
    }

    const array = (): Schema.Json => {
      const items: Array<Schema.Json> = []
      for (let more = hasFirst("]"); more; more = hasNext("]")) items.push(valueAt(items.length))
      // An array that grew by `push` has spare room. With many short arrays that wastes much memory, so a short one is
      // copied.
      return items.length < 16 ? items.slice() : items
    }

    const object = (): Schema.Json => {
      const fields: Record<string, Schema.Json> = {}
      for (let more = hasFirst("}"); more; more = hasNext("}")) {
        const key = peek() === '"' ? string() : expected("a field name in double quotes")
        const json = skip(":") ? valueAt(key) : expected('":"')
        if (Object.hasOwn(fields, key) && canonical(fields[key]) !== canonical(json)) {
          refuse(`The field ${nameOf([...path, key])} is given twice, with different values. Send it once.`)
        }
        if (key !== "__proto__") fields[key] = json
        else Object.defineProperty(fields, key, { value: json, enumerable: true, writable: true, configurable: true })
      }
      return fields
    }

    const value = (): Schema.Json => {
      const first = peek()
      if (first === "{") return object()
      if (first === "[") return array()
      return first === '"' ? string() : word()
    }

    const json = value()
    return peek() === undefined ? json : refuse(TRAILING)
  })
