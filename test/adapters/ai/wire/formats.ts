/** Replies in each wire format, whole and as events. */
import { textOf } from "../../../../src/adapters/ai/wire/json.ts"

export type Json = Record<string, unknown>

export interface Said {
  readonly text?: string
  /** The arguments as the pieces that a stream sends. */
  readonly calls?: ReadonlyArray<{ readonly id: string; readonly name: string; readonly pieces: ReadonlyArray<string> }>
  /** Fields for the response or the message, such as how it ended. */
  readonly with?: Json
  /** Blocks that come before the text, in Anthropic's format. */
  readonly thinking?: ReadonlyArray<Json>
}

export interface Wire {
  readonly whole: Json
  readonly events: ReadonlyArray<Json | string>
}

export const refundCall = (orderId: string, pieces = [`{"orderId":"${orderId}",`, '"cents":42', "00}"]) => ({
  id: `call_${orderId}`,
  name: "refund",
  pieces
})

export const sse = (events: Wire["events"]): string =>
  events
    .map((event) => {
      if (typeof event === "string") return `data: ${event}\n\n`
      return `${event.type ? `event: ${textOf(event.type)}\n` : ""}data: ${JSON.stringify(event)}\n\n`
    })
    .join("")

const envelope = { id: "1", model: "m", created: 0 }

export const chunk = (delta: Json, finish_reason?: string): Json => ({
  ...envelope,
  object: "chat.completion.chunk",
  choices: [{ index: 0, delta, finish_reason }]
})

export const chat = ({ text, calls = [], with: fields }: Said): Wire => {
  const finish_reason = textOf(fields?.finish_reason) || (calls.length > 0 ? "tool_calls" : "stop")
  const usage = { prompt_tokens: 7, completion_tokens: 5, total_tokens: 12 }
  const tool_calls = calls.map(({ id, name, pieces }) => ({
    id,
    type: "function",
    function: { name, arguments: pieces.join("") }
  }))
  const message = { role: "assistant", content: text ?? null, tool_calls }
  return {
    whole: {
      ...envelope,
      object: "chat.completion",
      system_fingerprint: null,
      usage,
      choices: [{ index: 0, message, finish_reason }]
    },
    events: [
      ...(text === undefined ? [] : [chunk({ content: text })]),
      ...calls.flatMap(({ id, name, pieces }, index) => [
        chunk({ tool_calls: [{ index, id, function: { name } }] }),
        ...pieces.map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] }))
      ]),
      { ...chunk({}, finish_reason), usage },
      "[DONE]"
    ]
  }
}

export const responses = ({ text, calls = [], with: { refusal, ...fields } = {} }: Said): Wire => {
  const content = refusal ? [{ type: "refusal", refusal }] : [{ type: "output_text", text, annotations: [] }]
  const messages =
    text === undefined && !refusal
      ? []
      : [{ type: "message", id: "msg_1", role: "assistant", status: "completed", content }]
  const items = calls.map(({ id, name, pieces }) => ({
    type: "function_call",
    id: `fc_${id}`,
    call_id: id,
    name,
    arguments: pieces.join(""),
    status: "completed"
  }))
  const begun = { id: "resp_1", object: "response", model: "m", created_at: 0, status: "in_progress", output: [] }
  const usage = { input_tokens: 7, output_tokens: 5, total_tokens: 12 }
  const whole = { ...begun, status: "completed", output: [...messages, ...items], usage, ...fields }
  const about = (item: Json, output_index: number, blank: Json, between: Array<Json>) =>
    [
      { type: "response.output_item.added", item: { ...item, ...blank, status: "in_progress" } },
      ...between.map((event) => ({ ...event, item_id: item.id })),
      { type: "response.output_item.done", item }
    ].map((event) => ({ ...event, output_index }))
  const said = {
    type: refusal ? "response.refusal.delta" : "response.output_text.delta",
    content_index: 0,
    delta: refusal ?? text
  }
  const events = [
    { type: "response.created", response: begun },
    ...messages.flatMap((item) => about(item, 0, { content: [] }, [said])),
    ...items.flatMap((item, nth) =>
      about(item, messages.length + nth, { arguments: "" }, [
        ...(calls[nth]?.pieces ?? []).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
        { type: "response.function_call_arguments.done", arguments: item.arguments }
      ])
    ),
    { type: `response.${textOf(whole.status)}`, response: whole }
  ]
  return { whole, events: events.map((event, sequence_number) => ({ ...event, sequence_number })) }
}

const inputOf = (pieces: ReadonlyArray<string>) => {
  try {
    return JSON.parse(pieces.join(""))
  } catch {
    return {}
  }
}

export const anthropic = ({ text, calls = [], thinking = [], with: fields }: Said): Wire => {
  const stop_reason = fields?.stop_reason ?? (calls.length > 0 ? "tool_use" : "end_turn")
  const cache = { cache_creation_input_tokens: 0, cache_read_input_tokens: 4 }
  const usage = {
    ...cache,
    input_tokens: 3,
    output_tokens: 5,
    cache_creation: null,
    inference_geo: null,
    service_tier: null
  }
  const blocks: Array<[whole: Json, blank: Json, deltas: Array<Json>]> = []
  for (const block of thinking) {
    const deltas = [
      { type: "thinking_delta", thinking: block.thinking },
      { type: "signature_delta", signature: block.signature }
    ]
    blocks.push([block, { thinking: "", signature: "" }, deltas])
  }
  if (text !== undefined) blocks.push([{ type: "text", text }, { text: "" }, [{ type: "text_delta", text }]])
  for (const { id, name, pieces } of calls) {
    const deltas = pieces.map((partial_json) => ({ type: "input_json_delta", partial_json }))
    blocks.push([{ type: "tool_use", id, name, input: inputOf(pieces) }, { input: {} }, deltas])
  }
  const message = { id: "msg_1", type: "message", role: "assistant", model: "claude-sonnet-4-5", stop_sequence: null }
  return {
    whole: { ...message, content: blocks.map(([block]) => block), stop_reason, usage },
    events: [
      {
        type: "message_start",
        message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } }
      },
      { type: "ping" },
      ...blocks.flatMap(([block, blank, deltas], index) => [
        { type: "content_block_start", index, content_block: { ...block, ...blank } },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index }
      ]),
      {
        type: "message_delta",
        delta: { stop_reason, stop_sequence: null },
        usage: { ...cache, input_tokens: 3, output_tokens: 5 }
      },
      { type: "message_stop" }
    ]
  }
}
