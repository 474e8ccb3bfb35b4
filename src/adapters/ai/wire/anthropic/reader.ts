/** Reads the events of one of Anthropic's streamed messages. */
import * as Result from "effect/Result"
import { parsable } from "../arguments.ts"
import { ambiguous, endedEarly } from "../breakdown.ts"
import type { CallPiece, WholeCall } from "../callPieces.ts"
import type { Exchange, Mended, Reader } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, objectsAt, textOf } from "../json.ts"
import { callPieceOf, endMessage, isCall, isCutOff } from "./ending.ts"

const blockEvents = (index: unknown, content_block: Fields, deltas: ReadonlyArray<Fields>): Array<Fields> => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index }
]

/** The events that would have built a block which came in one piece. */
const eventsOfBlock = (block: Fields, index: number): Array<Fields> => {
  const { type, text, thinking, signature } = block
  if (type === "text") return blockEvents(index, { ...block, text: "" }, [{ type: "text_delta", text }])
  if (type !== "thinking") return blockEvents(index, block, [])
  return blockEvents(index, { ...block, thinking: "", signature: "" }, [
    { type: "thinking_delta", thinking },
    { type: "signature_delta", signature }
  ])
}

const eventsOfCall = ({ id, name, arguments: text, pieces: [first] }: WholeCall): Array<Fields> =>
  blockEvents(first.index, { ...first.source, id, name, input: {} }, [
    { type: "input_json_delta", partial_json: parsable(text) }
  ])

export const makeReader = (exchange: Exchange): Reader => {
  const pieces: Array<CallPiece> = []
  /** The indexes of the calls that have begun and not ended. */
  const open = new Set<unknown>()
  const callIndexes = new Set<unknown>()
  const otherIndexes = new Set<unknown>()
  /** From the first call on, every block is held, so that the blocks keep the order that a signature covers. */
  const held: Array<Fields> = []
  let message: Fields | undefined
  let ending: Fields | undefined

  const readBlockEvent = (event: Fields): Mended<Array<Fields>> => {
    const { type, index } = event
    const [block, delta] = [objectAt(event, "content_block"), objectAt(event, "delta")]
    if (type === "content_block_start") {
      if (open.has(index)) return ambiguous("a call")
      for (const indexes of [open, callIndexes, otherIndexes]) indexes.delete(index)
      for (const indexes of isCall(block) ? [open, callIndexes] : [otherIndexes]) indexes.add(index)
      if (isCall(block)) pieces.push(callPieceOf(block, index))
    }
    if (callIndexes.has(index)) {
      if (type === "content_block_start") held.push(event)
      if (type === "content_block_delta") pieces.push(callPieceOf({ input: textOf(delta.partial_json) }, index))
      if (type === "content_block_stop") open.delete(index)
      return Result.succeed([])
    }
    if (delta.type === "input_json_delta" && !otherIndexes.has(index)) return ambiguous("a call's arguments")
    if (held.length === 0) return Result.succeed([event])
    held.push(event)
    return Result.succeed([])
  }

  /** The first event usually has an empty message, but may have blocks and an ending too. */
  const start = (event: Fields): Mended<Array<Fields>> => {
    if (message !== undefined) return ambiguous("its beginning")
    message = objectAt(event, "message")
    const { stop_reason, stop_sequence, usage } = message
    if (stop_reason) ending = { type: "message_delta", delta: { stop_reason, stop_sequence }, usage }
    const opening = { ...event, message: { ...message, content: [], stop_reason: null } }
    const blocks = objectsAt(message, "content").flatMap(eventsOfBlock).map(readBlockEvent)
    return Result.map(Result.all(blocks), (passed) => [opening, ...passed.flat()])
  }

  const read: Reader["read"] = (event) => {
    if (event.type === "message_start") return start(event)
    if (textOf(event.type).startsWith("content_block_")) return readBlockEvent(event)
    if (event.type !== "message_delta") return Result.succeed([])
    // A later event, such as one with the usage, must not hide that the message was cut off.
    const before = objectAt(ending, "delta").stop_reason
    const delta = objectAt(event, "delta")
    ending = { ...event, delta: { ...delta, stop_reason: isCutOff(before) ? before : (delta.stop_reason ?? before) } }
    return Result.succeed([])
  }

  const finish: Reader["finish"] = () => {
    const delta = objectAt(ending, "delta")
    if (!delta.stop_reason || (open.size > 0 && !isCutOff(delta.stop_reason))) return endedEarly()
    return Result.map(endMessage(delta.stop_reason, pieces, exchange), ({ reason, calls }) => [
      ...held.flatMap((event) => {
        const block = objectAt(event, "content_block")
        return isCall(block) ? calls.filter((call) => call.pieces[0].source === block).flatMap(eventsOfCall) : [event]
      }),
      { ...ending, delta: { ...delta, stop_reason: reason } },
      { type: "message_stop" }
    ])
  }
  return { read, finish }
}
