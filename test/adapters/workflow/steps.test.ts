import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, Confirmations, PermanentError, Tool, TransientError, Verdict } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { numbered } from "./fleet.ts"
import { nap, run } from "./flow.ts"
import { begin, decide, inMemory, tenSeconds, withNoRoomToPark, withStore } from "./memory.ts"
import { Order, orders, Payout, stepOptions } from "./program.ts"
import type { Fault } from "./shop.ts"
import { makeShop } from "./shop.ts"

const order = { shop: "shop-1", orderId: "A" }

const shopWith = (faults: Record<string, Fault> = {}) => {
  const shop = makeShop(({ step }, nth) => faults[`${step} ${nth}`] ?? faults[step])
  return { shop, provide: Effect.provide(Layer.provideMerge(orders(shop.remote), inMemory)) }
}

describe("a step in doubt", () => {
  it.effect("parks, undoes nothing, and goes on within 10 seconds of a decision", () => {
    const { shop, provide } = shopWith({ "charge 1": "lose-reply" })
    return Effect.gen(function* () {
      const { ending } = yield* begin(Order, order)
      yield* TestClock.adjust("20 minutes")
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["waiting", ["reserve", "charge"]])
      yield* decide(Verdict.applied({ receipt: "by hand" }))
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["ship-A", ["reserve", "charge", "ship"]])
    }).pipe(provide)
  })

  it.effect("is sent again once it is ruled out", () => {
    const { shop, provide } = shopWith({ "charge 1": "lose-request" })
    return Effect.gen(function* () {
      const { ending } = yield* begin(Order, order)
      yield* decide(Verdict.notApplied)
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["ship-A", ["reserve", "charge", "ship"]])
    }).pipe(provide)
  })

  it.effect("is settled by its own verify, with no reconciler and no person", () => {
    const { shop, provide } = shopWith({ "charge 1": "lose-reply" })
    return Effect.gen(function* () {
      const { ending } = yield* begin(Order, order)
      shop.answerQueries()
      yield* tenSeconds
      expect(yield* ending).toBe("ship-A")
    }).pipe(provide)
  })

  it.effect("asks for the result that a person left out, rather than undo the steps before it", () => {
    const { shop, provide } = shopWith({ "charge 1": "lose-reply" })
    return Effect.gen(function* () {
      const { ending } = yield* begin(Order, order)
      yield* decide(Verdict.applied(undefined))
      const [listed] = yield* Confirmations.pending()
      expect((yield* Confirmations.history(listed!.writeId)).at(-1)?.note).toContain("with the result")
      yield* decide(Verdict.applied({ receipt: "by hand" }))
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["ship-A", ["reserve", "charge", "ship"]])
    }).pipe(provide)
  })
})

describe("a step that needs approval", () => {
  const payout = { ...order, orderId: "A!" }
  const decideRequest = (how: typeof Approvals.grant) =>
    Effect.flatMap(Approvals.pending(), ([request]) => how(request!.approvalId, { by: "finance" })).pipe(
      Effect.andThen(tenSeconds)
    )
  const cases = [
    ["is sent once it is granted", decideRequest(Approvals.grant), "pay-A!", ["pay"]],
    ["fails once it is denied", decideRequest(Approvals.deny), { code: "approval_denied" }, []],
    ["fails once its request expires", TestClock.adjust("20 minutes"), { code: "approval_denied" }, []]
  ] as const
  for (const [name, then, outcome, steps] of cases) {
    it.effect(name, () => {
      const { shop, provide } = shopWith()
      return Effect.gen(function* () {
        const { ending } = yield* begin(Payout, payout)
        expect([yield* ending, shop.requests]).toEqual(["waiting", []])
        yield* then
        expect([yield* ending, shop.stepsOf("A!"), yield* Approvals.pending()]).toMatchObject([outcome, steps, []])
      }).pipe(provide)
    })
  }

  it.effect("is not sent if its workflow was interrupted while it waited", () => {
    const { shop, provide } = shopWith()
    return Effect.gen(function* () {
      const { id, ending } = yield* begin(Payout, payout)
      yield* Payout.interrupt(id)
      yield* decideRequest(Approvals.grant)
      expect([yield* ending, shop.requests]).toEqual(["interrupted", []])
    }).pipe(provide)
  })
})

