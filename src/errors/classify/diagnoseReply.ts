/** What a failed HTTP reply means, by its status, its codes, its headers and its message. */
import { codesIn, layersOf, messageIn, numbersIn } from "./body.ts"
import type { Diagnosis } from "./diagnosis.ts"
import { isTransientCode, lookUp, maybe, no, UNRECOGNISED, withDoubt } from "./diagnosis.ts"
import { headersAt, textsAt } from "./fields.ts"
import type { Reply } from "./reply.ts"
import * as tables from "./serviceTables.ts"
import { takenKeyIn } from "./takenKey.ts"
import { limitSpent, retryDelay, waitInFields, waitInHeaders } from "./wait.ts"

const SENT_HEADER_PATHS =
  "request.headers config.headers options.headers response.request.headers response.request.header"

/** GitHub asks for this wait after a secondary rate limit that names none. */
const SECONDARY_LIMIT_WAIT = 60_000

/** What the service's own code or words say, where they say more than any status. */
const byContent = (error: unknown, { status, body }: Reply, codes: ReadonlyArray<string>, message: string) => {
  // Gemini calls a rate limit an exhausted resource, which some clients rename to an exhausted quota.
  if (codes.includes("resourceexhausted") && layersOf(body).some((layer) => retryDelay(layer) !== undefined)) {
    return no("rate_limited")
  }
  const numbered = numbersIn(error, body).map((code) => `${status} ${code}`)
  const byCode = lookUp(tables.numberedCodes, numbered) ?? lookUp(tables.serviceCodes, codes)
  if (byCode?.applied === "maybe") return byCode
  const doubt =
    takenKeyIn([message, ...textsAt(error, "name code type"), ...layersOf(body)]) ??
    lookUp(tables.timeoutMessages, [message, ...textsAt(body, "title")])
  // Anthropic gives a spent account the same code as a bad argument.
  const isSpent = /credit balance is too low|reached your specified (workspace )?API usage limits/i.test(message)
  return doubt ?? byCode ?? (isSpent ? no("business_reject") : undefined)
}

const meaningOf = (error: unknown, reply: Reply, message: string): Diagnosis => {
  const { status, header, body } = reply
  const codes = codesIn(error, body)
  const byStatus = lookUp(tables.httpStatuses, [String(status)]) ?? UNRECOGNISED
  const stated = byContent(error, reply, codes, message)
  if (status >= 500) {
    if (stated?.code === "rate_limited") return withDoubt(stated)
    return stated?.applied === "maybe" ? withDoubt(byStatus) : byStatus
  }
  if (status === 409) {
    const key = headersAt(error, SENT_HEADER_PATHS)("idempotency-key") ?? header("idempotency-key")
    const aboutKey = [message, ...codes].some((text) => /idempoten|key.{0,20}in.?(use|progress)/i.test(text))
    if (key !== undefined || aboutKey) return maybe("server_error")
  }
  if (stated !== undefined) return byStatus.applied === "no" ? stated : withDoubt(stated)
  const toldToWait = header("retry-after") !== undefined
  if (status === 403 && (toldToWait || limitSpent(header) || /rate limit/i.test(message))) return no("rate_limited")
  if (status === 413 && toldToWait) return no("rate_limited")
  return ((status === 400 || status === 403) && lookUp(tables.badRequestCodes, codes)) || byStatus
}

/** For a reply of 400 or above. */
export const diagnoseReply = (error: unknown, reply: Reply, now: number | undefined): Diagnosis => {
  const message = (messageIn(reply.body) ?? textsAt(error, "message").join()).slice(0, 1000)
  const found = meaningOf(error, reply, message)
  const shouldRetry = reply.header("x-should-retry") ?? reply.header("stripe-should-retry")
  const transient = isTransientCode(found.code)
  if (transient && shouldRetry === "false") return { code: "internal_error", applied: found.applied }
  // An exhausted quota stays permanent, whatever the 429 that carries it advises.
  const overruled = !transient && shouldRetry === "true" && reply.status !== 429
  const wait =
    waitInHeaders(reply.header, found.code === "rate_limited", now) ??
    [error, ...layersOf(reply.body)].map(waitInFields).find((asked) => asked !== undefined) ??
    (/secondary rate limit/i.test(message) ? SECONDARY_LIMIT_WAIT : undefined)
  return { ...(overruled ? maybe("server_error") : found), wait }
}
