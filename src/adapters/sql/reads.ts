/**
 * Reads records. A query returns the text of short records only, and long ones are read one by one. So the size of a
 * page or a batch has a bound.
 */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { storeUnavailable } from "../../writes/store/access.ts"
import { makeBatcher } from "./batcher.ts"
import { standInFor, WAS } from "./damaged.ts"
import type { Database } from "./database.ts"
import { isAboutOneRow } from "./failures.ts"
import type { Row } from "./format.ts"
import { decodeRecord } from "./format.ts"
import { POSTGRES_LANES, rowsOf, runChange } from "./statements.ts"

const SHORT = 32_768

/** A long record is read in pieces of this many characters, because PostgreSQL's driver refuses a row over 16 MiB. */
const PIECE = 4_000_000

const READ_TRIES = 8

const selecting = (text: string) =>
  `write_id, version, state, claimed_at, updated_at, octet_length(record) AS size, ${text} AS text`

/** A page holds about this many bytes of records at most. */
export const PAGE_BYTES: number = 8 * 1024 * 1024

/**
 * How many bytes of a page a row counts for. A long record costs a query of its own, so a page takes at most 32 of
 * them.
 */
export const weightOf = ({ text, size }: Row): number => (text === undefined ? Math.max(size, PAGE_BYTES / 32) : size)

export const toRow = ([writeId, version, state, claimedAt, updatedAt, size, text]: ReadonlyArray<unknown>): Row => ({
  writeId: String(writeId),
  version: String(version),
  state: String(state),
  claimedAt: Number(claimedAt),
  updatedAt: Number(updatedAt),
  size: Number(size),
  text: text === null ? undefined : typeof text === "string" ? text : ""
})

export interface Reader {
  /** The columns that `toRow` takes. */
  readonly columns: Fragment
  /** Selects rows, without the text of long records. `rest` is the part of the query after `FROM table`. */
  readonly select: (rest: Fragment) => Effect.Effect<ReadonlyArray<Row>, SqlError>
  /**
   * Decodes a row's record. A long record is read from the database now, so it may have changed or been pruned
   * meanwhile.
   */
  readonly recordOf: (row: Row) => Effect.Effect<WriteRecord | undefined, SqlError | Classified>
  readonly read: (writeId: string) => Effect.Effect<WriteRecord | undefined, SqlError | Classified>
}

export const makeReader = (database: Database): Reader => {
  const { sql, named } = database
  const table = named()
  const short = sql.literal(selecting(`CASE WHEN octet_length(record) <= ${SHORT} THEN record END`))

  const select: Reader["select"] = (rest) =>
    Effect.map(rowsOf(sql`SELECT ${short} FROM ${table} ${rest}`), (rows) => rows.map(toRow))

  const pieceOf = (writeId: string, offset: number) => {
    const columns = sql.literal(selecting(`substr(record, ${offset + 1}, ${PIECE})`))
    const statement = sql`SELECT ${columns} FROM ${table} WHERE write_id = ${writeId}`
    return Effect.map(rowsOf(statement), ([row]) => row && toRow(row))
  }

  const readLong = Effect.fnUntraced(function* (writeId: string) {
    for (let tries = 0; tries < READ_TRIES; tries++) {
      const first = yield* pieceOf(writeId, 0)
      if (first === undefined) return undefined
      const pieces = [first.text]
      while (pieces.length * PIECE < first.size) {
        const next = yield* pieceOf(writeId, pieces.length * PIECE)
        if (next?.version !== first.version) break
        pieces.push(next.text)
      }
      if (pieces.length * PIECE >= first.size) return { ...first, text: pieces.join("") }
    }
    return yield* storeUnavailable("The write's record kept changing while it was read.")
  })

  /**
   * Marks a damaged row as unsettled, so that a person sees it and no prune deletes it. The record's text is not
   * changed.
   */
  const listAsDamaged = ({ writeId, version, state }: Row) => {
    const was = state === "Applied" || state === "NotApplied" ? WAS[state] : 0
    const statement = sql`UPDATE ${table} SET state = 'Unknown', updated_at = ${was}
      WHERE write_id = ${writeId} AND version = ${version} AND state = ${state}`
    // A failure here is harmless: the stand-in still blocks the key, and the next read tries again.
    return Effect.ignore(Effect.timeout(runChange(database, statement), "1 second"))
  }

  const decode = (row: Row | undefined): Effect.Effect<WriteRecord | undefined> => {
    const record = row && decodeRecord(row)
    if (row === undefined || record !== undefined) return Effect.succeed(record)
    const isListed = row.state === "InFlight" || row.state === "Unknown"
    return Effect.as(isListed ? Effect.void : listAsDamaged(row), standInFor(row))
  }

  const recordOf = (row: Row | undefined) =>
    row === undefined || row.text !== undefined ? decode(row) : Effect.flatMap(readLong(row.writeId), decode)

  const alone = (writeId: string) => Effect.map(select(sql`WHERE write_id = ${writeId}`), ([row]) => row)

  const together = (writeIds: ReadonlyArray<string>) => {
    // With `LIMIT`, each id is looked up in the index, whatever size the table had when the plan was made.
    const statement = sql`SELECT found.* FROM unnest(${[...new Set(writeIds)]}::text[]) AS wanted,
      LATERAL (SELECT ${short} FROM ${table} WHERE write_id = wanted LIMIT 1) AS found`
    return Effect.map(rowsOf(statement), (rows) => {
      const byId = new Map(rows.map(toRow).map((row) => [row.writeId, row]))
      return writeIds.map((writeId) => byId.get(writeId))
    })
  }

  // Reads are batched only on PostgreSQL, since on SQLite there is no round trip to save.
  const find =
    database.dialect === "pg"
      ? makeBatcher<string, Row | undefined, SqlError>({
          lanes: POSTGRES_LANES,
          run: (writeIds) => (writeIds.length === 1 ? Effect.forEach(writeIds, alone) : together(writeIds)),
          mayBlameOne: isAboutOneRow,
          idOf: (writeId) => writeId,
          sizeOf: () => 0
        })
      : alone

  return { columns: short, select, recordOf, read: (writeId) => Effect.flatMap(find(writeId), recordOf) }
}
