/** OpenAI's `/responses`. */
import type { Format } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, objectsAt, textOf } from "../json.ts"
import { endResponse, isCall } from "./ending.ts"
import { isLast, ITEM_ADDED, ITEM_DONE, makeReader } from "./reader.ts"

const textEventsOf = (item: Fields): Array<Fields> => [
  ...objectsAt(item, "summary").flatMap((part, summary_index) => [
    { type: "response.reasoning_summary_part.added", summary_index, part },
    { type: "response.reasoning_summary_text.delta", summary_index, delta: textOf(part.text) },
    { type: "response.reasoning_summary_part.done", summary_index, part }
  ]),
  ...objectsAt(item, "content").flatMap(({ type, text }, content_index) =>
    type === "output_text" ? [{ type: "response.output_text.delta", content_index, delta: text }] : []
  )
]

/** The calls need no events of their own, since a reader takes them from the last event. */
const toEvents = (response: Fields): Array<Fields> => {
  const itemEvents = objectsAt(response, "output").flatMap((item, output_index) => {
    const events = [{ type: ITEM_ADDED, item }, ...textEventsOf(item), { type: ITEM_DONE, item }]
    return isCall(item) ? [] : events.map((event) => ({ ...event, item_id: item.id, output_index }))
  })
  const created = { type: "response.created", response: { ...response, output: [], incomplete_details: null } }
  return [created, ...itemEvents, { type: "response.completed", response }].map((event, sequence_number) => ({
    ...event,
    sequence_number
  }))
}

export const openAiResponses: Format = {
  path: /\/responses(?:\?|$)/,
  isWhole: (value) => Array.isArray(value.output) || value.object === "response",
  mendWhole: endResponse,
  makeReader,
  hasContent: (event) => "output_index" in event && event.delta !== "",
  isLast,
  toEvents,
  toWhole: (events) => objectAt(events.at(-1), "response"),
  trailer: ""
}
