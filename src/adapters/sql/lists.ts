/**
 * The lists and the pruning that use the two indexes which every release has: one on unsettled rows, and one on settled
 * rows.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Fragment } from "effect/sql/Statement"
import { isSettled } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { withStoreTimeout } from "../../writes/store/access.ts"
import type { Cursor, Service } from "../../writes/store/service.ts"
import { keptUntil, settlingOrder } from "../../writes/store/settled.ts"
import type { Database } from "./database.ts"
import type { Row } from "./format.ts"
import { decodeRecord, MARKER_RANGE, markerOf, MARKERS, SETTLED, UNSETTLED } from "./format.ts"
import type { Reader } from "./reads.ts"
import { PAGE_BYTES, weightOf } from "./reads.ts"
import { deleteAll, wholeBound } from "./statements.ts"

/** How many unconfirmed refusals a prune reads at a time. */
const PRUNE_PAGE = 200

const DAY = 86_400_000

/** An upper bound, in milliseconds, on the time that a change takes to be stored plus the difference between clocks. */
const STORED_WITHIN = 15_000

type Lists = Pick<Service, "list" | "listBounded" | "listUnannounced" | "listUnconfirmed" | "remembersSince" | "prune">

type SettledPage = Parameters<NonNullable<Service["listUnannounced"]>>[0]

export const makeLists = (database: Database, { select, recordOf }: Reader): Lists => {
  const { sql, named, run } = database
  const settled = sql.literal(SETTLED)

  /**
   * Reads one page. If a row no longer belongs to the list, it reads further rows in its place, so that only the last
   * page is short.
   */
  const readPage = Effect.fnUntraced(function* (
    query: (after: Row | undefined, limit: number) => Fragment,
    belongs: (record: WriteRecord, row: Row) => boolean,
    limit: number,
    maxBytes: number
  ) {
    const records: Array<WriteRecord> = []
    let bytes = 0
    for (let last: Row | undefined; ;) {
      const wanted = limit - records.length
      const rows = yield* select(query(last, wanted))
      for (last of rows) {
        bytes += weightOf(last)
        if (records.length > 0 && bytes > maxBytes) return { records, hasMore: true }
        const record = yield* recordOf(last)
        if (record !== undefined && belongs(record, last)) records.push(record)
      }
      if (rows.length < wanted || records.length >= limit) return { records, hasMore: rows.length >= wanted }
    }
  })

  const unsettled = (limit: number, after: Cursor | undefined, maxBytes: number) => {
    const query = (from: Cursor | undefined = after, wanted: number) => sql`WHERE ${sql.literal(UNSETTLED)}
      ${from ? sql`AND (claimed_at, write_id) > (${from.claimedAt}, ${from.writeId})` : sql.literal("")}
      ORDER BY claimed_at, write_id LIMIT ${wanted}`
    const belongs = (record: WriteRecord, row: Row) =>
      !isSettled(record) && (record.version === row.version || record.claimedAt === row.claimedAt)
    return run(readPage(query, belongs, limit, maxBytes))
  }

  /** The records that have this marker, and that were updated before `before`. */
  const marked = (marker: number, { limit, after }: SettledPage, before = MARKER_RANGE) => {
    const start = { updatedAt: marker + Math.max(after?.updatedAt ?? 0, 0), writeId: after?.writeId ?? "" }
    const query = (from: typeof start = start, wanted: number) => sql`WHERE ${settled}
      AND updated_at >= ${from.updatedAt} AND (updated_at > ${from.updatedAt} OR write_id > ${from.writeId})
      AND updated_at < ${marker + before} ORDER BY updated_at, write_id LIMIT ${wanted}`
    const belongs = (record: WriteRecord, row: Row) => markerOf(record) + record.updatedAt === row.updatedAt
    return Effect.map(run(readPage(query, belongs, limit, Infinity)), ({ records }) => records)
  }

  const listMarked = (marker: number) => (page: SettledPage) =>
    Effect.zipWith(marked(marker, page), marked(MARKERS.both, page), (some, others) =>
      [...some, ...others].sort(settlingOrder).slice(0, page.limit)
    )

  const pruneWhere = (from: number, before: number, condition = sql.literal("TRUE")) =>
    deleteAll(
      database,
      named(),
      sql`${settled} AND updated_at >= ${from} AND updated_at < ${before} AND ${condition}`,
      "updated_at"
    )

  /** Only a record's text says when its refusal can be confirmed, so these rows are read before they are deleted. */
  const pruneUnconfirmed = Effect.fnUntraced(function* (marker: number, before: number) {
    const now = yield* Clock.currentTimeMillis
    let pruned = 0
    for (let after: WriteRecord | undefined; ;) {
      const records = yield* withStoreTimeout(() => marked(marker, { limit: PRUNE_PAGE, after }, before))
      const due = records.filter((record) => keptUntil(record) <= now)
      const versions = due.map(({ writeId, version }) => sql`(${writeId}, ${version})`)
      const isDue = sql`(write_id, version) IN (VALUES ${sql.csv(versions)})`
      if (due[0]) pruned += yield* pruneWhere(marker + due[0].updatedAt, marker + due.at(-1)!.updatedAt + 1, isDue)
      if (records.length < PRUNE_PAGE) return pruned
      after = records.at(-1)
    }
  })

  return {
    list: ({ limit, after }) => Effect.map(unsettled(limit, after, Infinity), ({ records }) => records),
    listBounded: ({ limit, after }) => unsettled(limit, after, PAGE_BYTES),
    listUnannounced: listMarked(MARKERS.unannounced),
    listUnconfirmed: listMarked(MARKERS.unconfirmed),

    // Every release prunes the oldest rows first. So if an old row is still here, no later write has been pruned. A
    // marker keeps a row from being pruned, so a row that may have had one proves nothing: that is any row with
    // `shownVersion`. A prune on PostgreSQL also skips locked rows, so to be safe the answer is never more than a day
    // ago.
    remembersSince: () =>
      Effect.zipWith(
        run(select(sql`WHERE ${settled} AND updated_at < ${MARKERS.unannounced} ORDER BY updated_at LIMIT 20`)),
        Clock.currentTimeMillis,
        (rows, now) => {
          const oldest = rows.map(decodeRecord).find((record) => record && record.shownVersion === undefined)
          return oldest && Math.max(oldest.updatedAt + STORED_WITHIN, now - DAY)
        }
      ),

    prune: (settledBefore) => {
      const before = Math.min(wholeBound(settledBefore), MARKER_RANGE)
      const counts = Effect.all([
        pruneWhere(Number.MIN_SAFE_INTEGER, before),
        pruneWhere(MARKERS.unannounced, MARKERS.unannounced + before),
        pruneUnconfirmed(MARKERS.both, before),
        pruneUnconfirmed(MARKERS.unconfirmed, before)
      ])
      return Effect.map(counts, (each) => each.reduce((sum, count) => sum + count))
    }
  }
}