describe("parking", () => {
  it.effect("waits out an outage of the store", () => {
    const shop = makeShop()
    let isDown = true
    const down = Effect.fail(new TransientError({ code: "store_unavailable", message: "Down." }))
    const store = withStore(({ insert, read }) => ({
      insert: (record) => (isDown ? down : insert(record)),
      read: (writeId) => (isDown ? down : read(writeId))
    }))
    return Effect.gen(function* () {
      const { ending } = yield* begin(Payout, order)
      yield* TestClock.adjust("10 minutes")
      expect([yield* ending, shop.requests]).toEqual(["waiting", []])
      isDown = false
      yield* TestClock.adjust("70 seconds")
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["pay-A", ["pay"]])
    }).pipe(Effect.provide(Layer.provideMerge(orders(shop.remote), store)))
  })

  it.effect("watches all parked workflows with one query a round, and makes none once they have gone on", () => {
    const shop = makeShop(() => "lose-reply")
    let queries = 0
    const store = withStore(({ read }) => ({
      read: (writeId) => (queries++, read(writeId)),
      readVersions: (ids) => (
        queries++,
        Effect.map(Effect.forEach(ids, read), (all) => new Map(all.map((one) => [one!.writeId, one!.version])))
      )
    }))
    const queriesInTenSeconds = Effect.suspend(() => ((queries = 0), Effect.map(tenSeconds, () => queries)))
    return Effect.gen(function* () {
      for (const orderId of numbered("order", 50)) yield* Payout.execute({ ...order, orderId }, { discard: true })
      yield* tenSeconds
      expect(yield* queriesInTenSeconds).toBe(5)
      for (const write of yield* Confirmations.pending()) {
        yield* Confirmations.resolve(write, Verdict.applied({ receipt: "R" }), { by: "on-call" })
      }
      yield* tenSeconds
      expect(yield* queriesInTenSeconds).toBe(0)
    }).pipe(Effect.provide(Layer.provideMerge(orders(shop.remote), store)))
  })

  it.effect("suspends a workflow that its runner has no room for, and looks again after 5 minutes", () => {
    const { provide } = shopWith({ pay: "lose-reply" })
    return Effect.gen(function* () {
      const { id, ending } = yield* begin(Payout, order)
      yield* TestClock.adjust("11 minutes")
      expect(yield* Payout.poll(id)).toMatchObject({ value: { _tag: "Suspended" } })
      yield* decide(Verdict.applied({ receipt: "R" }))
      yield* TestClock.adjust("5 minutes")
      expect(yield* ending).toBe("R")
    }).pipe(provide, withNoRoomToPark)
  })
})

describe("a replay", () => {
  let reads = 0
  const count = Tool.read({
    name: "count",
    description: "Counts its calls",
    parameters: Schema.Struct({ of: Schema.String }),
    success: Schema.Struct({ n: Schema.BigInt, at: Schema.Date }),
    run: () => Effect.sync(() => ({ n: BigInt(++reads), at: new Date(0) }))
  })

  it.effect("gives each step its own stored result, also when one call is made twice", () =>
    Effect.gen(function* () {
      reads = 0
      const steps = Effect.forEach(["a", "b", "a"], (of) => Durable.call(count, { of }))
      const { ending } = yield* run(Effect.tap(steps, nap()))
      expect(yield* ending).toEqual([1n, 2n, 3n].map((n) => ({ n, at: new Date(0) })))
      expect(reads).toBe(3)
    }).pipe(Effect.provide(inMemory))
  )

  it.effect("finds a write by its key, though it computes other parameters", () =>
    Effect.gen(function* () {
      const shop = makeShop()
      const parameters = Schema.Struct({ orderId: Schema.String, at: Schema.Finite })
      const pay = Tool.write({ ...stepOptions(shop.remote, "pay"), parameters })
      const step = Effect.clockWith((clock) => Durable.call(pay, { orderId: "A", at: clock.currentTimeMillisUnsafe() }))
      const { ending } = yield* run(Effect.tap(step, nap()))
      expect([yield* ending, shop.stepsOf("A")]).toEqual([{ receipt: "pay-A" }, ["pay"]])
    }).pipe(Effect.provide(inMemory))
  )

  it.effect("gets the same failure, without its cause or a secret", () =>
    Effect.gen(function* () {
      let runs = 0
      const partialResult = { token: Redacted.make("hunter2"), found: 1 }
      const error = new PermanentError({ code: "not_found", message: "Gone.", cause: "hunter2", partialResult })
      const gone = Tool.read({ ...count, run: () => (runs++, Effect.fail(error)) })
      const { ending } = yield* run(
        Effect.flatMap(Effect.exit(Durable.call(gone, { of: "a" })), (exit) => Effect.andThen(nap(), exit))
      )
      expect(yield* ending).toMatchObject({ code: "not_found", message: "Gone.", partialResult: { found: 1 } })
      expect([runs, JSON.stringify(yield* ending).includes("hunter2")]).toEqual([1, false])
    }).pipe(Effect.provide(inMemory))
  )

  it.effect("is protected from two different calls that share a name", () =>
    Effect.gen(function* () {
      const { ending } = yield* run(Effect.forEach(["a", "b"], (of) => Durable.call(count, { of }, { name: "count" })))
      expect(String(yield* ending)).toContain("name must be different for each different call")
    }).pipe(Effect.provide(inMemory))
  )

  it.effect("is protected from a scope that it might not find again", () =>
    Effect.gen(function* () {
      const shop = makeShop()
      const pay = Tool.write(stepOptions(shop.remote, "pay"))
      const { ending } = yield* Tool.withScope(run(Durable.call(pay, { orderId: "A" })), "shop-1")
      expect([String(yield* ending), shop.requests]).toEqual([
        expect.stringContaining("pass the scope as an option"),
        []
      ])
    }).pipe(Effect.provide(inMemory))
  )
})
