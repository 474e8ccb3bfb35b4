/** What docs/changing-a-tool.md says of records and approvals. A tool that is defined again stands for a deploy. */
import { describe, expect } from "@effect/vitest"
import { Approvals, Confirmations, Tool } from "effect-triage"
import { Effect, Schema } from "effect"
import { FakeRemote } from "effect-triage/testing"
import { callWith } from "../../src/tools/invoke.ts"
import { failureOf, within } from "../support/time.ts"
import { order, Refund, refundBasics, refundOn, scenario } from "../support/writes.ts"
import { granted } from "./approvals/support.ts"

const withField = <Reason extends Schema.Codec<string | undefined, string | undefined>>(reason: Reason) =>
  Schema.Struct({ ...Refund.fields, reason })

describe("after a deploy that adds a parameter", () => {
  const optional = (remote: FakeRemote.FakeRemote) =>
    Tool.write({ ...refundBasics, parameters: withField(Schema.optional(Schema.String)), run: remote.send })
  const required = (remote: FakeRemote.FakeRemote) =>
    Tool.write({ ...refundBasics, parameters: withField(Schema.String), run: remote.send, verify: remote.verify })
  const withReason = { ...order, reason: "late" }

  scenario("a repeat is replayed if the field is optional, and is a conflict if it has a value", function* () {
    const remote = FakeRemote.make()
    const first = yield* refundOn(remote).call(order)
    expect(yield* optional(remote).call(order)).toEqual(first)
    expect((yield* Effect.flip(required(remote).call(withReason))).code).toBe("key_conflict")
    expect(yield* remote.count).toBe(1)
  })

  scenario("a doubt whose parameters no longer decode stays listed for a person", function* () {
    const remote = FakeRemote.make({ sends: ["lose-request"] })
    yield* failureOf(refundOn(remote).call(order))
    expect((yield* failureOf(required(remote).call(withReason))).message).toContain("no longer decode")
    expect([(yield* Confirmations.pending()).length, remote.sends.length]).toEqual([1, 1])
  })

  scenario("a call that waited is denied if the stored parameters no longer decode", function* () {
    const remote = FakeRemote.make()
    const awaitedApproval = yield* granted(
      Tool.write({ ...refundBasics, needsApproval: true, run: remote.send }).call(order)
    )
    const error = yield* Effect.flip(callWith(required(remote), withReason, { awaitedApproval }))
    expect([error.code, remote.sends]).toEqual(["approval_denied", []])
  })
})

scenario("a result that no longer decodes gives a conflict, which says that the write was made", function* () {
  yield* refundOn(FakeRemote.make()).call(order)
  const changed = Tool.write({ ...refundBasics, success: Schema.Int, run: () => Effect.succeed(1) })
  expect(yield* Effect.flip(changed.call(order))).toMatchObject({
    code: "key_conflict",
    message: expect.stringContaining("was made")
  })
})

scenario("a new check refuses an approved write, and a new needsApproval leaves replays alone", function* () {
  const remote = FakeRemote.make()
  const asking = { ...refundBasics, needsApproval: true, run: remote.send } as const
  yield* granted(Tool.write(asking).call(order))
  expect((yield* Effect.flip(Tool.write({ ...asking, check: () => false }).call(order))).code).toBe("business_reject")

  const other = { ...order, orderId: "B-2" }
  const first = yield* refundOn(remote).call(other)
  expect([yield* Tool.write(asking).call(other), yield* Approvals.pending()]).toEqual([first, []])
})

scenario("a new verify and settleAfter settle a write that is in doubt already", function* () {
  const remote = FakeRemote.make({ sends: ["lose-request"] })
  yield* failureOf(refundOn(remote).call(order))
  yield* within(refundOn(remote, { verify: remote.verify, settleAfter: "1 minute" }).call(order))
  expect([yield* remote.count, yield* Confirmations.pending()]).toEqual([1, []])
})
