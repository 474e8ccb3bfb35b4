/** OpenAI's `/chat/completions`, as most vendors and gateways also serve it. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { DONE } from "../body.ts"
import type { Exchange, Format, Mended } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, objectsAt, textOf } from "../json.ts"
import { callPieceOf, endChoice } from "./ending.ts"
import { makeReader } from "./reader.ts"
import { carrierOf, isCarrier, NO_REASONING, takeLists } from "./reasoning.ts"
import { mendRequest } from "./request.ts"

/** For a whole reply, the providers keep only one of the two fields, so the carrier goes in the one that has text. */
const addCarrier = (message: Fields, carrier: string): void => {
  const field = typeof message.reasoning !== "string" && message.reasoning_content ? "reasoning_content" : "reasoning"
  if (carrier !== "") message[field] = textOf(message[field]) + carrier
}

const mendChoice = (choice: Fields, replyId: unknown, exchange: Exchange): Mended<Fields> => {
  const message = objectAt(choice, "message")
  const carrier = carrierOf(takeLists(message))
  if (message.reasoning_content === "") message.reasoning_content = NO_REASONING
  addCarrier(message, carrier)
  const pieces = objectsAt(message, "tool_calls").map(callPieceOf)
  const said = {
    replyId,
    ending: choice,
    text: textOf(message.content),
    isRefusal: textOf(message.refusal) !== "",
    pieces
  }
  return Result.map(endChoice(said, exchange), ({ reason, calls }) => ({
    ...choice,
    finish_reason: reason,
    message: calls.length > 0 ? { ...message, tool_calls: calls } : message
  }))
}

const deltaIn = (chunk: Fields): Fields => objectAt(objectAt(chunk, "choices"), "delta")

const toEvents = (body: Fields): Array<Fields> => {
  const { message, ...choice } = objectAt(body, "choices")
  const calls = objectsAt(message, "tool_calls").map((call, index) => ({ ...call, index }))
  const delta = { ...Object(message), tool_calls: calls }
  return [{ ...body, choices: [{ ...choice, delta, finish_reason: choice.finish_reason || "stop" }] }]
}

const toWhole = (chunks: ReadonlyArray<Fields>): Fields => {
  const message: Fields = { role: "assistant", content: null }
  for (const delta of chunks.map(deltaIn)) {
    for (const field of ["content", "reasoning", "reasoning_content", "refusal"]) {
      const text = textOf(delta[field])
      if (field === "reasoning" && isCarrier(text)) addCarrier(message, text)
      else if (text !== "") message[field] = textOf(message[field]) + text
    }
    if (delta.tool_calls) message.tool_calls = delta.tool_calls
  }
  const last = chunks.at(-1)
  const { delta: _merged, ...choice } = objectAt(last, "choices")
  return { system_fingerprint: null, ...last, object: "chat.completion", choices: [{ ...choice, message }] }
}

const isFilled = (value: unknown): boolean => (Predicate.isString(value) || Array.isArray(value)) && value.length > 0

export const chatCompletions: Format = {
  path: /\/chat\/completions(?:\?|$)/,
  mendRequest,
  isWhole: (value) => value.object !== "chat.completion.chunk" && "message" in objectAt(value, "choices"),
  mendWhole: (body, exchange) =>
    Result.map(
      Result.all(objectsAt(body, "choices").map((choice) => mendChoice(choice, body.id, exchange))),
      (choices) => ({
        ...body,
        choices
      })
    ),
  makeReader,
  hasContent: (chunk) => Object.entries(deltaIn(chunk)).some(([field, value]) => field !== "role" && isFilled(value)),
  isLast: () => false,
  toEvents,
  toWhole,
  trailer: `data: ${DONE}\n\n`
}
