/**
 * Finds writes for `Writes.list`, latest claim first. Its indexes are on expressions over the released columns, so the
 * database keeps them right for the rows of every release.
 */
import * as Effect from "effect/Effect"
import type { Fragment } from "effect/sql/Statement"
import { withStoreTimeout } from "../../writes/store/access.ts"
import type { Cursor, Selection } from "../../writes/store/selection.ts"
import type { Service } from "../../writes/store/service.ts"
import { asTime } from "./damaged.ts"
import type { Database } from "./database.ts"
import { UNSETTLED } from "./format.ts"
import type { OptionalIndex } from "./migrations.ts"
import { stateOfIndex } from "./optionalIndexes.ts"
import type { Reader } from "./reads.ts"
import { PAGE_BYTES, toRow, weightOf } from "./reads.ts"
import { retryingLostRaces, wholeBound } from "./statements.ts"
import { fieldText, fieldTextOf, hasField, lacksField, mayMatchSearch, recordHas } from "./textSearch.ts"

type IndexedField = "key" | "scope" | "tool"

/**
 * The value that an index holds for a field. On PostgreSQL it is a hash, because long values are refused there. A field
 * that is not found gives 0, so that those rows can be searched for too.
 */
const bucketOf = ({ sql, dialect }: Database, text: Fragment): Fragment =>
  sql`coalesce(${dialect === "pg" ? sql`hashtextextended(${text}, 0)` : text}, 0)`

const fieldIndex = (field: IndexedField): OptionalIndex => ({
  suffix: `_by_${field}`,
  definition: (database) => database.sql`((${bucketOf(database, fieldText(database, field))}), claimed_at, write_id)`
})

const timeIndex: OptionalIndex = { suffix: "_by_time", definition: ({ sql }) => sql`(claimed_at, write_id)` }

export const listIndexes: ReadonlyArray<OptionalIndex> = [
  timeIndex,
  fieldIndex("scope"),
  fieldIndex("tool"),
  fieldIndex("key")
]

/**
 * A query that has to scan looks at about this many rows at a time, so that it never blocks SQLite's thread or a caller
 * for long.
 */
const SLICE = 20_000

/** Each scope adds one part to a `UNION`, and SQLite allows 500 parts. */
const MAX_INDEXED_SCOPES = 200

/** The field whose index is likely to leave the fewest rows to look at. */
const narrowestField = ({
  key,
  scopes,
  tool
}: Selection): readonly [IndexedField, ReadonlyArray<string>] | undefined => {
  if (key !== undefined) return ["key", [key]]
  // In an application with no scopes, every write has the empty one.
  if (tool !== undefined && (scopes?.includes("") ?? true)) return ["tool", [tool]]
  return scopes !== undefined && scopes.length <= MAX_INDEXED_SCOPES ? ["scope", scopes] : undefined
}

const statusTest = (database: Database, status: string): Fragment => {
  const { sql } = database
  if (status === "in-doubt") return sql.literal(UNSETTLED)
  if (status === "applied") return sql`state = 'Applied'`
  const refusal = sql`state = 'NotApplied'`
  if (status === "sending") return sql`(state = 'InFlight' OR ${refusal} AND ${recordHas(database, '"leaseUntil":')})`
  return status === "unconfirmed" ? sql`${refusal} AND ${recordHas(database, '"mayHaveLanded":')}` : refusal
}

/** Conditions that every wanted row meets, apart from the one that the index on `indexed` applies. */
const rowTests = (database: Database, where: Selection, indexed: IndexedField | undefined): Array<Fragment> => {
  const { sql } = database
  const { scopes, labels = {}, status, text } = where
  const tests = Object.entries(labels).map(([name, value]) => hasField(database, name, value))
  for (const field of ["tool", "key", "idempotencyKey"] as const) {
    const value = where[field]
    if (value !== undefined && field !== indexed) tests.push(hasField(database, field, value))
  }
  if (scopes !== undefined && indexed !== "scope") {
    const wanted = JSON.stringify(scopes.map(fieldTextOf))
    const list =
      database.dialect === "pg" ? sql`json_array_elements_text(${wanted}::text::json)` : sql`json_each(${wanted})`
    tests.push(sql`${fieldText(database, "scope")} IN (SELECT value FROM ${list})`)
  }
  if (text !== undefined) tests.push(mayMatchSearch(database, text))
  return [
    ...(status === undefined ? [] : [statusTest(database, status)]),
    ...(tests.length === 0 ? [] : [sql`(${sql.and(tests)} OR ${lacksField(database, "scope")})`])
  ]
}

/**
 * How a query finds its rows. Each of the `stretches` selects a range of one index, in the order of claims. Together
 * they hold every wanted row.
 */
interface Route {
  readonly stretches: ReadonlyArray<Fragment>
  readonly order: Fragment
  readonly tests: ReadonlyArray<Fragment>
  /** If this is false, the scan is not cut into slices, since each slice would scan the whole table again. */
  readonly isIndexed: boolean
}

const LATEST_FIRST = "claimed_at DESC, write_id DESC"

