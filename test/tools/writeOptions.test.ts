import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { order, refundBasics, scenario } from "../support/writes.ts"

const run = FakeRemote.make().send

for (const [given, meant] of [
  ["needApproval", "needsApproval"],
  ["needs_approval", "needsApproval"],
  ["spendingLimit", "spendingLimits"],
  ["settleafter", "settleAfter"],
  ["timout", "timeout"]
] as const) {
  scenario(`${given} in an options variable gets one warning that names ${meant}`, function* (world) {
    const options = { ...refundBasics, run, [given]: true }
    yield* Effect.replicateEffect(Tool.write(options).call(order), 2)
    expect(world.logs).toEqual([expect.stringMatching(new RegExp(`"${given}".*"${meant}"`))])
  })
}

scenario("a user's own data among the options gets no warning", function* (world) {
  const options = { ...refundBasics, run, owner: "payments", tags: [], id: 7, url: "", runbook: "", kind: "write" }
  yield* Tool.write(options).call(order)
  expect(world.logs).toEqual([])
})

scenario("a summary is cut at 200 characters, and one that throws is left out", function* (world) {
  yield* Tool.write({ ...refundBasics, run, summary: () => "x".repeat(300) }).call(order)
  expect(world.record().summary).toHaveLength(200)
  const summary = (): string => JSON.parse("{")
  yield* Tool.write({ ...refundBasics, run, summary }).call({ ...order, orderId: "B" })
  expect(world.record()).toMatchObject({ key: "B", state: { _tag: "Applied" } })
  expect(world.record().summary).toBeUndefined()
})
