import { describe, expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Breaker, Confirmations, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { failureOf, start, timed, timesOf, within } from "../support/time.ts"
import { order, refundOn, scenario, storeDown } from "../support/writes.ts"

const R1 = { receipt: "R-1" }
const red = { _tag: "DangerousError" }

describe("verify", () => {
  scenario("is asked at once, then with backoff, and once more as verifyFor ends", function* () {
    const remote = FakeRemote.make({ sends: ["fail"] })
    expect(yield* timed(refundOn(remote, { verify: remote.verify }).call(order))).toMatchObject({
      at: 10_000,
      outcome: red
    })
    expect(timesOf(remote.queries)).toEqual([0, 100, 300, 700, 1500, 3100, 5100, 7100, 9100, 10_000])
  })

  scenario("finds a commit that lands after a first not-found", function* () {
    const remote = FakeRemote.make({ sends: ["commit-late"], lateBy: "36 seconds" })
    expect(yield* within(refundOn(remote, { verify: remote.verify, settleAfter: "8 seconds" }).call(order))).toEqual(R1)
    expect(remote.sends).toHaveLength(1)
  })

  scenario("rules a write out by absent just after settleAfter, counted from the attempt's end", function* () {
    const remote = FakeRemote.make({ sends: ["lose-request"] })
    const refund = refundOn(remote, { verify: remote.verify, settleAfter: "4 seconds" })
    expect(yield* timed(refund.call(order))).toMatchObject({ at: 34_001, outcome: { code: "timeout", applied: "no" } })
  })

  scenario("does not trust an absent whose query began before settleAfter and ended after it", function* () {
    const remote = FakeRemote.make({ sends: ["commit-late"], lateBy: "31 seconds" })
    const verify: typeof remote.verify = (params, context) =>
      Effect.tap(remote.verify(params, context), Effect.sleep(5000))
    expect(yield* within(refundOn(remote, { verify, settleAfter: "2 seconds" }).call(order))).toEqual(R1)
  })

  const broken = {
    fails: (remote: FakeRemote.FakeRemote) => remote.verify,
    throws: () => () => JSON.parse("{"),
    "gives no verdict": () => () => Effect.succeed(undefined as never)
  }
  for (const [name, verifyOn] of Object.entries(broken)) {
    scenario(`proves nothing when it ${name}, however late`, function* (world) {
      const remote = FakeRemote.make({ sends: ["fail"], queries: () => "fail" })
      expect(
        yield* failureOf(refundOn(remote, { verify: verifyOn(remote), settleAfter: 0 }).call(order))
      ).toMatchObject(red)
      expect(world.logs.some((line) => line.includes("verify died"))).toBe(name !== "fails")
    })
  }

  scenario("has a timeout of its own", function* () {
    const remote = FakeRemote.make({ sends: ["reset"], queries: ["hang"] })
    expect(yield* timed(refundOn(remote, { verify: remote.verify, timeout: 1000 }).call(order))).toEqual({
      at: 1100,
      outcome: R1
    })
  })

  scenario("is not asked again after a query that hung past verifyFor", function* () {
    const remote = FakeRemote.make({ sends: ["reset"], queries: ["hang"] })
    expect(yield* timed(refundOn(remote, { verify: remote.verify }).call(order))).toMatchObject({
      at: 30_000,
      outcome: red
    })
  })

  scenario("bypasses the breaker", function* () {
    const remote = FakeRemote.make({ sends: ["lose-reply"] })
    const call = yield* start(refundOn(remote, { verify: remote.verify }).call(order))
    yield* Breaker.holdOpen("refund")
    expect(yield* within(Fiber.join(call))).toEqual(R1)
  })

  for (const [fault, outcome] of [
    ["reset", R1],
    ["fail", red]
  ] as const) {
    scenario(
      `gives ${outcome === R1 ? "the value" : "red"} when its verdict on a ${fault} cannot be stored`,
      function* (world) {
        const remote = FakeRemote.make({ sends: [fault] })
        const verify: typeof remote.cancel = (params, context) => {
          world.interference.compareAndSet = () => storeDown
          return remote.cancel(params, context)
        }
        expect(yield* timed(refundOn(remote, { verify }).call(order))).toMatchObject({ outcome })
      }
    )
  }

  scenario("does not overrule a person who settled the write while it was being asked", function* () {
    const verify = () => Effect.delay(Effect.succeed(Verdict.notApplied), 1000)
    const call = yield* start(refundOn(FakeRemote.make({ sends: ["fail"] }), { verify }).call(order))
    const [write] = yield* Confirmations.pending()
    yield* Confirmations.resolve(write!, Verdict.applied({ receipt: "by hand" }), { by: "on-call" })
    expect(yield* within(Fiber.join(call))).toEqual({ receipt: "by hand" })
  })
})
