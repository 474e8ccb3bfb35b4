// Stores hold these ids and this entry. The ids were worked out apart from the library, with SHA-256 of the same JSON.
import { expect } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Approvals, IdempotencyStore, Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { chargeOf, checkSpendingLimits } from "../../src/writes/spending/limit.ts"
import { recordOf } from "../fixtures/records.ts"
import { order, Refund, refundBasics, refundOn, scenario } from "../support/writes.ts"

const { key, ...keyless } = refundBasics
const compensating = <R>(step: Effect.Effect<unknown, never, R>) =>
  Tool.sequence({
    name: "compensate",
    description: "",
    parameters: Refund,
    success: Schema.Unknown,
    key,
    run: () => step
  })

scenario("a stored path is found by its id, and its entry is read", function* () {
  const result =
    '{"steps":[],"dropped":[],"passedOver":[{"writeId":"9c233d22a5f7055a3a4fc99fbfa7f915","ask":1,' +
    '"failure":{"code":"rate_limited","message":"Slow down."}}]}'
  const entry = recordOf(1, {
    writeId: "6b1c27e2dfcf0d1f8f6259f4591c219c",
    tool: "effect-triage/path",
    state: { _tag: "Applied", result }
  })
  yield* IdempotencyStore.IdempotencyStore.use((store) => store.insert(entry))
  const refusal = Effect.match(refundOn(FakeRemote.make()).call(order), { onFailure: String, onSuccess: () => "sent" })
  expect(yield* compensating(refusal).call(order)).toContain("Slow down.")
})

scenario("an idempotent step's key is derived from its path", function* (world) {
  const setState = Tool.idempotent({ ...keyless, run: FakeRemote.make().send })
  yield* compensating(Effect.orDie(setState.call(order))).call(order)
  expect(world.record().key).toBe("d6ed6981da37d3d3459d2c729d25365c")
})

scenario("the requests of an idempotent write are stored under its scope, tool and parameters", function* () {
  yield* Effect.flip(Tool.idempotent({ ...keyless, needsApproval: true, run: FakeRemote.make().send }).call(order))
  expect((yield* Approvals.pending())[0]?.approvalId).toMatch(/^96a5f276eb669f31d638e6cf705eac53-/)
})

scenario("a total's id is derived from its limit and scope", function* () {
  const [limit] = checkSpendingLimits("limits", [{ name: "daily", max: 1, window: "1 day" }])!
  expect(yield* Effect.fromResult(chargeOf(limit!, order, ""))).toMatchObject({
    totalId: "9bb9a5cc3ce58263137175d241832ffb"
  })
})
