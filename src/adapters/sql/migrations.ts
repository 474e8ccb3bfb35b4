/** Brings a table to its latest format. Never edit a released migration: add another one. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment, Statement } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import type { Database } from "./database.ts"
import { unusable } from "./failures.ts"
import { withTransaction } from "./statements.ts"

/** An index that was added after its table's release. It must accept any row that any release can write. */
export interface OptionalIndex {
  /** Follows the store's `table` in the name, and has at most 15 characters. */
  readonly suffix: string
  /** What follows `ON table`, such as `(expires_at) WHERE state = 'granted'`. It can have no parameters. */
  readonly definition: (database: Database) => Fragment
}

/** One table and the table that records its format. Both are named by a suffix to the store's `table`. */
export interface Layout {
  readonly suffix: string
  readonly formatSuffix: string
  /** The first migration makes format 1, the second makes format 2, and so on. */
  readonly migrations: ReadonlyArray<(database: Database) => ReadonlyArray<Statement<unknown>>>
  readonly indexes?: ReadonlyArray<OptionalIndex>
}

/** "triage" in ASCII. Every release must take the same advisory lock. */
const MIGRATION_LOCK = 0x747269616765

/** Makes PostgreSQL order a text column by its bytes, as SQLite does. */
export const byteOrder = ({ sql, dialect }: Database): Fragment => sql.literal(dialect === "pg" ? 'COLLATE "C" ' : "")

/** Reads the format from the format table. It fails if the format is newer than this release knows. */
const recordedFormat = ({ sql, table, named }: Database, { suffix, formatSuffix, migrations }: Layout) =>
  Effect.flatMap(sql`SELECT MAX(version) FROM ${named(formatSuffix)}`.values, (rows) => {
    const format = Number(rows[0]?.[0] ?? 0)
    if (format <= migrations.length) return Effect.succeed(format)
    return Effect.fail(
      unusable(
        `The table ${table}${suffix} is in format ${format}, from a newer release of effect-triage. ` +
          `This release reads up to format ${migrations.length}. Upgrade effect-triage.`
      )
    )
  })

/**
 * The table's format, or 0 if the table does not exist. It changes nothing, so a role that may only read can run it.
 */
export const currentFormat = (database: Database, layout: Layout): Effect.Effect<number, SqlError | Classified> => {
  const { sql, dialect, table } = database
  const name = table + layout.formatSuffix
  const found =
    dialect === "pg"
      ? sql`SELECT 1 WHERE to_regclass(${name}) IS NOT NULL`
      : sql`SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ${name}`
  return Effect.flatMap(found.values, (rows) =>
    rows.length === 0 ? Effect.succeed(0) : recordedFormat(database, layout)
  )
}

/** Runs `work` in a transaction that only one process is in at a time, so any number of them may start at once. */
export const underMigrationLock = <A, E>(
  database: Database,
  work: Effect.Effect<A, E>
): Effect.Effect<A, E | SqlError> =>
  Effect.gen(function* () {
    const { sql, dialect } = database
    // On SQLite the transaction itself keeps other processes out.
    if (dialect === "pg") {
      // At a stricter isolation level, a process that waited for the lock would not see the tables that were made
      // meanwhile.
      yield* sql`SET TRANSACTION ISOLATION LEVEL READ COMMITTED`.unprepared
      yield* sql`SELECT 1 FROM pg_advisory_xact_lock(${MIGRATION_LOCK})`.values
    }
    return yield* work
  }).pipe((locked) => withTransaction(database, locked))

/** Applies the migrations that are missing: all of them, or none. */
export const migrate = (database: Database, layout: Layout): Effect.Effect<void, SqlError | Classified> =>
  Effect.gen(function* () {
    const { sql, named } = database
    const formats = named(layout.formatSuffix)
    yield* sql`CREATE TABLE IF NOT EXISTS ${formats} (version INTEGER NOT NULL PRIMARY KEY)`.unprepared
    const done = yield* recordedFormat(database, layout)
    for (const [index, migration] of layout.migrations.entries()) {
      if (index < done) continue
      for (const statement of migration(database)) yield* statement.unprepared
      yield* sql`INSERT INTO ${formats} (version) VALUES (${index + 1})`.unprepared
    }
  }).pipe((work) => underMigrationLock(database, work))
