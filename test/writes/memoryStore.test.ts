import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Breaker, IdempotencyStore } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { order, refundOn } from "../support/writes.ts"

describe("the memory store", () => {
  it.effect("forgets a settled write after 24 hours, and not before", () =>
    Effect.gen(function* () {
      const call = refundOn(FakeRemote.make()).call(order)
      yield* call
      yield* TestClock.adjust(24 * 3_600_000 - 1)
      expect(yield* call).toEqual({ receipt: "R-1" })
      yield* TestClock.adjust(1)
      expect(yield* call).toEqual({ receipt: "R-2" })
    }).pipe(Effect.provide(Layer.merge(Breaker.layer(), IdempotencyStore.layerMemory)))
  )

  it.effect("refuses new writes when it is full, still replays, and has room again as records expire", () =>
    Effect.gen(function* () {
      const remote = FakeRemote.make({ sends: ["fail"] })
      const call = (orderId: string) =>
        Effect.match(refundOn(remote).call({ ...order, orderId }), {
          onSuccess: ({ receipt }) => receipt,
          onFailure: ({ code }) => code
        })
      expect(yield* Effect.forEach(["doubt", "a"], call)).toEqual(["dangerous_write", "R-1"])
      yield* TestClock.adjust("30 minutes")
      expect(yield* Effect.forEach(["b", "c", "a"], call)).toEqual(["R-2", "store_unavailable", "R-1"])
      yield* TestClock.adjust("30 minutes")
      expect(yield* Effect.forEach(["c", "d", "b", "doubt"], call)).toEqual([
        "R-3",
        "store_unavailable",
        "R-2",
        "dangerous_write"
      ])
    }).pipe(
      Effect.provide(
        Layer.merge(Breaker.layer(), IdempotencyStore.layerMemoryWith({ capacity: 3, retention: "1 hour" }))
      )
    )
  )

  it("throws for limits that make no sense", () => {
    expect(() => IdempotencyStore.layerMemoryWith({ capacity: 0 })).toThrow("capacity")
    expect(() => IdempotencyStore.layerMemoryWith({ retention: 0 })).toThrow("retention")
  })
})
