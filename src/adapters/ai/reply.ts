/** Reads what one request to the model gave: a reply to act on, one to correct, or a failure. */
import * as AiError from "effect/ai/AiError"
import type * as Response from "effect/ai/Response"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Classify from "../../errors/Classify.ts"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { isClassified } from "../../errors/colours.ts"
import { amend, permanent, transient } from "../../errors/construct.ts"
import { safeText } from "../../redaction/text.ts"
import { isCallInText } from "./callInText.ts"
import { objectAt, parse, textOf } from "./wire/json.ts"
import { explainRefusedName } from "./sendable.ts"

export interface Replied {
  readonly _tag: "Replied"
  readonly content: ReadonlyArray<Response.AnyPart>
  readonly text: string
  readonly finishReason: Response.FinishReason
  readonly usage: Response.Usage
}

/** The whole reply is thrown away because of one of its calls. */
export interface Rejected {
  readonly _tag: "Rejected"
  readonly tool: string
  readonly error: PermanentError
}

export type Reply = Replied | Rejected

export interface Reading {
  readonly names: ReadonlySet<string>
  readonly rules: ReadonlyArray<Classify.Rule>
}

export const notWhole = (message: string, cause?: unknown): Classified =>
  transient({ code: "server_error", message: safeText(message), cause })

const rejected = (tool: string, code: "unknown_tool" | "invalid_param", message: string): Effect.Effect<Reply> =>
  Effect.succeed({ _tag: "Rejected", tool, error: permanent({ code, message: safeText(message) }) })

const AS_TEXT = "The call was written as text, and text is never run. Make it as a real tool call."

export const readReply = ({ names }: Reading, reply: Replied): Effect.Effect<Reply, Classified> => {
  const { content, text, finishReason } = reply
  // A user's own model may report no ending at all. Its reply came in one piece, so it is taken as whole.
  const hasEnding = content.some((part) => part.type === "finish")
  if (hasEnding && ["error", "other", "unknown"].includes(finishReason)) {
    return Effect.fail(notWhole(`The model's reply is not known to be whole: it ended with "${finishReason}".`))
  }
  const isCutOff = finishReason === "length" || finishReason === "content-filter"
  if (isCutOff || content.some((part) => part.type === "tool-call")) return Effect.succeed(reply)
  if (names.size > 0 && isCallInText(text, (name) => names.has(name))) return rejected("", "invalid_param", AS_TEXT)
  return finishReason === "tool-calls"
    ? Effect.fail(notWhole("The model's reply announced tool calls, and had none."))
    : Effect.succeed(reply)
}

/** The body of the HTTP reply behind a provider's error, or nothing. */
export const httpBodyOf = (error: unknown): string => textOf(objectAt(objectAt(error, "reason"), "http").body)

/** Groq checks the model's calls itself, and answers 400 if one is not valid. This gives its explanation. */
const failedToolUse = (failure: unknown): string | undefined => {
  const error = objectAt(parse(httpBodyOf(failure)), "error")
  return error.code === "tool_use_failed" ? textOf(error.message) : undefined
}

export const readFailure = ({ names, rules }: Reading, error: unknown): Effect.Effect<Reply, Classified> => {
  if (isClassified(error)) return Effect.fail(error)
  const reason = AiError.isAiError(error) ? error.reason : undefined
  if (reason?._tag === "ToolNotFoundError") return rejected(reason.toolName, "unknown_tool", reason.message)
  if (reason?._tag === "ToolParameterValidationError") return rejected(reason.toolName, "invalid_param", reason.message)
  const badCall = failedToolUse(error)
  if (badCall !== undefined) return rejected("", "invalid_param", badCall)

  // A gateway that has already sent its 200 can only report a failure as an empty or odd body. Asking again is
  // harmless.
  const isOdd = reason?._tag === "InvalidResponseError" || reason?._tag === "InvalidOutputError"
  const oddBody: Classify.Rule = () => (isOdd ? notWhole(reason.message, error) : undefined)
  return Effect.flatMap(Clock.currentTimeMillis, (now) => {
    const found = Classify.error(error, { rules: [...rules, oddBody], now })
    const isBareStreamError = found.code === "internal_error" && !reason && Predicate.hasProperty(error, "error")
    if (isBareStreamError) return Effect.fail(notWhole("The model's reply ended in an error.", error))
    const message = found.code === "invalid_param" ? explainRefusedName([...names], found.message) : undefined
    return Effect.fail(message === undefined ? found : amend(found, { message }))
  })
}
