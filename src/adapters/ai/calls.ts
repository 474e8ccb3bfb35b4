/** Answers the calls of one reply. */
import * as Effect from "effect/Effect"
import { answerAll } from "../../toolbox/answer.ts"
import type { Guard } from "../../toolbox/loopGuard/guard.ts"
import { notRun } from "../../toolbox/results/inspect.ts"
import type { ToolResult } from "../../toolbox/results/ToolResult.ts"
import type { Toolbox } from "../../toolbox/Toolbox.ts"
import { makeRun } from "../../tools/run.ts"
import type { Emit } from "./events.ts"
import { announceRetries } from "./events.ts"
import type { Call } from "./outcome.ts"

export interface Caller<R> {
  readonly toolbox: Toolbox<R>
  readonly guard: Guard
  readonly emit: Emit
}

export const runCalls = <R>(
  { toolbox, guard, emit }: Caller<R>,
  calls: ReadonlyArray<Call>,
  holdWrites: string | undefined
): Effect.Effect<Array<ToolResult>, never, R> => {
  const answers = answerAll(toolbox, calls, {
    guard,
    run: makeRun(
      holdWrites === undefined
        ? []
        : [["", { state: holdWrites.includes("approval") ? "awaiting_approval" : "in_doubt" }]]
    ),
    onRetry: announceRetries(emit, calls),
    onResult: (id, result) => {
      const call = calls.find((made) => made.id === id)
      return call ? emit(() => ({ _tag: "ToolFinished", call, result })) : Effect.void
    }
  })
  return Effect.map(answers, (all) => all.map(({ result }) => result))
}

/** The calls of a reply that was cut off may be half of a plan, or hold half of an amount. */
export const skipCalls = (emit: Emit, calls: ReadonlyArray<Call>): Effect.Effect<Array<ToolResult>> =>
  Effect.forEach(calls, (call) => {
    const result = notRun("the reply that made it was cut off")
    return Effect.as(
      emit(() => ({ _tag: "ToolFinished", call, result })),
      result
    )
  })
