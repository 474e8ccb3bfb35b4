/**
 * `npm run simulate:planted -- [WORDS…]` plants each fault whose name has any of the words, or all of them,
 * and prints the first seed that finds it. Faults go into a bundle, and no file of the library is changed.
 */
import { fork } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import type { Plugin } from "esbuild"
import { bundle } from "../../support/bundle.ts"
import type { Job, Report } from "../worker.ts"
import type { PlantedFault } from "./faults.ts"
import { plantedFaults } from "./faults.ts"

const SEEDS = 2000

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

const words = process.argv.slice(2)
const chosen = plantedFaults.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)))
for (const [fault, sources] of chosen.map((one) => [one, sourcesWith(one)] as const)) {
  const worker = fork(await bundle(new URL("../worker.ts", import.meta.url), [planting(sources)]), { execArgv: [] })
  worker.send({ from: 1, seeds: SEEDS, only: fault.simulation } satisfies Job)
  const [{ violations }] = (await once(worker, "message")) as [Report]
  worker.disconnect()
  console.log(`${fault.name}\n  ${violations[0]?.split(". Replay")[0] ?? `Not found in ${SEEDS} seeds.`}`)
  if (violations.length === 0) process.exitCode = 1
}
