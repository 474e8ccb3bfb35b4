/** One attempt of `SqlStore.write`: the user's statements and the write's record, in one transaction. */
import * as Effect from "effect/Effect"
import { BeginTransaction } from "effect/sql/SqlClient"
import { isSqlError } from "effect/sql/SqlError"
import { toError } from "../../errors/classify/toError.ts"
import type { Classified } from "../../errors/colours.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { Charge, ClaimResult } from "../../writes/spending/ledger.ts"
import { plainStatement } from "./changes.ts"
import type { Database } from "./database.ts"
import { detached } from "./detached.ts"
import { abortedTransaction, fromSqlError, isAborted, isAboutOneRow, lostItsStatement, unusable } from "./failures.ts"
import { columnsOf } from "./format.ts"
import { leavingOneConnection, preparesStatements } from "./pool.ts"
import { withinLimit } from "./sizes.ts"
import { book } from "./spending/book.ts"
import type { SqlLedger } from "./spending/ledger.ts"
import { awaitingLock, withoutBlocking } from "./sqliteLock.ts"
import { hasAny, withTransaction } from "./statements.ts"

export interface Attempt<R> {
  /** The free record that the claim replaces, if there is one. */
  readonly previous: WriteRecord | undefined
  readonly claimed: WriteRecord
  readonly charges: ReadonlyArray<Charge>
  /** Runs once the claim is won, and gives the record to commit. */
  readonly work: Effect.Effect<WriteRecord, Classified, R>
  /** Told `true` just before the commit is sent, and `false` if the database then refuses it. */
  readonly mayHaveCommitted: (may: boolean) => void
}

const UNCHARGED: ClaimResult = { _tag: "Claimed", used: [] }

/**
 * If the pool has only one connection, a transaction gives up on a lock after half a second. The store can then use the
 * connection before the transaction is tried again.
 */
const BRIEF_LOCK_WAIT = "SELECT set_config('lock_timeout', '500ms', true) WHERE current_setting('lock_timeout') = '0'"

/**
 * Gives `Claimed` once it has committed, and `Lost` if another call has claimed the write. If that call's transaction
 * is still open, it first waits for it to end. With `Over`, the tool's statements have been rolled back.
 */
export type Transact = <R>(attempt: Attempt<R>) => Effect.Effect<ClaimResult, Classified, R>

export const makeTransact = (database: Database, ledger: SqlLedger): Transact => {
  const { sql, dialect } = database
  const statementOf = plainStatement(database)

  const put = (expected: string | undefined, record: WriteRecord) =>
    Effect.flatMap(Effect.serviceOption(sql.transactionService), (transaction) => {
      if (transaction._tag === "None") return Effect.die("A record was stored outside its transaction.")
      const [connection] = transaction.value
      const stored = connection.executeValues(...statementOf({ expected, row: columnsOf(withinLimit(record)) }))
      return Effect.map(dialect === "pg" ? stored : withoutBlocking(connection, stored), hasAny)
    })

  const transact = <R>({ previous, claimed, charges, work, mayHaveCommitted }: Attempt<R>) =>
    Effect.flatMap(BeginTransaction, (usersBegin) => {
      let committing = false
      const body = Effect.gen(function* () {
        if (!(yield* put(previous?.version, claimed))) return { _tag: "Lost" } as const
        const applied = yield* Effect.provideService(work, BeginTransaction, usersBegin)
        const isRecorded = yield* put(claimed.version, applied)
        if (!isRecorded) return yield* unusable("The tool's run ended its own transaction. To roll back, it must fail.")
        // The totals are taken last, so that a slow `run` holds up no other write.
        const [booked = UNCHARGED] =
          charges.length > 0 ? yield* book(database, [{ previous, record: claimed, charges }]) : []
        if (booked._tag === "Over") return yield* Effect.fail({ _tag: "Over", used: booked.used } as const)
        mayHaveCommitted((committing = true))
        return booked
      })
      const transaction = (statements: typeof body) => withTransaction(database, statements)
      // On SQLite the client begins with BEGIN IMMEDIATE, which waits for the lock with the event loop stopped. So this
      // uses a plain BEGIN, and the claim's statement takes the lock without blocking.
      const begun =
        dialect === "pg"
          ? leavingOneConnection(database, (takesTheOnlyOne) =>
              transaction(takesTheOnlyOne ? Effect.andThen(sql.unsafe(BRIEF_LOCK_WAIT).valuesUnprepared, body) : body)
            )
          : awaitingLock(sql, Effect.provideService(transaction(body), BeginTransaction, "BEGIN"))
      return detached(
        Effect.mapError(Effect.catchTag(begun, "Over", Effect.succeed), (error) => {
          // The error of a statement in the tool's `run` has been classified already, and is now the cause.
          const fromDriver = error._tag === "SqlError" ? error : error.cause
          const wasRefused = committing && error._tag === "SqlError" && isAboutOneRow(error)
          if (committing && (wasRefused || isAborted(fromDriver) || lostItsStatement(fromDriver)))
            mayHaveCommitted(false)
          if (isSqlError(fromDriver) && lostItsStatement(fromDriver)) return fromSqlError(fromDriver)
          if (isAborted(fromDriver)) return abortedTransaction(preparesStatements(database))
          if (error._tag !== "SqlError") return error
          // A deferred constraint is checked at the commit. It is about the tool's statements, and not about the store.
          return wasRefused ? toError(error, {}) : fromSqlError(error)
        })
      )
    })

  return (attempt) => {
    const { previous, claimed: record, charges } = attempt
    if (charges.length === 0) return transact(attempt)
    return Effect.andThen(ledger.prepare({ previous, record, charges }), transact(attempt))
  }
}
