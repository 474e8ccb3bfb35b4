/** Reads a call's arguments from the pieces that a stream gave, which may continue each other or repeat each other. */
import * as AiTool from "effect/ai/Tool"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { canonical } from "../../../internal/canonical.ts"
import { parseArguments } from "../../../toolbox/arguments/parse.ts"
import { ambiguous } from "./breakdown.ts"
import type { Mended } from "./format.ts"
import { parse } from "./json.ts"

/** Some endpoints send the arguments as an object, and not as its text. */
export const asText = (given: unknown): string =>
  typeof given === "string" ? given : Predicate.isNullish(given) ? "" : JSON.stringify(given)

export const isComplete = (text: string): boolean => Predicate.isObject(parse(text))

/** Whether `later` says all that `earlier` does: it begins with the same text, or has each of its fields unchanged. */
const restates = (later: string, earlier: string): boolean => {
  if (later.startsWith(earlier)) return true
  const [before, after] = [parse(earlier), parse(later)]
  if (!Predicate.isObject(before) || !Predicate.isObject(after)) return false
  return Object.keys(before).every(
    (key) => Object.hasOwn(after, key) && canonical(before[key]) === canonical(after[key])
  )
}

/** Given several versions of a call's arguments, gives the last, or `undefined` if they disagree. `{}` is ignored. */
export const agreed = (statements: ReadonlyArray<string>): string | undefined => {
  const said = statements.filter((text) => text.trim() !== "" && text.trim() !== "{}")
  return said.every((text, at) => at === 0 || restates(text, said[at - 1] ?? "")) ? (said.at(-1) ?? "{}") : undefined
}

/** If no reading of the pieces is JSON, the text is passed on, so that the toolbox can tell the model what is wrong. */
export const readArguments = (given: ReadonlyArray<string>): Mended<string> => {
  const pieces = given.filter((piece) => piece !== "")
  const joined = pieces.join("")
  if (pieces.length < 2 || joined.trim() === "" || parse(joined) !== undefined) return Result.succeed(joined)

  const [first, middle, last] = [pieces[0] ?? "", pieces.slice(1, -1).join(""), pieces.at(-1) ?? ""]
  const readings = [pieces, [first + middle, last], [first, middle + last], [first, middle, last]]
  const found = readings.map(agreed).filter((text) => text !== undefined && isComplete(text))
  if (found[0] !== undefined) return Result.succeed(found[0])
  if (readings.some((statements) => statements.every(isComplete))) return ambiguous("a call's arguments")
  return Result.succeed(agreed(pieces) ?? joined)
}

/**
 * Effect's providers refuse some arguments, and guess at others, such as a field given twice or a number that is too
 * long. Such text is wrapped in a JSON string, so that it reaches the toolbox as the model wrote it.
 */
export const parsable = (text: string): string => {
  if (text.trim() === "") return "{}"
  const isPlain =
    Result.isSuccess(Result.try(() => AiTool.unsafeSecureJsonParse(text))) && Result.isSuccess(parseArguments(text))
  return isPlain ? text : JSON.stringify(text)
}
