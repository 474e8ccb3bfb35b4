/** An endpoint on loopback that sends exactly the bytes that a test gives it, and tools that record their calls. */
import type { ServerResponse } from "node:http"
import { json } from "node:stream/consumers"
import { setTimeout } from "node:timers/promises"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai-compat"
import { OpenRouterClient, OpenRouterLanguageModel } from "@effect/ai-openrouter"
import { Effect, Layer, Schema, Stream } from "effect"
import { FetchHttpClient, HttpClient } from "effect/http"
import type { HttpClientResponse } from "effect/http"
import { Tool, Toolbox } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { serve } from "../../../../examples/support/loopback.ts"
import type { Services } from "../support.ts"
import { runAgent, services } from "../support.ts"
import type { Json, Wire } from "./formats.ts"
import { anthropic, chat, responses, sse } from "./formats.ts"
import { anthropicModel, openAiModel } from "./standIns.ts"

export const apis = {
  compat: {
    say: chat,
    model: (apiUrl: string) => Layer.provide(OpenAiLanguageModel.layer({ model: "m" }), OpenAiClient.layer({ apiUrl }))
  },
  openrouter: {
    say: chat,
    model: (apiUrl: string) =>
      Layer.provide(
        OpenRouterLanguageModel.layer({ model: "m" }),
        OpenRouterClient.layer({ apiUrl, transformClient: Agent.transformClient })
      )
  },
  responses: { say: responses, model: openAiModel },
  anthropic: { say: anthropic, model: anthropicModel }
}

export type Api = keyof typeof apis

export const modes = ["whole", "streamed"] as const

export const casesOf = (...names: Array<Api>) => names.flatMap((api) => modes.map((mode) => ({ api, mode })))

/** Every field is optional, so a tool would also run with `{}`, or with a part of its arguments. */
export const makeTools = () => {
  const ran: Array<string> = []
  const tool = (name: string) =>
    Tool.read({
      name,
      description: "",
      parameters: Schema.Struct({ orderId: Schema.optionalKey(Schema.String), cents: Schema.optionalKey(Schema.Int) }),
      success: Schema.String,
      run: ({ orderId, cents }) => Effect.sync(() => `${ran.push(`${name} ${orderId} ${cents}`)}`)
    })
  return { ran, tool, toolbox: Toolbox.make(tool("refund"), tool("preview_refund")) }
}

/** A client that can tell when its reader has dealt with so many bytes of replies, and has asked for more. */
const watchedClient = () => {
  let count = 0
  const counted = (bytes: Uint8Array) =>
    Stream.concat(Stream.succeed(bytes), Stream.drain(Stream.fromEffect(Effect.sync(() => (count += bytes.length)))))
  const watch = (response: HttpClientResponse.HttpClientResponse): HttpClientResponse.HttpClientResponse =>
    Object.create(response, { stream: { get: () => Stream.flatMap(response.stream, counted) } })
  const watched = Effect.map(HttpClient.HttpClient, (client): HttpClient.HttpClient =>
    HttpClient.transformResponse(client, (reply) => Effect.map(reply, watch))
  )
  const hasRead = (bytes: number) =>
    Effect.asVoid(
      Effect.repeat(
        Effect.promise(() => setTimeout(1)),
        { until: () => count >= bytes }
      )
    )
  return { layer: Layer.provide(Layer.effect(HttpClient.HttpClient, watched), FetchHttpClient.layer), hasRead }
}

/** A `Wire` goes out in the form that was asked for. */
export type Step =
  | Wire
  | { readonly status?: number; readonly type?: string; readonly body: string }
  | ((response: ServerResponse) => void)

export const start = Effect.fnUntraced(function* (
  { api, mode }: { readonly api: Api; readonly mode: (typeof modes)[number] },
  script: ReadonlyArray<Step> | ((request: Json, index: number) => Step)
) {
  const requests: Array<Json> = []
  const url = yield* serve(async (incoming, response) => {
    const request = (await json(incoming)) as Json
    const index = requests.push(request) - 1
    const step =
      (typeof script === "function" ? script(request, index) : script[index]) ?? apis[api].say({ text: "Done." })
    if (typeof step === "function") return step(response)
    const {
      status = 200,
      type = "application/json",
      body
    } = "body" in step
      ? step
      : request.stream
        ? { type: "text/event-stream", body: sse(step.events) }
        : { body: JSON.stringify(step.whole) }
    return response.writeHead(status, { "content-type": type }).end(body)
  })
  const tools = makeTools()
  const { layer, hasRead } = watchedClient()
  const context = yield* Layer.build(Layer.merge(Layer.provide(apis[api].model(url), layer), services))
  const run = (options: Partial<Agent.Options<Services>> = {}) =>
    Effect.provide(
      runAgent(mode, { toolbox: tools.toolbox, prompt: "Go.", model: { retry: { base: 1 } }, ...options }),
      context
    )
  return { ...tools, requests, run, hasRead, context }
})
