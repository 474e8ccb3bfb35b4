/**
 * Recognises when a provider refuses a history's call ids or its signed reasoning, since a changed request can mend
 * both. Providers have no error code for either, so this reads their messages.
 */
import * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import * as Struct from "effect/Struct"
import type { Classified } from "../../errors/colours.ts"
import type { Messages } from "./history.ts"
import { callsIn } from "./history.ts"
import { httpBodyOf } from "./reply.ts"
import { hasCarrier } from "./wire/chat/reasoning.ts"
import { objectAt } from "./wire/json.ts"

/** A gateway's own message may be a general one, with its provider's words elsewhere in the body. */
const says = (error: Classified, words: RegExp): boolean =>
  error.code === "invalid_param" && words.test(`${error.message} ${httpBodyOf(error.cause)}`)

export const refusesIds = (error: Classified, messages: Messages): boolean =>
  says(error, /(?:calls?|tool.?use)(?:\[\d+\])?[\W_]{0,3}ids?\b/i) && messages.some((m) => callsIn(m).length > 0)

const isSigned = (part: Prompt.AssistantMessagePart): boolean =>
  part.type === "reasoning" &&
  (hasCarrier(part.text) || ["anthropic", "openai", "openrouter"].some((provider) => provider in part.options))

const hasSignedReasoning = (message: Prompt.Message): message is Prompt.AssistantMessage =>
  message.role === "assistant" && message.content.some(isSigned)

export const refusesReasoning = (error: Classified, messages: Messages): boolean =>
  says(error, /signature|thinking\W+block|encrypted.content/i) && messages.some(hasSignedReasoning)

/**
 * OpenRouter's provider copies the reasoning onto a call, and OpenAI ties the other items of a reply to it by their
 * ids.
 */
const LINKS = { openrouter: "reasoningDetails", openai: "itemId" }

const unlinked = <Part extends Prompt.AssistantMessagePart>(part: Part): Part => {
  const options: Record<string, unknown> = { ...part.options }
  for (const [provider, link] of Object.entries(LINKS)) {
    if (Predicate.isObject(options[provider])) options[provider] = Struct.omit(objectAt(options, provider), [link])
  }
  return Object.assign({}, part, { options })
}

/** Removes all signed reasoning, since each signature also covers the reasoning before it. */
export const withoutSignedReasoning = (messages: Messages): Messages =>
  messages.flatMap((message): Messages => {
    if (!hasSignedReasoning(message)) return [message]
    const content = message.content.filter((part) => part.type !== "reasoning").map(unlinked)
    return content.length === 0 ? [] : [Prompt.assistantMessage({ content, options: message.options })]
  })
