/** `npm run simulate`. command.ts has its arguments. */
import { fork } from "node:child_process"
import { bundled } from "../support/bundle.ts"
import { milestones, simulationsOf } from "./campaign.ts"
import type { Range } from "./command.ts"
import { piecesOf, readCommand, usage } from "./command.ts"
import type { Report } from "./worker.ts"

const SEEDS_IN_A_PIECE = 100

/** A run makes much short-lived garbage, and a larger space for new objects collects it less often. */
const WORKER_FLAGS = ["--max-semi-space-size=64", "--min-semi-space-size=64"]

const replay = (seed: number): boolean =>
  Object.entries(simulationsOf(seed))
    .map(([name, simulate]) => {
      const { trace = [], violations } = simulate(seed, true)
      console.log(`Seed ${seed}, ${name}\n${trace.join("\n")}\n${violations.length} violations\n`)
      return violations.length === 0
    })
    .every(Boolean)

/** Gives one new process piece after piece, until there are none left or `onReport` says to stop. */
const work = (
  program: string,
  pieces: Iterator<Range, undefined>,
  onReport: (report: Report, piece: Range) => boolean
) =>
  new Promise<void>((resolve, reject) => {
    const worker = fork(program, { execArgv: WORKER_FLAGS })
    const next = () => {
      const piece = pieces.next().value
      if (piece === undefined) return worker.disconnect()
      worker.once("message", (report: Report) => (onReport(report, piece) ? next() : worker.disconnect()))
      worker.send(piece)
    }
    worker.once("exit", (code) => (code === 0 ? resolve() : reject(new Error(`A worker ended with code ${code}.`))))
    next()
  })

const campaign = async ({ from, seeds }: Range, processes: number): Promise<boolean> => {
  const totals = new Map(milestones.map((what) => [what, 0]))
  const violations: Array<string> = []
  const began = performance.now()
  const seconds = () => ((performance.now() - began) / 1000).toFixed(0)
  let shownAt = began
  let done = 0
  const onReport = (report: Report, piece: Range) => {
    for (const [what, times] of report.totals) totals.set(what, (totals.get(what) ?? 0) + times)
    violations.push(...report.violations)
    done += piece.seeds
    if (performance.now() - shownAt >= 5000) {
      shownAt = performance.now()
      console.log(`${done} of ${seeds} seeds, ${seconds()} s`)
    }
    return violations.length === 0
  }
  const pieces = piecesOf({ from, seeds }, SEEDS_IN_A_PIECE)
  const program = await bundled(new URL("worker.ts", import.meta.url))
  await Promise.all(Array.from({ length: processes }, () => work(program, pieces, onReport)))
  if (violations.length > 0) {
    console.error(violations.join("\n"))
    return false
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
  const sound = command._tag === "Replay" ? replay(command.seed) : await campaign(command, command.processes)
  process.exitCode = sound ? 0 : 1
}
