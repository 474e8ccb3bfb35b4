import { once } from "node:events"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Confirmations, Verdict } from "effect-triage"
import { startBank } from "../../examples/support/bank.ts"
import { anHourLater, ordersUpTo } from "../crash/support.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import type { Race } from "./racer.ts"
import { signed, startProcess, used } from "./support.ts"

const startRacer = Effect.map(startProcess("racer.ts"), (child) => ({
  race: (job: Race) =>
    Effect.promise(async () => {
      let ends: Record<string, number> | undefined
      const closed = once(child, "close")
      child.once("message", (message: Record<string, number>) => (ends = message)).send(job)
      await closed
      return ends
    }),
  kill: () => child.kill("SIGKILL")
}))

const startFour = Effect.replicateEffect(startRacer, 4, { concurrency: 4 })

describeOnBoth("four processes that race refunds for one total", ({ dialect, fresh }) => {
  const orders = ordersUpTo(dialect === "pg" ? 2000 : 200)
  const payments = 0.3 * orders.length
  const max = 100 * payments
  const shareOf = (racer: number) => orders.filter((_, n) => n % 4 === racer % 4)

  it.live(
    "reach the limit exactly, though two ask for some refunds",
    () =>
      Effect.gen(function* () {
        const [db, bank, racers] = [yield* Effect.promise(fresh), yield* startBank(), yield* startFour]
        const job = (n: number) => ({
          db,
          bank: bank.url,
          max,
          orders: [...shareOf(n + (n % 2)).slice(0, 10), ...shareOf(n)]
        })
        const ends = yield* Effect.forEach(racers, ({ race }, n) => race(job(n)), { concurrency: 4 })

        expect(new Set(ends.flatMap((counts) => Object.keys(counts!)))).toEqual(new Set(["ok", "limit_exceeded"]))
        expect([bank.ledger.length, new Set(bank.ledger.map(({ orderId }) => orderId)).size]).toEqual([
          payments,
          payments
        ])
        expect(yield* Effect.provide(used, storeAt(db))).toEqual([max])
      }),
    180_000
  )

  if (dialect !== "pg") return

  it.live(
    "stay within the limit when two are killed, and lose no room once the doubts are settled",
    () =>
      Effect.gen(function* () {
        const [db, racers] = [yield* Effect.promise(fresh), yield* startFour]
        // The bank kills each of the first two racers as its request arrives. It pays one, and loses the other.
        const fatal = [shareOf(0)[40], shareOf(1)[80]]
        const bank = yield* startBank({
          fault: ({ orderId }) => {
            const victim = fatal.indexOf(orderId)
            if (victim < 0) return undefined
            racers[victim]!.kill()
            return victim === 0 ? "commit-then-hang" : "never-arrives"
          }
        })
        const job = { db, bank: bank.url, max }
        const ends = yield* Effect.forEach(racers, ({ race }, n) => race({ ...job, orders: shareOf(n) }), {
          concurrency: 4
        })
        expect(ends.map((counts) => counts === undefined)).toEqual([true, true, false, false])
        const leftOver = [0, 1].flatMap((n) => shareOf(n).slice(150))
        expect(yield* (yield* startRacer).race({ ...job, orders: leftOver })).toHaveProperty("limit_exceeded")
        expect(bank.ledger.length).toBeLessThan(payments)

        const settleByTheLedger = Effect.gen(function* () {
          expect(yield* used).toEqual([max])
          for (const write of yield* Confirmations.pending({ limit: 1000 })) {
            const payment = bank.ledger.find(({ key }) => key === write.idempotencyKey)
            yield* Confirmations.resolve(write, payment ? Verdict.applied(payment) : Verdict.notApplied, signed)
          }
          expect(yield* used).toEqual([100 * bank.ledger.length])
        })
        yield* anHourLater(Effect.provide(settleByTheLedger, storeAt(db)))
      }),
    180_000
  )
})
