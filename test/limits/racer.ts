/** A process that asks for every refund of a list, under one spending limit, and says how many ended in each way. */
import { once } from "node:events"
import { Array, Effect, Layer, Record, Schedule, Schema } from "effect"
import { Breaker, Classify, Tool } from "effect-triage"
import { bankClient } from "../../examples/support/bank.ts"
import { storeAt } from "../fixtures/sqlClient.ts"

export interface Race {
  readonly db: string
  readonly bank: string
  readonly max: number
  readonly orders: ReadonlyArray<string>
}

process.on("disconnect", () => process.exit(1))
process.send!("ready")
const [{ db, bank, max, orders }] = (await once(process, "message")) as [Race]

const client = bankClient(bank)
const refund = Tool.write({
  name: "refund",
  description: "Refund an order",
  parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
  success: Schema.Struct({ receipt: Schema.String }),
  key: ({ orderId }) => orderId,
  spendingLimits: [{ name: "goodwill", max, window: "24 hours", amount: ({ cents }) => cents }],
  run: (params, { idempotencyKey }) => Classify.tryPromise((signal) => client.refund(params, idempotencyKey, signal))
})

const pay = (orderId: string) =>
  refund.call({ orderId, cents: 100 }).pipe(
    // On a busy machine the store can take longer than a claim waits.
    Effect.retry({ while: ({ code }) => code === "store_unavailable", schedule: Schedule.recurs(5) }),
    Effect.match({ onSuccess: () => "ok", onFailure: ({ code }): string => code })
  )

const ends = await Effect.forEach(orders, pay, { concurrency: 16 }).pipe(
  Effect.provide(Layer.merge(storeAt(db), Breaker.layer())),
  Effect.runPromise
)
process.send!(
  Record.map(Array.groupBy(ends, String), ({ length }) => length),
  () => process.exit(0)
)
