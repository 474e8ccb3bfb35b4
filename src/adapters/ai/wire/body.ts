/**
 * Finds the JSON values in a reply's body, which may be an event stream or plain JSON, whatever its label says.
 * Effect's `Sse` parser skips a line that it does not understand. Here such a line fails the reply, since it may have
 * held a digit of an amount.
 */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { Breakdown } from "./breakdown.ts"
import { brokenOff } from "./breakdown.ts"
import type { Mended } from "./format.ts"
import type { Fields } from "./json.ts"
import { parse } from "./json.ts"

export const DONE = "[DONE]"

/** `isBare` says that the value was not in a `data:` line. */
export type Piece = typeof DONE | { readonly value: Fields; readonly isBare: boolean }

const MAX_BYTES = 256 * 1024 * 1024

const FIELD = /^(data|event|id|retry|):(.*)$/s

const PING = /^\W*(?:ping|pong|keep[-_ ]?alive|heart[-_ ]?beat)\b[^{}]*$/i

/** Gateways send a comment, a word or nothing in a `data:` line, to keep the connection open. */
const isKeepAlive = (data: string): boolean => /^(?:null|:[^{}]*)?$/.test(data) || PING.test(data)

const unreadable = () => brokenOff("A piece of the model's reply is not JSON.")

const makeLineReader = () => {
  let lines: Array<string> = []
  let isBare = false
  let eventName = ""
  let followsKeepAlive = false

  const piecesOf = (json: unknown): Mended<Array<Piece>> => {
    lines = []
    const values = [json].flat()
    if (!values.every(Predicate.isObject)) return unreadable()
    const isError = eventName === "error"
    return Result.succeed(values.map((value) => ({ value: isError ? { ...value, object: "error" } : value, isBare })))
  }

  const flush = (): Mended<Array<Piece>> =>
    lines.length === 0 ? Result.succeed([]) : piecesOf(parse(lines.join("\n")))

  const add = (text: string, isData: boolean): Mended<Array<Piece>> => {
    if (lines.length === 0) {
      if (text === DONE) return Result.succeed([DONE])
      if (isKeepAlive(text) || (PING.test(eventName) && !/[{}]/.test(text))) return Result.succeed([])
      if (!/^[{[]/.test(text)) return unreadable()
      isBare = !isData
      const json = parse(text)
      if (json !== undefined) return piecesOf(json)
    }
    lines.push(text)
    return Result.succeed([])
  }

  const read = (raw: string): Mended<Array<Piece>> => {
    const line = raw.trim()
    if (line === "") {
      const found = isBare ? Result.succeed([]) : flush()
      eventName = ""
      return found
    }
    const [, field, text = ""] = FIELD.exec(line) ?? []
    // A keep-alive that lands just before the colon of a `data:` line makes the rest of that line look like a comment.
    if (field === "" && followsKeepAlive && Predicate.isObject(parse(text))) return unreadable()
    followsKeepAlive = field === "data" && isKeepAlive(text.trim())
    if (field === undefined) return add(line, false)
    if (field === "event") eventName = text.trim()
    return field === "data" ? add(text.trim(), true) : Result.succeed([])
  }
  return { read, flush }
}

export const piecesIn = <E>(body: Stream.Stream<Uint8Array, E>): Stream.Stream<Piece, E | Breakdown> =>
  Stream.suspend(() => {
    const reader = makeLineReader()
    let size = 0
    const bounded = (bytes: Uint8Array) =>
      (size += bytes.length) > MAX_BYTES
        ? Effect.fromResult(brokenOff("The model's reply is over 256 MiB."))
        : Effect.void
    return body.pipe(
      Stream.tap(bounded),
      Stream.decodeText,
      Stream.splitLines,
      Stream.mapEffect((line) => Effect.fromResult(reader.read(line))),
      Stream.concat(Stream.fromEffect(Effect.suspend(() => Effect.fromResult(reader.flush())))),
      Stream.flattenIterable
    )
  })
