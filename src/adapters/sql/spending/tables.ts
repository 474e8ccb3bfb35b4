/**
 * The tables of spending limits. Each charge has a row, and each total has a row with a running sum of its charges
 * since some time. A claim moves that time to the start of its own window, so it reads only the charges in between.
 */
import type { Fragment } from "effect/sql/Statement"
import { digest } from "../../../internal/canonical.ts"
import type { Charge } from "../../../writes/spending/ledger.ts"
import type { Database } from "../database.ts"
import { byteOrder } from "../migrations.ts"
import type { OptionalTables } from "../optionalTables.ts"

export const TOTALS = "_totals"
export const CHARGES = "_charges"

export const spendingTables: OptionalTables = {
  feature: "Spending limits",
  tables: [
    {
      suffix: TOTALS,
      create: (database, { sql, named } = database) => [
        sql`CREATE TABLE ${named(TOTALS)} (
  total_key TEXT ${byteOrder(database)}NOT NULL PRIMARY KEY,
  used BIGINT NOT NULL DEFAULT 0,
  since BIGINT NOT NULL DEFAULT 0,
  latest_window BIGINT NOT NULL DEFAULT 0,
  longest_window BIGINT NOT NULL DEFAULT 0,
  description TEXT NOT NULL DEFAULT ''
)`
      ]
    },
    {
      suffix: CHARGES,
      create: (database, { sql, named } = database) => [
        sql`CREATE TABLE ${named(CHARGES)} (
  claim TEXT ${byteOrder(database)}NOT NULL,
  total_key TEXT ${byteOrder(database)}NOT NULL,
  claimed_at BIGINT NOT NULL,
  amount BIGINT NOT NULL,
  counts INTEGER NOT NULL,
  keep_until BIGINT NOT NULL,
  PRIMARY KEY (claim, total_key)
)`,
        sql`CREATE INDEX ${named("_charges_time")} ON ${named(CHARGES)} (total_key, claimed_at)`,
        sql`CREATE INDEX ${named("_charges_keep")} ON ${named(CHARGES)} (keep_until)`
      ]
    }
  ]
}

/** The start of the keys of one scope's totals, so that the primary key finds them together. */
export const scopePrefix = (scope: string | undefined): string => digest(JSON.stringify(scope ?? null), 32)

export const totalKey = ({ scope, totalId }: Pick<Charge, "scope" | "totalId">): string => scopePrefix(scope) + totalId

type Cell = string | number | bigint

/** Makes a table named `given` of any number of rows, with a statement whose text does not depend on their number. */
export const givenRows = (
  { sql, dialect }: Database,
  columns: Readonly<Record<string, "TEXT" | "BIGINT">>,
  rows: ReadonlyArray<ReadonlyArray<Cell>>
): Fragment => {
  const entries = Object.entries(columns)
  if (dialect === "pg") {
    const arrays = entries.map(
      ([, type], n) => sql`${rows.map((row) => String(row[n]))}::text[]::${sql.literal(type)}[]`
    )
    return sql`unnest(${sql.csv(arrays)}) AS given (${sql.literal(Object.keys(columns).join(", "))})`
  }
  const cells = entries.map(([name, type], n) => `CAST(value ->> ${n} AS ${type}) AS ${name}`)
  const json = JSON.stringify(rows.map((row) => row.map(String)))
  return sql`(SELECT ${sql.literal(cells.join(", "))} FROM json_each(${json})) AS given`
}

/**
 * Whether an expression has one of these values. A join would do the same, but PostgreSQL plans it badly when its
 * statistics are old.
 */
export const isAmong = ({ sql, dialect }: Database, expression: string, values: ReadonlyArray<string>): Fragment =>
  dialect === "pg"
    ? sql`${sql.literal(expression)} = ANY (${values}::text[])`
    : sql`${sql.literal(expression)} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`

/**
 * The sum of the row `total` as it would be if its `since` were `start`. It is text, since SQLite's driver refuses a
 * number that a double cannot hold.
 */
export const usedAfter = ({ sql, named }: Database, start: Fragment): Fragment => {
  const between = (
    from: Fragment,
    to: Fragment
  ) => sql`(SELECT COALESCE(SUM(amount), 0) FROM ${named(CHARGES)} AS charge
    WHERE charge.total_key = total.total_key AND claimed_at > ${from} AND claimed_at <= ${to} AND counts = 1)`
  const since = sql.literal("total.since")
  return sql`CAST(total.used - ${between(since, start)} + ${between(start, since)} AS TEXT)`
}
