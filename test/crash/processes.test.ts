import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Breaker, Confirmations } from "effect-triage"
import { startBank } from "../../examples/support/bank.ts"
import { refundTool } from "../fixtures/refund.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import type { Point } from "./support.ts"
import { anHourLater, ordersUpTo, receiptsOf, startWorker } from "./support.ts"

const deaths: ReadonlyArray<{ dieAt: Point; landed: number; inDoubt: boolean }> = [
  { dieAt: "before the claim", landed: 0, inDoubt: false },
  { dieAt: "after the claim", landed: 0, inDoubt: true },
  { dieAt: "after the send", landed: 1, inDoubt: true },
  { dieAt: "before the result is stored", landed: 1, inDoubt: true },
  { dieAt: "after the result is stored", landed: 1, inDoubt: false }
]

describeOnBoth("real processes, and a bank that ignores keys,", ({ fresh }) => {
  it.live.each(deaths)("pay once and hide nothing after a SIGKILL $dieAt", ({ dieAt, landed, inDoubt }) =>
    Effect.gen(function* () {
      const db = yield* Effect.promise(fresh)
      const worker = yield* startWorker
      const bank = yield* startBank({
        fault: ({ orderId }, nth) => {
          if (dieAt !== "after the send" || orderId !== "fatal" || nth > 1) return undefined
          worker.kill()
          return "commit-then-hang"
        }
      })
      const ending = yield* worker.work({ db, bank: bank.url, orders: ["earlier", "fatal"], dieAt })
      expect(ending.signal).toBe("SIGKILL")
      expect(bank.paymentsFor("fatal")).toBe(landed)

      const afterRestart = Effect.gen(function* () {
        const refund = (orderId: string, verifies: boolean) =>
          refundTool(bank, { verifies }).call({ orderId, cents: 100 })
        expect((yield* Confirmations.pending()).map(({ key }) => key)).toEqual(inDoubt ? ["fatal"] : [])
        if (inDoubt) {
          expect((yield* Effect.flip(refund("fatal", false)))._tag).toBe("DangerousError")
          expect(bank.paymentsFor("fatal")).toBe(landed)
        }
        expect(yield* refund("earlier", false)).toEqual({ receipt: "R-1" })
        expect(yield* refund("fatal", inDoubt)).toEqual({ receipt: "R-2" })
        expect(yield* Confirmations.pending()).toEqual([])
      })
      yield* anHourLater(Effect.provide(afterRestart, Layer.merge(storeAt(db), Breaker.layer())))
      expect(bank.ledger.map(({ orderId }) => orderId)).toEqual(["earlier", "fatal"])
    })
  )

  it.live(
    "commit each of 1,000 writes once when four start on an empty database and race",
    () =>
      Effect.gen(function* () {
        const db = yield* Effect.promise(fresh)
        const bank = yield* startBank()
        const workers = yield* Effect.replicateEffect(startWorker, 4, { concurrency: 4 })
        const job = { db, bank: bank.url, orders: ordersUpTo(1000), concurrency: 16 }
        const endings = yield* Effect.forEach(workers, ({ work }) => work(job), { concurrency: 4 })

        expect(bank.ledger.map(({ orderId }) => orderId).toSorted()).toEqual(job.orders.toSorted())
        for (const ending of endings) expect(ending).toEqual({ code: 0, signal: null, receipts: receiptsOf(bank) })
      }),
    180_000
  )
})
