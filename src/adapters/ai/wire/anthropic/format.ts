/** Anthropic's `/v1/messages`. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { asObject } from "../../../../toolbox/arguments/callArguments.ts"
import { plainId } from "../../sendable.ts"
import { parsable } from "../arguments.ts"
import type { Exchange, Format, Mended } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, objectsAt, parse, textOf } from "../json.ts"
import { callPieceOf, endMessage, isCall } from "./ending.ts"
import { makeReader } from "./reader.ts"

/** Anthropic refuses arguments that are not an object, and an id with anything but letters, digits, `_` and `-`. */
const mendRequest = (body: Fields): Fields => {
  for (const block of objectsAt(body, "messages").flatMap((message) => objectsAt(message, "content"))) {
    const field = isCall(block) ? "id" : "tool_use_id"
    const id = block[field]
    if (typeof id === "string" && !/^[\w-]+$/.test(id)) block[field] = plainId(id)
    if (isCall(block)) block.input = asObject(block.input)
  }
  return { ...body }
}

const mendWhole = (body: Fields, exchange: Exchange): Mended<Fields> => {
  const blocks = objectsAt(body, "content")
  return Result.map(
    endMessage(body.stop_reason, blocks.filter(isCall).map(callPieceOf), exchange),
    ({ reason, calls }) => ({
      ...body,
      stop_reason: reason,
      content: blocks.flatMap((block) => {
        const call = calls.find(({ pieces: [first] }) => first.source === block)
        if (call === undefined) return isCall(block) ? [] : [block]
        return [{ ...block, name: call.name, input: asObject(parse(parsable(call.arguments))) }]
      })
    })
  )
}

const GROWING = ["text", "thinking", "signature", "partial_json"]

const toWhole = (events: ReadonlyArray<Fields>): Fields => {
  const message = objectAt(events[0], "message")
  const blocks: Array<Fields> = []
  for (const event of events) {
    const [block, delta] = [blocks.at(-1), objectAt(event, "delta")]
    if (event.type === "content_block_start") blocks.push(objectAt(event, "content_block"))
    if (event.type === "content_block_delta" && block) {
      for (const field of GROWING) if (field in delta) block[field] = textOf(block[field]) + textOf(delta[field])
    }
    if (event.type === "message_delta") {
      const counts = Object.entries(objectAt(event, "usage")).filter(([, count]) => Predicate.isNotNullish(count))
      Object.assign(message, delta, { usage: { ...objectAt(message, "usage"), ...Object.fromEntries(counts) } })
    }
  }
  const content = blocks.map(({ partial_json, ...block }) =>
    partial_json ? { ...block, input: asObject(parse(textOf(partial_json))) } : block
  )
  return { ...message, content }
}

export const anthropicMessages: Format = {
  path: /\/v1\/messages(?:\?|$)/,
  mendRequest,
  isWhole: (value) => value.type === "message",
  mendWhole,
  makeReader,
  hasContent: (event) =>
    event.type === "content_block_start" || GROWING.some((field) => textOf(objectAt(event, "delta")[field]) !== ""),
  isLast: (event) => event.type === "message_stop",
  toEvents: (message) => [{ type: "message_start", message }],
  toWhole,
  trailer: ""
}
