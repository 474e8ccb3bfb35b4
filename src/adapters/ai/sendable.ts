/** Rules that providers have for a request, beyond its schema. */
import { digest } from "../../internal/canonical.ts"
import { safeText } from "../../redaction/text.ts"

export const isSendableName = (name: string): boolean => /^[\w-]{1,64}$/.test(name)

const NAME_RULE = 'most providers take only 1 to 64 letters, digits, "_" and "-"'

/**
 * A clearer message for a provider's refusal, if one of the names is the likely cause. Some providers do take other
 * names, so none is refused before a provider has refused it.
 */
export const explainRefusedName = (names: ReadonlyArray<string>, refusal: string): string | undefined => {
  const name = names.find((given) => !isSendableName(given))
  if (name === undefined || !/name|pattern/i.test(refusal) || /most providers take only/.test(refusal)) return undefined
  return safeText(
    `The tool name ${JSON.stringify(name)} was refused: ${NAME_RULE}. ` +
      `Rename the tool, and give a write its old name as storedAs. The provider said: ${refusal}`
  )
}

/** Anthropic accepts only these characters in a call's id, and OpenAI's chat completions accept at most 40. */
export const isSendableId = (id: string): boolean => /^[\w-]{1,40}$/.test(id)

/** Nine letters and digits, which every provider takes, Mistral too. The same id always gives the same ones. */
export const plainId = (id: string): string => digest(id).slice(0, 9)

export const RESULTS_READ = "I have read these results."

/** After a tool's result, Mistral accepts only an assistant message. `bridge` makes one wherever it is missing. */
export const inTurnOrder = <M extends { readonly role?: unknown }>(
  messages: ReadonlyArray<M>,
  bridge: () => M
): Array<M> =>
  messages.flatMap((message, at) =>
    messages[at - 1]?.role === "tool" && message.role !== "tool" && message.role !== "assistant"
      ? [bridge(), message]
      : [message]
  )