const routeFor = Effect.fnUntraced(function* (database: Database, where: Selection) {
  const { sql, dialect } = database
  const has = ({ suffix }: OptionalIndex) => Effect.map(stateOfIndex(database, suffix), (state) => state === "valid")
  const inOneStretch = (stretch: string, isIndexed: boolean): Route => ({
    stretches: [sql.literal(stretch)],
    order: sql.literal(LATEST_FIRST),
    tests: rowTests(database, where, undefined),
    isIndexed
  })
  if (where.status === "in-doubt" && where.key === undefined) return inOneStretch(UNSETTLED, true)
  const [field, values] = narrowestField(where) ?? []
  if (field === undefined || values === undefined || !(yield* has(fieldIndex(field)))) {
    return inOneStretch("TRUE", yield* has(timeIndex))
  }
  const bucket = bucketOf(database, fieldText(database, field))
  const wanted = [...new Set(values.map(fieldTextOf))].map((text) => bucketOf(database, sql`CAST(${text} AS TEXT)`))
  // Bucket 0 has the rows whose field was not found. `= ANY` and this order keep PostgreSQL from choosing the index on
  // time, which would scan much more.
  const route: Route = {
    stretches: [...wanted, sql`0`].map((one) =>
      dialect === "pg" ? sql`${bucket} = ANY (ARRAY[${one}::bigint])` : sql`${bucket} = ${one}`
    ),
    order: dialect === "pg" ? sql`${bucket} DESC, ${sql.literal(LATEST_FIRST)}` : sql.literal(LATEST_FIRST),
    tests: rowTests(database, where, field),
    isIndexed: true
  }
  return route
})

export const makeListLatest = (database: Database, reader: Reader): NonNullable<Service["listLatest"]> => {
  const { sql, dialect, named, run } = database

  /**
   * The conditions that end a slice. PostgreSQL cannot tell that two comparisons of pairs enclose a narrow range, and
   * would scan the whole table for each slice. So it is also given the range of times, which it can judge.
   */
  const endingAt = (end: Cursor, start: Cursor | undefined): ReadonlyArray<Fragment> => [
    sql`(claimed_at, write_id) >= (${end.claimedAt}, ${end.writeId})`,
    ...(dialect === "pg" && start ? [sql`claimed_at BETWEEN ${end.claimedAt} AND ${start.claimedAt}`] : [])
  ]

  /**
   * Applies the `LIMIT` clause `ofEach` to each stretch, and gives the latest `limit` rows of all the stretches
   * together.
   */
  const merged = (route: Route, columns: Fragment, where: ReadonlyArray<Fragment>, ofEach: Fragment, limit: number) => {
    const parts = route.stretches.map(
      (stretch) => sql`SELECT * FROM (SELECT ${columns} FROM ${named()} WHERE ${sql.and([stretch, ...where])}
        ORDER BY ${route.order} ${ofEach}) AS part`
    )
    const statement = sql`${sql.join(" UNION ALL ", false)(parts)} ORDER BY ${sql.literal(LATEST_FIRST)} LIMIT ${limit}`
    // It is not prepared, because a plan that was made for one value or for a small table may scan all rows for
    // another.
    return retryingLostRaces(statement.valuesUnprepared)
  }

  /** The position at which the next slice ends, or nothing if less than one slice is left. */
  const endOfSlice = (route: Route, bounds: ReadonlyArray<Fragment>) => {
    const skip = sql`LIMIT 1 OFFSET ${Math.ceil(SLICE / Math.max(1, route.stretches.length - 1))}`
    return Effect.map(
      merged(route, sql`claimed_at, write_id`, bounds, skip, 1),
      ([row]): Cursor | undefined => row && { claimedAt: asTime(Number(row[0])), writeId: String(row[1]) }
    )
  }

  const readPage = Effect.fnUntraced(function* (
    route: Route,
    start: Cursor | undefined,
    since: number | undefined,
    limit: number
  ) {
    const bounds = [
      ...(start === undefined ? [] : [sql`(claimed_at, write_id) < (${start.claimedAt}, ${start.writeId})`]),
      ...(since === undefined ? [] : [sql`claimed_at >= ${wholeBound(since)}`])
    ]
    const end = route.isIndexed && route.tests.length > 0 ? yield* endOfSlice(route, bounds) : undefined
    const where = [...bounds, ...(end ? endingAt(end, start) : []), ...route.tests]
    const rows = (yield* merged(route, reader.columns, where, sql`LIMIT ${limit}`, limit)).map(toRow)
    const records = []
    let bytes = 0
    for (const [index, row] of rows.entries()) {
      const record = yield* reader.recordOf(row)
      // A long record is read by a second query, and its write may have been claimed anew since the first.
      const hasMoved = record?.version !== row.version && record?.claimedAt !== row.claimedAt
      if (record !== undefined && !hasMoved) records.push(record)
      bytes += weightOf(row)
      if (index + 1 === limit || bytes > PAGE_BYTES) {
        return { records, next: { claimedAt: asTime(row.claimedAt), writeId: row.writeId } }
      }
    }
    return { records, next: end }
  })

  return Effect.fnUntraced(function* ({ where, limit, after }) {
    const { scopes, since, until } = where
    if (scopes?.length === 0) return { records: [], next: undefined }
    // An index takes only one upper bound as its starting point, so the tighter of the two is chosen here.
    const isPastUntil = after !== undefined && (until === undefined || after.claimedAt < until)
    const start = isPastUntil || until === undefined ? after : { claimedAt: wholeBound(until), writeId: "" }
    const route = yield* withStoreTimeout(() => run(routeFor(database, where)))
    const page = run(readPage(route, start, since, limit))
    // Without an index, one scan of a very large table may outlast the usual timeout. The caller applies a longer one.
    return yield* route.isIndexed ? withStoreTimeout(() => page) : page
  })
}
