/** Decides whether one of Anthropic's messages is whole, and reads its calls. */
import * as Result from "effect/Result"
import { asText } from "../arguments.ts"
import { brokenOff, endedWith } from "../breakdown.ts"
import type { CallPiece, WholeCall } from "../callPieces.ts"
import { readCalls } from "../callPieces.ts"
import type { Exchange, Mended } from "../format.ts"
import type { Fields } from "../json.ts"
import { textOf } from "../json.ts"

const WHOLE = ["end_turn", "stop_sequence", "tool_use", "pause_turn", "compaction"]

/** Effect's provider does not know that a full context is a length limit. */
const cutOffs = new Map<unknown, string>([
  ["max_tokens", "max_tokens"],
  ["model_context_window_exceeded", "max_tokens"],
  ["refusal", "refusal"]
])

export const isCutOff = (stopReason: unknown): boolean => cutOffs.has(stopReason)

export const isCall = (block: Fields): boolean => block.type === "tool_use"

export const callPieceOf = (source: Fields, index: unknown): CallPiece => ({
  index,
  id: textOf(source.id),
  name: textOf(source.name),
  arguments: asText(source.input),
  source
})

/** The calls of a message that was cut off are removed, because Effect's provider fails on an unfinished call. */
export const endMessage = (
  stopReason: unknown,
  pieces: ReadonlyArray<CallPiece>,
  { names }: Exchange
): Mended<{ readonly reason: string; readonly calls: Array<WholeCall> }> => {
  const cutOff = cutOffs.get(stopReason)
  if (cutOff !== undefined) return Result.succeed({ reason: cutOff, calls: [] })
  const reason = textOf(stopReason)
  if (!WHOLE.includes(reason)) return endedWith(reason)
  if (reason === "tool_use" && pieces.length === 0) {
    return brokenOff("The model's reply announced tool calls, and had none.")
  }
  return Result.map(readCalls(pieces, names), (calls) => ({ reason, calls }))
}
