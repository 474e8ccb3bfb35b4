/**
 * `npm run simulate:planted -- [WORDS…]` plants each fault whose name has any of the words, or all of them,
 * and prints the first seed that finds it, or else the first cell of the table suite. No file of the library is changed.
 */
import { fork } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import type { Plugin } from "esbuild"
import { createVitest } from "vitest/node"
import { bundle } from "../../support/bundle.ts"
import type { Job, Report } from "../worker.ts"
import type { PlantedFault } from "./faults.ts"
import { plantedFaults } from "./faults.ts"

const SEEDS = 6000

/** The changed text of each file, by its path. */
const sourcesWith = ({ name, edits }: PlantedFault): Map<string, string> => {
  const sources = new Map<string, string>()
  for (const [file, from, to] of edits) {
    const path = fileURLToPath(new URL(`../../../src/${file}`, import.meta.url))
    const parts = (sources.get(path) ?? readFileSync(path, "utf8")).split(from)
    if (parts.length !== 2) throw new Error(`"${name}" is out of date: src/${file} must have this text once: ${from}`)
    sources.set(path, parts.join(to))
  }
  return sources
}

const planting = (sources: ReadonlyMap<string, string>): Plugin => ({
  name: "planted fault",
  setup: (build) =>
    build.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const contents = sources.get(path)
      return contents === undefined ? undefined : { contents, loader: "ts" }
    })
})

const findBySimulation = async ({ simulation }: PlantedFault, sources: ReadonlyMap<string, string>) => {
  const worker = fork(await bundle(new URL("../worker.ts", import.meta.url), [planting(sources)]), { execArgv: [] })
  worker.send({ from: 1, seeds: SEEDS, only: simulation } satisfies Job)
  const [{ violations }] = (await once(worker, "message")) as [Report]
  worker.disconnect()
  return violations[0]?.split(". Replay")[0]
}

const findByTable = async (sources: ReadonlyMap<string, string>) => {
  const plugins = [{ name: "planted fault", enforce: "pre" as const, load: (path: string) => sources.get(path) }]
  const vitest = await createVitest("test", { watch: false, bail: 1, reporters: [{}] }, { plugins })
  const { testModules } = await vitest.start(["test/guarantee"])
  const [failed] = testModules.flatMap(({ children }) => [...children.allTests("failed")])
  await vitest.close()
  return failed && `The table suite: ${failed.fullName}`
}

const words = process.argv.slice(2)
const chosen = plantedFaults.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)))
let missed = 0
for (const [fault, sources] of chosen.map((one) => [one, sourcesWith(one)] as const)) {
  const found = (await findBySimulation(fault, sources)) ?? (await findByTable(sources))
  console.log(`${fault.name}\n  ${found ?? `Not found in ${SEEDS} seeds, or by the table suite.`}`)
  if (found === undefined) missed++
}
// Vitest sets the exit code when a test fails, which here is the wanted result.
process.exitCode = missed === 0 ? 0 : 1
