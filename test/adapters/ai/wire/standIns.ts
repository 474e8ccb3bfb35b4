/**
 * Small providers for the Responses API and for Anthropic, since Effect's own have no release for this version of Effect.
 * They are as trusting as those: any call that they can parse is one to act on, however the reply ended.
 */
import { Effect, Layer, Stream } from "effect"
import { AiError, LanguageModel } from "effect/ai"
import type { Prompt, Response } from "effect/ai"
import { Sse } from "effect/encoding"
import { HttpClient, HttpClientError, HttpClientRequest } from "effect/http"
import { Agent } from "effect-triage/ai"
import { objectAt, objectsAt, textOf } from "../../../../src/adapters/ai/wire/json.ts"
import type { Json } from "./formats.ts"

type Part = Response.StreamPartEncoded & Response.PartEncoded

interface Dialect {
  readonly path: string
  readonly body: (prompt: Prompt.Prompt) => Json
  readonly whole: (body: Json) => Array<Response.PartEncoded>
  readonly streamed: () => (event: Json) => Array<Response.StreamPartEncoded>
}

const toAiError = Effect.fnUntraced(function* (error: unknown) {
  const response = HttpClientError.isHttpClientError(error) ? error.response : undefined
  const fail = (reason: AiError.AiErrorReason) => AiError.make({ module: "StandIn", method: "request", reason })
  if (response === undefined || response.status < 400) {
    return yield* fail(new AiError.InvalidOutputError({ description: String(error) }))
  }
  const body = yield* Effect.orDie(response.text)
  const request = { method: "POST", url: response.request.url, urlParams: [], hash: undefined, headers: {} } as const
  const http = { request, response: { status: response.status, headers: {} }, body }
  return yield* fail(AiError.reasonFromHttpStatus({ status: response.status, body, http }))
})

const standIn = (dialect: Dialect) => (apiUrl: string) =>
  Layer.effect(
    LanguageModel.LanguageModel,
    Effect.flatMap(HttpClient.HttpClient, (plain) => {
      const client = HttpClient.filterStatusOk(Agent.transformClient(plain))
      const post = ({ prompt, tools }: LanguageModel.ProviderOptions, stream: boolean) => {
        const body = { ...dialect.body(prompt), tools: tools.map(({ name }) => ({ name })), stream }
        return client.execute(HttpClientRequest.bodyJsonUnsafe(HttpClientRequest.post(apiUrl + dialect.path), body))
      }
      return LanguageModel.make({
        generateText: (options) =>
          post(options, false).pipe(
            Effect.flatMap((response) => response.json),
            Effect.map((body) => dialect.whole(body as Json)),
            Effect.catch(toAiError)
          ),
        streamText: (options) => {
          const read = dialect.streamed()
          return Stream.unwrap(Effect.map(post(options, true), (response) => response.stream)).pipe(
            Stream.decodeText,
            Stream.pipeThroughChannel(Sse.decode()),
            Stream.map(({ data }) => read(JSON.parse(data))),
            Stream.flattenIterable,
            Stream.catch((error) => Stream.fromEffect(toAiError(error)))
          )
        }
      })
    })
  )

const finish = (reason: Response.FinishReason, holder: Json): Part => {
  const usage: { input_tokens?: number; output_tokens?: number } = objectAt(holder, "usage")
  return {
    type: "finish",
    reason,
    usage: { inputTokens: { total: usage.input_tokens }, outputTokens: { total: usage.output_tokens } }
  }
}

const callOf = (id: unknown, name: unknown, params: unknown): Part => ({
  type: "tool-call",
  id: textOf(id),
  name: textOf(name),
  params
})

const partsIn = ({ content }: Prompt.Message): ReadonlyArray<Prompt.Part | { type: "text"; text: string }> =>
  typeof content === "string" ? [{ type: "text", text: content }] : content

const endOfResponse = (response: Json, hasCalls: boolean) => {
  const { reason } = objectAt(response, "incomplete_details")
  if (reason === "content_filter") return finish("content-filter", response)
  return finish(hasCalls ? "tool-calls" : reason ? "unknown" : "stop", response)
}

const functionCall = (item: Json) => callOf(item.call_id, item.name, JSON.parse(textOf(item.arguments)))

