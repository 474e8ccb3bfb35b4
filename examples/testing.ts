/** Tests of a read and of a write, with no test runner and no real waiting. */
import assert from "node:assert/strict"
import { Console, Effect, Fiber, Layer, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Breaker, IdempotencyStore, Tool, Toolbox, Verdict } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { FakeRemote, Faults, ScriptedModel, WriteCheck } from "effect-triage/testing"
import { startBank } from "./support/bank.ts"
import { Refund, refundTool } from "./support/shop.ts"

const TestServices = Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory, TestClock.layer())

const retries = Effect.gen(function* () {
  const faults = Faults.script("timeout", "timeout", { status: 429, retryAfter: "9 seconds" })
  const stock = Tool.read({
    name: "stock",
    description: "Count an item",
    parameters: Schema.Struct({ item: Schema.String }),
    success: Schema.Int,
    retry: { jitter: "none" },
    run: () => faults.inject(Effect.succeed(3))
  })

  const call = yield* Effect.forkChild(stock.call({ item: "kettle" }))
  yield* TestClock.adjust("1 minute")
  assert.equal(yield* Fiber.join(call), 3)
  const times = faults.attempts.map(({ at }) => at)
  assert.deepEqual(times, [0, 1000, 3000, 12_000])
})

const refundOptions = {
  name: "refund",
  description: "Refund an order",
  parameters: Refund,
  success: FakeRemote.Receipt,
  key: ({ orderId }: typeof Refund.Type) => orderId
}

const agent = Effect.gen(function* () {
  const remote = FakeRemote.make({ sends: ["reset"] })
  const refund = Tool.write({ ...refundOptions, run: remote.send, verify: remote.verify })

  const ask = { calls: [{ name: "refund", arguments: { orderId: "A-17", cents: 4200 } }] }
  const model = ScriptedModel.make([ask, ask, "Order A-17 is refunded."])
  const outcome = yield* Agent.run({ toolbox: Toolbox.make(refund), prompt: "Refund A-17." }).pipe(
    Effect.provide(model.layer)
  )
  assert.equal(outcome._tag, "Answered")
  assert.equal(yield* remote.count, 1)
})

const soundTool = Effect.gen(function* () {
  const bank = yield* startBank()
  const report = yield* WriteCheck.assert(refundTool(bank), {
    params: (n) => ({ orderId: `A-${n}`, cents: 4200 }),
    count: () => bank.ledger.length,
    lateBy: "5 minutes"
  })
  yield* Console.log(report.text)
}).pipe(Effect.scoped)

const unsoundTool = Effect.gen(function* () {
  const remote = FakeRemote.make()
  const refund = Tool.write({
    ...refundOptions,
    run: remote.send,
    verify: (_params, { idempotencyKey }) =>
      Effect.map(remote.find(idempotencyKey), (found) => (found ? Verdict.applied(found) : Verdict.notApplied))
  })
  const report = yield* WriteCheck.report(refund, {
    params: (n) => ({ orderId: `A-${n}`, cents: 4200 }),
    count: remote.count
  })
  yield* Console.log(report.text)
  assert.equal(report.findings[0]?.option, "verify")
})

await Effect.runPromise(Effect.provide(retries, TestServices))
await Effect.runPromise(Effect.provide(agent, TestServices))
await Effect.runPromise(soundTool)
await Effect.runPromise(unsoundTool)
