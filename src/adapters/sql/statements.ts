/** Pieces of SQL that the tables of writes and of approvals share. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import { isSqlError } from "effect/sql/SqlError"
import type { Fragment, Statement } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import { withStoreTimeout } from "../../writes/store/access.ts"
import type { Database } from "./database.ts"
import { awaitingLock, onConnection } from "./sqliteLock.ts"

/** A prune deletes this many rows at a time, so that a claim never waits long behind it. */
const PRUNE_BATCH = 1000

/**
 * How many batches run at once on PostgreSQL. With only one, a connection that stopped answering would hold up every
 * write.
 */
export const POSTGRES_LANES = 3

const SERIALIZATION_RETRIES = 5

/** If the session has `synchronous_commit` off, this turns it on for the present commit only. */
const COMMIT_DURABLY =
  "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"

export type Rows = ReadonlyArray<ReadonlyArray<unknown>>

export const hasAny = (rows: Rows): boolean => rows.length > 0

/**
 * If PostgreSQL's default isolation level is strict, a statement that loses a race fails and changes nothing. This runs
 * it again.
 */
export const retryingLostRaces = <A>(
  statement: Effect.Effect<A, SqlError>,
  retries = SERIALIZATION_RETRIES
): Effect.Effect<A, SqlError> =>
  Effect.catch(statement, (error) =>
    error.reason._tag === "SerializationError" && retries > 0
      ? retryingLostRaces(statement, retries - 1)
      : Effect.fail(error)
  )

export const rowsOf = (statement: Statement<unknown>): Effect.Effect<Rows, SqlError> =>
  retryingLostRaces(statement.values)

/** Runs a statement that changes rows, and commits by itself. */
export const runChange = ({ sql, dialect }: Database, statement: Statement<unknown>): Effect.Effect<Rows, SqlError> =>
  dialect === "pg"
    ? rowsOf(statement)
    : awaitingLock(
        sql,
        onConnection(sql, (connection) => connection.executeValues(...statement.compile()))
      )

/**
 * Turns a time into a safe integer. With a fraction PostgreSQL would not use the index, and it sorts NaN above every
 * number.
 */
export const wholeBound = (time: number): number =>
  time > Number.MIN_SAFE_INTEGER ? Math.min(Math.ceil(time), Number.MAX_SAFE_INTEGER) : Number.MIN_SAFE_INTEGER

/** Put this in the `RETURNING` clause of every change, so that its commit waits for the disk. */
export const durably = ({ sql, dialect }: Database): Fragment => sql.literal(dialect === "pg" ? COMMIT_DURABLY : "1")

/** Deletes the rows that meet a condition, a batch at a time and in the order of an indexed column, and counts them. */
export const deleteAll = Effect.fnUntraced(function* (
  database: Database,
  table: Fragment,
  condition: Fragment,
  column: string
): Effect.fn.Return<number, Classified> {
  const { sql, dialect, run } = database
  const oldest = sql`SELECT write_id FROM ${table} WHERE ${condition}
    ORDER BY ${sql.literal(`${column} LIMIT ${PRUNE_BATCH}`)}`
  // `FOR UPDATE` tests the condition again as it locks a row, so a row that has just been claimed anew is not deleted.
  const chosen = dialect === "pg" ? sql`= ANY (ARRAY (${oldest} FOR UPDATE SKIP LOCKED))` : sql`IN (${oldest})`
  const batch = sql`DELETE FROM ${table} WHERE write_id ${chosen} RETURNING 1`
  for (let deleted = 0; ;) {
    // The timeout is for each batch, since a whole prune may take a long time.
    const { length } = yield* withStoreTimeout(() => run(runChange(database, batch)))
    deleted += length
    if (length < PRUNE_BATCH) return deleted
    // SQLite's driver is synchronous, and would otherwise hold the event loop to the end.
    yield* Effect.yieldNow
  }
})

interface Versions {
  readonly readVersions: (writeIds: ReadonlyArray<string>) => Effect.Effect<ReadonlyMap<string, string>, Classified>
}

export const versionsIn = ({ sql, dialect, run }: Database, table: Fragment): Versions => ({
  readVersions: (writeIds) => {
    const statement =
      dialect === "pg"
        ? sql`SELECT found.* FROM unnest(${writeIds}::text[]) AS wanted,
            LATERAL (SELECT write_id, version FROM ${table} WHERE write_id = wanted LIMIT 1) AS found`
        : sql`SELECT write_id, version FROM ${table}
            WHERE write_id IN (SELECT value FROM json_each(${JSON.stringify(writeIds)}))`
    return Effect.map(run(rowsOf(statement)), (rows) => new Map(rows.map((row) => [String(row[0]), String(row[1])])))
  }
})

/** The client turns a failed rollback into a defect. This runs a transaction, and turns that back into an error. */
export const withTransaction = <A, E, R>(
  { sql }: Database,
  work: Effect.Effect<A, E, R>
): Effect.Effect<A, E | SqlError, R> =>
  Effect.catchDefect(sql.withTransaction(work), (defect) =>
    isSqlError(defect) ? Effect.fail(defect) : Effect.die(defect)
  )
