/** Runs every benchmark, or those named, each in a process of its own: `npm run bench -- calls heap`. */
import { spawnSync } from "node:child_process"
import { cpus } from "node:os"
import { fileURLToPath } from "node:url"

const all = [
  "calls",
  "heap",
  "growth",
  "bundle",
  "duplicates",
  "load",
  "writes",
  "list",
  "limits",
  "burst",
  "dashboard",
  "workflows",
  "scale",
  "classify",
  "toolbox"
]
const wanted = process.argv.length > 2 ? process.argv.slice(2) : all
const unknown = wanted.filter((name) => !all.includes(name))
if (unknown.length > 0) {
  console.error(`No benchmark is named ${unknown.join(", ")}. There are: ${all.join(", ")}.`)
  process.exit(2)
}

const beside = (file: string) => fileURLToPath(new URL(file, import.meta.url))
const env = { ...process.env, TSX_TSCONFIG_PATH: beside("tsconfig.dist.json") }

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`)
for (const name of wanted) {
  console.log(`\n== ${name}`)
  const args = ["--expose-gc", "--import", "tsx", beside(`${name}.ts`)]
  if (spawnSync(process.execPath, args, { env, stdio: "inherit" }).status !== 0) process.exitCode = 1
}
