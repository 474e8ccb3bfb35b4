/** The last scene: a model that refunds order after order, against a bank of its own that pays every request. */
import { Effect, Schema } from "effect"
import { Classify, Tool, Toolbox, Writes } from "effect-triage"
import { startBank } from "../support/bank.ts"
import { dollars, sumOf } from "./comparison.ts"
import { askerOf, note, say, scene } from "./timeline.ts"

export const playRunaway = Effect.gen(function* () {
  const bank = yield* startBank({
    fault: ({ orderId }) => {
      note("bank", `pays ${orderId}`)
      return undefined
    }
  })
  const goodwill = Tool.write({
    name: "goodwill_refund",
    description: "Refund an order as a gesture of goodwill",
    parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
    success: Schema.Struct({ receipt: Schema.String }),
    key: ({ orderId }) => orderId,
    spendingLimits: [{ name: "goodwill", max: 30_000, window: "24 hours", amount: ({ cents }) => cents }],
    run: (params, { idempotencyKey }) => Classify.tryPromise((signal) => bank.refund(params, idempotencyKey, signal))
  })
  const ask = askerOf(Toolbox.make(goodwill))

  yield* scene("8. Orange: a model refunds order after order, and a limit of $300.00 a day stops it.")
  for (let order = 1; order <= 1000; order++) {
    const { status } = yield* ask("goodwill_refund", { orderId: `C-${order}`, cents: 10_000 })
    if (status !== "ok") break
  }
  for (const { name, used, max } of yield* Writes.spending()) {
    yield* say("person", `sees that the limit ${name} has used ${dollars(used)} of ${dollars(max)}`)
  }
  yield* say("bank", `its ledger has ${bank.ledger.length} payments, of ${sumOf(bank.ledger)} in all`)
})
