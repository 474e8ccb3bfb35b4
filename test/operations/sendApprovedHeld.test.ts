/** An approved write beside the other things that can stop a send. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import type { Scope } from "effect"
import { Approvals, Breaker, Classify, Tool, Verdict, Writes } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { refundBasics } from "../support/writes.ts"
import type { Services } from "../writes/approvals/support.ts"
import { customer, endOf, finance, gated, granted, inMemory, large } from "../writes/approvals/support.ts"
import { outcomesOf, reconcile } from "./approvedSends.ts"

const test = (name: string, body: () => Effect.gen.Return<unknown, unknown, Services | Scope.Scope>) =>
  it.effect(name, () => Effect.provide(Effect.scoped(Effect.gen(body)), Layer.merge(inMemory, Logger.layer([]))))

describe("an approved write", () => {
  const stops: Record<
    string,
    readonly [Effect.Effect<unknown, unknown, Services>, Effect.Effect<unknown, unknown, Services>]
  > = {
    "an open circuit": [Breaker.holdOpen("refund"), Breaker.reset("refund")],
    "a freeze": [Writes.freeze({}, { ...finance, note: "An incident" }), Writes.unfreeze({}, finance)]
  }
  for (const [name, [begin, end]] of Object.entries(stops)) {
    test(`waits out ${name}, can be withdrawn meanwhile, and is sent at the next look`, function* () {
      const remote = FakeRemote.make()
      yield* granted(gated(remote).call(large))
      const unwanted = yield* granted(gated(remote).call({ ...large, orderId: "unwanted" }))
      yield* Effect.andThen(begin, TestClock.adjust("2 seconds"))
      const heard = yield* reconcile([gated(remote)])
      yield* TestClock.adjust("15 minutes")
      expect([remote.sends, (yield* Approvals.pending({ state: "granted" })).length]).toEqual([[], 2])
      yield* Approvals.withdraw(unwanted, customer)
      yield* Effect.andThen(end, TestClock.adjust("30 seconds"))
      expect([remote.sends, outcomesOf(heard)]).toMatchObject([[{ params: large }], ["granted", "sent"]])
    })
  }

  for (const [verdict, outcome] of [
    [Verdict.applied({ receipt: "R-1" }), "sent"],
    [Verdict.absent, "refused"]
  ] as const) {
    test(`whose refusal may hide a send ends as ${outcome} only once verify is sure`, function* () {
      let sends = 0
      let answer: Verdict.Verdict<{ receipt: string }> = Verdict.absent
      const refusal = Classify.tryPromise(() => Promise.reject(Object.assign(new Error("No"), { status: 400 })))
      const error = yield* Effect.flip(refusal)
      const run = () => Effect.suspend(() => (sends++, Effect.fail(error)))
      const verify = () => Effect.sync(() => answer)
      const refund = Tool.write({ ...refundBasics, needsApproval: true, settleAfter: "5 minutes", run, verify })
      const approvalId = yield* granted(refund.call(large))
      const heard = yield* reconcile([refund])
      yield* TestClock.adjust("4 minutes")
      expect([outcomesOf(heard), yield* endOf(Approvals.withdraw(approvalId, customer))]).toEqual([
        ["granted"],
        "key_conflict"
      ])
      answer = verdict
      yield* TestClock.adjust("2 minutes")
      expect([sends, outcomesOf(heard)]).toEqual([1, ["granted", outcome]])
    })
  }

  test("that is over a spending limit which its grant did not name is put to a person again", function* () {
    const remote = FakeRemote.make()
    const spendingLimits = [{ name: "daily", max: 1, window: "24 hours", whenOver: "ask" }] as const
    const refund = Tool.write({ ...refundBasics, needsApproval: true, spendingLimits, run: remote.send })
    for (const orderId of ["A", "B"]) yield* granted(refund.call({ ...large, orderId }))
    const heard = yield* reconcile([refund])
    yield* TestClock.adjust("1 minute")
    const [again] = yield* Approvals.pending()
    expect([remote.sends.length, again?.reason]).toEqual([1, expect.stringContaining("daily")])
    yield* Approvals.grant(again!.approvalId, finance)
    yield* TestClock.adjust("1 minute")
    expect([remote.sends.length, outcomesOf(heard, again?.key)]).toEqual([
      2,
      ["granted", "withdrawn", "granted", "sent"]
    ])
  })

  test("that is idempotent is tried again under one key, and says that it may have landed if it expires", function* () {
    const { key: _key, ...basics } = refundBasics
    const remote = FakeRemote.make({ sends: () => "reset" })
    const close = Tool.idempotent({ ...basics, needsApproval: true, run: remote.send })
    yield* granted(close.call(large))
    const heard = yield* reconcile([close], { interval: "10 minutes", maxBackoff: "4 hours" })
    yield* TestClock.adjust("25 hours")
    expect(heard.map(([, change]) => change)).toMatchObject([{}, { outcome: "expired", mayHaveLanded: true }])
    expect(new Set(remote.sends.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1)
    expect(remote.sends.at(-1)?.at).toBeGreaterThan(3_600_000)
  })
})
