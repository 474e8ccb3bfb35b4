/** A reconciler settles what it can in the background, and posts to a chat webhook when a write needs a person. */
import { json } from "node:stream/consumers"
import { Deferred, Effect, Layer, Schema } from "effect"
import { Breaker, Classify, IdempotencyStore, Reconciler, Tool, Verdict } from "effect-triage"
import { FetchHttpClient, HttpBody, HttpClient, HttpClientResponse } from "effect/http"
import { startBank } from "./support/bank.ts"
import { reply, serve } from "./support/loopback.ts"

const program = Effect.gen(function* () {
  const bank = yield* startBank({ fault: () => "commit-then-reset", statusIsDown: () => true })
  const posted = yield* Deferred.make<unknown>()
  const webhook = yield* serve(async (request, response) => {
    const message = await json(request)
    reply(response, 200, {})
    Deferred.doneUnsafe(posted, Effect.succeed(message))
  })

  const refund = Tool.write({
    name: "refund",
    description: "Refund an order",
    parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
    success: Schema.Struct({ receipt: Schema.String }),
    key: ({ orderId }) => orderId,
    verifyFor: 0,
    run: (params, { idempotencyKey }) => Classify.tryPromise((signal) => bank.refund(params, idempotencyKey, signal)),
    verify: (_params, { idempotencyKey }) =>
      Classify.tryPromise((signal) => bank.find(idempotencyKey, signal)).pipe(
        Effect.map((found) => (found ? Verdict.applied(found) : Verdict.absent))
      )
  })

  const reconciler = Reconciler.layer({
    tools: [refund],
    interval: "100 millis",
    notifyAfter: "300 millis",
    onNeedsPerson: (write) =>
      HttpClient.post(webhook, {
        body: HttpBody.jsonUnsafe({ text: `A ${write.tool} needs a person: effect-triage show ${write.writeId}` })
      }).pipe(Effect.flatMap(HttpClientResponse.filterStatusOk))
  })

  yield* Layer.build(reconciler)
  const error = yield* Effect.flip(refund.call({ orderId: "A-17", cents: 4200 }))
  console.log("The caller got", error._tag)
  console.log("The chat got", yield* Effect.timeout(Deferred.await(posted), "10 seconds"))
})

const services = Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory, FetchHttpClient.layer)

await Effect.runPromise(program.pipe(Effect.scoped, Effect.provide(services)))
