/**
 * Stores inserts and compare-and-sets. Changes that arrive together share one commit, and a single change is a plain
 * statement.
 */
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Semaphore from "effect/Semaphore"
import type { Connection } from "effect/sql/SqlConnection"
import type { SqlError } from "effect/sql/SqlError"
import { makeBatcher } from "./batcher.ts"
import type { Database } from "./database.ts"
import { isAboutOneRow } from "./failures.ts"
import type { Columns } from "./format.ts"
import { awaitingLock, inOneCommit, isLocked, onConnection } from "./sqliteLock.ts"
import { durably, hasAny, POSTGRES_LANES, retryingLostRaces } from "./statements.ts"

/**
 * A row to store. With `expected`, it replaces the row at that version. Without it, it is inserted if no row exists.
 */
export interface Change {
  readonly row: Columns
  readonly expected: string | undefined
}

/** Says whether the change was made. If it was, it is already durable. */
export type StoreChange = (change: Change) => Effect.Effect<boolean, SqlError>

const COLUMNS = "version, state, claimed_at, updated_at, record, write_id"

/**
 * A statement waits only this long for a locked row. Its changes are then tried apart, so that one locked row does not
 * delay the others.
 */
const BRIEF_LOCK_WAIT = "set_config('lock_timeout', '50ms', true) IS NOT NULL"

const valuesOf = ({ row, expected }: Change): Array<unknown> => {
  const values = [row.version, row.state, row.claimedAt, row.updatedAt, row.text, row.writeId]
  return expected === undefined ? values : [...values, expected]
}

const identity = { idOf: ({ row }: Change) => row.writeId, sizeOf: ({ row }: Change) => row.text.length }

/** Gives the text and parameters of the statement for one change. It returns a row if it made the change. */
export const plainStatement = (
  database: Database,
  condition = "TRUE"
): ((change: Change) => [string, Array<unknown>]) => {
  const { sql, named } = database
  // Every write runs these two, so their text is built once. Each `_` is a parameter.
  const _ = null
  const [insert] = sql`INSERT INTO ${named()} (${sql.literal(COLUMNS)}) SELECT ${_}, ${_}, ${_}, ${_}, ${_}, ${_}
    WHERE ${sql.literal(condition)} ON CONFLICT (write_id) DO NOTHING RETURNING ${durably(database)}`.compile()
  const [update] = sql`UPDATE ${named()}
    SET version = ${_}, state = ${_}, claimed_at = ${_}, updated_at = ${_}, record = ${_}
    WHERE write_id = ${_} AND version = ${_} AND ${sql.literal(condition)} RETURNING ${durably(database)}`.compile()
  return (change) => [change.expected === undefined ? insert : update, valuesOf(change)]
}

/**
 * When a batch has only one change, this many further changes are stored at once, without waiting a tick for others to
 * join. Waiting would slow down a caller that writes alone.
 */
const DIRECT_CHANGES = 7

const onSqlite = (database: Database): StoreChange => {
  const { sql } = database
  const statementOf = plainStatement(database)
  const alone = (change: Change, connection: Connection) =>
    Effect.map(connection.executeValues(...statementOf(change)), hasAny)
  const eachOf = (changes: ReadonlyArray<Change>, connection: Connection) =>
    Effect.forEach(changes, (change) => alone(change, connection))
  let directLeft = 0
  const gathered = makeBatcher<Change, boolean, SqlError>({
    ...identity,
    lanes: 1,
    mayBlameOne: isAboutOneRow,
    run: (changes) => {
      directLeft = 0
      return onConnection(sql, (connection) => {
        if (changes.length > 1) return inOneCommit(connection, eachOf(changes, connection))
        directLeft = DIRECT_CHANGES
        return eachOf(changes, connection)
      })
    }
  })
  const submit = (change: Change) =>
    Effect.suspend(() => {
      if (directLeft === 0) return gathered(change)
      directLeft--
      return onConnection(sql, (connection) => alone(change, connection))
    })
  // When the file is locked, this checks whether the change would lose anyway, which needs no lock. So a replay does
  // not wait for the lock, and neither does the release of a claim that was never stored.
  const unlessLost = ({ row, expected }: Change, locked: SqlError) =>
    Effect.flatMap(sql`SELECT version FROM ${database.named()} WHERE write_id = ${row.writeId}`.values, ([found]) =>
      found?.[0] === expected ? Effect.fail(locked) : Effect.succeed(false)
    )
  return (change) =>
    awaitingLock(
      sql,
      Effect.catchIf(submit(change), isLocked, (locked) => unlessLost(change, locked))
    )
}

