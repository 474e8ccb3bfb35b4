/** Approval requests, in a table and a format of their own, which the first release never looks at. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Fragment, Statement } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import { digest } from "../../internal/canonical.ts"
import { logProblem } from "../../telemetry/logs.ts"
import type { Place } from "../../writes/approvals/memoryIndex.ts"
import { newsOf } from "../../writes/approvals/news.ts"
import { ApprovalRecord, lastExpiryOf } from "../../writes/approvals/request.ts"
import type { ApprovalStore, OpenPage } from "../../writes/approvals/service.ts"
import { makeHasOpen, markAsNew } from "./approvalsCount.ts"
import type { Database } from "./database.ts"
import { unusable } from "./failures.ts"
import { toAsciiJson } from "./format.ts"
import type { Layout } from "./migrations.ts"
import { byteOrder, currentFormat } from "./migrations.ts"
import { deleteAll, durably, hasAny, versionsIn, rowsOf, runChange, wholeBound } from "./statements.ts"
import { mayMatchSearch } from "./textSearch.ts"

// A partial index serves only a query that spells out the same condition.
const OPEN = "state = 'open'"
const GRANTED = "state IN ('granted', 'taken')"
const UNANNOUNCED = `substr(record, 1, 9) <> '{"quiet":'`

/**
 * The table cannot gain a column. So a record that has nothing to announce begins with the field `quiet`, which an
 * index can test. The second 0.1.0 erases that field when it changes a record, so its changes are announced too.
 */
const textOf = (record: ApprovalRecord): string => toAsciiJson(newsOf(record) ? record : { quiet: true, ...record })

// A suffix has at most 15 characters, so that a name fits PostgreSQL's 63 bytes.
export const approvalsLayout: Layout = {
  suffix: "_approvals",
  formatSuffix: "_approvals_fmt",
  migrations: [
    (database, { sql, named } = database) => [
      sql`CREATE TABLE ${named("_approvals")} (
  write_id TEXT ${byteOrder(database)}NOT NULL PRIMARY KEY,
  version TEXT NOT NULL,
  state TEXT NOT NULL,
  scope_hash TEXT NOT NULL,
  requested_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  keep_until BIGINT NOT NULL,
  record TEXT NOT NULL
)`,
      sql`CREATE INDEX ${named("_approvals_open")} ON ${named("_approvals")} (requested_at, write_id, expires_at, scope_hash) WHERE state = 'open'`,
      sql`CREATE INDEX ${named("_approvals_keep")} ON ${named("_approvals")} (keep_until)`
    ]
  ],
  indexes: [
    {
      suffix: "_approvals_go",
      definition: ({ sql }) => sql.literal(`(requested_at, write_id, expires_at, scope_hash) WHERE ${GRANTED}`)
    },
    {
      suffix: "_approvals_news",
      definition: ({ sql }) => sql.literal(`(requested_at, write_id) WHERE ${UNANNOUNCED}`)
    }
  ]
}

/** The column holds a hash, because a scope may contain NUL or be too long for an index. */
const hashOf = (scope: string): string => digest(JSON.stringify(scope)).slice(0, 32)

const decodeRecord = Schema.decodeUnknownOption(Schema.fromJsonString(ApprovalRecord))

const decodeRow = ([writeId, version, text]: ReadonlyArray<unknown>): ApprovalRecord | undefined => {
  const record = Option.getOrUndefined(decodeRecord(text))
  return record?.writeId === writeId && record?.version === version ? record : undefined
}

const damaged = (writeId: unknown): string =>
  `The approval record of write ${String(writeId)} is damaged. It blocks that write until it has expired and is pruned.`

