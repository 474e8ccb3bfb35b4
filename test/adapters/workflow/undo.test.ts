import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { TestClock } from "effect/testing"
import { DurableClock, Workflow } from "effect/workflow"
import { Approvals, Confirmations, IdempotencyStore, Reconciler, Tool, TransientError, Verdict } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { A, firstNote, Flow, listedTools, nap, refusal, run, shopWith as shopAlone, thenFail } from "./flow.ts"
import { begin, decide, inMemory, tenSeconds, withStore } from "./memory.ts"
import { Failure, Order, orders, stepOptions } from "./program.ts"
import type { Fault } from "./shop.ts"

const order = { shop: "shop-1", orderId: "A" }

const refused = { code: "business_reject" }

const shopWith = (faults: Record<string, Fault> = {}) => {
  const { shop, write, options } = shopAlone(faults)
  return { shop, write, options, provide: Effect.provide(Layer.provideMerge(orders(shop.remote), inMemory)) }
}

const listed = Effect.map(Confirmations.pending(), (writes) => writes.map(({ tool, params }) => ({ tool, params })))

describe("when a workflow fails", () => {
  it.effect("its steps are undone once, last first, and their writes replay to nobody else", () => {
    const { shop, write, provide } = shopWith({ ship: "refuse" })
    return Effect.gen(function* () {
      const { ending } = yield* begin(Order, order)
      yield* begin(Order, order)
      expect([yield* ending, shop.stepsOf("A")]).toMatchObject([refused, ["reserve", "charge", "refund", "release"]])
      const again = yield* Effect.flip(Tool.withScope(write("charge").call(A), "shop-1"))
      expect(again.code).toBe("key_conflict")
    }).pipe(provide)
  })

  it.effect("a write that another caller made is left alone", () => {
    const { shop, write, provide } = shopWith({ ship: "refuse" })
    return Effect.gen(function* () {
      const charge = Tool.withScope(write("charge").call(A), "shop-1")
      yield* charge
      yield* begin(Order, order)
      expect([shop.stepsOf("A"), yield* charge]).toEqual([["charge", "reserve", "release"], { receipt: "charge-A" }])
    }).pipe(provide)
  })

  it.effect("a step that a sibling cut short is settled first, and then undone", () => {
    const { shop, write, provide } = shopWith({ charge: "hang" })
    return Effect.gen(function* () {
      const charge = Durable.call(write("charge"), A, { undo: () => write("refund").call(A) })
      const { ending } = yield* run(Effect.all([charge, thenFail(Effect.sleep(100))], { concurrency: 2 }))
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["waiting", ["charge"]])
      yield* decide(Verdict.applied({ receipt: "by hand" }))
      expect([yield* ending, shop.stepsOf("A")]).toMatchObject([refused, ["charge", "refund"]])
    }).pipe(provide)
  })

  it.effect("a step that was cut short before it sent is not undone", () => {
    const { shop, write, provide } = shopWith()
    return Effect.gen(function* () {
      const slow = Tool.write({ ...stepOptions(shop.remote, "charge"), check: () => Effect.sleep(1000) })
      const charge = Durable.call(slow, A, { undo: () => write("refund").call(A) })
      const { ending } = yield* run(Effect.all([charge, thenFail(Effect.sleep(100))], { concurrency: 2 }))
      expect([yield* ending, shop.requests, yield* listed]).toMatchObject([refused, [], []])
    }).pipe(provide)
  })

  it.effect("an interrupt undoes its steps too, and the undo gets the step's result", () => {
    const { shop, write, provide } = shopWith()
    return Effect.gen(function* () {
      const charge = Durable.call(write("charge"), A, {
        undo: ({ receipt }) => write("refund").call({ orderId: receipt })
      })
      const { id, ending } = yield* run(Effect.andThen(charge, DurableClock.sleep({ name: "day", duration: "1 day" })))
      expect(shop.stepsOf("charge-A")).toEqual([])
      yield* Effect.andThen(Flow.interrupt(id), tenSeconds)
      expect([yield* ending, shop.stepsOf("charge-A")]).toEqual(["interrupted", ["refund"]])
    }).pipe(provide)
  })
})

it.effect("a runner that shuts down undoes nothing", () =>
  Effect.gen(function* () {
    const { shop, provide } = shopWith({ charge: "lose-reply" })
    yield* provide(begin(Order, order))
    expect(shop.stepsOf("A")).toEqual(["reserve", "charge"])
  })
)