/**
 * Stores many changes in one PostgreSQL statement, and says which were made. If several expect the same version of one
 * row, only one of them can win, so only one is sent.
 */
export const sharedStatement = (
  database: Database
): ((changes: ReadonlyArray<Change>) => Effect.Effect<ReadonlyArray<boolean>, SqlError>) => {
  const { sql, named } = database
  const given = sql.literal(`given AS (
    SELECT * FROM unnest($1::text[], $2::text[], $3::text[]::bigint[], $4::text[]::bigint[], string_to_array($5::text, chr(10)), $6::text[], $7::text[])
    WITH ORDINALITY AS given (${COLUMNS}, expected, place) WHERE (SELECT ${BRIEF_LOCK_WAIT}))`)
  const inserted = sql`inserted AS (
    INSERT INTO ${named()} (${sql.literal(COLUMNS)})
    SELECT ${sql.literal(COLUMNS)} FROM given WHERE expected IS NULL ORDER BY write_id COLLATE "C"
    ON CONFLICT (write_id) DO NOTHING RETURNING write_id)`
  const insertedPlaces = sql`SELECT place::integer, ${durably(database)} FROM given
    WHERE expected IS NULL AND write_id IN (SELECT write_id FROM inserted)`
  const update = sql`UPDATE ${named()} AS stored SET version = given.version, state = given.state,
      claimed_at = given.claimed_at, updated_at = given.updated_at, record = given.record
    FROM given WHERE stored.write_id = given.write_id AND stored.version = given.expected
    RETURNING place::integer, ${durably(database)}`
  const [inserts] = sql`WITH ${given}, ${inserted} ${insertedPlaces}`.compile()
  const [updates] = sql`WITH ${given} ${update}`.compile()
  const [both] =
    sql`WITH ${given}, ${inserted}, updated AS (${update}) ${insertedPlaces} UNION ALL SELECT * FROM updated`.compile()

  return (changes) => {
    const keyOf = ({ row, expected }: Change) => (expected === undefined ? row.writeId : `${row.writeId} ${expected}`)
    const sent = [...new Map(changes.map((change) => [keyOf(change), change])).values()]
    const columns = [
      sent.map(({ row }) => row.version),
      sent.map(({ row }) => row.state),
      sent.map(({ row }) => String(row.claimedAt)),
      sent.map(({ row }) => String(row.updatedAt)),
      // The records are joined by line breaks, which JSON text never contains. An array would need every quote escaped.
      sent.map(({ row }) => row.text).join("\n"),
      sent.map(({ row }) => row.writeId),
      sent.map(({ expected }) => expected ?? null)
    ]
    const insertCount = sent.filter(({ expected }) => expected === undefined).length
    // Updates are not prepared, because a plan that was made while the table was small would keep scanning all of it.
    const rows =
      insertCount === sent.length
        ? sql.unsafe(inserts, columns).values
        : sql.unsafe(insertCount === 0 ? updates : both, columns).valuesUnprepared
    return Effect.map(retryingLostRaces(rows), (places) => {
      const made = new Set(places.map(([place]) => sent[Number(place) - 1]))
      return changes.map((change) => made.has(change))
    })
  }
}

/** Changes that wait for locked rows share this many connections, and leave the rest of the pool free. */
const WAITING_CONNECTIONS = 2

type Store<C, A> = (change: C) => Effect.Effect<A, SqlError>

/** Submits a change. If its row is locked, it tries the change `alone`, again and again for about ten seconds. */
export const waitingForRows = <C, A>(submit: Store<C, A>, alone: Store<C, A>): Store<C, A> => {
  const connections = Semaphore.makeUnsafe(WAITING_CONNECTIONS)
  const patiently = { while: isLocked, schedule: Schedule.spaced("50 millis"), times: 100 }
  return (change) =>
    Effect.catchIf(submit(change), isLocked, () => Effect.retry(connections.withPermit(alone(change)), patiently))
}

const onPostgres = (database: Database): StoreChange => {
  const statementOf = plainStatement(database, BRIEF_LOCK_WAIT)
  const alone = (change: Change) =>
    Effect.map(retryingLostRaces(database.sql.unsafe(...statementOf(change)).values), hasAny)
  const together = sharedStatement(database)
  const submit = makeBatcher<Change, boolean, SqlError>({
    ...identity,
    lanes: POSTGRES_LANES,
    mayBlameOne: (error) => isLocked(error) || isAboutOneRow(error),
    run: (changes) => (changes.length === 1 ? Effect.forEach(changes, alone) : together(changes))
  })
  return waitingForRows(submit, alone)
}

export const makeStoreChange = (database: Database): StoreChange =>
  database.dialect === "pg" ? onPostgres(database) : onSqlite(database)
