import { spawn, spawnSync } from "node:child_process"
import type { SpawnSyncOptions } from "node:child_process"
import { once } from "node:events"
import { closeSync, openSync } from "node:fs"
import { isBuiltin } from "node:module"
import { text } from "node:stream/consumers"
import { describe, expect, it } from "vitest"
import manifest from "../../package.json" with { type: "json" }
import { idOf, recordOf } from "../fixtures/records.ts"
import { temporaryPaths } from "../support/postgresAndSqlite.ts"
import { freePort } from "../support/servers.ts"
import { seed } from "./support.ts"

const preload = (path: string) => `--import=${new URL(path, import.meta.url).href}`

const SQLITE = preload("../../examples/support/sqlite.ts")

const program = (nodeFlags: ReadonlyArray<string>, args: ReadonlyArray<string>) => [
  "--no-warnings",
  "--import=tsx",
  ...nodeFlags,
  "src/cli/main.ts",
  ...args
]

const spawnCli = (nodeFlags: ReadonlyArray<string>, args: ReadonlyArray<string>, options: SpawnSyncOptions = {}) =>
  spawnSync(process.execPath, program(nodeFlags, args), { ...options, encoding: "utf8", timeout: 50_000 })

describe("the effect-triage program", () => {
  const nextPath = temporaryPaths()

  it("prints the package's version", () => {
    expect(spawnCli([], ["--version"])).toMatchObject({ status: 0, stdout: expect.stringContaining(manifest.version) })
  })

  it("prints the whole of a long answer, and nothing else, on stdout", async () => {
    const db = await seed(nextPath(), ...Array.from({ length: 400 }, (_, n) => recordOf(n)))
    const { status, stdout, stderr } = spawnCli([SQLITE], ["pending", "--json", "--limit", "400", "--db", db])
    expect([status, stderr, JSON.parse(stdout).writes.length]).toEqual([0, "", 400])
  })

  it("leaves out Node's warning about SQLite, and no other warning", () => {
    const warn = (subject: string) => `process.emitWarning("${subject} is experimental", "ExperimentalWarning")`
    const warnLater = `process.once("beforeExit", () => { ${warn("SQLite")}; ${warn("Something else")} })`
    const { stderr } = spawnCli(["--warnings", `--import=data:text/javascript,${warnLater}`], ["--version"])
    expect([stderr.includes("SQLite"), stderr.includes("Something else")]).toEqual([false, true])
  })

  it("ends quietly when its reader has gone", async () => {
    const child = spawn(process.execPath, program([SQLITE], ["pending", "--db", await seed(nextPath(), recordOf(1))]))
    child.stdout.destroy()
    expect(await Promise.all([text(child.stderr), once(child, "exit")])).toEqual(["", [0, null]])
  })

  it("exits with 1 when its answer cannot be written", async () => {
    const readOnly = openSync(await seed(nextPath()), "r")
    const outcome = spawnCli([SQLITE], ["stats", "--db", await seed(nextPath())], { stdio: ["ignore", readOnly] })
    closeSync(readOnly)
    expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining("answer could not be written") })
  })

  it("takes no yes from a pipe", async () => {
    const db = await seed(nextPath(), recordOf(1))
    const outcome = spawnCli([SQLITE], ["resolve", idOf(1), "--applied", "--db", db], { input: "y\n" })
    expect(outcome).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("Add --yes") })
  })

  it("says which Node to install when this one has no SQLite", async () => {
    const flags = isBuiltin("node:sqlite") ? ["--no-experimental-sqlite"] : []
    const outcome = spawnCli(flags, ["stats", "--db", await seed(nextPath())])
    expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining("Install Node 22.19 or later") })
  })

  it("says which driver to install when it is missing", async () => {
    const databases = {
      "@effect/sql-sqlite-node": await seed(nextPath()),
      "@effect/sql-pg": `postgres://triage@127.0.0.1:${await freePort()}/none`
    }
    for (const [driver, db] of Object.entries(databases)) {
      const outcome = spawnCli([preload("../fixtures/withoutDrivers.ts")], ["stats", "--db", db])
      expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining(`npm install ${driver}`) })
    }
  })
})
