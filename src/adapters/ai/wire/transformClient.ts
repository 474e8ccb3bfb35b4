/** Stands between Effect's providers and their endpoints, and keeps what the providers would lose or hide. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientError from "effect/http/HttpClientError"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import { explainRefusedName } from "../sendable.ts"
import { anthropicMessages } from "./anthropic/format.ts"
import { Breakdown } from "./breakdown.ts"
import { chatCompletions } from "./chat/format.ts"
import type { Format } from "./format.ts"
import type { Fields } from "./json.ts"
import { objectAt, objectsAt, parse, textOf } from "./json.ts"
import { mendToStream, mendToWhole } from "./mendBody.ts"
import { openAiResponses } from "./responses/format.ts"
import { CurrentWatch } from "./watch.ts"

type Request = HttpClientRequest.HttpClientRequest
type Reply = HttpClientResponse.HttpClientResponse
type Failure = HttpClientError.HttpClientError

const formats = [chatCompletions, openAiResponses, anthropicMessages]

/** The format and the body of a request that asks a model for a reply. Any other request is left alone. */
const recognise = ({ url, body: sent }: Request): { readonly format: Format; readonly body: Fields } | undefined => {
  const format = formats.find(({ path }) => path.test(url))
  if (format === undefined || sent._tag !== "Uint8Array") return undefined
  const body = parse(sent.text ?? new TextDecoder().decode(sent.body))
  // OpenAI answers a background request at once, with a job to poll and no reply.
  return Predicate.isObject(body) && (!body.background || body.stream) ? { format, body } : undefined
}

const mendRequest = (request: Request): Request => {
  const asked = recognise(request)
  const body = asked?.format.mendRequest?.(asked.body)
  return body === undefined || body === asked?.body ? request : HttpClientRequest.bodyJsonUnsafe(request, body)
}

/**
 * The replies that are mended already. A client has the transform twice if the user and `withTransform` both add it.
 */
const mended = new WeakSet<Reply>()

const withBody = ({ request, headers }: Reply, status: number, text: string): Reply =>
  HttpClientResponse.fromWeb(request, new Response(text, { status, headers }))

const asFailure = (response: Reply): Failure =>
  new HttpClientError.HttpClientError({
    reason: new HttpClientError.StatusCodeError({ request: response.request, response })
  })

/** The clients of OpenAI and Anthropic can both read an error in this form. */
const failureOf = (reply: Reply, { status, error }: Breakdown): Failure =>
  asFailure(withBody(reply, status, JSON.stringify({ type: "error", error: { type: "error", ...error } })))

/** An endpoint that refuses a tool's name gives only the tool's position in the request, so this adds the name. */
const explainBadRequest = (reply: Reply, text: string, names: ReadonlyArray<string>): Failure => {
  const message = explainRefusedName(names, textOf(objectAt(parse(text), "error").message) || text)
  return message === undefined
    ? asFailure(withBody(reply, 400, text))
    : failureOf(reply, new Breakdown(400, { message }))
}

const mendReply = Effect.fnUntraced(function* (reply: Reply): Effect.fn.Return<Reply, Failure> {
  const asked = mended.has(reply) ? undefined : recognise(reply.request)
  if (asked === undefined) return reply
  const names = objectsAt(asked.body, "tools").map((tool) => textOf(objectAt(tool, "function").name ?? tool.name))
  // The generated clients keep the body of a failure only when they get one in this form.
  if (reply.status === 400) return yield* explainBadRequest(reply, yield* reply.text, names)
  if (reply.status > 400) return yield* asFailure(reply)
  if (reply.status >= 300) return reply

  const watch = yield* CurrentWatch
  const noteLengthLimit = () => {
    if (watch) watch.reachedLengthLimit = true
  }
  const mending = { format: asked.format, exchange: { names: new Set(names), noteLengthLimit }, watch }
  const fail = (error: Breakdown | Failure) => (error instanceof Breakdown ? failureOf(reply, error) : error)
  if (asked.body.stream !== true) {
    return withBody(reply, 200, JSON.stringify(yield* Effect.mapError(mendToWhole(reply.stream, mending), fail)))
  }
  // A web `Response` would turn the stream's failure into one that has no status.
  return Object.create(reply, { stream: { value: Stream.mapError(mendToStream(reply.stream, mending), fail) } })
})

/**
 * The `transformClient` for the clients of Effect's OpenAI, Anthropic, OpenRouter and OpenAI-compatible providers. It
 * fails a reply that is not known to be whole or can be read in two ways, sends signed and empty reasoning back, and
 * lets malformed arguments reach the toolbox. A stream's calls arrive in one piece, at its end.
 *
 * ```ts
 * import { OpenRouterClient } from "@effect/ai-openrouter"
 * import { Agent } from "effect-triage/ai"
 *
 * const client = OpenRouterClient.layer({ transformClient: Agent.transformClient })
 * ```
 */
export const transformClient = (client: HttpClient.HttpClient): HttpClient.HttpClient =>
  client.pipe(
    HttpClient.mapRequest(mendRequest),
    HttpClient.transformResponse((reply) =>
      Effect.tap(Effect.flatMap(reply, mendReply), (done) => Effect.sync(() => mended.add(done)))
    )
  )

/**
 * The settings of the providers that take a transform from the context, for both whole and streamed replies. They are
 * found by their keys, so that this library does not depend on those packages.
 */
const configs = ["@effect/ai-openai-compat/OpenAiConfig", "@effect/ai-openai/OpenAiConfig"].map((key) =>
  Context.Service<{ readonly transformClient?: typeof transformClient | undefined }>(key)
)

/** Without the transform, these providers report a reply that broke off as whole, and its refund would be paid. */
export const withTransform = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.updateContext(self, (outer: Context.Context<R>) =>
    configs.reduce((context, Config): Context.Context<R> => {
      const own = Context.getOrUndefined(context, Config)
      return Context.add(context, Config, {
        ...own,
        transformClient: (client) => transformClient(own?.transformClient?.(client) ?? client)
      })
    }, outer)
  )
