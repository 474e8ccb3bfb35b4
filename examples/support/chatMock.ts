/** An OpenAI-compatible endpoint on loopback. Only its replies are scripted: it refuses what real ones refuse. */
import { json } from "node:stream/consumers"
import { Effect, Predicate } from "effect"
import type { Scope } from "effect"
import type { ToolResult } from "effect-triage"
import type { ScriptedModel } from "effect-triage/testing"
import { reply, serve } from "./loopback.ts"

export interface ChatMessage {
  readonly role: string
  readonly content?: unknown
  readonly reasoning_content?: string
  readonly tool_call_id?: string
  readonly tool_calls?: ReadonlyArray<{ id: string; function: { name: string; arguments: string } }>
}

export interface ChatRequest {
  readonly index: number
  readonly model: string
  readonly authorization: string | undefined
  readonly messages: ReadonlyArray<ChatMessage>
  readonly tools?: ReadonlyArray<{ function: { name: string; parameters: unknown; strict?: boolean } }>
  readonly stream?: boolean
  /** What the tool messages hold, oldest first: JSON, or a framework's own text. */
  readonly results: ReadonlyArray<ToolResult.ToolResult | string>
}

/** A call's `arguments`, if they are a string, go out exactly as written. A number is an HTTP status to fail with. */
export type ChatStep = string | number | ScriptedModel.Reply

export type ChatScript = ReadonlyArray<ChatStep> | ((request: ChatRequest) => ChatStep)

export interface ChatMock {
  readonly url: string
  readonly requests: ReadonlyArray<ChatRequest>
}

const parse = (text: unknown) => {
  try {
    return JSON.parse(String(text))
  } catch {
    return text
  }
}

const problemWith = (messages: ReadonlyArray<ChatMessage>, thinking: boolean): string | undefined => {
  let awaited: Array<string> = []
  for (const message of messages) {
    if (message.role === "tool") {
      const at = awaited.indexOf(message.tool_call_id ?? "")
      if (at < 0) return "A tool message answers no call."
      awaited.splice(at, 1)
      continue
    }
    if (awaited.length > 0) break
    if (message.role !== "assistant") continue
    if (thinking !== "reasoning_content" in message) {
      return thinking ? "reasoning_content must be passed back." : "reasoning_content is not supported."
    }
    const calls = message.tool_calls ?? []
    if (!calls.every((call) => Predicate.isObject(parse(call.function.arguments))))
      return "Arguments must be an object."
    if (!calls.every((call) => /^[\w-]{1,64}$/.test(call.function.name))) return "A name does not match the pattern."
    awaited = calls.map((call) => call.id)
  }
  return awaited.length > 0 ? "A tool call has no result." : undefined
}

const choiceOf = ({ text, reasoning, calls = [], finishReason }: ScriptedModel.Reply, index: number) => ({
  finish_reason: (finishReason ?? (calls.length > 0 ? "tool-calls" : "stop")).replace("-", "_"),
  message: {
    role: "assistant",
    content: text ?? null,
    reasoning_content: reasoning,
    tool_calls: calls.map((call, nth) => ({
      index: nth,
      id: call.id ?? `call_${index}_${nth}`,
      type: "function",
      function: {
        name: call.name,
        arguments: typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments ?? {})
      }
    }))
  }
})

/** With `thinking`, as on DeepSeek, every assistant turn must have its `reasoning_content`. Without it, none may. */
export const startChatMock = Effect.fnUntraced(function* (
  script: ChatScript,
  { thinking = false } = {}
): Effect.fn.Return<ChatMock, never, Scope.Scope> {
  const requests: Array<ChatRequest> = []
  const url = yield* serve(async (incoming, response) => {
    const body = (await json(incoming)) as Omit<ChatRequest, "index" | "authorization" | "results">
    const results = body.messages.filter(({ role }) => role === "tool").map(({ content }) => parse(content))
    const request = { ...body, index: requests.length, authorization: incoming.headers.authorization, results }
    requests.push(request)

    const problem = problemWith(body.messages, thinking)
    const step = problem ? 400 : ((typeof script === "function" ? script(request) : script[request.index]) ?? 400)
    if (typeof step === "number") return reply(response, step, { error: { message: problem ?? "Scripted failure." } })

    const { message, finish_reason } = choiceOf(typeof step === "string" ? { text: step } : step, request.index)
    const envelope = (choice: object) => ({ id: "mock", model: "mock", created: 0, choices: [{ index: 0, ...choice }] })
    if (!body.stream) return reply(response, 200, envelope({ message, finish_reason }))
    const chunks = [envelope({ delta: message }), envelope({ delta: {}, finish_reason })].map((c) => JSON.stringify(c))
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.end([...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`).join(""))
  })
  return { url, requests }
})
