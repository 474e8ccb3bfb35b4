/** A run's messages, and their stored form. */
import * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { safeText } from "../../redaction/text.ts"
import { asObject, asSent } from "../../toolbox/arguments/callArguments.ts"
import type { News } from "./news.ts"
import { newsIn, newsMessage } from "./news.ts"
import type { Note, NotedResult } from "./note.ts"
import { noteIn, withNote } from "./note.ts"
import type { Call, History } from "./outcome.ts"

export type Messages = ReadonlyArray<Prompt.Message>

const Stored = Schema.NonEmptyArray(Prompt.Message)

export const toHistory: (messages: Messages) => History = Schema.encodeSync(Schema.Array(Prompt.Message))

export const userMessage = (text: string): Prompt.Message =>
  Prompt.userMessage({ content: [Prompt.textPart({ text })] })

export const readPrompt = (prompt: string | History | Prompt.Prompt): Effect.Effect<Messages, PermanentError> => {
  const refuse = (why: string) => permanent({ code: "invalid_param", message: safeText(`Agent.run: prompt ${why}`) })
  if (typeof prompt === "string") {
    return prompt.trim() === "" ? Effect.fail(refuse("is blank.")) : Effect.succeed([userMessage(prompt)])
  }
  return Effect.mapError(
    Schema.decodeUnknownEffect(Stored)(Prompt.isPrompt(prompt) ? toHistory(prompt.content) : prompt),
    (error) => refuse(`must be text, or a history with at least one message. ${error.message}`)
  )
}

/** Whether this is a call for the toolbox, and not one that the provider has run itself. */
export const isOurs = (part: Prompt.Part): part is Prompt.ToolCallPart =>
  part.type === "tool-call" && !part.providerExecuted

export const callsIn = (message: Prompt.Message): Array<Call> =>
  message.role === "assistant"
    ? message.content.filter(isOurs).map(({ id, name, params }) => ({ id, name, arguments: asSent(params) }))
    : []

/** A reply as a message, in which every call has an id that no other call of the history has. */
export const assistantMessage = (parts: ReadonlyArray<Response.AnyPart>, before: Messages): Prompt.AssistantMessage => {
  const taken = new Set(before.flatMap(callsIn).map((call) => call.id))
  const claim = (wanted: string): string => {
    let id = wanted
    // Nine letters and digits, since Mistral accepts no other kind of id.
    for (let n = taken.size + 1; id.trim() === "" || taken.has(id); n++) id = `call${String(n).padStart(5, "0")}`
    taken.add(id)
    return id
  }
  const content = Prompt.fromResponseParts(parts)
    .content.flatMap((message) => (message.role === "assistant" ? message.content : []))
    .map((part) => (isOurs(part) ? Struct.assign(part, { id: claim(part.id), params: asObject(part.params) }) : part))
  return Prompt.assistantMessage({ content })
}

export const resultPart = (
  { id, name }: Call,
  { result, note }: NotedResult,
  options?: Prompt.ToolResultPart["options"]
): Prompt.ToolResultPart =>
  Prompt.toolResultPart({
    id,
    name,
    result,
    isFailure: result.status === "error",
    providerExecuted: false,
    options: withNote(options, note)
  })

/** One reply of the model, with the messages that follow it up to the next reply. */
export interface Turn {
  readonly head: Prompt.Message
  readonly entries: ReadonlyArray<CallEntry>
  /** The messages after the head, without the results that are in `entries`. */
  readonly rest: Messages
}

/** One call of a reply, with what the history says about its result. */
export interface CallEntry {
  readonly call: Call
  readonly part: Prompt.ToolResultPart | undefined
  /** The options of the message that holds `part`, such as a cache breakpoint, if it has any. */
  readonly options: Prompt.ToolMessage["options"] | undefined
  /** The latest news about the call, which takes the place of `part`. */
  readonly news: News | undefined
  /** The note that came with the latest result. */
  readonly note: Note
}

const turnOf = (head: Prompt.Message, after: Messages, newsOf: ReadonlyMap<string, News> | undefined): Turn => {
  const holders = new Map(
    after.flatMap((message) => (message.role === "tool" ? message.content.map((part) => [part, message] as const) : []))
  )
  const entries = callsIn(head).map((call): CallEntry => {
    const part = [...holders.keys()].find(
      (p): p is Prompt.ToolResultPart => p.type === "tool-result" && p.id === call.id
    )
    const options = (part && holders.get(part)?.options) ?? {}
    if (part) holders.delete(part)
    const news = newsOf?.get(call.id)
    const note = news ? (news.note ?? {}) : noteIn(part?.options)
    return { call, part, options: Object.keys(options).length > 0 ? options : undefined, news, note }
  })
  const rest = after.flatMap((message): Messages => {
    if (message.role !== "tool") return [message]
    const content = message.content.filter((part) => holders.has(part))
    return content.length === 0 ? [] : [Prompt.toolMessage({ content, options: message.options })]
  })
  return { head, entries, rest }
}

/**
 * The latest news about each call, by the position of the call's message. If several calls share an id, a piece of news
 * is about the last one before it.
 */
const newsByPlace = (messages: Messages): Map<number, Map<string, News>> => {
  const placeOfCall = new Map<string, number>()
  const found = new Map<number, Map<string, News>>()
  messages.forEach((message, at) => {
    for (const { id } of callsIn(message)) placeOfCall.set(id, at)
    const news = newsIn(message)
    const place = news && placeOfCall.get(news.callId)
    if (news && place !== undefined) found.set(place, (found.get(place) ?? new Map()).set(news.callId, news))
  })
  return found
}

export const turnsOf = (messages: Messages): Array<Turn> => {
  const news = newsByPlace(messages)
  const heads = messages.flatMap((head, at) => (at === 0 || head.role === "assistant" ? [{ head, at }] : []))
  return heads.map(({ head, at }, index) => turnOf(head, messages.slice(at + 1, heads[index + 1]?.at), news.get(at)))
}

/** Results come straight after their calls, and in their order, as providers demand. */
const messagesOf = ({ head, entries, rest }: Turn): Messages => {
  const answered = entries.filter((entry) => entry.part !== undefined)
  const groups = Arr.isArrayNonEmpty(answered) ? Arr.groupWith(answered, (a, b) => a.options === b.options) : []
  const results = groups.map((group) =>
    Prompt.toolMessage({ content: group.flatMap((entry) => entry.part ?? []), options: group[0].options })
  )
  return [head, ...results, ...rest]
}

/** Whether the model has replied since it was sent this result. If so, signed reasoning may depend on the result. */
export const hasBeenRead = (turns: ReadonlyArray<Turn>, entry: CallEntry): boolean =>
  entry.part !== undefined && (entry.news !== undefined || !turns.at(-1)?.entries.includes(entry))

/**
 * The history in which these calls have these results. A result that the model has not read is replaced. One that it
 * has read stays as it is, and news about it is appended, because providers sign their reasoning over earlier messages.
 */
export const withResults = (turns: ReadonlyArray<Turn>, results: ReadonlyMap<CallEntry, NotedResult>): Messages => {
  const news: Array<Prompt.Message> = []
  const update = (entry: CallEntry): CallEntry => {
    const result = results.get(entry)
    if (result === undefined) return entry
    if (!hasBeenRead(turns, entry)) return { ...entry, part: resultPart(entry.call, result, entry.part?.options) }
    news.push(newsMessage(entry.call, result))
    return entry
  }
  const messages = turns.flatMap((turn) => messagesOf({ ...turn, entries: turn.entries.map(update) }))
  return [...messages, ...news]
}
