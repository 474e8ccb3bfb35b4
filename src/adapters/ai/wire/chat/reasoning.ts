/**
 * Carries the parts of a reply that an endpoint wants back and Effect's providers drop. Both providers keep a reply's
 * reasoning text, so those parts are added to the end of it. The added text is called the carrier.
 */
import * as Predicate from "effect/Predicate"
import type { Fields } from "../json.ts"
import { objectsAt, parse, textOf } from "../json.ts"

// Stored histories hold these two, so they can never change.
/** Stands in for an empty `reasoning_content`. */
export const NO_REASONING = "\u200b"
/** JSON follows it, to the end of the text. */
const CARRIED = "\u200beffect-triage:"

/** OpenRouter's and LiteLLM's lists of signed reasoning. */
export const BLOCK_LISTS = ["reasoning_details", "thinking_blocks"] as const

/** Whether a piece of reasoning is ours, and not the model's. */
export const isCarrier = (text: string): boolean => text === NO_REASONING || text.startsWith(CARRIED)

export const hasCarrier = (text: string): boolean => text.includes(CARRIED)

const textOfPart = (part: Fields): string => (part.type === "text" ? textOf(part.text) : "")

const textIn = (parent: unknown, key: string): string => objectsAt(parent, key).map(textOfPart).join("")

/** Takes the lists out of a message or a delta, leaves the text that they hold, and gives them. */
export const takeLists = (message: Fields): Record<string, Array<Fields>> => {
  const taken: Record<string, Array<Fields>> = {}
  for (const field of [...BLOCK_LISTS, "content"]) {
    if (Array.isArray(message[field]) && message[field].length > 0) taken[field] = objectsAt(message, field)
  }
  for (const field of BLOCK_LISTS) Reflect.deleteProperty(message, field)
  if (Array.isArray(message.content)) {
    const thoughts = objectsAt(message, "content").map((part) => textOf(part.thinking) || textIn(part, "thinking"))
    if (thoughts.join("") !== "") message.reasoning = thoughts.join("")
    message.content = textIn(message, "content")
  }
  return taken
}

/** The text to add to a reply's reasoning, which is empty when there is nothing to carry. */
export const carrierOf = (lists: Record<string, Array<Fields>>): string =>
  Object.keys(lists).length === 0 ? "" : CARRIED + JSON.stringify(lists)

/** Puts what an assistant turn carries back in its own fields. */
export const unpack = (turn: Fields): void => {
  for (const field of ["reasoning", "reasoning_content"]) {
    const text = textOf(turn[field])
    const at = text.lastIndexOf(CARRIED)
    const lists = at < 0 ? undefined : parse(text.slice(at + CARRIED.length))
    if (!Predicate.isObject(lists)) continue
    turn[field] = text.slice(0, at)
    for (const name of BLOCK_LISTS) if (name in lists) turn[name] = lists[name]
    // Text that the application has edited since must not be replaced by the original.
    if ("content" in lists && textIn(lists, "content") === textOf(turn.content)) turn.content = lists.content
    // An endpoint that keeps its reasoning in `content` refuses the field.
    if (at === 0 || ("content" in lists && field === "reasoning")) Reflect.deleteProperty(turn, field)
  }
}

const GROWING = ["text", "summary", "thinking"]

/** Adds the pieces of a stream to their list. A piece continues the last block unless that is signed, or is another. */
export const appendBlocks = (blocks: Array<Fields>, pieces: ReadonlyArray<Fields>): Array<Fields> => {
  for (const piece of pieces) {
    const last = blocks.at(-1)
    const grows = last !== undefined && !last.signature && GROWING.some((field) => field in last)
    if (!grows || last.type !== piece.type || last.index !== piece.index) {
      blocks.push({ ...piece })
      continue
    }
    for (const [field, value] of Object.entries(piece)) {
      if (!GROWING.includes(field)) last[field] ||= value
      else if (Array.isArray(value)) last[field] = appendBlocks(objectsAt(last, field), objectsAt(piece, field))
      else last[field] = textOf(last[field]) + textOf(value)
    }
  }
  return blocks
}
