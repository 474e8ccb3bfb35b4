import { expect } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Classify, IdempotencyStore, Reconciler, Tool, TransientError, Verdict } from "effect-triage"
import { refundBasics, order } from "../support/writes.ts"
import { onEveryStore } from "../writes/approvals/support.ts"
import { eventually } from "./business/application.ts"

const down = new TransientError({ code: "server_error", message: "The status endpoint is down." })

onEveryStore("a refusal that may hide a send", (test) => {
  test("is put to verify when its time is up, and onSettled hears only if it had landed", function* () {
    /** The times at which the reconcilers asked about each order. */
    const queries = new Map<string, Array<number>>()
    let isCallOver = false
    const refund = Tool.write({
      ...refundBasics,
      settleAfter: "300 millis",
      verifyFor: 0,
      run: () => Classify.tryPromise(() => Promise.reject(Object.assign(new Error("Bad request"), { status: 400 }))),
      verify: ({ orderId }) =>
        Effect.suspend((): Effect.Effect<Verdict.Verdict<{ receipt: string }>, TransientError> => {
          if (!isCallOver) return Effect.succeed(Verdict.absent)
          const times = [...(queries.get(orderId) ?? []), Date.now()]
          queries.set(orderId, times)
          if (orderId === "absent") return Effect.succeed(Verdict.absent)
          return times.length === 1 ? Effect.fail(down) : Effect.succeed(Verdict.applied({ receipt: "R-1" }))
        })
    })
    const began = Date.now()
    for (const orderId of ["landed", "absent"]) {
      expect(yield* Effect.flip(refund.call({ ...order, orderId }))).toMatchObject({ _tag: "PermanentError" })
    }
    isCallOver = true

    const heard: Array<string> = []
    const onSettled: Reconciler.Options<[], never>["onSettled"] = ({ key }, { verdict }) =>
      Effect.sync(() => heard.push(`${key} ${verdict}`))
    for (let n = 0; n < 2; n++) yield* Layer.build(Reconciler.layer({ tools: [refund], interval: 10, onSettled }))
    yield* eventually(() => heard.length > 0)
    const store = yield* IdempotencyStore.IdempotencyStore
    yield* Effect.repeat(Effect.delay(store.listUnconfirmed!({ limit: 1 }), 10), {
      until: ({ length }) => length === 0
    })

    expect([heard, queries.get("landed")?.length, queries.get("absent")?.length]).toEqual([["landed applied"], 2, 1])
    expect(Math.min(...[...queries.values()].flat())).toBeGreaterThanOrEqual(began + 300)
    expect(yield* refund.call({ ...order, orderId: "landed" })).toEqual({ receipt: "R-1" })
  })
})
