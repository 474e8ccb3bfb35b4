import { Effect, Fiber, Schedule } from "effect"
import { expect } from "vitest"
import type { Database } from "../../src/adapters/sql/database.ts"
import { connect, DEFAULT_TABLE } from "../../src/adapters/sql/database.ts"
import { writesLayout } from "../../src/adapters/sql/writesLayout.ts"
import type { Layout } from "../../src/adapters/sql/migrations.ts"
import { buildIndexes, indexIfSmall, stateOfIndex } from "../../src/adapters/sql/optionalIndexes.ts"
import type { OptionalTables } from "../../src/adapters/sql/optionalTables.ts"
import { createTables, mayCreateTables, watchTables } from "../../src/adapters/sql/optionalTables.ts"
import { recordOf } from "../fixtures/records.ts"
import { clientAt } from "../fixtures/sqlClient.ts"
import { storeTests } from "../fixtures/storeTests.ts"
import { PASSWORD, query } from "../support/postgres.ts"
import { describeOnBoth, describeOnPostgres } from "../support/postgresAndSqlite.ts"

const notes: OptionalTables = {
  feature: "Notes",
  tables: [{ suffix: "_notes", create: ({ sql, named }) => [sql`CREATE TABLE ${named("_notes")} (note TEXT)`] }]
}

const indexed: Layout = { ...writesLayout, indexes: [{ suffix: "_test", definition: ({ sql }) => sql`(version)` }] }

/** Runs `use` on a client of its own. */
const as = <A, E>(db: string, use: (database: Database) => Effect.Effect<A, E>) =>
  Effect.provide(Effect.flatMap(connect(DEFAULT_TABLE), use), clientAt(db), { local: true })

const fill = ({ sql }: Database) => sql`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
  INSERT INTO effect_triage_writes SELECT 'w' || i, 'v', 'Applied', i, i, '{}' FROM n`

describeOnBoth("Optional tables and indexes", ({ fresh }) => {
  const test = storeTests(fresh)

  test("are refused by name until they exist, and then noticed by a running process", function* (_store, _sql, db) {
    const watch = watchTables(yield* connect(DEFAULT_TABLE), notes)
    expect((yield* Effect.flip(watch.require)).message).toMatch(/^Notes need .*_notes.*effect-triage migrate$/)
    const create = as(db, (database) => createTables(database, notes))
    expect([yield* create, yield* create].flat().map(({ result }) => result)).toEqual(["created", "up to date"])
    expect(yield* watch.availability).toBe("ready")
  })

  test("index a small table at start, and leave a large one for migrate", function* (_store, sql) {
    const database = yield* connect(DEFAULT_TABLE)
    const afterStart = Effect.andThen(indexIfSmall(database, indexed), stateOfIndex(database, "_test"))
    expect(yield* afterStart).toBe("valid")
    yield* Effect.andThen(sql`DROP INDEX effect_triage_writes_test`, fill(database))
    expect(yield* afterStart).toBe("missing")
    expect(yield* buildIndexes(database, indexed)).toEqual([{ name: "effect_triage_writes_test", result: "created" }])
    expect(yield* stateOfIndex(database, "_test")).toBe("valid")
  })
})

describeOnPostgres("Optional tables and indexes", (server) => {
  const test = storeTests(() => server().createDatabase())
  const addRole = (db: string, role: string) =>
    Effect.as(
      Effect.promise(() =>
        query(
          db,
          `CREATE ROLE "${role}" LOGIN PASSWORD '${PASSWORD}';
          GRANT SELECT, INSERT, UPDATE ON effect_triage_writes TO "${role}"`
        )
      ),
      db.replace("triage:", `${role}:`)
    )
  const availabilityTo = (db: string) => as(db, (database) => watchTables(database, notes).availability)

  test("get the grants of the writes table, also those that were given later", function* (_store, _sql, db) {
    const create = as(db, (database) => createTables(database, notes))
    const early = yield* addRole(db, "Early-App")
    expect(yield* as(early, mayCreateTables)).toBe(false)
    yield* create
    const late = yield* addRole(db, "late")
    expect([yield* availabilityTo(early), yield* availabilityTo(late)]).toEqual(["ready", "forbidden"])
    expect(yield* create).toMatchObject([{ result: "granted" }])
    expect(yield* availabilityTo(late)).toBe("ready")
    yield* Effect.flip(as(late, ({ sql }) => sql`DELETE FROM effect_triage_writes_notes`))
  })

  test("go beside the writes table, though the role has a schema of its own", function* (_store, sql, db) {
    const other = yield* addRole(db, "other")
    yield* sql`CREATE SCHEMA triage`
    yield* as(db, (database) => createTables(database, notes))
    expect(yield* availabilityTo(other)).toBe("ready")
  })

  test("are built while writes go on, by two at once, and rebuilt if that was cut short", function* (store, sql, db) {
    const database = yield* connect(DEFAULT_TABLE)
    yield* fill(database)
    const build = as(db, (own) => buildIndexes(own, indexed))
    const isUnderWay = Effect.repeat(stateOfIndex(database, "_test"), {
      until: (state) => state === "invalid",
      schedule: Schedule.spaced(10)
    })
    const outside = yield* Effect.context()
    // The build waits for this transaction to end.
    yield* as(db, (holder) =>
      holder.sql.withTransaction(
        Effect.gen(function* () {
          yield* holder.sql`DELETE FROM effect_triage_writes WHERE write_id = 'w1'`
          const building = Effect.runForkWith(outside)(build)
          yield* isUnderWay
          expect(yield* store.insert(recordOf(1))).toBe(true)
          yield* sql`SELECT pg_cancel_backend(pid) FROM pg_stat_progress_create_index`.values
          yield* Effect.flip(Fiber.join(building))
        })
      )
    )
    expect((yield* Effect.all([build, build], { concurrency: 2 })).flat()).toContainEqual({
      name: "effect_triage_writes_test",
      result: "rebuilt"
    })
    expect(yield* stateOfIndex(database, "_test")).toBe("valid")
  })
})
