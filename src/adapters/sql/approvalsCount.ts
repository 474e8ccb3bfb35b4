/**
 * Tells whether the open requests have reached a limit, without counting them for each new one. It remembers its last
 * count, and reads a mark that rises by at least one with each request that any process opens. It counts again only when
 * the two together could have reached the limit.
 */
import * as Effect from "effect/Effect"
import type { Fragment } from "effect/sql/Statement"
import type { ApprovalRecord } from "../../writes/approvals/request.ts"
import type { ApprovalStore } from "../../writes/approvals/service.ts"
import type { Database } from "./database.ts"
import { rowsOf } from "./statements.ts"

/**
 * The mark does not rise enough for a bulk load on PostgreSQL, or on SQLite when the second 0.1.0 opens a request in an
 * existing row. So a count is used for at most this many milliseconds.
 */
const TRUSTED_FOR = 60_000

/** On PostgreSQL the mark is the next transaction id. On SQLite it is the highest rowid. */
const markOf = ({ sql, dialect }: Database, table: Fragment): Fragment =>
  dialect === "pg"
    ? sql`txid_snapshot_xmax(txid_current_snapshot())`
    : sql`(SELECT COALESCE(MAX(rowid), 0) FROM ${table})`

/**
 * Counts the transactions that began before the mark was read and had not ended. Each of them may still add a request.
 */
const underWay = ({ sql, dialect }: Database): Fragment =>
  sql.literal(dialect === "pg" ? "(SELECT COUNT(*) FROM txid_snapshot_xip(txid_current_snapshot()))" : "0")

/** Goes in the `SET` of an update, so that a request which is opened in an existing row raises SQLite's mark too. */
export const markAsNew = (database: Database, table: Fragment, { current, earlier }: ApprovalRecord): Fragment =>
  database.dialect === "sqlite" && current.state === "open" && earlier.length > 0
    ? database.sql`, rowid = ${markOf(database, table)} + 1`
    : database.sql.literal("")

export const makeHasOpen = (
  database: Database,
  table: Fragment,
  openAt: (now: number) => Fragment
): ApprovalStore["hasOpen"] => {
  const { sql, run } = database
  const mark = markOf(database, table)
  const numbersOf = (columns: Fragment) =>
    Effect.map(run(rowsOf(sql`SELECT ${columns}`)), ([row = []]) => row.map(Number))
  let last: { readonly atMost: number; readonly mark: number; readonly at: number } | undefined

  return Effect.fnUntraced(function* (limit, now) {
    if (limit < 1) return true
    const known = last
    if (known && known.atMost < limit && now >= known.at && now < known.at + TRUSTED_FOR) {
      const [latest = NaN] = yield* numbersOf(mark)
      if (latest >= known.mark && known.atMost + (latest - known.mark) < limit) return false
    }
    const counted = sql`(SELECT COUNT(*) FROM (SELECT 1 FROM ${table} WHERE ${openAt(now)} LIMIT ${limit}) AS found)`
    const [open = limit, latest = NaN, unended = 0] = yield* numbersOf(sql`${counted}, ${mark}, ${underWay(database)}`)
    last = open < limit ? { atMost: open + unended, mark: latest, at: now } : undefined
    return open >= limit
  })
}