describe("an undo", () => {
  const all = ["reserve", "charge", "refund", "release"]

  it.effect("is retried while it is yellow", () => {
    const faults: Record<string, Fault> = { ship: "refuse", refund: "busy" }
    const { shop, provide } = shopWith(faults)
    return Effect.gen(function* () {
      const { ending } = yield* begin(Order, order)
      yield* TestClock.adjust("10 minutes")
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["waiting", ["reserve", "charge"]])
      delete faults["refund"]
      yield* TestClock.adjust("2 minutes")
      expect([yield* ending, shop.stepsOf("A")]).toMatchObject([refused, all])
    }).pipe(provide)
  })

  const doubts = [
    ["lose-reply", Verdict.applied(undefined)],
    ["lose-request", Verdict.notApplied]
  ] as const
  for (const [fault, verdict] of doubts) {
    it.effect(`in doubt is listed like any write, and made once in all (${fault})`, () => {
      const { shop, provide } = shopWith({ ship: "refuse", "refund 1": fault })
      return Effect.gen(function* () {
        const { ending } = yield* begin(Order, order)
        expect([yield* ending, yield* listed]).toEqual(["waiting", [{ tool: "refund", params: A }]])
        yield* decide(verdict)
        expect([yield* ending, shop.stepsOf("A"), yield* listed]).toMatchObject([refused, all, []])
      }).pipe(provide)
    })
  }

  it.effect("that is refused is listed for a person, and the earlier steps are still undone", () => {
    const { shop, provide } = shopWith({ ship: "refuse", refund: "refuse" })
    return Effect.gen(function* () {
      const { ending } = yield* begin(Order, order)
      expect([yield* ending, shop.stepsOf("A")]).toMatchObject([refused, ["reserve", "charge", "release"]])
      expect(yield* listed).toEqual([{ tool: "refund", params: A }])
    }).pipe(provide)
  })

  it.effect("that its own check refuses stays listed, though verify knows that it was never sent", () => {
    const { shop, write, provide } = shopWith()
    return Effect.gen(function* () {
      const refund = Tool.write({ ...stepOptions(shop.remote, "refund"), check: () => Effect.fail(refusal) })
      yield* Layer.build(Reconciler.layer({ tools: [refund] }))
      yield* run(thenFail(Durable.call(write("charge"), A, { undo: () => refund.call(A) })))
      yield* TestClock.adjust("10 minutes")
      expect(yield* listed).toEqual([{ tool: "refund", params: A }])
    }).pipe(provide)
  })

  it.effect("that throws lists the write that still stands", () => {
    const { write, provide } = shopWith()
    return Effect.gen(function* () {
      const { ending } = yield* run(
        thenFail(Durable.call(write("charge"), A, { undo: () => JSON.parse("{") as never }))
      )
      expect([yield* ending, yield* listed]).toMatchObject([refused, [{ tool: "charge" }]])
    }).pipe(provide)
  })

  for (const [how, steps, left] of [
    ["granted", ["charge", "refund"], []],
    ["left to expire", ["charge"], [{ tool: "refund" }]]
  ] as const) {
    it.effect(`waits for its approval, which is ${how}`, () => {
      const { shop, write, provide } = shopWith()
      return Effect.gen(function* () {
        const refund = Tool.write({ ...stepOptions(shop.remote, "refund"), needsApproval: true })
        const { ending } = yield* run(thenFail(Durable.call(write("charge"), A, { undo: () => refund.call(A) })))
        const [request] = yield* Approvals.pending()
        if (how === "granted") yield* Approvals.grant(request!.approvalId, { by: "finance" })
        yield* how === "granted" ? tenSeconds : TestClock.adjust("20 minutes")
        expect([yield* ending, shop.stepsOf("A"), yield* listed]).toMatchObject([refused, steps, left])
      }).pipe(provide)
    })
  }
})

