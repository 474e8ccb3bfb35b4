/** A failure that came inside an HTTP 200, with the status and the error body that it should have had. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Classify from "../../../errors/Classify.ts"
import type { Fields } from "./json.ts"
import { objectsAt, textOf } from "./json.ts"

export class Breakdown {
  readonly status: number
  readonly error: Fields
  constructor(status: number, error: Fields) {
    this.status = status
    this.error = error
  }
}

/** Nothing in the reply is acted on, and the model is asked again. */
export const brokenOff = (message: string): Result.Result<never, Breakdown> =>
  Result.fail(new Breakdown(502, { message }))

export const endedEarly = (): Result.Result<never, Breakdown> =>
  brokenOff("The model's reply ended before it was whole.")

export const endedWith = (reason: unknown): Result.Result<never, Breakdown> =>
  brokenOff(`The model's reply is not known to be whole: it ended with ${JSON.stringify(textOf(reason))}.`)

/** `what` is the part of the reply that has two readings. */
export const ambiguous = (what: string): Result.Result<never, Breakdown> =>
  brokenOff(`The model's reply gives ${what} in a form that can be read in two ways, so none of its calls ran.`)

const statuses: Partial<Record<string, number>> = {
  permission_deny: 401,
  business_reject: 402,
  not_found: 404,
  rate_limited: 429
}

const BAD_REQUEST = /invalid_request|invalid_prompt|request_too_large|context_length|tool_use_failed/

/** An error that does not say what kind it is counts as a server error, so the model is asked again. */
const statusOf = (error: Fields): number => {
  const named = [error.code, error.status, error.status_code].map(Number).find((code) => code >= 400 && code < 600)
  const kind = `${textOf(error.type)} ${textOf(error.code)}`
  if (named !== undefined) return Math.floor(named)
  if (/authentication|api_key|permission/.test(kind)) return 401
  if (/billing/.test(kind)) return 402
  return statuses[Classify.error({ status: 400, body: { error } }).code] ?? (BAD_REQUEST.test(kind) ? 400 : 502)
}

/** The error that a body or an event holds, if it holds one. */
export const breakdownIn = (value: Fields): Breakdown | undefined => {
  const nested = [value, ...objectsAt(value, "choices"), ...objectsAt(value, "response")]
    .map((holder) => holder.error)
    .find((found) => (Predicate.isObject(found) ? Object.keys(found).length > 0 : textOf(found) !== ""))
  const error = nested ?? (value.type === "error" || value.object === "error" ? value : undefined)
  if (error === undefined) return undefined
  const fields = Predicate.isObject(error) ? error : { message: error }
  return new Breakdown(statusOf(fields), fields)
}
