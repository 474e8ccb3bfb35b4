/**
 * News is a message that gives a call a new result after the model has read the old one. Histories store its options.
 */
import * as Prompt from "effect/ai/Prompt"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { awaitsApproval, isRed } from "../../toolbox/results/inspect.ts"
import { excerptJson } from "../../toolbox/results/plainJson.ts"
import { MARK } from "./mark.ts"
import type { NotedResult } from "./note.ts"
import { Note } from "./note.ts"
import type { Call } from "./outcome.ts"

const News = Schema.Struct({
  callId: Schema.String,
  closed: Schema.Boolean,
  /** For a call that is not closed: the doubt or the approval that it waits for now. */
  result: Schema.optionalKey(Schema.Json),
  note: Schema.optionalKey(Note)
})

export type News = typeof News.Type

const Stored = Schema.toCodecJson(News)

const [decode, encode] = [Schema.decodeUnknownOption(Stored), Schema.encodeSync(Stored)]

export const newsIn = ({ role, options }: Prompt.Message): News | undefined =>
  role === "user" && MARK in options ? Option.getOrUndefined(decode(options[MARK])) : undefined

export const newsMessage = (call: Call, { result, note = {} }: NotedResult): Prompt.Message => {
  const closed = !isRed(result) && !awaitsApproval(result)
  const news: News = {
    callId: call.id,
    closed,
    ...(!closed && { result }),
    ...(Object.keys(note).length > 0 && { note })
  }
  const made = JSON.stringify({ id: call.id, name: call.name, arguments: excerptJson(call.arguments, []) })
  const text =
    `Your earlier call ${made} ${closed ? "has been settled" : "is still open"}. ` +
    `This tool result takes the place of the one that you read: ${JSON.stringify(result)}`
  return Prompt.userMessage({ content: [Prompt.textPart({ text })], options: { [MARK]: encode(news) } })
}
