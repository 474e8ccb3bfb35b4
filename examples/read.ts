/** The simplest use of the library: a read with retries and a breaker, and its test. */
import assert from "node:assert/strict"
import { Context, Effect, Fiber, Layer, Schema } from "effect"
import { Breaker, Classify, Tool, ToolError } from "effect-triage"
import { TestClock } from "effect/testing"

class Shop extends Context.Service<Shop, (orderId: string) => Effect.Effect<string, ToolError.Classified>>()("Shop") {}

const orderStatus = Tool.read({
  name: "order_status",
  description: "The status of an order",
  parameters: Schema.Struct({ orderId: Schema.String }), // or zod, Valibot, ArkType
  success: Schema.String,
  run: ({ orderId }) => Shop.use((findStatus) => findStatus(orderId))
})

const reply = ToolError.handle(orderStatus.call({ orderId: "A-17" }), {
  TransientError: () => Effect.succeed("The shop is busy. Try again later."), // yellow: the retries ran out
  PermanentError: (error) => Effect.succeed(error.message), // orange: retrying cannot help
  DangerousError: () => Effect.succeed("We are checking.") // red: only a write can fail this way
})

let requests = 0
const busyTwice = Layer.succeed(Shop, () =>
  ++requests <= 2 ? Effect.fail(Classify.error({ status: 503 })) : Effect.succeed("shipped")
)

const test = Effect.gen(function* () {
  const call = yield* Effect.forkChild(reply)
  yield* TestClock.adjust("1 minute") // the backoff passes at once
  assert.deepEqual([yield* Fiber.join(call), requests], ["shipped", 3])
})

await Effect.runPromise(Effect.provide(test, [busyTwice, Breaker.layer(), TestClock.layer()]))
console.log("passed")
