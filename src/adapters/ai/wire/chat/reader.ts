/** Reads the chunks of a streamed chat completion. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { endedEarly } from "../breakdown.ts"
import type { CallPiece } from "../callPieces.ts"
import type { Exchange, Reader } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, objectsAt, textOf } from "../json.ts"
import { callPieceOf, endChoice, endingOf } from "./ending.ts"
import { appendBlocks, carrierOf, NO_REASONING, takeLists } from "./reasoning.ts"

const COUNTS = ["prompt_tokens", "completion_tokens", "total_tokens"]

/**
 * Effect's providers silently drop a chunk that has an unexpected field, and the chunk's calls would be lost with it.
 */
const isReadable = (field: string, value: unknown): boolean => {
  if (field === "usage") return Predicate.isObject(value) && COUNTS.every((count) => Number.isInteger(value[count]))
  if (field === "created") return Number.isInteger(value)
  return ["id", "model", "service_tier"].includes(field) ? typeof value === "string" : value !== null
}

export const makeReader = (exchange: Exchange): Reader => {
  const pieces: Array<CallPiece> = []
  const lists: Record<string, Array<Fields>> = {}
  const parts: Array<Fields> = []
  const envelope: Fields = { id: "", model: "", created: 0 }
  let ending: Fields | undefined
  /** Some endpoints give a `finish_reason` after every call. If more pieces follow it, it did not end the reply. */
  let isEndingStale = false
  let text = ""
  let isRefusal = false
  let reasoningContent: string | undefined

  const chunkOf = (choice: Fields) => ({
    ...envelope,
    object: "chat.completion.chunk",
    choices: [{ ...choice, index: 0 }]
  })

  const noteText = (delta: Fields) => {
    const { content, ...blocks } = takeLists(delta)
    for (const [field, more] of Object.entries(blocks)) lists[field] = appendBlocks(lists[field] ?? [], more)
    // Mistral streams its thinking as parts, and then its answer as plain text.
    appendBlocks(parts, content ?? (delta.content ? [{ type: "text", text: delta.content }] : []))
    if (content) lists.content = parts
    text += textOf(delta.content)
    isRefusal ||= textOf(delta.refusal) !== ""
    if (typeof delta.reasoning_content === "string") reasoningContent ||= delta.reasoning_content
  }

  /** An endpoint may put a message where a delta belongs, and repeat in it the text that it has streamed. */
  const deltaFrom = (message: unknown): unknown =>
    Predicate.isObject(message) && message.content === text ? { ...message, content: null } : message

  /** Gives the chunk without its calls, its ending and its usage, all of which `finish` gives. */
  const read: Reader["read"] = (chunk) => {
    for (const [field, value] of Object.entries(chunk)) if (isReadable(field, value)) envelope[field] = value
    const { finish_reason, native_finish_reason, message, ...choice } = objectAt(chunk, "choices")
    const given = choice.delta ?? deltaFrom(message)
    const added = objectsAt(given, "tool_calls").map((piece, position) => callPieceOf(piece, piece.index ?? position))
    pieces.push(...added)
    isEndingStale = !finish_reason && (isEndingStale || added.length > 0)
    // A later chunk, such as the one with the usage, must not hide a failure behind a "stop".
    const isSound = [ending?.finish_reason, ending?.native_finish_reason].every(
      (reason) => !reason || ["stop", "tool_calls"].includes(endingOf(reason) ?? "")
    )
    if (finish_reason && isSound) ending = { finish_reason, native_finish_reason }
    if (!Predicate.isObject(given)) return Result.succeed([])
    const { tool_calls: _held, ...delta } = given
    noteText(delta)
    return Result.succeed([{ ...chunkOf({ ...choice, delta }), usage: undefined }])
  }

  const finish: Reader["finish"] = (sawDone) => {
    if (ending === undefined || (isEndingStale && !sawDone)) return endedEarly()
    const carrier = carrierOf(lists)
    const deltas = [
      ...(reasoningContent === "" ? [{ reasoning_content: NO_REASONING }] : []),
      ...(carrier === "" ? [] : [{ reasoning: carrier }])
    ]
    const said = { replyId: envelope.id, ending, text, isRefusal, pieces }
    return Result.map(endChoice(said, exchange), ({ reason, calls }) => [
      ...deltas.map((delta) => ({ ...chunkOf({ delta }), usage: undefined })),
      // The calls share a chunk with the ending, so that Effect AI sees how the reply ended before it starts any.
      chunkOf({ ...said.ending, finish_reason: reason, delta: calls.length > 0 ? { tool_calls: calls } : {} })
    ])
  }
  return { read, finish }
}
