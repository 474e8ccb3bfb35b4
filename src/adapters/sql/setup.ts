/** What the store does as it starts. Any number of processes may do it at once. */
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type { SqlError } from "effect/sql/SqlError"
import type { Classified } from "../../errors/colours.ts"
import { logProblem } from "../../telemetry/logs.ts"
import { storeUnavailable } from "../../writes/store/access.ts"
import { approvalsLayout } from "./approvals.ts"
import type { Database } from "./database.ts"
import { unusable } from "./failures.ts"
import { freezeTables } from "./freezes.ts"
import { writesLayout } from "./writesLayout.ts"
import type { Layout } from "./migrations.ts"
import { currentFormat, migrate } from "./migrations.ts"
import { buildIndexes, indexIfSmall } from "./optionalIndexes.ts"
import type { Addition, OptionalTables } from "./optionalTables.ts"
import { availabilityOf, createTables, mayCreateTables, whyUnavailable } from "./optionalTables.ts"
import { findHiddenTable } from "./searchPath.ts"
import { spendingTables } from "./spending/tables.ts"
import { isLocked } from "./sqliteLock.ts"

/** The tables of the features that came after the released formats. `SqlStore.layer()` and `migrate` create them. */
const optionalTables: ReadonlyArray<OptionalTables> = [spendingTables, freezeTables]

const SETUP_TIMEOUT = "30 seconds"

const OPTIONAL_TIMEOUT = "10 seconds"

const makeSqliteDurable = Effect.fnUntraced(function* ({ sql }: Database) {
  const mode = (yield* sql`PRAGMA journal_mode = WAL`.valuesUnprepared)[0]?.[0]
  if (mode !== "wal" && mode !== "memory") {
    return yield* unusable(`SQLite cannot use WAL here (journal_mode is ${String(mode)}). Use a file on a local disk.`)
  }
  yield* sql`PRAGMA synchronous = FULL`.valuesUnprepared
})

/** Only the server can set `fsync`, so this warns. `synchronous_commit` is set by each change for its own commit. */
const checkPostgresDurable = Effect.fnUntraced(function* ({ sql }: Database) {
  if ((yield* sql`SELECT current_setting('fsync')`.values)[0]?.[0] !== "off") return
  yield* logProblem("Warn", "PostgreSQL runs with fsync off. After a power cut, a write could be made twice.", {})
})

/**
 * These drivers get a warning and are not refused, since a program with one process may have run well on them so far.
 */
const unsafeDrivers: Readonly<Record<string, string>> = {
  libsql: "libsql can lose a change that it has acknowledged, so a write could be made twice. Use another driver.",
  pglite: "PGlite lets two processes win the same claim, so a write could be made twice. Use it only in tests."
}

/** Creates or migrates a table if it must, and gives the format that it had before: 0 when there was none. */
const setUpTable = (database: Database, layout: Layout): Effect.Effect<number, Classified> =>
  Effect.gen(function* () {
    const { sql, dialect, table, named } = database
    const format = yield* currentFormat(database, layout)
    const hidden = yield* findHiddenTable(database, table + layout.suffix)
    // A second, empty table would let every earlier write be made again.
    if (hidden !== undefined && format === 0) return yield* unusable(hidden)
    if (hidden !== undefined) yield* logProblem("Warn", `There are two stores of one name. ${hidden}`, {})
    const unsafe = unsafeDrivers[sql.driver]
    if (unsafe !== undefined) yield* logProblem("Warn", unsafe, {})
    yield* dialect === "pg" ? checkPostgresDurable(database) : makeSqliteDurable(database)
    if (format < layout.migrations.length) yield* migrate(database, layout)
    // If the table was dropped or this role may not read it, the program should fail as it starts, and not at its first
    // write.
    yield* sql`SELECT write_id, version, record FROM ${named(layout.suffix)} LIMIT 0`.values
    return format
  }).pipe(
    // SQLite can refuse a switch to WAL at once, without waiting out its busy timeout.
    Effect.retry({ while: isLocked, schedule: Schedule.spaced("20 millis") }),
    database.run,
    Effect.timeoutOrElse({
      duration: SETUP_TIMEOUT,
      orElse: () => Effect.fail(storeUnavailable(`The write store's table was not ready within ${SETUP_TIMEOUT}.`))
    })
  )

const createIfAllowed = Effect.fnUntraced(function* (database: Database, optional: OptionalTables) {
  const availability = yield* availabilityOf(database, optional)
  if (availability === "missing" && (yield* mayCreateTables(database))) yield* createTables(database, optional)
  // Other processes may be using the feature, and this one cannot take part in it.
  if (availability === "forbidden") yield* logProblem("Warn", whyUnavailable(database, optional, availability), {})
})

/** The store works without its optional tables and indexes, so a failure to add them does not stop the start. */
const tryToAdd = (database: Database, add: Effect.Effect<void, SqlError>): Effect.Effect<void> =>
  database.run(add).pipe(
    Effect.timeoutOrElse({
      duration: OPTIONAL_TIMEOUT,
      orElse: () => Effect.fail(storeUnavailable(`It took more than ${OPTIONAL_TIMEOUT}.`))
    }),
    Effect.catch(({ message }) =>
      logProblem("Warn", `An optional table or index was not created. Run effect-triage migrate. ${message}`, {})
    )
  )

/** Makes a table ready for use, and adds those of its optional tables and indexes that it can add quickly. */
export const setUp = Effect.fnUntraced(function* (
  database: Database,
  layout: Layout
): Effect.fn.Return<void, Classified> {
  yield* setUpTable(database, layout)
  if (layout === writesLayout) {
    for (const optional of optionalTables) yield* tryToAdd(database, createIfAllowed(database, optional))
  }
  yield* tryToAdd(database, indexIfSmall(database, layout))
})

/** What `migrateAll` did to one table. `from` is 0 when it has just been created. */
export interface Migrated {
  readonly table: string
  readonly from: number
  readonly to: number
}

export interface Migration {
  readonly tables: ReadonlyArray<Migrated>
  readonly additions: ReadonlyArray<Addition>
}

/** Creates or upgrades every table and index of this release. It needs an owner's rights only where there is work. */
export const migrateAll = Effect.fnUntraced(function* (database: Database): Effect.fn.Return<Migration, Classified> {
  const layouts = [writesLayout, approvalsLayout]
  const tables = yield* Effect.forEach(layouts, (layout) =>
    Effect.map(setUpTable(database, layout), (from) => ({
      table: database.table + layout.suffix,
      from,
      to: layout.migrations.length
    }))
  )
  const added = yield* database.run(Effect.forEach(optionalTables, (optional) => createTables(database, optional)))
  const indexes = yield* database.run(Effect.forEach(layouts, (layout) => buildIndexes(database, layout)))
  return { tables, additions: [...added.flat(), ...indexes.flat()] }
})
