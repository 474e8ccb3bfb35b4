/** Counts the tokens of one run, and says when its `limits.maxTokens` are spent. */
import type * as Response from "effect/ai/Response"
import * as Effect from "effect/Effect"
import { logProblem } from "../../telemetry/logs.ts"
import type { Usage } from "./outcome.ts"
import type { Watch } from "./wire/watch.ts"
import { countOf } from "./wire/watch.ts"

export interface Meter {
  /** Adds one request. `reported` is what the provider gave with a reply, and `seen` is what the transform saw. */
  readonly add: (reported: Response.Usage | undefined, seen: Watch["tokens"]) => Effect.Effect<void>
  readonly isSpent: () => boolean
  /** The `usage` field of an outcome. It is left out if no tokens were counted. */
  readonly read: () => { readonly usage?: Usage }
}

type Counts = Record<string, number> & { total: number }

const plus = (sum: Counts, more: Readonly<Record<string, number | undefined>> | undefined, atLeast = 0): Counts => {
  const added = { ...sum }
  for (const [name, count] of Object.entries(more ?? {})) {
    if (count !== undefined) added[name] = (sum[name] ?? 0) + countOf(count)
  }
  return { ...added, total: Math.max(added.total, sum.total + atLeast) }
}

const UNCOUNTED = "The model's provider reported no token usage, so limits.maxTokens does not count this reply."

export const makeMeter = (maxTokens: number): Meter => {
  let inputTokens: Counts = { total: 0 }
  let outputTokens: Counts = { total: 0 }
  let hasWarned = false
  const total = () => inputTokens.total + outputTokens.total
  return {
    add: (reported, seen) =>
      Effect.suspend(() => {
        const before = total()
        inputTokens = plus(inputTokens, reported?.inputTokens, seen?.input)
        outputTokens = plus(outputTokens, reported?.outputTokens, seen?.output)
        if (reported === undefined || total() > before || maxTokens === Infinity || hasWarned) return Effect.void
        hasWarned = true
        return logProblem("Warn", UNCOUNTED, {})
      }),
    isSpent: () => total() >= maxTokens,
    read: () => (total() === 0 ? {} : { usage: { inputTokens, outputTokens } })
  }
}
