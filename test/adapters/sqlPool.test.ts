import { expect, it } from "@effect/vitest"
import { PgClient } from "@effect/sql-pg"
import { Deferred, Effect, Fiber, Layer, Logger, Redacted, Result, Schedule } from "effect"
import { SqlClient } from "effect/sql"
import { Breaker, Writes } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { createCredits, creditsGiven, creditTool } from "../fixtures/credit.ts"
import { clientAt } from "../fixtures/sqlClient.ts"
import { countingRefund, order, storeTests } from "../fixtures/storeTests.ts"
import { startPgbouncer } from "../support/pgbouncer.ts"
import { query } from "../support/postgres.ts"
import { describeOnBoth, describeOnPostgres } from "../support/postgresAndSqlite.ts"
import { describeWith } from "../support/servers.ts"

const atOnce = { concurrency: "unbounded" } as const
const tickets = (count: number, prefix = "T") =>
  Array.from({ length: count }, (_, n) => ({ ticket: prefix + n, cents: 1 }))

const servicesAt = (db: string, config: { readonly maxConnections?: number; readonly prepare?: boolean }) =>
  Layer.mergeAll(
    Layer.provideMerge(SqlStore.layer(), PgClient.layer({ url: Redacted.make(db), ...config })),
    Breaker.layer(),
    Logger.layer([])
  )

describeOnBoth("SqlStore.write", ({ fresh }) => {
  storeTests(fresh)("is refused by a deferred foreign key as by any other constraint", function* (_store, sql) {
    yield* createCredits
    yield* sql`CREATE TABLE customers (id INTEGER PRIMARY KEY)`
    yield* sql`CREATE TABLE notes (customer INTEGER REFERENCES customers DEFERRABLE INITIALLY DEFERRED)`
    const call = creditTool(() => sql`INSERT INTO notes VALUES (7)`).call({ ticket: "T", cents: 1 })
    const error = yield* Effect.flip(call)
    expect(error).toMatchObject({ _tag: "PermanentError", code: "business_reject", applied: "no" })
    expect([error.message.includes("write store"), yield* creditsGiven]).toEqual([false, []])
    yield* sql`INSERT INTO customers VALUES (7)`
    expect(yield* call).toBe(1)
  })
})

describeOnPostgres("SqlStore.write", (server) => {
  it.live.each([10, 3, 1])(
    "leaves other writes a connection of %i while three tools wait on a lock",
    (maxConnections) =>
      Effect.gen(function* () {
        const db = yield* Effect.promise(() => server().createDatabase())
        const other = yield* Layer.build(clientAt(db))
        const [locked, released] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
        yield* Effect.provide(createCredits, other)
        const hold = SqlClient.SqlClient.use((sql) =>
          sql.withTransaction(
            Effect.all([sql`LOCK TABLE credits`, Deferred.succeed(locked, undefined), Deferred.await(released)])
          )
        )
        yield* Effect.andThen(Effect.forkChild(Effect.provide(hold, other)), Deferred.await(locked))
        const waitingOnLock = SqlClient.SqlClient.use((sql) => sql`SELECT 1 FROM pg_locks WHERE NOT granted`)

        yield* Effect.gen(function* () {
          const calls = ["a", "b", "c"].flatMap((name) => {
            const tool = creditTool(undefined, { dependency: name, retry: { retries: 10, base: 10 } })
            return tickets(8, name).map((ticket) => tool.call(ticket))
          })
          const waiting = yield* Effect.forkChild(Effect.all(calls, atOnce))
          yield* Effect.repeat(Effect.provide(waitingOnLock, other), {
            until: ({ length }) => length >= Math.max(1, maxConnections - 1),
            schedule: Schedule.spaced(10)
          })
          const made = yield* Effect.ensuring(
            countingRefund().refund.call(order),
            Deferred.succeed(released, undefined)
          )
          expect(made).toEqual({ receipt: "R-1" })
          yield* Fiber.join(waiting)
          expect(yield* creditsGiven).toHaveLength(24)
        }).pipe(Effect.provide(servicesAt(db, { maxConnections })))
      })
  )

  describeWith("pgbouncer", "behind PgBouncer in transaction mode", (program) => {
    const giveCredits = Effect.fnUntraced(function* (prepare: boolean) {
      const db = yield* Effect.promise(() => server().createDatabase())
      const { url } = yield* Effect.acquireRelease(
        Effect.promise(() => startPgbouncer(program, db)),
        ({ stop }) => Effect.promise(stop)
      )
      return yield* Effect.gen(function* () {
        yield* createCredits
        const tool = creditTool(undefined, { retry: { retries: 1, base: 1 } })
        const results = yield* Effect.forEach(tickets(100), (ticket) => Effect.result(tool.call(ticket)), {
          concurrency: 8
        })
        const errors = results.filter(Result.isFailure).map(({ failure }) => failure)
        expect(yield* Effect.promise(() => query(db, "SELECT 1 FROM credits"))).toHaveLength(100 - errors.length)
        if (prepare) return errors
        expect(yield* Writes.list({ tool: tool.name })).toHaveLength(100)
        const { sent, refund } = countingRefund()
        yield* Effect.forEach(tickets(20), ({ ticket }) => refund.call({ ...order, orderId: ticket }), atOnce)
        expect(sent).toHaveLength(20)
        return errors
      }).pipe(Effect.provide(servicesAt(url, { prepare })))
    })

    it.live("works with prepare: false", () => Effect.map(giveCredits(false), (errors) => expect(errors).toEqual([])))

    it.live("otherwise names that option in every error, and has changed nothing", () =>
      Effect.map(giveCredits(true), (errors) => {
        for (const error of errors) {
          expect(error).toMatchObject({ applied: "no", message: expect.stringContaining("prepare: false") })
        }
      })
    )
  })
})
