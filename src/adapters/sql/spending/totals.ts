/**
 * Changes totals within a transaction. Every transaction takes the rows of its writes first, and then all of its totals
 * in one statement, in the order of their keys. So no two transactions can each hold what the other waits for.
 */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { Database } from "../database.ts"
import type { Rows } from "../statements.ts"
import { CHARGES, givenRows, TOTALS, usedAfter } from "./tables.ts"

/** A total that this transaction has locked. `used` is the sum of its charges that count, claimed after `since`. */
export interface LockedTotal {
  used: bigint
  since: number
  latestWindow: number
  longestWindow: number
  description: string
}

export type LockedTotals = ReadonlyMap<string, LockedTotal>

/**
 * Settings for the rest of the transaction. It waits up to 8 seconds for a total. If its process stalls, the server
 * ends the transaction, which frees the total. Full scans are turned off, since a plan that was made while the tables
 * were small would keep using them.
 */
const SETTINGS = `set_config('lock_timeout', '8s', true) || set_config('idle_in_transaction_session_timeout', '5s', true)
  || set_config('enable_seqscan', 'off', true) IS NOT NULL`

/**
 * Locks these totals, and creates those that are missing. On SQLite the transaction has locked the whole file already.
 */
export const lockTotals = (database: Database, keys: Iterable<string>): Effect.Effect<LockedTotals, SqlError> => {
  const { sql, dialect, named } = database
  const rows = [...new Set(keys)].toSorted().map((key) => [key])
  const statement = sql`INSERT INTO ${named(TOTALS)} AS total (total_key)
    SELECT total_key FROM ${givenRows(database, { total_key: "TEXT" }, rows)}
    WHERE ${sql.literal(dialect === "pg" ? `(SELECT ${SETTINGS})` : "TRUE")}
    ON CONFLICT (total_key) DO UPDATE SET used = total.used
    RETURNING total_key, CAST(used AS TEXT), since, latest_window, longest_window, description`
  const toEntry = ([key, used, since, latest, longest, description]: Rows[number]): [string, LockedTotal] => [
    String(key),
    {
      used: BigInt(String(used)),
      since: Number(since),
      latestWindow: Number(latest),
      longestWindow: Number(longest),
      description: String(description)
    }
  ]
  return Effect.map(statement.values, (locked) => new Map(locked.map(toEntry)))
}

export type NewCharge = readonly [claim: string, key: string, claimedAt: number, amount: number, keepUntil: number]

export const saveTotals = (
  database: Database,
  totals: LockedTotals,
  newCharges: ReadonlyArray<NewCharge> = []
): Effect.Effect<unknown, SqlError> => {
  const { sql, dialect, named } = database
  const [text, whole] = ["TEXT", "BIGINT"] as const
  const charges = { claim: text, total_key: text, claimed_at: whole, amount: whole, keep_until: whole }
  const insert = sql`INSERT INTO ${named(CHARGES)} (claim, total_key, claimed_at, amount, keep_until, counts)
    SELECT given.*, 1 FROM ${givenRows(database, charges, newCharges)}`
  const columns = { total_key: text, used: whole, since: whole, latest: whole, longest: whole, description: text }
  const rows = [...totals].map(([key, total]) => {
    const { used, since, latestWindow, longestWindow, description } = total
    return [key, used, since, latestWindow, longestWindow, description]
  })
  const update = sql`INSERT INTO ${named(TOTALS)} (total_key, used, since, latest_window, longest_window, description)
    SELECT * FROM ${givenRows(database, columns, rows)} WHERE TRUE
    ON CONFLICT (total_key) DO UPDATE SET used = excluded.used, since = excluded.since,
      latest_window = excluded.latest_window, longest_window = excluded.longest_window, description = excluded.description`
  return dialect === "pg"
    ? sql`WITH inserted AS (${insert}) ${update}`.values
    : Effect.andThen(insert.values, update.values)
}

/** Updates the running sums for charges whose contribution has changed. Each row is `total_key, claimed_at, change`. */
export const adjustTotals = (totals: LockedTotals, changes: Rows): void => {
  for (const [key, claimedAt, change] of changes) {
    const total = totals.get(String(key))
    if (total && Number(claimedAt) > total.since) total.used += BigInt(String(change))
  }
}

/** The figures of the totals that exist, for the windows that start at the given times. */
export const readUsed = (
  database: Database,
  starts: Iterable<readonly [key: string, start: number]>,
  { areLocked }: { readonly areLocked: boolean }
): Effect.Effect<ReadonlyArray<{ readonly key: string; readonly start: number; readonly used: bigint }>, SqlError> => {
  const { sql, named } = database
  const statement = sql`SELECT total_key, start, (SELECT ${usedAfter(database, sql.literal("given.start"))}
      FROM ${named(TOTALS)} AS total WHERE total.total_key = given.total_key)
    FROM ${givenRows(database, { total_key: "TEXT", start: "BIGINT" }, [...starts])}`
  // Only under the settings of `lockTotals` does PostgreSQL make a plan that stays good as the tables grow.
  const mayPrepare = areLocked || database.dialect === "sqlite"
  return Effect.map(mayPrepare ? statement.values : statement.valuesUnprepared, (rows) =>
    rows.flatMap(([key, start, used]) =>
      typeof used === "string" ? [{ key: String(key), start: Number(start), used: BigInt(used) }] : []
    )
  )
}
