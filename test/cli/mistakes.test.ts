import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { Effect, Option } from "effect"
import { SqlClient } from "effect/sql"
import { describe, expect, it } from "vitest"
import { SqliteClient } from "../../examples/support/sqlite.ts"
import { parseDuration } from "../../src/cli/duration.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { PASSWORD, query } from "../support/postgres.ts"
import { describeOnPostgres, temporaryPaths } from "../support/postgresAndSqlite.ts"
import { cli, seed } from "./support.ts"

const failed = (code: number, text: string) => ({ code, out: "", err: expect.stringContaining(text) })

describe("bad arguments", () => {
  const resolve = ["resolve", idOf(1)]

  it.each([
    [["pendng"], "Did you mean pending?"],
    [["pending"], "--db or DATABASE_URL"],
    [["pending", "--jsno"], "no such flag as --jsno"],
    [["pending", "--limit", "0"], "--limit needs a whole number from 1 to 10000"],
    [["pending", "--after", "x"], "--after needs the cursor"],
    [["pending", "--table", "a;b"], "--table needs 1 to 48"],
    [["show"], "Missing required argument: ID"],
    [["show", "order-1"], "32 hexadecimal digits"],
    [["prune"], "Missing required flag: --older-than"],
    [["prune", "--older-than", "30"], "a number with its unit"],
    [["prune", "--older-than", "30", "days"], "--older-than needs"],
    [resolve, "one of --applied and --not-applied"],
    [[...resolve, "--applied", "--not-applied"], "one of --applied and --not-applied"],
    [[...resolve, "--applied", "--new-key"], "--new-key goes only with --not-applied"],
    [[...resolve, "--not-applied", "--result", "1"], "--result goes only with --applied"],
    [[...resolve, "--applied", "--result", "{receipt: 1}"], "--result needs JSON"],
    [[...resolve, "--applied", "--result", '{"ids":[12345678901234567890]}'], "would be rounded"],
    [[...resolve, "--applied", "--by", " "], "--by needs a name"]
  ])("%j exits with 2 and says why", async (args, why) => {
    expect(await cli(args)).toEqual(failed(2, why))
  })

  it("gives the help, and exits with 2, when no command is named", async () => {
    expect(await cli([])).toEqual({ ...failed(2, "Name a command"), out: expect.stringContaining("SUBCOMMANDS") })
  })

  it("warns in the help of prune that a pruned write can be made again", async () => {
    const help = { code: 0, out: expect.stringContaining("pruned write can be made again"), err: "" }
    expect(await cli(["prune", "--help"])).toEqual(help)
  })
})

describe("a duration", () => {
  it.each([
    ["30d", 720],
    [" 30 Days ", 720],
    ["1.5h", 1.5],
    ["1d 12h", 36],
    ["90min", 1.5],
    ["2 weeks", 336],
    ["1 month", 744]
  ])("%j is %d hours", (text, hours) => {
    expect(parseDuration(text)).toEqual(Option.some(hours * 3_600_000))
  })

  it.each(["", "30", "6m", "6M", "-1d", "1d 12", "1,5d", "1.000 days", "1e3d", "d", "3 fortnights"])(
    "%j is refused",
    (text) => {
      expect(parseDuration(text)).toEqual(Option.none())
    }
  )
})

describe("a SQLite path", () => {
  const nextPath = temporaryPaths()

  it("may have a file: or sqlite: prefix", async () => {
    const db = await seed(nextPath(), recordOf(1))
    for (const prefix of ["file:", "file://", "sqlite:", "sqlite://"]) {
      expect((await cli(["pending", "--db", prefix + db])).out).toContain(idOf(1))
    }
  })

  it("that is mistyped creates nothing", async () => {
    const db = nextPath()
    for (const path of [db, dirname(db)]) {
      expect(await cli(["stats", "--db", path])).toEqual(failed(1, `no readable SQLite file at ${path}`))
    }
    expect(existsSync(db)).toBe(false)
  })

  it("to some other file leaves every byte of it alone", async () => {
    const [other, text, empty] = [nextPath(), nextPath(), nextPath()]
    await SqlClient.SqlClient.use((sql) => sql`CREATE TABLE notes (text TEXT)`).pipe(
      Effect.provide(SqliteClient.layer({ filename: other, disableWAL: true })),
      Effect.runPromise
    )
    writeFileSync(text, "Not a database. ".repeat(100))
    writeFileSync(empty, "")
    for (const path of [other, text, empty]) {
      const before = readFileSync(path)
      const why = path === text ? "not a database" : "no write store"
      expect(await cli(["prune", "--older-than", "1d", "--db", path])).toEqual(failed(1, why))
      expect(readFileSync(path)).toEqual(before)
    }
  })
})

describeOnPostgres("the command line", (server) => {
  it("creates nothing in a database that has no store, and refuses a newer one", async () => {
    const db = await server().createDatabase()
    expect(await cli(["pending", "--db", db])).toEqual(failed(1, "no write store"))
    expect(await query(db, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).toEqual([])
    await query(await seed(db), "INSERT INTO effect_triage_writes_format VALUES (2)")
    expect(await cli(["pending", "--db", db])).toEqual(failed(1, "newer release"))
  })

  it("never prints a password, wherever it is put and however the URL is broken", async () => {
    const db = await server().createDatabase()
    const { port } = new URL(db)
    const withPassword = (password: string) => db.replace(PASSWORD, password)
    const mistakes: ReadonlyArray<readonly [ReadonlyArray<string>, number, string]> = [
      [["stats", "--db", withPassword("Hunter2")], 1, "password authentication failed"],
      [["stats", "--db", `${db}x`], 1, "does not exist"],
      [["stats", "--db", `${db}?sslmode=yes`], 1, "sslmode"],
      [["stats", "--db", withPassword("Hunter2%")], 1, "percent-encoding"],
      [["stats", "--db", withPassword("Hunter2/Hunter2")], 2, "cannot be read"],
      [["stats", "--db", withPassword("Hunter2#Hunter2")], 2, "cannot be read"],
      [["stats", "--db", withPassword(`a@127.0.0.1:${port}/Hunter2`)], 2, "cannot be read"],
      [["stats", "--db", db.replace("postgres://", "postgress://")], 1, "neither a SQLite file"],
      [["stats", "--db", db.replace("postgres://", "")], 1, "neither a SQLite file"],
      [["stats", "--db", `host=127.0.0.1 password=${PASSWORD}`], 1, "neither a SQLite file"],
      [["stats", db], 2, "too many arguments"],
      [[db, "stats"], 2, "no such command"],
      [["show", db], 2, "32 hexadecimal digits"],
      [["stats", `--url=${db}`], 2, "no such flag"],
      [["stats", `--db${db}`], 2, "no such flag"],
      [["stats", `--json=${db}`], 2, "--json needs"],
      [["pending", "--limit", db], 2, "--limit needs"]
    ]
    for (const [args, code, why] of mistakes) {
      const outcome = await cli(args)
      expect(outcome).toEqual(failed(code, why))
      expect(outcome.err).not.toMatch(/hunter2/i)
    }
  })
})

describeOnPostgres("the command line in an outage", (server) => {
  it("exits with 1 when the server is down", async () => {
    const db = await server().createDatabase()
    await server().crash()
    const outcome = await cli(["pending", "--db", db])
    expect(outcome).toEqual(failed(1, "ECONNREFUSED"))
    expect(outcome.err).not.toContain(PASSWORD)
  })
})
