import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Confirmations, IdempotencyStore, PermanentError, Tool, TransientError, Writes } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { Failure as StoredFailure } from "../../../src/adapters/workflow/failure.ts"
import { A, listedTools, nap, run, shopWith, thenFail } from "./flow.ts"
import { inMemory, tenSeconds } from "./memory.ts"

const person = { by: "on-call", note: "The agent has gone wrong." }

describe("a freeze", () => {
  it.effect("parks an undo, and the undos of earlier steps wait for it", () =>
    Effect.gen(function* () {
      const { shop, write } = shopWith()
      const step = (name: string, undo: string) => Durable.call(write(name), A, { undo: () => write(undo).call(A) })
      yield* Writes.freeze({ tool: "refund" }, person)
      const { ending } = yield* run(thenFail(Effect.all([step("reserve", "release"), step("charge", "refund")])))
      yield* TestClock.adjust("10 minutes")
      expect([yield* ending, shop.stepsOf("A"), yield* listedTools]).toEqual(["waiting", ["reserve", "charge"], []])
      yield* Effect.andThen(Writes.unfreeze({ tool: "refund" }, person), tenSeconds)
      expect(shop.stepsOf("A")).toEqual(["reserve", "charge", "refund", "release"])
    }).pipe(Effect.provide(inMemory))
  )
})

describe("a spending limit", () => {
  const spendingLimits = [{ name: "payments", max: 0, window: "1 hour" }] as const

  it.effect("fails a step with limit_exceeded, in a replay too", () =>
    Effect.gen(function* () {
      const { options } = shopWith()
      const step = Durable.call(Tool.write({ ...options("charge"), spendingLimits }), A)
      const codes: Array<string> = []
      const noted = Effect.catch(step, ({ code }) => Effect.sync(() => codes.push(code)))
      yield* run(Effect.andThen(noted, nap()))
      expect(codes).toEqual(["limit_exceeded", "limit_exceeded"])
    }).pipe(Effect.provide(inMemory))
  )

  it.effect("that refuses an undo lists it for a person", () =>
    Effect.gen(function* () {
      const { shop, write, options } = shopWith()
      const refund = Tool.write({ ...options("refund"), spendingLimits })
      yield* run(thenFail(Durable.call(write("charge"), A, { undo: () => refund.call(A) })))
      expect([shop.stepsOf("A"), yield* listedTools]).toEqual([["charge"], ["refund"]])
    }).pipe(Effect.provide(inMemory))
  )
})

it.each([
  [new PermanentError({ code: "limit_exceeded", message: "Over." }), "business_reject"],
  [new TransientError({ code: "frozen", message: "Frozen." }), "circuit_open"]
])("the engine stores $code under a code that earlier releases know", (error, released) => {
  const stored = Schema.encodeSync(StoredFailure)(error)
  expect(stored).toMatchObject({ code: released, realCode: error.code })
  expect(Schema.decodeSync(StoredFailure)(stored)).toMatchObject({ _tag: error._tag, code: error.code })
})

it.effect("an undo that was never sent is listed with its parameters hidden from the first release's reconciler", () =>
  Effect.gen(function* () {
    const { write, options } = shopWith()
    const refund = Tool.write({ ...options("refund"), check: () => Effect.succeed(false) })
    yield* run(thenFail(Durable.call(write("charge"), A, { undo: () => refund.call(A) })))
    const [listed] = yield* Confirmations.pending()
    const record = yield* IdempotencyStore.IdempotencyStore.use((store) => store.read(listed!.writeId))
    expect([listed?.params, record?.state]).toMatchObject([A, { params: "null", onlyPersonSettles: true }])
  }).pipe(Effect.provide(inMemory))
)
