/** Exports the spans and metrics of two tool calls over OTLP, and prints what the receiver got. */
import { Effect, Layer, Schema } from "effect"
import { Breaker, IdempotencyStore, Tool, Toolbox } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { FetchHttpClient } from "effect/http"
import { Otlp } from "effect/observability"
import { startOtlpReceiver } from "./support/otlpReceiver.ts"

const bank = FakeRemote.make({ sends: ["rate-limit", "reset"] })

const toolbox = Toolbox.make(
  Tool.write({
    name: "refund",
    description: "Refund an order",
    parameters: Schema.Struct({ orderId: Schema.String }),
    success: FakeRemote.Receipt,
    key: ({ orderId }) => orderId,
    resend: "not-applied",
    retry: { base: "50 millis" },
    run: bank.send,
    verify: bank.verify
  })
)

const calls = toolbox.executeAll([
  { id: "call_1", name: "refund", arguments: { orderId: "A-17" } },
  { id: "call_2", name: "refund", arguments: { orderId: "A-17" } }
])

const program = Effect.gen(function* () {
  const collector = yield* startOtlpReceiver

  const telemetry = Otlp.layerJson({ baseUrl: collector.url, resource: { serviceName: "refund-agent" } }).pipe(
    Layer.provide(FetchHttpClient.layer)
  )
  yield* Effect.provide(calls, Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory, telemetry))

  for (const { name, attributes, events } of collector.spans()) console.log(name, attributes, events)
  console.log(collector.metrics())
})

await Effect.runPromise(Effect.scoped(program))
