/** Decides whether a response of OpenAI's Responses API is whole, and makes its calls readable to Effect's provider. */
import * as Result from "effect/Result"
import { asText, parsable } from "../arguments.ts"
import { endedEarly, endedWith } from "../breakdown.ts"
import { readCalls } from "../callPieces.ts"
import type { Exchange, Mended } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, objectsAt, textOf } from "../json.ts"

export const isCall = (item: Fields): boolean => item.type === "function_call"

const isRefusal = (item: Fields): boolean => objectsAt(item, "content").some(({ type }) => type === "refusal")

/**
 * The calls of a response that was cut off are removed, because Effect's provider would report them as ready to run.
 */
const cutOff = (response: Fields, reason: "max_output_tokens" | "content_filter"): Mended<Fields> =>
  Result.succeed({
    ...response,
    status: "incomplete",
    incomplete_details: { reason },
    output: objectsAt(response, "output").filter((item) => !isCall(item))
  })

const withCallsRead = (response: Fields, { names }: Exchange): Mended<Fields> => {
  const output = objectsAt(response, "output")
  const items = output.filter(isCall)
  if (items.some(({ status }) => status === "incomplete" || status === "in_progress")) return endedEarly()
  const pieces = items.map((source, index) => ({
    index,
    id: textOf(source.call_id),
    name: textOf(source.name),
    arguments: asText(source.arguments),
    source
  }))
  return Result.map(readCalls(pieces, names), (calls) => ({
    ...response,
    output: output.flatMap((item) => {
      const call = calls.find(({ pieces: [first] }) => first.source === item)
      if (call === undefined) return isCall(item) ? [] : [item]
      return [{ ...item, call_id: call.id, name: call.name, arguments: parsable(call.arguments) }]
    })
  }))
}

export const endResponse = (response: Fields, exchange: Exchange): Mended<Fields> => {
  const { reason } = objectAt(response, "incomplete_details")
  if (reason === "content_filter" || objectsAt(response, "output").some(isRefusal)) {
    return cutOff(response, "content_filter")
  }
  if (reason === "max_output_tokens" || reason === "max_tokens") {
    exchange.noteLengthLimit()
    return cutOff(response, "max_output_tokens")
  }
  const isCompleted = !reason && (response.status ?? "completed") === "completed"
  return isCompleted ? withCallsRead(response, exchange) : endedWith(reason || response.status)
}
