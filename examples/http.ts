/** A write and its status query through Effect's HttpClient, against a bank that loses its first reply. */
import { Effect, Layer, Schema } from "effect"
import { Breaker, IdempotencyStore, Tool, Verdict } from "effect-triage"
import { Http } from "effect-triage/http"
import { FetchHttpClient, HttpBody, HttpClient, HttpClientRequest } from "effect/http"
import { startBank } from "./support/bank.ts"

const Receipt = Schema.Struct({ receipt: Schema.String })

const program = Effect.gen(function* () {
  const bank = yield* startBank({ fault: (_, nth) => (nth === 1 ? "commit-then-reset" : undefined) })

  const http = (yield* Http.client).pipe(HttpClient.mapRequest(HttpClientRequest.prependUrl(bank.url)))

  const refund = Tool.write({
    name: "refund",
    description: "Refund an order",
    parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
    success: Receipt,
    key: ({ orderId }) => orderId,
    // The request carries the Idempotency-Key header.
    run: (params) =>
      http.post("/refunds", { body: HttpBody.jsonUnsafe(params) }).pipe(Effect.flatMap(Http.json(Receipt))),
    verify: (_params, { idempotencyKey }) =>
      http.get(`/refunds/${idempotencyKey}`).pipe(
        Effect.flatMap(Http.json(Receipt)),
        Effect.map(Verdict.applied),
        Effect.catchIf(
          (error) => error.code === "not_found",
          () => Effect.succeed(Verdict.absent)
        )
      )
  })

  console.log("refunded:", yield* refund.call({ orderId: "A-17", cents: 4200 }))
  console.log("the bank's ledger:", bank.ledger)

  const { _tag, code, applied, message } = yield* Effect.flip(http.get("/refunds/unknown"))
  console.log("a failed request:", { _tag, code, applied, message })
})

const services = Layer.mergeAll(FetchHttpClient.layer, Breaker.layer(), IdempotencyStore.layerMemory)

await Effect.runPromise(program.pipe(Effect.provide(services), Effect.scoped))
