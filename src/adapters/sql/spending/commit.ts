/** Stores records and updates their totals in one transaction. Records that arrive together share that transaction. */
import * as Effect from "effect/Effect"
import { BeginTransaction } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { ClaimResult } from "../../../writes/spending/ledger.ts"
import { makeBatcher } from "../batcher.ts"
import type { Change } from "../changes.ts"
import { plainStatement, sharedStatement, waitingForRows } from "../changes.ts"
import type { Database } from "../database.ts"
import { detached } from "../detached.ts"
import { isAboutOneRow } from "../failures.ts"
import { awaitingLock, inOneCommit, isLocked, onConnection } from "../sqliteLock.ts"
import { hasAny, withTransaction } from "../statements.ts"
import type { Booking } from "./book.ts"
import { book } from "./book.ts"

export interface BookedChange extends Change, Booking {}

/** Runs the client's statements in one transaction. On SQLite it fails at once if another process has the file. */
export const inTransaction = <A, E>(database: Database, work: Effect.Effect<A, E>): Effect.Effect<A, E | SqlError> =>
  database.dialect === "pg"
    ? withTransaction(database, work).pipe(
        // At a stricter isolation level, a transaction that has waited for a total would fail, and not read its new
        // value.
        Effect.provideService(BeginTransaction, "BEGIN ISOLATION LEVEL READ COMMITTED"),
        detached
      )
    : onConnection(database.sql, (connection) =>
        inOneCommit(connection, Effect.provideService(work, database.sql.transactionService, [connection, 0]))
      )

/** Rolls a transaction back, since it has stored the records of claims that turned out to be over a limit. */
interface SomeAreOver {
  readonly _tag: "SomeAreOver"
  readonly over: ReadonlyArray<readonly [BookedChange, ClaimResult]>
}

const LOST: ClaimResult = { _tag: "Lost" }

export const makeCommit = (database: Database): ((change: BookedChange) => Effect.Effect<ClaimResult, SqlError>) => {
  const { sql, dialect } = database
  const statementOf = plainStatement(database)
  const storeRecords =
    dialect === "pg"
      ? sharedStatement(database)
      : (changes: ReadonlyArray<Change>) =>
          Effect.forEach(changes, (change) => Effect.map(sql.unsafe(...statementOf(change)).values, hasAny))

  const storeAll = Effect.fnUntraced(function* (changes: ReadonlyArray<BookedChange>) {
    const stored = yield* storeRecords(changes)
    const winners = changes.filter((_, n) => stored[n])
    const results = (yield* book(database, winners)).map((result, n) => [winners[n]!, result] as const)
    const over = results.filter(([, { _tag }]) => _tag === "Over")
    return over.length === 0 ? results : yield* Effect.fail<SomeAreOver>({ _tag: "SomeAreOver", over })
  })

  const commit = Effect.fnUntraced(function* (changes: ReadonlyArray<BookedChange>) {
    const results = new Map<BookedChange, ClaimResult>()
    // Each round that is rolled back leaves out at least one more claim, so the rounds end.
    for (let left = changes; left.length > 0;) {
      const round = yield* Effect.result(inTransaction(database, storeAll(left)))
      if (round._tag === "Success") {
        for (const [change, result] of round.success) results.set(change, result)
        break
      }
      if (round.failure._tag === "SqlError") return yield* round.failure
      for (const [change, result] of round.failure.over) results.set(change, result)
      left = left.filter((change) => !results.has(change))
    }
    return changes.map((change) => results.get(change) ?? LOST)
  })

  const submit = makeBatcher<BookedChange, ClaimResult, SqlError>({
    idOf: ({ row }) => row.writeId,
    sizeOf: ({ row }) => row.text.length,
    // Claims mostly share their totals, so a second transaction would only wait for the first, and halve each batch.
    lanes: 1,
    mayBlameOne: (error) => isAboutOneRow(error) || (dialect === "pg" && isLocked(error)),
    run: commit
  })
  return dialect === "pg"
    ? waitingForRows(submit, (change) => Effect.map(commit([change]), ([result = LOST]) => result))
    : (change) => awaitingLock(sql, submit(change))
}
