/** `npm run simulate -- [--seeds N] [--from SEED]`, or `npm run simulate -- --replay SEED`. */
import { milestones, simulations, trySeed } from "./campaign.ts"
import { readCommand, usage } from "./command.ts"

const replay = (seed: number): boolean =>
  Object.entries(simulations)
    .map(([name, simulate]) => {
      const { trace = [], violations } = simulate(seed, true)
      console.log(`Seed ${seed}, ${name}\n${trace.join("\n")}\n${violations.length} violations\n`)
      return violations.length === 0
    })
    .every(Boolean)

const campaign = (from: number, seeds: number): boolean => {
  const totals = new Map(milestones.map((what) => [what, 0]))
  const began = performance.now()
  const seconds = () => ((performance.now() - began) / 1000).toFixed(0)
  let shownAt = began
  for (let done = 0; done < seeds; done++) {
    const violations = trySeed(from + done, totals)
    if (violations.length > 0) {
      console.error(violations.join("\n"))
      return false
    }
    if (performance.now() - shownAt < 5000) continue
    shownAt = performance.now()
    console.log(`${done + 1} of ${seeds} seeds, ${seconds()} s`)
  }
  for (const [what, times] of totals) console.log(`${String(times).padStart(10)}  ${what}`)
  const missed = milestones.filter((what) => totals.get(what) === 0)
  console.log(`Seeds ${from} to ${from + seeds - 1} ran in ${seconds()} s with no violation.`)
  console.log(missed.length === 0 ? "Every fault and transition was reached." : `Not reached: ${missed.join("; ")}.`)
  return true
}

const command = readCommand(process.argv.slice(2))
if (command._tag === "Help") console.log(usage)
else if (command._tag === "Invalid") {
  console.error(`${command.problem}\n\n${usage}`)
  process.exitCode = 2
} else {
  const sound = command._tag === "Replay" ? replay(command.seed) : campaign(command.from, command.seeds)
  process.exitCode = sound ? 0 : 1
}
