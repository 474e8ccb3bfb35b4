import { Effect, Layer, Schema } from "effect"
import { Breaker, Classify, IdempotencyStore, Tool, ToolError, Verdict } from "effect-triage"
import { startBank } from "./support/bank.ts"

const program = Effect.gen(function* () {
  // This bank pays, and then drops the connection before it answers.
  const bank = yield* startBank({ fault: () => "commit-then-reset" })

  const refund = Tool.write({
    name: "refund",
    description: "Refund an order",
    parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
    success: Schema.Struct({ receipt: Schema.String }),
    key: ({ orderId }) => orderId, // one refund per order, however often the model asks
    run: (params, { idempotencyKey }) => Classify.tryPromise((signal) => bank.refund(params, idempotencyKey, signal)),
    verify: (_params, { idempotencyKey }) =>
      Classify.tryPromise(() => bank.find(idempotencyKey)).pipe(
        Effect.map((found) => (found ? Verdict.applied(found) : Verdict.absent))
      )
  })

  const ask = refund.call({ orderId: "A-17", cents: 4200 }).pipe(
    Effect.map(({ receipt }) => `refunded: ${receipt}`),
    ToolError.handle({
      TransientError: (error) => Effect.succeed(`not refunded, try later: ${error.code}`),
      PermanentError: (error) => Effect.succeed(`refused: ${error.message}`),
      DangerousError: (error) => Effect.succeed(`held for a person: ${error.writeId}`)
    })
  )

  console.log(yield* ask)
  console.log(yield* ask)
  console.log(`payments made: ${bank.ledger.length}`)
})

await Effect.runPromise(
  program.pipe(Effect.provide(Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory)), Effect.scoped)
)
