import { describe, expect } from "@effect/vitest"
import { Duration, Effect, Schema } from "effect"
import { Classify, Confirmations, Tool, TransientError, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { failureOf, timed, within } from "../support/time.ts"
import { order, Refund, refundBasics, refundOn, scenario, storeDown } from "../support/writes.ts"

const R1 = { receipt: "R-1" }

type Options = Partial<Tool.WriteSpec<"refund", typeof order, FakeRemote.Receipt>>

/** The client's first call throws this status. With `hides`, a request of that call has landed before. */
const sdk = (status: number, hides: boolean, options: Options = {}, honoursKeys = false) => {
  const remote = FakeRemote.make({ lag: "2 seconds", honoursKeys })
  const keys: Array<string> = []
  const refund = Tool.write({
    ...refundBasics,
    settleAfter: "5 seconds",
    verify: remote.verify,
    run: (params, context) => {
      if (keys.push(context.idempotencyKey) > 1) return remote.send(params, context)
      return Effect.andThen(hides ? remote.send(params, context) : Effect.void, Effect.fail(Classify.error({ status })))
    },
    ...options
  })
  return { remote, refund, keys }
}

describe("a refusal that hides a send, while verify lags", () => {
  for (const status of [429, 401]) {
    scenario(`is heard as a ${status}, and the next call waits and finds the payment`, function* (world) {
      const { remote, refund } = sdk(status, true)
      expect(yield* Effect.flip(refund.call(order))).toMatchObject({ applied: "no" })
      expect(yield* timed(refund.call(order))).toEqual({ at: 5001, outcome: R1 })
      expect(yield* remote.count).toBe(1)
      expect(world.record().unannounced).toMatchObject([{ verdict: "applied", source: "verify" }])
    })
  }

  scenario("is not retried within its call until settleAfter has passed", function* () {
    const { remote, refund } = sdk(429, true, { resend: "not-applied" })
    expect(yield* timed(refund.call(order))).toEqual({ at: 5001, outcome: R1 })
    expect(yield* remote.count).toBe(1)
  })

  scenario("fails yellow, with the time to wait, when that is longer than verifyFor", function* () {
    const { remote, refund } = sdk(429, true, { resend: "not-applied", verifyFor: "1 second" })
    const first = yield* timed(refund.call(order))
    expect(first.outcome).toMatchObject({ code: "rate_limited", retryAfter: Duration.millis(5001 - first.at) })
    expect([yield* refund.call(order), yield* remote.count]).toEqual([R1, 1])
  })

  scenario("stops a later call that cannot wait, whatever its parameters", function* () {
    const { remote, refund } = sdk(401, true, { verifyFor: "1 second", resend: "same-key" }, true)
    yield* Effect.flip(refund.call(order))
    const error = yield* Effect.flip(refund.call({ ...order, cents: 1 }))
    expect(error).toMatchObject({ _tag: "TransientError", applied: "no", retryAfter: Duration.millis(5001) })
    expect(yield* remote.count).toBe(1)
  })

  scenario("keeps its key, so a service that honours keys may be sent it again at once", function* () {
    const { remote, refund, keys } = sdk(401, true, { resend: "same-key" }, true)
    yield* Effect.flip(refund.call(order))
    expect([yield* refund.call(order), yield* remote.count, new Set(keys).size]).toEqual([R1, 1, 1])
  })

  scenario("stays unconfirmed when a claim that would resend it cannot be stored", function* (world) {
    const { refund } = sdk(401, true, { resend: "same-key" }, true)
    yield* Effect.flip(refund.call(order))
    world.interference.compareAndSet = (change) => {
      delete world.interference.compareAndSet
      return Effect.andThen(change, storeDown)
    }
    expect(yield* Effect.flip(refund.call(order))).toMatchObject({ code: "store_unavailable" })
    expect(world.record().state).toMatchObject({ _tag: "NotApplied", confirmAt: 5001 })
  })

  scenario("is settled by a webhook that reports the payment", function* (world) {
    const { refund } = sdk(401, true)
    yield* Effect.flip(refund.call(order))
    expect(yield* Confirmations.report(world.record(), Verdict.applied(R1), { by: "webhook" })).toBe("settled")
    expect(yield* refund.call(order)).toEqual(R1)
  })

  scenario("goes to a person if a deploy has removed verify", function* () {
    const { remote, refund } = sdk(401, true)
    yield* Effect.flip(refund.call(order))
    expect(yield* failureOf(refundOn(remote).call(order))).toMatchObject({ _tag: "DangerousError" })
    expect(yield* remote.count).toBe(1)
  })
})

describe("a refusal that hides nothing", () => {
  scenario("is confirmed once settleAfter has passed, and only then gets a new key", function* (world) {
    const { refund, keys } = sdk(401, false)
    yield* Effect.flip(refund.call(order))
    expect(world.record().generation).toBe(0)
    expect(yield* timed(refund.call(order))).toEqual({ at: 5001, outcome: R1 })
    expect(new Set(keys).size).toBe(2)
  })

  scenario("is retried within its call, under its key, after settleAfter", function* () {
    const { refund, keys } = sdk(429, false, { resend: "not-applied" })
    expect([yield* timed(refund.call(order)), new Set(keys).size]).toEqual([{ at: 5001, outcome: R1 }, 1])
  })

  scenario("is confirmed at once by notApplied", function* () {
    const { refund } = sdk(429, false, { verify: () => Effect.succeed(Verdict.notApplied) })
    yield* Effect.flip(refund.call(order))
    expect(yield* timed(refund.call(order))).toEqual({ at: 0, outcome: R1 })
  })

  scenario("is believed at once when the user built it", function* () {
    const remote = FakeRemote.make({ sends: ["rate-limit"] })
    const refund = refundOn(remote, { verify: remote.verify, settleAfter: "5 seconds" })
    yield* Effect.flip(refund.call(order))
    expect([yield* timed(refund.call(order)), remote.queries]).toEqual([{ at: 0, outcome: R1 }, []])
  })
})

describe("a sequence that falls back after a refusal that may hide a send", () => {
  const fallingBack = (hides: boolean, options?: Options) => {
    const { refund, remote } = sdk(401, hides, options)
    const credits = FakeRemote.make()
    const credit = Tool.write({ ...refundBasics, name: "credit", run: credits.send })
    const compensate = Tool.sequence({
      name: "compensate",
      description: "",
      parameters: Refund,
      success: Schema.Struct({ receipt: Schema.String }),
      run: (params) => Effect.catch(refund.call(params), () => credit.call(params))
    })
    return { compensate, paid: Effect.all([remote.count, credits.count]) }
  }

  scenario("does not make the later step if the first had landed, and then takes the first path", function* () {
    const { compensate, paid } = fallingBack(true)
    const error = yield* failureOf(compensate.call(order))
    expect(error).toMatchObject({ _tag: "TransientError", partialResult: { steps_made: [{ tool: "refund" }] } })
    expect([yield* compensate.call(order), yield* paid]).toEqual([R1, [1, 0]])
  })

  scenario("makes the later step once the refusal is confirmed", function* () {
    const { compensate, paid } = fallingBack(false)
    expect([yield* timed(compensate.call(order)), yield* paid]).toEqual([{ at: 5001, outcome: R1 }, [0, 1]])
  })

  scenario("fails yellow when it cannot wait, or when verify gives no answer", function* () {
    const impatient = fallingBack(true, { verifyFor: "1 second" })
    expect(yield* Effect.flip(impatient.compensate.call(order))).toMatchObject({ retryAfter: Duration.millis(5001) })
    yield* TestClock.adjust("1 minute")
    const unanswered = fallingBack(true, {
      verify: () => Effect.fail(new TransientError({ code: "network", message: "down" }))
    })
    const error = yield* within(Effect.flip(unanswered.compensate.call({ ...order, orderId: "B" })))
    expect([error._tag, yield* impatient.paid, yield* unanswered.paid]).toEqual(["TransientError", [1, 0], [1, 0]])
  })
})
