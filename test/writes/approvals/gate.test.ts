import { describe, expect } from "@effect/vitest"
import { Context, Effect, Schema } from "effect"
import { Approvals, Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { callWith } from "../../../src/tools/invoke.ts"
import { deskOf, makeService } from "../../../src/writes/approvals/service.ts"
import { within } from "../../support/time.ts"
import { refundBasics, scenario, storeDown } from "../../support/writes.ts"
import { customer, endOf, finance, gated, granted, large, request } from "./support.ts"

const withoutApprovals = <A, E, R>(self: Effect.Effect<A, E, R>) =>
  Effect.updateContext(
    self,
    (context: Context.Context<R>) => Context.omit(Approvals.Approvals)(context) as typeof context
  )

describe("after a deploy", () => {
  scenario("an open request or a denial stops a tool that no longer asks", function* () {
    const remote = FakeRemote.make()
    const unasking = Tool.write({ ...refundBasics, run: remote.send })
    const approvalId = yield* request(gated(remote).call(large))
    expect(yield* request(unasking.call(large))).toBe(approvalId)
    yield* Approvals.deny(approvalId, finance)
    expect([yield* endOf(unasking.call(large)), remote.sends]).toEqual(["approval_denied", []])
  })

  scenario("a call that waited is refused if Approvals has gone, or its request has", function* () {
    const remote = FakeRemote.make()
    const awaitedApproval = yield* granted(gated(remote).call(large))
    const resume = endOf(callWith(Tool.write({ ...refundBasics, run: remote.send }), large, { awaitedApproval }))
    const ends = [yield* withoutApprovals(resume), yield* Effect.provide(resume, Approvals.layerMemoryWith({}))]
    expect([ends, remote.sends]).toEqual([["approval_denied", "approval_denied"], []])
  })

  scenario("a call that waited is sent with the parameters that the person saw, and is then replayed", function* () {
    const remote = FakeRemote.make()
    const awaitedApproval = yield* granted(gated(remote).call(large))
    const resume = callWith(gated(remote), { orderId: "a-17", cents: 5 }, { awaitedApproval })
    expect([yield* resume, yield* resume]).toEqual([{ receipt: "R-1" }, { receipt: "R-1" }])
    expect(remote.sends).toMatchObject([{ params: large }])
  })

  scenario("a call that waited is refused if those parameters no longer decode", function* () {
    const remote = FakeRemote.make()
    const awaitedApproval = yield* granted(gated(remote).call(large))
    const parameters = Schema.Struct({ orderId: Schema.String, euros: Schema.Int })
    const changed = Tool.write({ ...refundBasics, parameters, key: ({ orderId }) => orderId, run: remote.send })
    const end = yield* endOf(callWith(changed, { orderId: "A-17", euros: 250 }, { awaitedApproval }))
    expect([end, remote.sends]).toEqual(["approval_denied", []])
  })
})

describe("an idempotent write that needs approval", () => {
  const closing = (remote: FakeRemote.FakeRemote) => {
    const { key: _key, ...basics } = refundBasics
    return Tool.idempotent({
      ...basics,
      needsApproval: true,
      summary: ({ orderId }) => `Close ${orderId}`,
      run: remote.send
    })
  }

  scenario("has one request for the same parameters, and is made once for all who waited", function* () {
    const remote = FakeRemote.make()
    const close = closing(remote)
    const awaitedApproval = yield* request(close.call(large))
    expect(yield* request(close.call(large))).toBe(awaitedApproval)
    expect(yield* Approvals.pending()).toMatchObject([{ summary: "Close A-17" }])
    expect(yield* request(close.call({ ...large, cents: 1 }))).not.toBe(awaitedApproval)
    yield* Approvals.grant(awaitedApproval, finance)
    const resume = callWith(close, large, { awaitedApproval })
    const results = yield* within(Effect.all([close.call(large), resume, resume], { concurrency: 3 }))
    expect(yield* request(close.call(large))).not.toBe(awaitedApproval)
    expect([...results, yield* resume]).toEqual(Array(4).fill({ receipt: "R-1" }))
    expect(remote.sends).toHaveLength(1)
  })

  scenario("needs a new approval even if its sender could not spend the grant", function* () {
    const remote = FakeRemote.make()
    const first = yield* granted(closing(remote).call(large))
    const { store, ...limits } = deskOf(yield* Approvals.Approvals)
    const compareAndSet: typeof store.compareAndSet = (version, record) =>
      record.current.state === "spent" ? storeDown : store.compareAndSet(version, record)
    const failing = makeService({ ...store, compareAndSet }, limits)
    yield* Effect.provideService(closing(remote).call(large), Approvals.Approvals, failing)
    expect(yield* request(closing(remote).call(large))).not.toBe(first)
    expect([remote.sends.length, yield* endOf(Approvals.withdraw(first, customer))]).toEqual([1, "key_conflict"])
  })

  scenario("can be withdrawn after a refusal, but not after a send that got no answer", function* () {
    for (const [fault, end] of [
      ["reject", "ok"],
      ["reset", "key_conflict"]
    ] as const) {
      const call = closing(FakeRemote.make({ sends: () => fault })).call(large)
      const approvalId = yield* granted(call)
      yield* within(Effect.flip(call))
      expect(yield* endOf(Approvals.withdraw(approvalId, customer))).toBe(end)
    }
  })
})
