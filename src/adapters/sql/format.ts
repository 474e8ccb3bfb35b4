/** The stored format. A released migration is never edited: a change is one more of them. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import type { Statement } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import { WriteRecord } from "../../writes/record.ts"
import type { Database } from "./database.ts"
import { unusable } from "./failures.ts"

// A partial index serves only a query that spells out the same condition.
export const UNSETTLED = "state IN ('InFlight', 'Unknown')"
export const SETTLED = "state IN ('Applied', 'NotApplied')"

/** Migration n, from 0, makes format n + 1. */
export const migrations: ReadonlyArray<(database: Database) => ReadonlyArray<Statement<unknown>>> = [
  ({ sql, dialect, named }) => [
    sql`CREATE TABLE ${named()} (
  write_id TEXT ${sql.literal(dialect === "pg" ? 'COLLATE "C" ' : "")}NOT NULL PRIMARY KEY,
  version TEXT NOT NULL,
  state TEXT NOT NULL,
  claimed_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  record TEXT NOT NULL
)`,
    sql`CREATE INDEX ${named("_unsettled")} ON ${named()} (claimed_at, write_id) WHERE ${sql.literal(UNSETTLED)}`,
    sql`CREATE INDEX ${named("_settled")} ON ${named()} (updated_at) WHERE ${sql.literal(SETTLED)}`
  ]
]

export const FORMAT = migrations.length

/** What the format table says, unless that is more than this release knows. */
export const recordedFormat = ({ sql, table, named }: Database): Effect.Effect<number, SqlError | Classified> =>
  Effect.flatMap(sql`SELECT MAX(version) FROM ${named("_format")}`.values, (rows) => {
    const format = Number(rows[0]?.[0] ?? 0)
    if (format <= FORMAT) return Effect.succeed(format)
    return Effect.fail(
      unusable(
        `The table ${table} is in format ${format}, from a newer release of effect-triage. ` +
          `This release reads up to format ${FORMAT}. Upgrade effect-triage.`
      )
    )
  })

/** The table's format, or 0 when there is none. It changes nothing, and needs no right to. */
export const currentFormat = (database: Database): Effect.Effect<number, SqlError | Classified> => {
  const { sql, dialect, table } = database
  const found =
    dialect === "pg"
      ? sql`SELECT 1 WHERE to_regclass(${`${table}_format`}) IS NOT NULL`
      : sql`SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ${`${table}_format`}`
  return Effect.flatMap(found.values, (rows) => (rows.length === 0 ? Effect.succeed(0) : recordedFormat(database)))
}

/** JSON in ASCII, which a text column holds unchanged whatever the database's encoding. */
export const encodeRecord = (record: WriteRecord): string =>
  JSON.stringify(record).replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)

const decodeRecord = Schema.decodeUnknownOption(Schema.fromJsonString(WriteRecord))

export const ROW = "write_id, version, record"

/** Reads the columns of `ROW`. Taking a damaged row for a missing one would let its write be sent again. */
export const decodeRow = ([writeId, version, text]: ReadonlyArray<unknown>): Effect.Effect<WriteRecord, Classified> => {
  const record = Option.getOrUndefined(decodeRecord(text))
  return record !== undefined && record.writeId === writeId && record.version === version
    ? Effect.succeed(record)
    : Effect.fail(unusable(`The stored record of write ${String(writeId)} is damaged and cannot be read.`))
}
