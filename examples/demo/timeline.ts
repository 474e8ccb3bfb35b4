/** Prints what happens as it happens, with the time since its scene began. */
import { Effect } from "effect"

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
