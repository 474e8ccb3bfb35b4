/** The entry points that an Effect program calls itself. */
import { Effect } from "effect"
import { Tool } from "effect-triage"
import type { Write } from "../kinds.ts"
import { toTheEnd } from "../time.ts"
import type { App, Call, Entry } from "./entry.ts"
import { cannotResume, codeOf, hasNoRuns, SCOPE } from "./entry.ts"

/** The tool and the parameters with which code, and not a model, would make this call. */
export const resolve = ({ toolbox }: App, { name, arguments: { occurrence, ...order } }: Call) => {
  const tool = toolbox.tools.find((each) => each.name === name) as Write & { occurrence: (n: number) => Write }
  return { tool: occurrence === undefined ? tool : tool.occurrence(occurrence), order }
}

export const okOrCode = <R>(call: Effect.Effect<unknown, { readonly code: string }, R>) =>
  Effect.match(call, { onSuccess: () => "ok", onFailure: ({ code }) => code })

const answerOf = <R>(heard: Effect.Effect<ReadonlyArray<string>, never, R>) =>
  toTheEnd(Tool.withScope(heard, SCOPE)).pipe(Effect.map((codes) => ({ heard: codes })))

export const direct: ReadonlyArray<Entry> = [
  {
    name: "tool.call",
    lacks: hasNoRuns,
    ask: (app, calls) =>
      answerOf(
        Effect.forEach(calls, (call) => {
          const { tool, order } = resolve(app, call)
          return okOrCode(tool.call(order))
        })
      )
  },
  {
    name: "Toolbox.execute",
    lacks: hasNoRuns,
    ask: ({ toolbox }, calls) => answerOf(Effect.forEach(calls, (call) => Effect.map(toolbox.execute(call), codeOf)))
  },
  {
    name: "Toolbox.executeAll",
    lacks: { ...cannotResume, stopSignal: "It gives only results, and its run ends with them." },
    ask: ({ toolbox }, calls) => answerOf(Effect.map(toolbox.executeAll(calls), (results) => results.map(codeOf)))
  }
]
