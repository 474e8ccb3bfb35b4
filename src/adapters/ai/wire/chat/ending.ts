/** Decides whether a chat completion is whole, and makes its calls readable to Effect's providers. */
import * as Result from "effect/Result"
import { isCallInText } from "../../callInText.ts"
import { asText, parsable } from "../arguments.ts"
import { brokenOff, endedWith } from "../breakdown.ts"
import type { CallPiece, WholeCall } from "../callPieces.ts"
import { readCalls } from "../callPieces.ts"
import type { Exchange, Mended } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, textOf } from "../json.ts"

/** Each line lists the names that endpoints use for one ending. Effect's providers know only the first. */
const endings = [
  ["stop", "end_turn", "eos", "eos_token", "stop_sequence", "complete", "normal"],
  ["tool_calls", "tool_call", "function_call", "tool_use"],
  ["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"],
  ["content_filter", "sensitive", "safety", "recitation", "refusal", "prohibited_content"],
  ["error", "network_error", "insufficient_system_resource", "malformed_function_call"]
]

export const endingOf = (reason: unknown): string | undefined =>
  endings.find((names) => names.includes(textOf(reason).toLowerCase()))?.[0]

export const callPieceOf = (source: Fields, index: unknown): CallPiece => {
  const { name, arguments: given } = objectAt(source, "function")
  return { index, id: textOf(source.id), name: textOf(name), arguments: asText(given), source }
}

/** All that one choice of a reply has said. */
export interface Said {
  readonly replyId: unknown
  readonly ending: Fields
  readonly text: string
  readonly isRefusal: boolean
  readonly pieces: ReadonlyArray<CallPiece>
}

const toolCallOf = ({ id, name, arguments: text, pieces }: WholeCall, index: number, replyId: unknown): Fields => {
  const extra = pieces.findLast(({ source }) => source.extra_content)?.source.extra_content
  return {
    index,
    id: id || `${textOf(replyId)}_tool_${index}`,
    type: "function",
    function: { name: name || "unknown_tool", arguments: parsable(text) },
    ...(extra !== undefined && { extra_content: extra })
  }
}

/** A choice's `finish_reason` and calls as the providers need them, or why nothing in it may be acted on. */
export const endChoice = (
  { replyId, ending, text, isRefusal, pieces }: Said,
  { names }: Exchange
): Mended<{ readonly reason: string; readonly calls: Array<Fields> }> => {
  // A gateway can report "stop" for what its own provider called a failure.
  const native = endingOf(ending.native_finish_reason)
  const stated = native === "error" || native === "length" ? native : endingOf(ending.finish_reason || "stop")
  if (stated === undefined || stated === "error") {
    return endedWith(native === "error" ? ending.native_finish_reason : ending.finish_reason)
  }
  const reason = isRefusal ? "content_filter" : stated
  if (reason === "tool_calls" && pieces.length === 0 && !isCallInText(text, () => true)) {
    return brokenOff("The model's reply announced tool calls, and had none.")
  }
  return Result.map(readCalls(pieces, names), (calls) => ({
    reason,
    calls: calls.map((call, index) => toolCallOf(call, index, replyId))
  }))
}
