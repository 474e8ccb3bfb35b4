/** A process that runs each range of seeds that main.ts sends it. */
import { simulationsOf, trySeed } from "./campaign.ts"
import type { Range } from "./command.ts"

export interface Job extends Range {
  /** Leaves out the seeds that do not run this simulation. */
  readonly only?: string
}

export interface Report {
  readonly totals: ReadonlyArray<readonly [string, number]>
  /** Those of the first seed that has any. */
  readonly violations: ReadonlyArray<string>
}

process.on("message", ({ from, seeds, only }: Job) => {
  const totals = new Map<string, number>()
  let violations: Array<string> = []
  for (let seed = from; seed < from + seeds && violations.length === 0; seed++) {
    if (only === undefined || only in simulationsOf(seed)) violations = trySeed(seed, totals)
  }
  process.send?.({ totals: [...totals], violations } satisfies Report)
})
