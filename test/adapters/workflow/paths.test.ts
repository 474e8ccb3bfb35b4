import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, IdempotencyStore, Tool, Verdict } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { A, listedTools, run, shopWith, thenFail } from "./flow.ts"
import { decide, inMemory, tenSeconds } from "./memory.ts"

const provide = Effect.provide(inMemory)

const prune = IdempotencyStore.IdempotencyStore.use((store) => store.prune(Number.MAX_SAFE_INTEGER))

const grant = Effect.flatMap(Approvals.pending(), ([request]) =>
  Effect.andThen(Approvals.grant(request!.approvalId, { by: "finance" }), tenSeconds)
)

it.effect("a sequence whose first record was pruned while it waited is still undone", () =>
  Effect.gen(function* () {
    const { shop, write, options } = shopWith()
    const charge = Tool.write({ ...options("charge"), needsApproval: true })
    const book = Tool.sequence({
      name: "book",
      description: "Reserve and charge",
      parameters: Schema.Struct({}),
      success: Schema.Any,
      run: () => Effect.andThen(write("reserve").call(A), charge.call(A))
    })
    yield* run(thenFail(Durable.call(book, {}, { undo: () => write("cancel").call(A) })))
    yield* Effect.andThen(prune, grant)
    expect([shop.stepsOf("A"), yield* listedTools]).toEqual([["reserve", "charge", "cancel"], []])
  }).pipe(provide)
)

it.effect("a sequence that has left its path fails, and asks nobody about the step that it then replays", () =>
  Effect.gen(function* () {
    const { shop, write } = shopWith({ "credit 1": "lose-request" })
    let runs = 0
    const compensate = Tool.sequence({
      name: "compensate",
      description: "Refund, or give credit",
      parameters: Schema.Struct({}),
      success: Schema.Any,
      run: () =>
        Effect.andThen(++runs === 1 ? Effect.void : Effect.ignore(write("refund").call(A)), write("credit").call(A))
    })
    const { ending } = yield* run(Durable.call(compensate, {}))
    yield* TestClock.adjust("1 minute")
    yield* decide(Verdict.applied({ receipt: "R-1" }))
    yield* Effect.repeat(tenSeconds, { times: 20 })
    expect([yield* ending, shop.stepsOf("A"), yield* listedTools]).toMatchObject([{ code: "key_conflict" }, [], []])
  }).pipe(provide)
)

describe("an undo of several writes", () => {
  it.effect("keeps the path that it first took, and repeats nothing after a prune", () =>
    Effect.gen(function* () {
      const { shop, write, options } = shopWith({ "refund 1": "busy" })
      const email = Tool.write({ ...options("email"), needsApproval: true })
      const refundOrCredit = Effect.catch(write("refund").call(A), () => write("credit").call(A))
      const undo = () => Effect.andThen(refundOrCredit, email.call(A))
      yield* run(thenFail(Durable.call(write("charge"), A, { undo })))
      // A step that leaves another out first gives way several times, and the test clock does not wait for that.
      yield* Effect.repeat(tenSeconds, { times: 20 })
      expect(shop.stepsOf("A")).toEqual(["charge", "credit"])
      yield* Effect.andThen(prune, grant)
      expect([shop.stepsOf("A"), yield* listedTools]).toEqual([["charge", "credit", "email"], []])
    }).pipe(provide)
  )

  it.effect.each(["takes another branch", "makes no write"])("stays parked on its doubt if it then %s", (later) =>
    Effect.gen(function* () {
      const { shop, write } = shopWith({ "refund 1": "lose-request" })
      let runs = 0
      const instead = later === "makes no write" ? Effect.void : Effect.asVoid(write("credit").call(A))
      const undo = () => Effect.suspend(() => (++runs === 1 ? Effect.asVoid(write("refund").call(A)) : instead))
      const { ending } = yield* run(thenFail(Durable.call(write("charge"), A, { undo })))
      yield* Effect.repeat(tenSeconds, { times: 20 })
      expect(runs).toBeGreaterThan(1)
      expect([yield* ending, shop.stepsOf("A"), yield* listedTools]).toEqual(["waiting", ["charge"], ["refund"]])
    }).pipe(provide)
  )

  it.effect("parks on a doubt that its code has caught", () =>
    Effect.gen(function* () {
      const { shop, write } = shopWith({ "refund 1": "lose-request" })
      const undo = () => Effect.ignore(Effect.catch(write("refund").call(A), () => write("credit").call(A)))
      const { ending } = yield* run(thenFail(Durable.call(write("charge"), A, { undo })))
      yield* TestClock.adjust("1 minute")
      expect([yield* ending, shop.stepsOf("A")]).toEqual(["waiting", ["charge"]])
      yield* decide(Verdict.notApplied)
      expect(shop.stepsOf("A")).toEqual(["charge", "refund"])
    }).pipe(provide)
  )
})
