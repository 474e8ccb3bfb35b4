/** Finds the codes and the message in the body of a failed reply. */
import * as Predicate from "effect/Predicate"
import { isText, orUndefined, textsAt, textsInItems, valueAt, valuesAt } from "./fields.ts"

/** A longer body is neither read to its end nor parsed. */
export const MOST_BODY_BYTES = 65_536

/** JSON, decoded if need be, or text. Streams and other live objects are not bodies. */
export const asBody = (value: unknown): unknown => {
  const body = value instanceof Uint8Array ? new TextDecoder().decode(value) : value
  if (isText(body)) return body.length > MOST_BODY_BYTES ? body : (orUndefined((): unknown => JSON.parse(body)) ?? body)
  if (body === undefined || body === null) return undefined
  return [Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(body)) ? body : undefined
}

/** A body, and then the one that it wraps: a gateway quotes its provider's, and Gemini puts its own in a list. */
export const layersOf = (body: unknown): ReadonlyArray<unknown> => {
  const outer: unknown = Array.isArray(body) && valueAt(body, "0.error") ? body[0] : body
  const inner = valuesAt(outer, "error.metadata.raw metadata.raw").map(asBody).find(Boolean)
  return inner === undefined ? [outer] : [outer, Array.isArray(inner) ? inner[0] : inner]
}

const element = (markup: string, pattern: RegExp): string | undefined => pattern.exec(markup)?.[1]

const CODE_PATHS =
  "code type __type status reason errorCode error_code errorId details.error_code " +
  "errors.0.reason errors.0.code errors.0.type"

/** The service's own codes in an error and its body, spelt as the tables expect. */
export const codesIn = (error: unknown, body: unknown): ReadonlyArray<string> =>
  [
    ...textsAt(error, "name _tag code type"),
    ...[error, body].flatMap((holder) => textsInItems(holder, "CancellationReasons details", "Code issue")),
    ...layersOf(body).flatMap((layer) => [
      ...textsAt(layer, `error ${CODE_PATHS}`),
      ...textsAt(valueAt(layer, "error"), CODE_PATHS),
      (isText(layer) && element(layer, /<Code>([\w.]{1,64})</)) || ""
    ])
  ].map((code) =>
    code
      .slice(code.indexOf("#") + 1)
      .toLowerCase()
      .replace(/[^a-z\d]/g, "")
      .replace(/(error|exception)$/, "")
  )

/** The codes that may be numbers, as they were written. */
export const numbersIn = (error: unknown, body: unknown): ReadonlyArray<string> =>
  [error, ...layersOf(body)]
    .flatMap((holder) => valuesAt(holder, "code type errorCode error.code error.type"))
    .filter((code) => typeof code === "number" || isText(code))
    .map(String)

const MOST_VALUES = 100

/** The first values of some JSON. Parts that are shared or circular could otherwise make it endless. */
const outline = (json: unknown): string | undefined => {
  let values = 0
  const shorten = (_: string, value: unknown): unknown => {
    if (++values > MOST_VALUES) return undefined
    return Array.isArray(value) ? value.slice(0, 10) : value
  }
  const text = orUndefined(() => JSON.stringify(json, shorten))
  return text === "{}" || text === "[]" ? undefined : text
}

const MESSAGE_PATHS =
  "error.message message Message error_description detail error.reason errorMessage errmsg msg title error"

const messageInLayer = (body: unknown): string | undefined => {
  if (isText(body)) {
    const text = body.trim()
    return text.startsWith("<") ? element(text, /<(?:title|message)>([^<]+)/i) : text
  }
  const message = valuesAt(body, MESSAGE_PATHS).find(isText)
  if (message === undefined) return outline(body)
  // These name the fields at fault, which is what a model needs to mend its call.
  const details = valuesAt(body, "errors details invalid-params error.param param").find(
    (value) => isText(value) || Predicate.isObjectKeyword(value)
  )
  const more = outline(details)
  return more === undefined ? message : `${message} (${more})`
}

/** What a body says went wrong, without its envelope or its markup. */
export const messageIn = (body: unknown): string | undefined => layersOf(body).map(messageInLayer).findLast(isText)
