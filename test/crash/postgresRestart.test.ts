import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Result } from "effect"
import { Breaker, Confirmations } from "effect-triage"
import { startBank } from "../../examples/support/bank.ts"
import type { Bank } from "../../examples/support/bank.ts"
import { refundTool } from "../fixtures/refund.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { query } from "../support/postgres.ts"
import { describeOnPostgres } from "../support/postgresAndSqlite.ts"
import { anHourLater, ordersUpTo, receiptsOf } from "./support.ts"

// Left to these settings, the server would lose its last ten seconds of commits in the crash.
const careless = { synchronous_commit: "off", wal_writer_delay: "10s" }

describeOnPostgres(
  "a crash and restart of the database in mid-run",
  (server) => {
    it.live("sends nothing unclaimed, loses nothing, and lets the same client go on", () =>
      Effect.gen(function* () {
        const db = yield* Effect.promise(() => server().createDatabase())
        const bank = yield* startBank()
        const crashing: Bank["refund"] = async (params, key, signal) => {
          const paid = await bank.refund(params, key, signal)
          if (paid.receipt === "R-100") await server().crash()
          return paid
        }
        const refund = refundTool({ ...bank, refund: crashing }, { verifies: true })
        const pay = (orderId: string) => Effect.map(refund.call({ orderId, cents: 100 }), ({ receipt }) => receipt)
        const orders = ordersUpTo(400)

        yield* Effect.gen(function* () {
          const told = yield* Effect.forEach(orders, (orderId) => Effect.result(pay(orderId)), { concurrency: 8 })
          expect(yield* Effect.flip(pay("while it is down"))).toMatchObject({
            code: "store_unavailable",
            applied: "no"
          })
          for (const [n, outcome] of told.entries()) {
            expect(bank.paymentsFor(orders[n]!)).toBe(Result.isSuccess(outcome) ? 1 : 0)
            if (Result.isFailure(outcome)) expect(outcome.failure).toMatchObject({ code: "store_unavailable" })
          }

          yield* Effect.promise(server().restart)
          const pending = (yield* anHourLater(Confirmations.pending())).map(({ idempotencyKey }) => idempotencyKey)
          const applied = yield* Effect.promise(() =>
            query(db, "SELECT record::json->>'idempotencyKey' AS key FROM effect_triage_writes WHERE state = 'Applied'")
          )
          const stored = [...pending, ...applied.map(({ key }) => key)]
          expect(pending).toContain(bank.ledger[99]?.key)
          expect(bank.ledger.filter(({ key }) => !stored.includes(key))).toEqual([])

          const receipts = yield* anHourLater(Effect.forEach(orders, pay, { concurrency: 8 }))
          expect(bank.ledger).toHaveLength(orders.length)
          expect(Object.fromEntries(orders.map((orderId, n) => [orderId, receipts[n]]))).toEqual(receiptsOf(bank))
          expect(yield* anHourLater(Confirmations.pending())).toEqual([])
        }).pipe(Effect.provide(Layer.mergeAll(storeAt(db), Breaker.layer(), Logger.layer([]))))
      })
    )
  },
  careless
)
