import { readFileSync } from "node:fs"
import { Effect, Layer } from "effect"
import { SqlClient } from "effect/sql"
import { Breaker, Confirmations, Tool, Verdict } from "effect-triage"
import { expect, it } from "vitest"
import { startBank } from "../../examples/support/bank.ts"
import { refundTool } from "../fixtures/refund.ts"
import { clientAt, storeAt } from "../fixtures/sqlClient.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"

describeOnBoth("a dump of format 1", ({ dialect, fresh }) => {
  const restore = async () => {
    const db = await fresh()
    const dump = readFileSync(new URL(`../fixtures/format-1.${dialect}.sql`, import.meta.url), "utf8")
    const statements = dump.trim().split(";\n")
    const load = SqlClient.SqlClient.use((sql) =>
      sql.withTransaction(
        Effect.forEach(
          statements.filter((statement) => !/^(?:BEGIN TRANSACTION|COMMIT;)$/m.test(statement)),
          (statement) => sql.unsafe(statement).unprepared
        )
      )
    )
    await Effect.runPromise(Effect.provide(load, clientAt(db)))
    return db
  }

  it("opens, and each record still means what it meant", async () => {
    const program = Effect.gen(function* () {
      const bank = yield* startBank()
      const refund = (orderId: string) => refundTool(bank, { verifies: false }).call({ orderId, cents: 4200 })

      const pending = yield* Confirmations.pending()
      expect(pending).toMatchObject([
        {
          key: "unknown",
          scope: "café's",
          params: { orderId: "unknown", cents: 4200 },
          error: { code: "server_error" }
        },
        { key: "in-flight", params: { orderId: "in-flight", cents: 4200 } }
      ])
      expect(yield* refund("applied")).toEqual({ receipt: "R-1" })
      for (const { key, writeId, idempotencyKey } of pending) {
        expect(yield* Effect.flip(refund(key))).toMatchObject({ _tag: "DangerousError", writeId, idempotencyKey })
      }
      yield* Confirmations.resolve(pending[0]!, Verdict.applied({ receipt: "R-2" }), { by: "on-call" })
      expect(yield* refund("unknown")).toEqual({ receipt: "R-2" })
      expect(bank.ledger).toEqual([])

      const [decision] = yield* Confirmations.audit("ed0175194b82c011e6e035898baf80ba")
      expect(decision).toMatchObject({ by: "on-call", note: "The bank refused it.", newKey: true })
      yield* Effect.forEach(["not-applied", "resolved"], refund)
      const [sameKey, newKey] = bank.ledger.map(({ key }) => key)
      expect(sameKey).toBe("a8bcf667-5c72-4392-8211-c1b324943711")
      expect([undefined, decision?.idempotencyKey]).not.toContain(newKey)
    })
    const services = Layer.merge(storeAt(await restore()), Breaker.layer())
    await Effect.runPromise(program.pipe(Tool.withScope("café's"), Effect.scoped, Effect.provide(services)))
  })

  it("has the columns and indexes that a new database gets", async () => {
    const catalogue =
      dialect === "pg"
        ? `SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' UNION
           SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, collation_name)
           FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1`
        : "SELECT name, sql FROM sqlite_master ORDER BY 1"
    const shapeOf = (db: string) =>
      SqlClient.SqlClient.use((sql) => sql.unsafe(catalogue).values).pipe(
        Effect.provide(storeAt(db)),
        Effect.runPromise
      )
    expect(await shapeOf(await restore())).toEqual(await shapeOf(await fresh()))
  })
})
