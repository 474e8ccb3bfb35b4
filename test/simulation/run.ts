/** What one seed's run has in common, whatever it simulates: chance, time, counts and a trace. */
import { inspect } from "node:util"
import { Context, Effect, Exit, Random, References } from "effect"
import { seeded } from "../../src/testing/plan.ts"
import type { Process, Simulator } from "../../src/testing/simulator.ts"
import { makeSimulator } from "../../src/testing/simulator.ts"

export interface Dice {
  readonly next: () => number
  readonly chance: (rate: number) => boolean
  /** A whole number, both ends included. */
  readonly between: (least: number, most: number) => number
  /** From 0 to `most`, and often exactly one of the two, since faults hide at the edges. */
  readonly upTo: (most: number) => number
  /** Most often the bound itself, where a rule that is a little too eager shows. */
  readonly nearly: (bound: number) => number
  readonly pick: <const A>(...choices: [A, ...Array<A>]) => A
}

const makeDice = (seed: number): Dice => {
  // Neighbouring seeds would otherwise start from neighbouring states.
  const next = seeded(Math.floor(seeded(seed)() * 2 ** 32))
  const between = (least: number, most: number) => least + Math.floor(next() * (most - least + 1))
  const pick = <A>(...choices: [A, ...Array<A>]) => choices[between(0, choices.length - 1)] as A
  const chance = (rate: number) => next() < rate
  const upTo = (most: number) => pick(0, most, between(0, most))
  return { next, between, pick, chance, upTo, nearly: (bound) => (chance(0.7) ? bound : upTo(bound)) }
}

export interface RunResult {
  readonly violations: ReadonlyArray<string>
  readonly counts: ReadonlyMap<string, number>
  /** Kept only on request. */
  readonly trace: ReadonlyArray<string> | undefined
}

export interface Run extends RunResult {
  readonly dice: Dice
  readonly simulator: Simulator
  readonly violate: (rule: string) => void
  readonly count: (what: string) => void
  /** Call it as `note?.(…)`, so that a run with no trace builds no text. */
  readonly note: ((event: string) => void) | undefined
  /** A process with seeded jitter and no logs. */
  readonly spawn: (skew?: number) => Process
  /** Runs an effect that does not wait, at true time and outside every process. */
  readonly atOnce: <A, E>(effect: Effect.Effect<A, E>) => Exit.Exit<A, E>
  /** Lets time pass until `done`. If that takes over `limit` milliseconds, or can never come, the run ends there. */
  readonly until: (what: string, limit: number, done: () => boolean) => void
  readonly pass: (millis: number) => void
}

class Stuck extends Error {}

const START = Date.UTC(2030, 0, 1)

/** Many times what the longest sound run takes. */
const MAX_STEPS = 500_000

const makeRun = (seed: number, traced: boolean): Run => {
  const dice = makeDice(seed)
  const simulator = makeSimulator(START, undefined, MAX_STEPS)
  const violations: Array<string> = []
  const counts = new Map<string, number>()
  const trace = traced ? new Array<string>() : undefined
  const note = trace && ((event: string) => void trace.push(`${(simulator.now() - START).toFixed(1)} ms  ${event}`))
  const violate = (rule: string) => {
    violations.push(rule)
    note?.(`VIOLATION: ${rule}`)
  }

  const surroundings = Context.make(Random.Random, {
    nextDoubleUnsafe: dice.next,
    nextIntUnsafe: () => dice.between(0, 2 ** 31)
  }).pipe(Context.add(References.MinimumLogLevel, "None"))
  const spawn = (skew?: number): Process => {
    const process = simulator.spawn(skew)
    return { ...process, context: Context.merge(process.context, surroundings) }
  }
  const runOutside = Effect.runForkWith(spawn().context)

  const until = (what: string, limit: number, done: () => boolean) => {
    const giveUpAt = simulator.now() + limit
    for (simulator.drain(); !done(); simulator.drain()) {
      if (simulator.now() > giveUpAt || !simulator.advance()) throw new Stuck(`it never came about that ${what}`)
    }
  }

  return {
    dice,
    simulator,
    violations,
    counts,
    trace,
    note,
    violate,
    spawn,
    until,
    count: (what) => void counts.set(what, (counts.get(what) ?? 0) + 1),
    atOnce: (effect) => runOutside(effect).pollUnsafe() ?? Exit.die("The effect did not end at once."),
    pass: (millis) => {
      let passed = false
      simulator.after(millis, () => (passed = true))
      until("time passed", millis, () => passed)
    }
  }
}

export type Simulation = (seed: number, traced?: boolean) => RunResult

/** The library takes some ids from `crypto`, and they decide the order of its lists. In a run they come from the seed. */
const withSeededIds = (seed: number, body: () => void) => {
  const { between } = makeDice(~seed)
  const hex = () => between(0x10000, 0x1ffff).toString(16).slice(1)
  crypto.randomUUID = () => `${hex()}${hex()}-${hex()}-${hex()}-${hex()}-${hex()}${hex()}${hex()}`
  try {
    body()
  } finally {
    Reflect.deleteProperty(crypto, "randomUUID")
  }
}

/** A run that hangs or throws is a violation like any other, so that it too is reported with its seed. */
export const simulation =
  (body: (run: Run) => void): Simulation =>
  (seed, traced = false) => {
    const run = makeRun(seed, traced)
    try {
      withSeededIds(seed, () => body(run))
    } catch (error) {
      if (error instanceof Stuck && !run.simulator.exhausted()) run.violate(error.message)
      else if (!run.simulator.exhausted()) {
        run.note?.(inspect(error))
        run.violate(`it threw ${String(error)}`)
      }
    }
    if (run.simulator.exhausted()) run.violate(`it was still running after ${MAX_STEPS} steps`)
    return run
  }

export const checkNothingLeft = (run: Run, name: string, process: Process): void => {
  const { fibers, timers } = process.leftovers()
  if (fibers + timers > 0) run.violate(`${name} has ${fibers} fibers and ${timers} timers left`)
}