describe("an undo whose write had been made already", () => {
  for (const [what, refundOf] of [
    ["the same parameters", () => ({ ...A, cents: 5 })],
    ["other parameters", (n: number) => ({ ...A, cents: n })]
  ] as const) {
    it.effect(`for another occurrence, with ${what}, lists the charge that still stands`, () => {
      const { shop, options, provide } = shopWith()
      return Effect.gen(function* () {
        const charge = Tool.write({ ...options("charge"), maxOccurrences: 2 })
        const parameters = Schema.Struct({ orderId: Schema.String, cents: Schema.Int })
        const refund = Tool.write({ ...options("refund"), parameters })
        const step = (n: number) => Durable.call(charge.occurrence(n), A, { undo: () => refund.call(refundOf(n)) })
        const { ending } = yield* run(thenFail(Effect.all([step(1), step(2), nap()])))
        expect([yield* ending, shop.stepsOf("A")]).toMatchObject([refused, ["charge", "charge", "refund"]])
        expect((yield* Confirmations.pending()).map(({ tool, occurrence }) => [tool, occurrence])).toEqual([
          ["charge", undefined]
        ])
        expect(yield* firstNote).toContain("could not undo charge, which still stands")
      }).pipe(provide)
    })
  }

  it.effect("by another caller lists the charge", () => {
    const { write, provide } = shopWith()
    return Effect.gen(function* () {
      yield* write("refund").call(A)
      yield* run(thenFail(Durable.call(write("charge"), A, { undo: () => write("refund").call(A) })))
      expect(yield* listedTools).toEqual(["charge"])
    }).pipe(provide)
  })

  it.effect("for a step that asked for the same write is done", () => {
    const { shop, write, provide } = shopWith()
    return Effect.gen(function* () {
      const step = Durable.call(write("charge"), A, { undo: () => write("refund").call(A) })
      yield* run(thenFail(Effect.all([step, step])))
      expect([shop.stepsOf("A"), yield* listedTools]).toEqual([["charge", "refund"], []])
    }).pipe(provide)
  })
})

it.effect("a charge that another execution was given is listed for a person, and not undone", () => {
  const { shop, write, provide } = shopWith()
  const Second = Workflow.make("Second", { payload: {}, error: Failure, idempotencyKey: () => "" })
  return Effect.gen(function* () {
    const charge = Durable.call(write("charge"), A, { undo: () => write("refund").call(A) })
    const first = yield* run(thenFail(Effect.andThen(charge, Effect.sleep("1 minute"))))
    yield* Layer.build(Second.toLayer(() => Effect.asVoid(Effect.andThen(charge, Durable.call(write("ship"), A)))))
    yield* begin(Second, {})
    yield* TestClock.adjust("1 minute")
    expect([yield* first.ending, shop.stepsOf("A"), yield* listedTools]).toMatchObject([
      refused,
      ["charge", "ship"],
      ["charge"]
    ])
    expect(yield* firstNote).toMatch(/The execution Second\/\w+ was given its result/)
  }).pipe(provide)
})

it.effect("an undo that fails after its step's record was pruned is still listed", () => {
  const { write, provide } = shopWith()
  return Effect.gen(function* () {
    const charge = Durable.call(write("charge"), A, { undo: () => Effect.fail(refusal) })
    yield* run(thenFail(Effect.andThen(charge, Effect.sleep("1 minute"))))
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Number.MAX_SAFE_INTEGER))
    yield* TestClock.adjust("1 minute")
    expect(yield* listedTools).toEqual(["workflow step charge"])
  }).pipe(provide)
})

describe("if the store was down as a step's success was recorded", () => {
  const cases = [
    ["finds the write, and makes the undo", undefined, ["charge", "refund"], []],
    ["denies the write, and lists it", () => Effect.succeed(Verdict.notApplied), ["charge"], ["charge"]]
  ] as const
  for (const [what, verify, steps, left] of cases) {
    it.effect(`the undo asks verify, which ${what}`, () => {
      const { shop, write, options } = shopAlone()
      let isDown = true
      const down = Effect.fail(new TransientError({ code: "store_unavailable", message: "Down." }))
      const store = withStore(({ compareAndSet }) => ({
        compareAndSet: (version, record) => (isDown ? down : compareAndSet(version, record))
      }))
      return Effect.gen(function* () {
        const charge = Tool.write({ ...options("charge"), ...(verify && { verify }) })
        const step = Durable.call(charge, A, { undo: () => write("refund").call(A) })
        const { ending } = yield* run(
          thenFail(
            Effect.tap(
              step,
              Effect.sync(() => (isDown = false))
            )
          )
        )
        yield* TestClock.adjust("1 minute")
        expect([yield* ending, shop.stepsOf("A"), yield* listedTools]).toMatchObject([refused, steps, left])
      }).pipe(Effect.provide(store))
    })
  }
})
