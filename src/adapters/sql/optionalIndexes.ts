/** Indexes that were added to a released table. They only make queries faster: every query is right without them. */
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type { SqlError } from "effect/sql/SqlError"
import type { Classified } from "../../errors/colours.ts"
import { storeUnavailable } from "../../writes/store/access.ts"
import type { Database } from "./database.ts"
import type { Layout, OptionalIndex } from "./migrations.ts"
import { underMigrationLock } from "./migrations.ts"
import type { Addition } from "./optionalTables.ts"
import { hasAny, rowsOf } from "./statements.ts"

/** Up to this many rows, building an index holds up writes for only a few milliseconds. */
const SMALL_TABLE = 2000

/**
 * "triagx" in ASCII. It differs from the lock for migrations, so that a process which is starting does not wait for a
 * long build.
 */
const BUILD_LOCK = 0x747269616778

/** PostgreSQL leaves an index `invalid` when its concurrent build is cut short. No query uses such an index. */
type IndexState = "valid" | "invalid" | "missing"

export const stateOfIndex = (
  { sql, dialect, table }: Database,
  suffix: string
): Effect.Effect<IndexState, SqlError> => {
  const found =
    dialect === "pg"
      ? sql`SELECT indisvalid::integer FROM pg_index WHERE indexrelid = to_regclass(${table + suffix})`
      : sql`SELECT 1 FROM sqlite_master WHERE type = 'index' AND name = ${table + suffix}`
  return Effect.map(rowsOf(found), ([row]) => (row === undefined ? "missing" : Number(row[0]) ? "valid" : "invalid"))
}

const indexesIn = (database: Database, { indexes = [] }: Layout, ...states: ReadonlyArray<IndexState>) =>
  Effect.filter(indexes, ({ suffix }) => Effect.map(stateOfIndex(database, suffix), (state) => states.includes(state)))

const create = (database: Database, layout: Layout, index: OptionalIndex, how = "") => {
  const { sql, named } = database
  const on = sql`${named(layout.suffix)} ${index.definition(database)}`
  return sql`CREATE INDEX ${sql.literal(how)}IF NOT EXISTS ${named(index.suffix)} ON ${on}`.unprepared
}

/** Builds the missing indexes if the table is small and this role owns it. Otherwise it leaves them for `migrate`. */
export const indexIfSmall = Effect.fnUntraced(function* (
  database: Database,
  layout: Layout
): Effect.fn.Return<void, SqlError> {
  const { sql, dialect, table, named } = database
  const missing = yield* indexesIn(database, layout, "missing")
  if (missing.length === 0) return
  if (hasAny(yield* sql`SELECT 1 FROM ${named(layout.suffix)} LIMIT 1 OFFSET ${SMALL_TABLE}`.values)) return
  const owned = sql`SELECT 1 FROM pg_class WHERE oid = to_regclass(${table + layout.suffix}) AND pg_has_role(relowner, 'USAGE')`
  if (dialect === "pg" && !hasAny(yield* owned.values)) return
  const build = Effect.gen(function* () {
    // While the build waits for a long transaction to end, every write waits behind the build.
    if (dialect === "pg") yield* sql`SET LOCAL lock_timeout = '250ms'`.unprepared
    for (const index of missing) yield* create(database, layout, index)
  })
  yield* underMigrationLock(database, build)
})

/**
 * Lets one process build at a time, since two concurrent builds on one table deadlock. A statement that waits for the
 * lock would also deadlock with a build, so this asks for the lock again and again.
 */
const holdBuildLock = Effect.fnUntraced(function* ({ sql }: Database) {
  const connection = yield* sql.reserve
  const call = (name: string) => connection.executeValuesUnprepared(`SELECT 1 WHERE ${name}(${BUILD_LOCK})`, [])
  const tried = Effect.acquireRelease(Effect.map(call("pg_try_advisory_lock"), hasAny), (isHeld) =>
    isHeld ? Effect.ignore(call("pg_advisory_unlock")) : Effect.void
  )
  const isHeld = yield* Effect.repeat(tried, { until: (held) => held, schedule: Schedule.spaced(500), times: 7200 })
  if (!isHeld) return yield* storeUnavailable("Another effect-triage migrate has been building indexes for an hour.")
  return connection
})

const buildOnPostgres = Effect.fnUntraced(function* (database: Database, layout: Layout) {
  const { sql, named } = database
  const connection = yield* holdBuildLock(database)
  const build = Effect.gen(function* () {
    for (const index of yield* indexesIn(database, layout, "invalid")) {
      yield* sql`DROP INDEX CONCURRENTLY ${named(index.suffix)}`.unprepared
    }
    for (const index of yield* indexesIn(database, layout, "missing")) {
      yield* create(database, layout, index, "CONCURRENTLY ")
    }
    // The planner knows nothing about the values of an indexed expression until the table is analysed.
    yield* sql`ANALYZE ${named(layout.suffix)}`.unprepared
  })
  // The command's pool has only one connection, which holds the lock. Naming it as the current transaction sends the
  // statements to it, though no transaction is open.
  yield* Effect.provideService(build, sql.transactionService, [connection, 0])
}, Effect.scoped)

/** SQLite has one writer, so writes wait while an index is built. The pause after each index lets them through. */
const buildOnSqlite = Effect.fnUntraced(function* (database: Database, layout: Layout) {
  for (const index of yield* indexesIn(database, layout, "missing")) {
    yield* create(database, layout, index)
    yield* Effect.sleep("250 millis")
  }
})

/** Builds every index that is missing or invalid, on a table of any size. It may take minutes. */
export const buildIndexes = Effect.fnUntraced(function* (
  database: Database,
  layout: Layout
): Effect.fn.Return<ReadonlyArray<Addition>, SqlError | Classified> {
  const results = { valid: "up to date", invalid: "rebuilt", missing: "created" } as const
  const additions = yield* Effect.forEach(layout.indexes ?? [], ({ suffix }) =>
    Effect.map(stateOfIndex(database, suffix), (state) => ({ name: database.table + suffix, result: results[state] }))
  )
  // If the quick way cannot get its lock, the slow way below still works.
  yield* Effect.ignore(indexIfSmall(database, layout))
  if ((yield* indexesIn(database, layout, "missing", "invalid")).length === 0) return additions
  yield* database.dialect === "pg" ? buildOnPostgres(database, layout) : buildOnSqlite(database, layout)
  return additions
})
