/** Prints what happens as it happens, with the time since its scene began. */
import { Effect } from "effect"
import type { Toolbox, ToolResult } from "effect-triage"

let began = performance.now()

export const note = (who: string, what: string): void => {
  const seconds = ((performance.now() - began) / 1000).toFixed(2)
  console.log(`  ${seconds.padStart(5)} s  ${who.padEnd(8)} ${what.replaceAll("\n", `\n${" ".repeat(20)}`)}`)
}

export const say = (who: string, what: string): Effect.Effect<void> => Effect.sync(() => note(who, what))

export const scene = (title: string): Effect.Effect<void> =>
  Effect.sync(() => {
    console.log(`\n${title}`)
    began = performance.now()
  })

/** Plays the model: it calls a tool, and says what it reads back. */
export const askerOf = <R>(toolbox: {
  readonly execute: (call: Toolbox.Call) => Effect.Effect<ToolResult.ToolResult, never, R>
}) =>
  Effect.fnUntraced(function* (name: string, args: object) {
    yield* say("model", `calls ${name}(${JSON.stringify(args)})`)
    const { message, ...result } = yield* toolbox.execute({ name, arguments: JSON.stringify(args) })
    // Lets the breaker's news be printed first.
    yield* Effect.sleep(1)
    yield* say("model", `reads ${JSON.stringify(result)}${message === undefined ? "" : `\n${message}`}`)
    return result
  })
