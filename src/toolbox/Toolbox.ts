/** A set of tools that answers a model's calls, however untidy, with one JSON result each. */
import * as Effect from "effect/Effect"
import type * as Tool from "../tools/Tool.ts"
import type { RunTurn } from "./answer.ts"
import { registerOriginal } from "./answer.ts"
import { runBatch } from "./batch.ts"
import { makeCatalog } from "./catalog.ts"
import { CurrentGuard } from "./loopGuard/guard.ts"
import { prepare } from "./prepare.ts"
import type { ToolResult } from "./results/ToolResult.ts"
import { CurrentTurn } from "./turn.ts"
import type { Call, Toolbox } from "./types.ts"

export type { Call, Definition, Toolbox } from "./types.ts"

/**
 * Gathers tools for a model. It throws if two have the same name or `storedAs`, or if one's parameters cannot be an
 * object. Give `executeAll` all the calls of a turn together: only then can a write in doubt hold back the later ones.
 *
 * ```ts
 * import { type Tool, Toolbox } from "effect-triage"
 *
 * declare const lookup: Tool.Read<"lookup", { orderId: string }, string>
 *
 * const toolbox = Toolbox.make(lookup)
 * const results = toolbox.executeAll([{ name: "lookup", arguments: '{"orderId":"A-17"}' }])
 * ```
 */
export function make<const Tools extends ReadonlyArray<Tool.Any>>(
  ...tools: Tools
): Toolbox<Tool.Services<Tools[number]>, Tools[number]>
export function make<R>(...tools: ReadonlyArray<Tool.Any<R>>): Toolbox<R> {
  const catalog = makeCatalog(tools)
  const runTurn: RunTurn<R> = (calls, turn) =>
    Effect.suspend(() =>
      runBatch(
        calls.map((call) => prepare(catalog, call)),
        turn
      )
    )
  const executeAll = (calls: Iterable<Call>) =>
    Effect.withFiber((fiber) => {
      const handed = fiber.getRef(CurrentTurn)
      if (handed) handed.isTaken = true
      const answers = runTurn(Array.from(calls), handed?.turn ?? { guard: fiber.getRef(CurrentGuard) })
      // The turn is cleared from the context, so that a toolbox which one of these tools uses does not take it too.
      return Effect.map(handed ? Effect.provideService(answers, CurrentTurn, undefined) : answers, (all) => {
        for (const answer of all) handed?.answers.push(answer)
        return all.map(({ result }) => result)
      })
    })
  const execute = (call: Call) => Effect.map(executeAll([call]), (results) => results[0] as ToolResult)
  registerOriginal(execute, runTurn)
  registerOriginal(executeAll, runTurn)
  return { tools, definitions: catalog.definitions, execute, executeAll }
}
