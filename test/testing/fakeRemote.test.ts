import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Breaker, IdempotencyStore, Tool, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"

const key = { idempotencyKey: "k" }

/** How a request ends within a second, on the test's clock. */
const outcome = Effect.fnUntraced(function* <A>(request: Effect.Effect<A, { readonly code: string }>) {
  const ended = Effect.catch(request, (error) => Effect.succeed(error.code))
  const fiber = yield* Effect.forkChild(Effect.timeoutOrElse(ended, { duration: 1000, orElse: () => Effect.undefined }))
  yield* TestClock.adjust(1000)
  return yield* Fiber.join(fiber)
})

it.effect.each([
  { fault: "none", answer: { receipt: "R-1" }, effects: 1 },
  { fault: "lose-request", answer: undefined, effects: 0 },
  { fault: "lose-reply", answer: undefined, effects: 1 },
  { fault: "reset", answer: "network", effects: 1 },
  { fault: "fail", answer: "server_error", effects: 0 },
  { fault: "rate-limit", answer: "rate_limited", effects: 0 },
  { fault: "reject", answer: "business_reject", effects: 0 }
] as const)("$fault answers $answer and leaves $effects effects", ({ fault, answer, effects }) =>
  Effect.gen(function* () {
    const remote = FakeRemote.make({ sends: [fault] })
    expect(yield* outcome(remote.send("pay", key))).toEqual(answer)
    yield* TestClock.adjust("1 day")
    expect(yield* remote.count).toBe(effects)
    expect(remote.sends).toEqual([{ at: 0, fault, params: "pay", idempotencyKey: "k" }])
  })
)

it.effect("a late commit lands after its caller has gone, and shows only after the lag", () =>
  Effect.gen(function* () {
    const remote = FakeRemote.make({ sends: ["commit-late"], lateBy: 5000, lag: 2000 })
    yield* outcome(remote.send("pay", key))
    yield* TestClock.setTime(4999)
    expect(yield* remote.count).toBe(0)
    yield* TestClock.setTime(6999)
    expect(yield* remote.ledger).toEqual([{ at: 5000, params: "pay", idempotencyKey: "k", receipt: "R-1" }])
    expect(yield* remote.verify("pay", key)).toEqual(Verdict.absent)
    yield* TestClock.setTime(7000)
    expect(yield* remote.verify("pay", key)).toEqual(Verdict.applied({ receipt: "R-1" }))
  })
)

it.effect("late commits land in order of time, whatever the order they were sent in", () =>
  Effect.gen(function* () {
    const delays = [9000, 2000]
    const remote = FakeRemote.make({ sends: () => "commit-late", lateBy: () => delays.shift() ?? 0 })
    yield* outcome(remote.send("slow", key))
    yield* outcome(remote.send("quick", key))
    yield* TestClock.adjust("1 minute")
    expect((yield* remote.ledger).map(({ params }) => params)).toEqual(["quick", "slow"])
  })
)

it.effect("a repeated key lands again, unless keys are honoured", () =>
  Effect.gen(function* () {
    const twice = (remote: FakeRemote.FakeRemote) => Effect.replicateEffect(remote.send("pay", key), 2)
    expect(yield* twice(FakeRemote.make())).toEqual([{ receipt: "R-1" }, { receipt: "R-2" }])
    const careful = FakeRemote.make({ honoursKeys: true, sends: ["none", "reject"] })
    expect(yield* twice(careful)).toEqual([{ receipt: "R-1" }, { receipt: "R-1" }])
    expect(yield* careful.count).toBe(1)
  })
)

it.effect("a remote that honours keys repeats a rejection to the same key only", () =>
  Effect.gen(function* () {
    const remote = FakeRemote.make({ honoursKeys: true, sends: ["reject"] })
    expect(yield* outcome(remote.send("pay", key))).toBe("business_reject")
    expect(yield* outcome(remote.send("pay", key))).toBe("business_reject")
    expect(yield* remote.send("pay", { idempotencyKey: "other" })).toEqual({ receipt: "R-1" })
  })
)

it.effect("cancel stops a write that is on its way, and finds one that has landed but does not show", () =>
  Effect.gen(function* () {
    const remote = FakeRemote.make({ sends: ["commit-late"], lag: "1 hour" })
    yield* outcome(remote.send("pay", key))
    expect(yield* remote.cancel("pay", key)).toEqual(Verdict.notApplied)
    yield* TestClock.adjust("1 day")
    expect(yield* remote.count).toBe(0)
    const receipt = yield* remote.send("pay", { idempotencyKey: "other" })
    expect(yield* remote.cancel("pay", { idempotencyKey: "other" })).toEqual(Verdict.applied(receipt))
  })
)

it.effect("is a write tool's run and verify as it stands", () =>
  Effect.gen(function* () {
    const remote = FakeRemote.make({ sends: ["lose-reply"], queries: ["fail", "hang"] })
    const refund = Tool.write({
      name: "refund",
      description: "Refund an order",
      parameters: Schema.Struct({ orderId: Schema.String }),
      success: FakeRemote.Receipt,
      timeout: "1 second",
      key: ({ orderId }) => orderId,
      run: remote.send,
      verify: remote.verify
    })
    const call = yield* Effect.forkChild(refund.call({ orderId: "A-17" }))
    yield* TestClock.adjust("1 minute")
    expect(yield* Fiber.join(call)).toEqual({ receipt: "R-1" })
    expect(remote.queries.map(({ fault }) => fault)).toEqual(["fail", "hang", "none"])
    expect(yield* remote.count).toBe(1)
  }).pipe(Effect.provide(Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory)))
)

it.effect("random faults repeat for a seed", () =>
  Effect.gen(function* () {
    const draw = (seed: number) => {
      const remote = FakeRemote.make({ sends: { seed, rates: { reset: 0.3, fail: 0.3 } } })
      const sent = Effect.replicateEffect(Effect.ignore(remote.send("pay", key)), 50)
      return Effect.map(sent, () => remote.sends.map(({ fault }) => fault))
    }
    expect(new Set(yield* draw(1))).toEqual(new Set(["none", "reset", "fail"]))
    expect(yield* draw(1)).toEqual(yield* draw(1))
    expect(yield* draw(1)).not.toEqual(yield* draw(2))
  })
)

it.each<[FakeRemote.Options, string]>([
  [{ sends: ["lost" as never] }, "sends must be among none, lose-request"],
  [{ sends: "lose-reply" as never }, "sends must be a list of faults"],
  [{ queries: { seed: 1, rates: { fail: 2 } } }, "queries.rates must be at most 1"],
  [{ lateBy: -1 }, "lateBy must be a finite duration"]
])("an option that makes no sense throws, naming it (%#)", (options, message) => {
  expect(() => FakeRemote.make(options)).toThrow(message)
})
