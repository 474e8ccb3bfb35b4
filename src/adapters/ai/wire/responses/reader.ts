/** Reads the events of a streamed response. They state each call up to four times, and all of those must agree. */
import * as Result from "effect/Result"
import { agreed, asText, readArguments } from "../arguments.ts"
import { ambiguous, endedEarly } from "../breakdown.ts"
import type { Exchange, Mended, Reader } from "../format.ts"
import type { Fields } from "../json.ts"
import { objectAt, objectsAt, textOf } from "../json.ts"
import { endResponse, isCall } from "./ending.ts"

export const ITEM_ADDED = "response.output_item.added"
export const ITEM_DONE = "response.output_item.done"

export const isLast = ({ type }: Fields): boolean =>
  type === "response.completed" || type === "response.incomplete" || type === "response.failed"

/** What the stream has said about one item of the output. */
interface Streamed {
  /** The item as it was added, and as it was done. */
  readonly versions: Array<Fields>
  readonly deltas: Array<string>
  /** The arguments, each time that they were given whole. */
  readonly statements: Array<string>
}

/** `listed` is the call as the last event lists it. Some endpoints list no output there. */
const callOf = ({ versions, deltas, statements }: Streamed, listed: Fields | undefined): Mended<Fields> => {
  const all = listed ? [...versions, listed] : versions
  const stated = listed ? [...statements, asText(listed.arguments)] : statements
  if (stated.length === 0) return Result.succeed({ ...all.at(-1), status: "incomplete" })
  if (new Set(all.map(({ name }) => name).filter(Boolean)).size > 1) return ambiguous("a tool's name")
  return Result.flatMap(readArguments(deltas), (written) => {
    const text = agreed([written, ...stated])
    const status = all.length > 1 ? all.at(-1)?.status : "completed"
    return text === undefined
      ? ambiguous("a call's arguments")
      : Result.succeed({ ...Object.assign({}, ...all), arguments: text, status })
  })
}

/** A gateway may give the calls other ids in its last event, so two lists of one length are matched by position. */
const callsOf = (streamed: ReadonlyArray<Streamed>, listed: ReadonlyArray<Fields>): Mended<Array<Fields>> => {
  const matches = streamed.map(({ versions: [first] }, at) =>
    streamed.length === listed.length ? listed[at] : listed.find(({ call_id }) => call_id === first?.call_id)
  )
  const onlyListed = listed.filter((item) => !matches.includes(item))
  if (onlyListed.length > 0 && matches.includes(undefined)) return ambiguous("its calls")
  return Result.map(Result.all(streamed.map((call, at) => callOf(call, matches[at]))), (calls) => [
    ...calls,
    ...onlyListed
  ])
}

export const makeReader = (exchange: Exchange): Reader => {
  const items = new Map<unknown, Streamed>()
  let last: Fields | undefined
  let starts = 0

  const read: Reader["read"] = (event) => {
    const type = textOf(event.type)
    if (type === "response.created" && ++starts > 1) return ambiguous("its beginning")
    if (isLast(event)) last = event
    const item = objectAt(event, "item")
    if (type === ITEM_ADDED && items.has(event.output_index) && isCall(item)) return ambiguous("a call")
    const isAboutItem = type === ITEM_ADDED || type === ITEM_DONE
    const isAboutArguments = type.startsWith("response.function_call_arguments.")
    if (!isAboutItem && !isAboutArguments) return Result.succeed(type === "" || isLast(event) ? [] : [event])

    const streamed = items.get(event.output_index) ?? { versions: [], deltas: [], statements: [] }
    items.set(event.output_index, streamed)
    if (isAboutItem) streamed.versions.push(item)
    if (type.endsWith(".delta")) streamed.deltas.push(textOf(event.delta))
    if (type.endsWith(".done")) streamed.statements.push(asText(isAboutItem ? item.arguments : event.arguments))
    return Result.succeed(isAboutArguments || isCall(item) ? [] : [event])
  }

  /** The response's output, with the calls last, since that is where they are passed on. */
  const outputOf = (response: Fields): Mended<Array<Fields>> => {
    const listed = objectsAt(response, "output")
    const others = listed.length > 0 ? listed : [...items.values()].flatMap(({ versions }) => versions.slice(-1))
    const streamed = [...items.values()].filter(({ versions }) => versions.some(isCall))
    return Result.map(callsOf(streamed, listed.filter(isCall)), (calls) => [
      ...others.filter((item) => !isCall(item)),
      ...calls
    ])
  }

  const finish: Reader["finish"] = () =>
    Result.gen(function* () {
      if (last === undefined) return yield* endedEarly()
      const given = objectAt(last, "response")
      const status = last.type === "response.completed" ? given.status : textOf(last.type).replace("response.", "")
      const response = yield* endResponse({ ...given, status, output: yield* outputOf(given) }, exchange)
      const sequence_number = Number.isInteger(last.sequence_number) ? last.sequence_number : 0
      const calls = objectsAt(response, "output")
        .filter(isCall)
        .flatMap((item, nth) =>
          [ITEM_ADDED, ITEM_DONE].map((type) => ({ type, sequence_number, output_index: items.size + nth, item }))
        )
      const type = response.status === "incomplete" ? "response.incomplete" : "response.completed"
      return [...calls, { type, sequence_number, response }]
    })
  return { read, finish }
}
