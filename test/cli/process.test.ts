import { spawnSync } from "node:child_process"
import { isBuiltin } from "node:module"
import { describe, expect, it } from "vitest"
import manifest from "../../package.json" with { type: "json" }
import { idOf, recordOf } from "../fixtures/records.ts"
import { temporaryPaths } from "../support/postgresAndSqlite.ts"
import { freePort } from "../support/servers.ts"
import { seed } from "./support.ts"

const preload = (path: string) => `--import=${new URL(path, import.meta.url).href}`

const SQLITE = preload("../../examples/support/sqlite.ts")

const spawnCli = (nodeFlags: ReadonlyArray<string>, args: ReadonlyArray<string>, input = "") =>
  spawnSync(process.execPath, ["--no-warnings", "--import=tsx", ...nodeFlags, "src/cli/main.ts", ...args], {
    encoding: "utf8",
    input,
    timeout: 50_000
  })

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

  it("takes no yes from a pipe", async () => {
    const db = await seed(nextPath(), recordOf(1))
    const outcome = spawnCli([SQLITE], ["resolve", idOf(1), "--applied", "--db", db], "y\n")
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