export const makeApprovalStore = (database: Database): ApprovalStore => {
  const { sql, named, run } = database
  const table = named(approvalsLayout.suffix)
  const query = (statement: Statement<unknown>) => run(rowsOf(statement))
  const change = (statement: Statement<unknown>) => Effect.map(run(runChange(database, statement)), hasAny)
  const liveIn = (states: string, now: number) =>
    sql`${sql.literal(states)} AND expires_at > ${wholeBound(Math.floor(now))}`

  const columns = sql.literal("version, state, scope_hash, requested_at, expires_at, keep_until, record")
  const valuesOf = (record: ApprovalRecord) => {
    const { state, requestedAt, expiresAt } = record.current
    return sql`${record.version}, ${state}, ${hashOf(record.scope)}, ${requestedAt}, ${expiresAt},
      ${lastExpiryOf(record)}, ${textOf(record)}`
  }

  /**
   * Reads up to `limit` records. `select` must give the rows after a position, with the time that orders them as the
   * fourth column.
   */
  const readPage = Effect.fnUntraced(function* (
    select: (from: Required<Place> | undefined, wanted: number) => Statement<unknown>,
    after: Required<Place> | undefined,
    limit: number
  ) {
    const records: Array<ApprovalRecord> = []
    // The loop repeats only when damaged rows were skipped, to fill the page.
    for (let from = after; ;) {
      const wanted = limit - records.length
      const rows = yield* query(select(from, wanted))
      for (const row of rows) {
        const record = decodeRow(row)
        if (record) records.push(record)
        else yield* logProblem("Error", damaged(row[0]), {})
        from = { at: Number(row[3]), writeId: String(row[0]) }
      }
      if (rows.length < wanted || records.length >= limit) return records
    }
  })

  const inScope = (scope: string | undefined) =>
    scope === undefined ? sql.literal("") : sql`AND scope_hash = ${hashOf(scope)}`

  const listWhere =
    (condition: (now: number) => Fragment) =>
    ({ now, limit, after, scope }: OpenPage) =>
      readPage(
        (from, wanted) => sql`SELECT write_id, version, record, requested_at FROM ${table} WHERE ${condition(now)}
          ${inScope(scope)}
          ${from ? sql`AND (requested_at, write_id) > (${from.at}, ${from.writeId})` : sql.literal("")}
          ORDER BY requested_at, write_id LIMIT ${wanted}`,
        after && { at: after.requestedAt, writeId: after.writeId },
        limit
      )

  return {
    read: Effect.fnUntraced(function* (writeId) {
      // An id that a person typed may hold NUL, which PostgreSQL refuses.
      if (writeId.includes("\0")) return undefined
      const [row] = yield* query(sql`SELECT write_id, version, record FROM ${table} WHERE write_id = ${writeId}`)
      // Taking a damaged row for a missing one would forget a denial.
      return row && (decodeRow(row) ?? (yield* unusable(damaged(writeId))))
    }),
    insert: (record) =>
      change(sql`INSERT INTO ${table} (write_id, ${columns}) VALUES (${record.writeId}, ${valuesOf(record)})
        ON CONFLICT (write_id) DO NOTHING RETURNING ${durably(database)}`),
    compareAndSet: (expectedVersion, record) =>
      change(sql`UPDATE ${table} SET (${columns}) = (${valuesOf(record)}) ${markAsNew(database, table, record)}
        WHERE write_id = ${record.writeId} AND version = ${expectedVersion} RETURNING ${durably(database)}`),
    ...versionsIn(database, table),
    listOpen: listWhere((now) => liveIn(OPEN, now)),
    listGranted: listWhere((now) => liveIn(GRANTED, now)),
    listExpired: listWhere((now) => sql`${sql.literal(OPEN)} AND expires_at <= ${wholeBound(Math.floor(now))}`),
    listUnannounced: listWhere(() => sql.literal(UNANNOUNCED)),
    search: ({ text, limit, after, scope }) =>
      readPage(
        (from, wanted) => sql`SELECT write_id, version, record, requested_at FROM ${table} WHERE state <> 'spent'
          ${inScope(scope)} ${from ? sql`AND (requested_at, write_id) < (${from.at}, ${from.writeId})` : sql.literal("")}
          AND ${mayMatchSearch(database, text)} ORDER BY requested_at DESC, write_id DESC LIMIT ${wanted}`,
        after && { at: after.requestedAt, writeId: after.writeId },
        limit
      ),
    hasOpen: makeHasOpen(database, table, (now) => liveIn(OPEN, now)),
    prune: (expiredBefore) => deleteAll(database, table, sql`keep_until < ${wholeBound(expiredBefore)}`, "keep_until")
  }
}

/**
 * Opens the table of approvals if the database has one, and creates nothing. If this role may not use the table, the
 * opening still succeeds and each operation fails with the reason. So commands that need no approvals still work.
 */
export const openApprovals = (database: Database): Effect.Effect<ApprovalStore | undefined, Classified> =>
  database.run(currentFormat(database, approvalsLayout)).pipe(
    Effect.map((format) => (format === 0 ? undefined : makeApprovalStore(database))),
    Effect.catchTag("PermanentError", (error) => {
      const refuse = () => Effect.fail(error)
      return Effect.succeed({
        read: refuse,
        insert: refuse,
        compareAndSet: refuse,
        listOpen: refuse,
        listGranted: refuse,
        listExpired: refuse,
        listUnannounced: refuse,
        search: refuse,
        hasOpen: refuse,
        prune: refuse
      })
    })
  )
