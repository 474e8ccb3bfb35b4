import { Effect } from "effect"

/** Makes `calls` calls, one after another. */
export type Contender = (calls: number) => Promise<unknown>

export const median = (values: ReadonlyArray<number>): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN

export const heapUsed = (): number => {
  if (globalThis.gc === undefined)
    throw new Error("Run this with `npm run bench`, which exposes the garbage collector.")
  globalThis.gc()
  globalThis.gc()
  return process.memoryUsage().heapUsed
}

/** Microseconds of CPU time a call, the collector's threads included. */
export const cpuPerCall = async (contender: Contender, calls: number): Promise<number> => {
  const before = process.cpuUsage()
  await contender(calls)
  const { user, system } = process.cpuUsage(before)
  return (user + system) / calls
}

/**
 * Runs each contender once in every round, so that drift in the machine falls on all alike. It gives each one's
 * time as a multiple of the first one's.
 */
export const compare = async (title: string, contenders: Record<string, Contender>, calls: number, rounds = 9) => {
  const entries = Object.entries(contenders).map(([name, run]) => ({ name, run, times: [] as Array<number> }))
  for (const { run } of entries) await run(calls)
  for (let round = 0; round < rounds; round++) {
    for (const { run, times } of round % 2 ? entries.toReversed() : entries) times.push(await cpuPerCall(run, calls))
  }
  const ours = entries[0]?.times ?? []
  const ratios = new Map<string, number>()
  console.log(`\n${title}`)
  for (const { name, times } of entries) {
    const ratio = median(times.map((time, round) => time / (ours[round] ?? NaN)))
    ratios.set(name, ratio)
    console.log(
      `  ${name.padEnd(44)} ${median(times).toFixed(2).padStart(7)} µs  ${ratio.toFixed(2).padStart(6)} × ours`
    )
  }
  return ratios
}

export const promiseLoop =
  (call: () => Promise<unknown>): Contender =>
  async (calls) => {
    for (let n = 0; n < calls; n++) await call()
  }

/** The calls of an Effect program, which share a fiber. Each call's effect is built anew. */
export const effectLoop = <E, R>(calls: number, call: (n: number) => Effect.Effect<unknown, E, R>) =>
  Effect.suspend(() => {
    let n = 0
    return Effect.whileLoop({ while: () => n < calls, body: () => call(n), step: () => n++ })
  })
