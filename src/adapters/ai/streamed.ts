/** Gathers a streamed reply, and passes its text on as it arrives. */
import type * as Response from "effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { parse } from "./wire/json.ts"
import { isCarrier } from "./wire/chat/reasoning.ts"
import type { Delta } from "./outcome.ts"
import type { Replied } from "./reply.ts"
import { notWhole } from "./reply.ts"

export type OnDelta = (delta: Delta) => Effect.Effect<void>

const deltaOf = (part: Response.AnyPart): Delta | undefined => {
  if (part.type === "text-delta") return { _tag: "TextDelta", text: part.delta }
  const isReasoning = part.type === "reasoning-delta" && !isCarrier(part.delta)
  return isReasoning ? { _tag: "ReasoningDelta", text: part.delta } : undefined
}

/** A stream that ends without a `finish` part is incomplete, even if its connection closed normally. */
export const gather = Effect.fnUntraced(function* <E, R>(
  parts: Stream.Stream<Response.AnyPart, E, R>,
  onDelta: OnDelta,
  onContent: () => void
): Effect.fn.Return<Replied, unknown, R> {
  const content: Array<Response.AnyPart> = []
  const written = new Map<string, string>()
  let text = ""
  yield* Stream.runForEach(parts, (part) => {
    if (part.type === "error") return Effect.fail({ error: part.error })
    if ("delta" in part ? part.delta !== "" : part.type !== "response-metadata") onContent()
    if (part.type === "tool-params-start") written.delete(part.id)
    if (part.type === "tool-params-delta") written.set(part.id, (written.get(part.id) ?? "") + part.delta)
    if (part.type === "text-delta") text += part.delta
    // OpenRouter's provider gives `{}` for arguments that it cannot parse, and a tool might take that.
    const raw = part.type === "tool-call" ? written.get(part.id) : undefined
    content.push(part.type === "tool-call" && raw && parse(raw) === undefined ? { ...part, params: raw } : part)
    const delta = deltaOf(part)
    return delta?.text ? onDelta(delta) : Effect.void
  })
  const finish = content.findLast((part) => part.type === "finish")
  if (finish === undefined) return yield* notWhole("The model's reply ended before it was whole.")
  return { _tag: "Replied", content, text, finishReason: finish.reason, usage: finish.usage }
})
