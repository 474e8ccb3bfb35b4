/** Reads records. A statement brings only short ones whole, so no page and no batch can be too large. */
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

/** In characters. PostgreSQL's driver takes no row over 16 MiB. */
const PIECE = 4_000_000

const READ_TRIES = 8

const selecting = (text: string) =>
  `write_id, version, state, claimed_at, updated_at, octet_length(record) AS size, ${text} AS text`

/** A page holds about this many bytes of records at most. */
export const PAGE_BYTES: number = 8 * 1024 * 1024

/** How much of a page a row takes. A long record costs a round trip of its own, so it counts for at least a 32nd. */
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
  /** The rows that follow `FROM table`, without the text of long records. */
  readonly select: (rest: Fragment) => Effect.Effect<ReadonlyArray<Row>, SqlError>
  /** A row's record. A long one is read now, so it may have changed or gone since. */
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

  /** Puts a damaged row among the unsettled ones, where a person sees it and no prune takes it. Its text stays. */
  const listAsDamaged = ({ writeId, version, state }: Row) => {
    const was = state === "Applied" || state === "NotApplied" ? WAS[state] : 0
    const statement = sql`UPDATE ${table} SET state = 'Unknown', updated_at = ${was}
      WHERE write_id = ${writeId} AND version = ${version} AND state = ${state}`
    // The stand-in blocks the key all the same, and the next read tries again.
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

  // On SQLite a read has no round trip to share.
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
