/** Answers the calls of one reply. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { answerAll } from "../../toolbox/answer.ts"
import type { Guard } from "../../toolbox/loopGuard/guard.ts"
import { notRun } from "../../toolbox/results/inspect.ts"
import { fromError } from "../../toolbox/results/ToolResult.ts"
import type { Toolbox } from "../../toolbox/Toolbox.ts"
import { currentScope } from "../../tools/call.ts"
import type { Emit } from "./events.ts"
import { announceRetries } from "./events.ts"
import type { Messages } from "./history.ts"
import { turnsOf } from "./history.ts"
import type { Holds } from "./holds.ts"
import type { NotedResult } from "./note.ts"
import type { Call } from "./outcome.ts"
import { rerunOf } from "./reruns.ts"

export interface Caller<R> {
  readonly toolbox: Toolbox<R>
  readonly guard: Guard
  readonly emit: Emit
  readonly holds: Holds
}

/** `messages` end in the reply that has these calls. */
export const runCalls = Effect.fnUntraced(function* <R>(
  { toolbox, guard, emit, holds }: Caller<R>,
  calls: ReadonlyArray<Call>,
  messages: Messages
): Effect.fn.Return<Array<NotedResult>, never, R> {
  const { run } = holds
  const scope = yield* currentScope
  const turns = turnsOf(messages)
  const reruns = turns.slice(-1).flatMap((turn) => turn.entries.map((entry) => rerunOf(scope, turns, turn, entry)))
  const paths = new Map(calls.map(({ id }, at) => [id, reruns[at]?.begin()]))
  const answers = yield* answerAll(toolbox, calls, {
    guard,
    run,
    rerunOf: (id) => paths.get(id ?? ""),
    onRetry: announceRetries(emit, calls),
    onResult: (id, result) => {
      const call = calls.find((made) => made.id === id)
      return call ? emit(() => ({ _tag: "ToolFinished", call, result })) : Effect.void
    }
  })
  return Arr.zip(calls, answers).map(([call, { result, writes }], at) => {
    holds.add(call, result)
    // A result names only one write, but parallel steps can leave several waiting.
    for (const { intent } of writes) {
      const error = run.holds.get(intent.writeId)?.error
      if (error) holds.add(call, fromError(error))
    }
    return { result, note: reruns[at]?.noteFor(result, false) }
  })
})

/** The calls of a reply that was cut off are not run, since they may be half of a plan or hold half of an amount. */
export const skipCalls = (emit: Emit, calls: ReadonlyArray<Call>): Effect.Effect<Array<NotedResult>> =>
  Effect.forEach(calls, (call) => {
    const result = notRun("the reply that made it was cut off")
    return Effect.as(
      emit(() => ({ _tag: "ToolFinished", call, result })),
      { result }
    )
  })
