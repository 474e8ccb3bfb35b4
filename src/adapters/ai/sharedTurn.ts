/** Effect AI runs each call of a turn by itself. This gives those calls one run, which lasts as long as the turn. */
import { IdGenerator } from "effect/ai/IdGenerator"
import type * as AiTool from "effect/ai/Tool"
import type * as Toolkit from "effect/ai/Toolkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import { answerOne } from "../../toolbox/answer.ts"
import { CurrentGuard } from "../../toolbox/loopGuard/guard.ts"
import type { ToolResult } from "../../toolbox/results/ToolResult.ts"
import type { Call, Toolbox } from "../../toolbox/Toolbox.ts"
import type { Run } from "../../tools/run.ts"
import { inOrder, makeRun } from "../../tools/run.ts"
import type { Kind } from "../../tools/Tool.ts"

const CurrentSharedTurn = Context.Reference<Run | undefined>("effect-triage/SharedTurn", {
  defaultValue: () => undefined
})

const turns = new WeakMap<object, Run>()

/**
 * Effect AI gives a turn no id. So a turn of `generateText` is known by its span, and one of `streamText` by its scope.
 */
const turnIn = (context: Context.Context<never>): Run | undefined => {
  // Only a `LanguageModel` provides this. Code that calls `handle` by itself has no turns that we can see.
  if (Context.getOrUndefined(context, IdGenerator) === undefined) return undefined
  const span = Context.getOrUndefined(context, ParentSpan)
  const isWhole = span?._tag === "Span" && span.name === "LanguageModel.generateText"
  const key = isWhole ? span : Context.getOrUndefined(context, Scope)
  if (key === undefined) return undefined
  const turn = turns.get(key) ?? makeRun()
  turns.set(key, turn)
  return turn
}

export const withTurns = <Tools extends Record<string, AiTool.Any>>(
  kit: Toolkit.WithHandler<Tools>
): Toolkit.WithHandler<Tools> => ({
  ...kit,
  // The context is read when `handle` is called, because the Effect that it returns runs in another scope.
  handle: (...call) =>
    Effect.provideService(
      kit.handle(...call),
      CurrentSharedTurn,
      turnIn(Fiber.getCurrent()?.context ?? Context.empty())
    )
})

/** `toolbox.execute`, but a write waits for the turn's earlier ones, and is cancelled if one of them holds the rest. */
export const executeInTurn = <R>(toolbox: Toolbox<R>, kind: Kind, call: Call): Effect.Effect<ToolResult, never, R> =>
  Effect.flatMap(CurrentSharedTurn, (run) => {
    if (run === undefined || kind === "read") return toolbox.execute(call)
    const answer = Effect.flatMap(CurrentGuard, (guard) => answerOne(toolbox, call, { guard, run }))
    return Effect.map(inOrder(run, answer), ({ result }) => result)
  })
