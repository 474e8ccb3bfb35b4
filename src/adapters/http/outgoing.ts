/** What is done to a request before it goes: the write's key, no redirects, and no secrets in its span. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as UrlParams from "effect/http/UrlParams"
import * as Option from "effect/Option"
import { attempt } from "../../errors/classify/peek.ts"
import { redact } from "../../errors/text.ts"
import { CurrentIdempotencyKey } from "../../writes/currentWrite.ts"

type Request = HttpClientRequest.HttpClientRequest

const KEY_HEADER = "idempotency-key"

const unescape = (part: string): string => attempt(() => decodeURIComponent(part)) ?? part

/** `fetch` refuses a URL with credentials, in an error that quotes them and that the request's span would record. */
const withCredentialsInHeader = (request: Request): Request => {
  if (!request.url.includes("@") || !URL.canParse(request.url)) return request
  const url = new URL(request.url)
  const { username, password } = url
  if (username === "" && password === "") return request
  url.username = url.password = ""
  const bare = HttpClientRequest.setUrl(request, url.href)
  if (request.headers.authorization !== undefined) return bare
  return HttpClientRequest.basicAuth(bare, unescape(username), unescape(password))
}

const secretParameters = (request: Request): ReadonlyArray<string> =>
  Option.toArray(HttpClientRequest.toUrl(request))
    .flatMap((url) => [...url.searchParams])
    .filter(([name, value]) => redact(`?${name}=${value}`) !== `?${name}=${value}`)
    .map(([name]) => name)

/**
 * Runs as the client takes the request, and changes the context that the transport is about to read. Providing these
 * services from outside would hide the ones given to the client's Layer, such as a proxy's dispatcher, which only come
 * into view here. The caller must put the context back.
 */
export const prepare = (given: Request): Effect.Effect<Request> =>
  Effect.withFiber((fiber) => {
    const request = withCredentialsInHeader(given)
    const names = [...fiber.getRef(UrlParams.CurrentRedactedNames), ...secretParameters(request)]
    fiber.setContext(Context.add(fiber.context, UrlParams.CurrentRedactedNames, names))

    const key = fiber.getRef(CurrentIdempotencyKey)
    if (key === undefined) return Effect.succeed(request)
    const init = Context.getOrUndefined(fiber.context, FetchHttpClient.RequestInit)
    fiber.setContext(Context.add(fiber.context, FetchHttpClient.RequestInit, { ...init, redirect: "manual" }))
    const chosen = request.headers[KEY_HEADER] ?? new Headers(init?.headers).get(KEY_HEADER) ?? key
    return Effect.succeed(HttpClientRequest.setHeader(request, KEY_HEADER, chosen))
  })