export const openAiModel = standIn({
  path: "/responses",
  body: (prompt) => ({
    input: prompt.content.flatMap((message) =>
      partsIn(message).flatMap((part): Array<Json> => {
        if (part.type === "tool-call") return [{ type: "function_call", call_id: part.id, name: part.name }]
        if (part.type !== "tool-result") return part.type === "text" ? [{ role: message.role, content: part.text }] : []
        return [{ type: "function_call_output", call_id: part.id, output: JSON.stringify(part.result) }]
      })
    )
  }),
  whole: (response) => {
    const output = objectsAt(response, "output")
    const calls = output.filter(({ type }) => type === "function_call").map(functionCall)
    const texts = output
      .flatMap((item) => objectsAt(item, "content"))
      .map(({ text }) => ({ type: "text", text: textOf(text) }) as const)
    return [...texts, ...calls, endOfResponse(response, calls.length > 0)]
  },
  streamed: () => {
    let hasCalls = false
    return (event) => {
      const [type, delta] = [textOf(event.type), textOf(event.delta)]
      const [item, response] = [objectAt(event, "item"), objectAt(event, "response")]
      if (type === "response.completed" || type === "response.incomplete") return [endOfResponse(response, hasCalls)]
      if (type === "response.output_text.delta") return [{ type: "text-delta", id: "text", delta }]
      if (item.type === "message") return [{ type: type.endsWith("added") ? "text-start" : "text-end", id: "text" }]
      if (type !== "response.output_item.done" || item.type !== "function_call") return []
      hasCalls = true
      return [functionCall(item)]
    }
  }
})

const stopReasons: Record<string, Response.FinishReason> = {
  end_turn: "stop",
  tool_use: "tool-calls",
  max_tokens: "length",
  refusal: "content-filter"
}

const signed = (signature: unknown) => ({ anthropic: { info: { type: "thinking", signature: textOf(signature) } } })

const blockOf = (part: ReturnType<typeof partsIn>[number]): Array<Json> => {
  if (part.type === "text") return [{ type: "text", text: part.text }]
  if (part.type === "tool-call") return [{ type: "tool_use", id: part.id, name: part.name, input: part.params }]
  if (part.type === "tool-result")
    return [{ type: "tool_result", tool_use_id: part.id, content: JSON.stringify(part.result) }]
  if (part.type !== "reasoning") return []
  return [
    {
      type: "thinking",
      thinking: part.text,
      signature: objectAt(objectAt(part.options, "anthropic"), "info").signature
    }
  ]
}

export const anthropicModel = standIn({
  path: "/v1/messages",
  body: (prompt) => ({
    messages: prompt.content.map((message) => ({
      role: message.role === "assistant" ? "assistant" : "user",
      content: partsIn(message).flatMap(blockOf)
    }))
  }),
  whole: (message) => [
    ...objectsAt(message, "content").map((block): Response.PartEncoded => {
      if (block.type === "tool_use") return callOf(block.id, block.name, block.input)
      if (block.type === "text") return { type: "text", text: textOf(block.text) }
      return { type: "reasoning", text: textOf(block.thinking), metadata: signed(block.signature) }
    }),
    finish(stopReasons[textOf(message.stop_reason)] ?? "unknown", message)
  ],
  streamed: () => {
    let block: Json = {}
    let input = ""
    return (event) => {
      const [type, delta] = [textOf(event.type), objectAt(event, "delta")]
      if (type === "message_delta") return [finish(stopReasons[textOf(delta.stop_reason)] ?? "unknown", event)]
      if (!type.startsWith("content_block")) return []
      const isStart = type === "content_block_start"
      if (isStart) [block, input] = [objectAt(event, "content_block"), ""]
      if (block.type === "tool_use") {
        input += textOf(delta.partial_json)
        return type === "content_block_stop" ? [callOf(block.id, block.name, JSON.parse(input || "{}"))] : []
      }
      const [kind, id] = [block.type === "text" ? ("text" as const) : ("reasoning" as const), String(event.index)]
      if (type !== "content_block_delta") return [{ type: isStart ? `${kind}-start` : `${kind}-end`, id }]
      const metadata = delta.signature ? signed(delta.signature) : {}
      return [{ type: `${kind}-delta`, id, delta: textOf(delta.text ?? delta.thinking), metadata }]
    }
  }
})
