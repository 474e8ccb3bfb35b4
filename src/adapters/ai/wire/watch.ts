/** What the transform tells an agent about one request, where Effect's provider would lose it or hold it back. */
import * as Context from "effect/Context"
import type { Fields } from "./json.ts"
import { objectsAt } from "./json.ts"

export interface Watch {
  /** Called whenever the model has written more, even if that is a call that is held back. */
  readonly onContent: () => void
  /** The tokens that the endpoint has reported. They count even if the reply is discarded. */
  tokens: { readonly input: number; readonly output: number } | undefined
  reachedLengthLimit: boolean
}

export const CurrentWatch: Context.Reference<Watch | undefined> = Context.Reference<Watch | undefined>(
  "effect-triage/ModelWatch",
  { defaultValue: () => undefined }
)

/** Anthropic counts cached tokens apart from the others. */
const INPUT_COUNTS = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]

export const countOf = (value: unknown): number => (Number.isSafeInteger(value) ? Math.max(Number(value), 0) : 0)

/** An event gives the counts so far, or only some of them, so the largest of each is kept. */
export const noteTokens = (watch: Watch, value: Fields): void => {
  const holders = [value, ...objectsAt(value, "message"), ...objectsAt(value, "response")]
  for (const usage of holders.flatMap((holder) => objectsAt(holder, "usage"))) {
    const input = countOf(usage.prompt_tokens) || INPUT_COUNTS.reduce((sum, name) => sum + countOf(usage[name]), 0)
    const output = countOf(usage.completion_tokens ?? usage.output_tokens)
    watch.tokens = {
      input: Math.max(input, watch.tokens?.input ?? 0),
      output: Math.max(output, watch.tokens?.output ?? 0)
    }
  }
}
