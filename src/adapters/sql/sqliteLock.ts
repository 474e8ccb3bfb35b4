/**
 * SQLite's driver stops the event loop while it waits for another process's lock. So the store turns that waiting off,
 * and sleeps between tries.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { PreventSchedulerYield } from "effect/Scheduler"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import type { SqlError } from "effect/sql/SqlError"
import { isSqlError } from "effect/sql/SqlError"

const LONGEST_PAUSE = 20

export const isLocked = (error: unknown): boolean => isSqlError(error) && error.reason._tag === "LockTimeoutError"

const setBusyTimeout = (connection: Connection, millis: number) =>
  connection.executeValues(`PRAGMA busy_timeout = ${millis}`, [])

const busyTimeoutOf = (rows: ReadonlyArray<ReadonlyArray<unknown>>): number => Number(rows[0]?.[0] ?? 0)

/** Makes `statements` fail at once if the file is locked. The connection is the user's, so its setting is put back. */
export const withoutBlocking = <A, E>(
  connection: Connection,
  statements: Effect.Effect<A, E>
): Effect.Effect<A, E | SqlError> =>
  Effect.uninterruptible(
    Effect.flatMap(connection.executeValues("PRAGMA busy_timeout", []), (rows) =>
      Effect.ensuring(
        Effect.andThen(setBusyTimeout(connection, 0), statements),
        Effect.ignore(setBusyTimeout(connection, busyTimeoutOf(rows)))
      )
    )
  )

/** Takes the client's one connection, and uses it `withoutBlocking`. */
export const onConnection = <A, E = SqlError>(
  sql: SqlClient,
  use: (connection: Connection) => Effect.Effect<A, E>
): Effect.Effect<A, E | SqlError> =>
  Effect.scoped(Effect.flatMap(sql.reserve, (connection) => withoutBlocking(connection, use(connection))))

/** Runs `statements` in one transaction on a connection that `onConnection` gave. */
export const inOneCommit = <A, E>(
  connection: Connection,
  statements: Effect.Effect<A, E>
): Effect.Effect<A, E | SqlError> => {
  const control = (text: string) => connection.executeValues(text, [])
  return Effect.andThen(
    control("BEGIN IMMEDIATE"),
    // After some failures SQLite has rolled back already, and refuses to do it again.
    Effect.onError(Effect.tap(statements, control("COMMIT")), () => Effect.ignore(control("ROLLBACK")))
  ).pipe(
    // The transaction must not yield. If it did, another client in this process could stop the event loop while waiting
    // for its lock, and it could never finish.
    Effect.provideService(PreventSchedulerYield, true)
  )
}

/** Tries again while the file is locked, for as long as the client's `busyTimeout` says. */
export const awaitingLock = <A, E, R>(
  sql: SqlClient,
  attempt: Effect.Effect<A, E, R>
): Effect.Effect<A, E | SqlError, R> =>
  Effect.catchIf(
    attempt,
    isLocked,
    Effect.fnUntraced(function* (locked) {
      const until = (yield* Clock.currentTimeMillis) + busyTimeoutOf(yield* sql`PRAGMA busy_timeout`.values)
      for (let pause = 1; (yield* Clock.currentTimeMillis) < until; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
        yield* Effect.sleep(pause)
        const result = yield* Effect.result(attempt)
        if (result._tag === "Success" || !isLocked(result.failure)) return yield* Effect.fromResult(result)
      }
      return yield* Effect.fail(locked)
    })
  )
