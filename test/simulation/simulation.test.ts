import { execFileSync } from "node:child_process"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { milestones, simulations, simulationsOf, trySeed } from "./campaign.ts"
import { piecesOf, readCommand } from "./command.ts"
import type { Run } from "./run.ts"
import { checkNothingLeft, simulation } from "./run.ts"

const seeds = (count: number) => Array.from({ length: count }, (_, index) => index + 1)

/** Only a long run is sure to reach these. Most are news that comes after a record has moved on. */
const rare = [
  /^record: (none|NotApplied) → NotApplied/,
  /^record: (Unknown → Unknown|InFlight → Unknown: reopening|NotApplied → Unknown)/,
  /^record: .*(late success|report, new key|NotApplied → Applied: report)$/,
  /^fault: (run slow to stop|approval not closed)$/,
  /^shop: (a withdrawal is refused|a person is asked by a workflow|a write that landed is ruled out)$/
]

describe("the first 500 seeds", () => {
  const totals = new Map<string, number>()

  it.each([0, 100, 200, 300, 400])("break no rule in the hundred after %i", (before) => {
    expect(seeds(100).flatMap((seed) => trySeed(before + seed, totals))).toEqual([])
  })

  it("reach every fault and transition that is not rare, and no transition that is not listed", () => {
    expect(milestones.filter((what) => !totals.has(what) && !rare.some((pattern) => pattern.test(what)))).toEqual([])
    expect([...totals.keys()].filter((what) => !/^(told|shop):/.test(what) && !milestones.includes(what))).toEqual([])
  })
})

it.each(Object.entries(simulations))("a seed of the %s simulation replays exactly, traced or not", (_, simulate) => {
  const traces = seeds(8).map((seed) => {
    const { trace, counts } = simulate(seed, true)
    expect(simulate(seed, true).trace).toEqual(trace)
    expect(simulate(seed).counts).toEqual(counts)
    return trace?.join()
  })
  expect(new Set(traces).size).toBe(8)
})

const runMain = (...args: Array<string>) =>
  execFileSync(process.execPath, ["--import", "tsx", "test/simulation/main.ts", ...args], {
    // The program makes a bundle, and must not take itself for a test.
    env: { ...process.env, VITEST: "" },
    encoding: "utf8",
    timeout: 50_000
  })

it("--replay, in a fresh process, prints what the seed did in this one", () => {
  expect(runMain("--replay", "8")).toContain(simulationsOf(8).shop?.(8, true).trace?.join("\n"))
})

it("a campaign in other processes counts what the same seeds do in this one", () => {
  const totals = new Map<string, number>()
  for (const seed of seeds(12)) trySeed(seed, totals)
  const printed = runMain("--seeds", "12")
  for (const [what, times] of totals) expect(printed).toContain(` ${times}  ${what}\n`)
})

it("the pieces of a range hold each of its seeds once", () => {
  expect([...piecesOf({ from: 7, seeds: 25 }, 10)]).toEqual([
    { from: 7, seeds: 10 },
    { from: 17, seeds: 10 },
    { from: 27, seeds: 5 }
  ])
})

describe("a run that goes wrong is reported with its seed, and replays", () => {
  const waitFor = (effect: Effect.Effect<unknown>) => (run: Run) => {
    const fiber = Effect.runForkWith(run.spawn().context)(effect)
    run.until("it ended", 1000, () => fiber.pollUnsafe() !== undefined)
  }
  const leak = (run: Run) => {
    const process = run.spawn()
    Effect.runForkWith(process.context)(Effect.sleep(1000))
    checkNothingLeft(run, "it", process)
  }
  const timerLoop = (run: Run) => {
    const again = (): void => void run.simulator.after(0, again)
    again()
    run.pass(1)
  }

  it.each([
    { when: "it breaks a rule", says: "drew 0.", body: (run: Run) => run.violate(`drew ${run.dice.next()}`) },
    { when: "it throws", says: "it threw SyntaxError", body: () => void JSON.parse("") },
    { when: "it leaks", says: "1 fibers and 1 timers left", body: leak },
    { when: "a fiber waits for nothing", says: "never came about", body: waitFor(Effect.never) },
    { when: "a fiber polls for ever", says: "never came about", body: waitFor(Effect.forever(Effect.sleep(1))) },
    { when: "a fiber spins", says: "steps", body: waitFor(Effect.forever(Effect.void, { disableYield: true })) },
    { when: "timers spin", says: "steps", body: timerLoop }
  ])("when $when", ({ says, body }) => {
    const broken = simulation(body)
    const [violation = ""] = broken(42, true).violations
    expect(violation).toContain(says)
    expect(trySeed(42, new Map(), { broken })).toEqual([
      `Seed 42, broken: ${violation}. Replay: npm run simulate -- --replay 42`
    ])
  })
})

describe("the command line", () => {
  it.each([
    ["", { _tag: "Campaign", from: 1, seeds: 1000, processes: 1 }],
    ["--seeds 100,000 --from=2_000 --processes 2", { _tag: "Campaign", from: 2000, seeds: 100_000, processes: 2 }],
    ["--replay 0", { _tag: "Replay", seed: 0 }],
    ["--help", { _tag: "Help" }]
  ])("reads '%s'", (line, command) => {
    expect(readCommand(line.split(" ").filter(Boolean))).toEqual(command)
  })

  it.each([
    ["--seeds 0", "--seeds must be a whole number from 1"],
    ["--seeds 1,5", 'got "1,5"'],
    ["--from=", "--from must be"],
    ["--replay 4294967296", "--replay must be"],
    ["--from 4294967295 --seeds 2", "from 1 to 1,"],
    ["--replay 1 --seeds 2", "does not go with"],
    ["--processes 0", "--processes must be"],
    ["--seeds", "--seeds"],
    ["--sedes 5", "--sedes"],
    ["500", "500"]
  ])("refuses '%s'", (line, problem) => {
    expect(readCommand(line.split(" "))).toEqual({ _tag: "Invalid", problem: expect.stringContaining(problem) })
  })
})
