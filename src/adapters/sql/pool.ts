/** What the store can learn about a `PgClient`'s pool without importing the driver, which is an optional peer. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Semaphore from "effect/Semaphore"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Database } from "./database.ts"

const DEFAULT_POOL_SIZE = 10

const poolSizeOf = (sql: SqlClient): Effect.Effect<number> =>
  Predicate.hasProperty(sql, "poolStats") && Effect.isEffect(sql.poolStats)
    ? Effect.map(sql.poolStats as Effect.Effect<{ readonly max: number }>, ({ max }) => max)
    : Effect.succeed(DEFAULT_POOL_SIZE)

/** The permits belong to the client, since every tool and every store on that client draws on one pool. */
const permits = new WeakMap<SqlClient, Semaphore.Semaphore>()

/**
 * Runs a transaction that may wait long for a lock. All such transactions together leave one connection of the pool
 * free for the store's own statements. A pool of one has none to spare, and `transaction` is told so.
 */
export const leavingOneConnection = <A, E, R>(
  { sql }: Database,
  transaction: (takesTheOnlyOne: boolean) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.flatMap(poolSizeOf(sql), (size) => {
    const semaphore = permits.get(sql) ?? Semaphore.makeUnsafe(Math.max(1, size - 1))
    permits.set(sql, semaphore)
    return semaphore.withPermit(transaction(size === 1))
  })

/** PgBouncer in transaction mode loses prepared statements, and inside a transaction the driver cannot recover. */
export const preparesStatements = ({ sql }: Database): boolean =>
  Predicate.hasProperty(sql, "config") && Predicate.isObject(sql.config) && sql.config["prepare"] !== false
