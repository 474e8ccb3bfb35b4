import { describe, expect } from "@effect/vitest"
import { Effect, Exit, Fiber } from "effect"
import { Breaker, PermanentError, TransientError } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { failureOf, start, timed, timesOf, within } from "../support/time.ts"
import { order, refundOn, scenario, storeDown } from "../support/writes.ts"

const R1 = { receipt: "R-1" }

describe("a send that succeeds", () => {
  scenario("is Applied, and gives the value", function* (world) {
    expect(yield* refundOn(FakeRemote.make()).call(order)).toEqual(R1)
    expect(world.record().state).toEqual({ _tag: "Applied", result: JSON.stringify(R1) })
  })

  scenario("gives the value when it cannot be encoded, logs that, and keeps the key blocked", function* (world) {
    const refund = refundOn(FakeRemote.make(), { run: () => Effect.succeed({ receipt: 7 as never }) })
    expect(yield* refund.call(order)).toEqual({ receipt: 7 })
    expect(world.logs).toEqual([expect.stringContaining("could not be encoded")])
    expect(yield* Effect.flip(refund.call(order))).toMatchObject({ code: "key_conflict" })
  })

  scenario("gives the value when it cannot be stored, logs that, and keeps the key blocked", function* (world) {
    const remote = FakeRemote.make()
    world.interference.compareAndSet = () => storeDown
    expect(yield* timed(refundOn(remote).call(order))).toEqual({ at: 3150, outcome: R1 })
    expect(world.logs).toEqual([expect.stringContaining("could not be stored")])
    expect(yield* failureOf(refundOn(remote).call(order))).toMatchObject({ _tag: "DangerousError" })
    expect(remote.sends).toHaveLength(1)
  })
})

describe("a send that certainly had no effect", () => {
  scenario("is NotApplied, and gives its error without verifying", function* (world) {
    const remote = FakeRemote.make({ sends: ["reject", "rate-limit"] })
    const call = Effect.flip(refundOn(remote, { verify: remote.verify }).call(order))
    expect([yield* call, yield* call]).toMatchObject([
      { code: "business_reject" },
      { code: "rate_limited", attempts: 1 }
    ])
    expect([world.record().state._tag, remote.queries]).toEqual(["NotApplied", []])
  })

  scenario("includes one that an open circuit refused", function* (world) {
    const remote = FakeRemote.make()
    yield* Breaker.holdOpen("bank")
    expect(yield* Effect.flip(refundOn(remote, { dependency: "bank" }).call(order))).toMatchObject({
      code: "circuit_open"
    })
    expect([world.record().state._tag, remote.sends]).toEqual(["NotApplied", []])
  })
})

describe("a send that ends in any other error, a timeout or a defect", () => {
  const endings = {
    "a server error": Effect.fail(new TransientError({ code: "server_error", message: "500" })),
    "a permanent error in doubt": Effect.fail(new PermanentError({ code: "internal_error", message: "bad reply" })),
    "a timeout": Effect.never,
    "a defect": Effect.die(new Error("bug")),
    "a refusal followed by a defect": Effect.ensuring(
      Effect.fail(new PermanentError({ code: "not_found", message: "" })),
      Effect.die("bug")
    ),
    "an interruption of its own": Effect.interrupt
  }
  for (const [name, ending] of Object.entries(endings)) {
    scenario(`is Unknown and red after ${name}, with no verify`, function* (world) {
      const error = yield* failureOf(refundOn(FakeRemote.make(), { run: () => ending }).call(order))
      const { writeId, idempotencyKey, state } = world.record()
      expect([error, state]).toMatchObject([{ _tag: "DangerousError", writeId, idempotencyKey }, { _tag: "Unknown" }])
    })
  }

  scenario("gives the value when verify finds it", function* (world) {
    const remote = FakeRemote.make({ sends: ["lose-reply"] })
    expect(yield* timed(refundOn(remote, { verify: remote.verify }).call(order))).toEqual({ at: 30_000, outcome: R1 })
    expect(world.record().state._tag).toBe("Applied")
  })

  scenario("gives the error, as not applied, when verify rules it out", function* (world) {
    const remote = FakeRemote.make({ sends: ["lose-request"] })
    const error = yield* failureOf(refundOn(remote, { verify: remote.cancel }).call(order))
    expect(error).toMatchObject({ code: "timeout", applied: "no", suggestedAction: "wait_or_degrade" })
    expect([world.record().state._tag, remote.sends.length]).toEqual(["NotApplied", 1])
  })
})

describe("a send that is interrupted", () => {
  const interrupt = <A, E, R>(call: Effect.Effect<A, E, R>) =>
    Effect.flatMap(start(call), (fiber) => Effect.andThen(Fiber.interrupt(fiber), Fiber.await(fiber)))

  scenario("is Unknown, and the caller gets the interruption with no verifying", function* (world) {
    const remote = FakeRemote.make({ sends: ["lose-reply"] })
    const exit = yield* interrupt(refundOn(remote, { verify: remote.verify }).call(order))
    expect([Exit.hasInterrupts(exit), world.record().state._tag, remote.queries]).toEqual([true, "Unknown", []])
  })

  for (const [fault, state] of [
    ["rate-limit", "NotApplied"],
    ["fail", "Unknown"]
  ] as const) {
    scenario(`is ${state} in the backoff after a ${fault}`, function* (world) {
      const exit = yield* interrupt(refundOn(FakeRemote.make({ sends: [fault] }), { resend: "same-key" }).call(order))
      expect([Exit.hasInterrupts(exit), world.record().state._tag]).toEqual([true, state])
    })
  }

  scenario("is NotApplied, and unsent, while its claim is being stored", function* (world) {
    const remote = FakeRemote.make()
    world.interference.insert = (insert) => Effect.delay(insert, 100)
    const exit = yield* within(interrupt(refundOn(remote).call(order)))
    expect([Exit.hasInterrupts(exit), world.record().state._tag, remote.sends]).toEqual([true, "NotApplied", []])
  })
})

describe("resend", () => {
  const cases = [
    ["never", ["rate-limit"], "rate_limited", 1],
    ["never", ["fail"], "dangerous_write", 1],
    ["not-applied", ["rate-limit", "rate-limit"], "R-1", 3],
    ["not-applied", ["rate-limit", "fail"], "dangerous_write", 2],
    ["not-applied", ["reject"], "business_reject", 1],
    ["not-applied", ["rate-limit", "rate-limit", "rate-limit", "rate-limit"], "rate_limited", 4],
    ["same-key", ["reset", "lose-reply", "fail"], "R-1", 4],
    ["same-key", ["fail", "reject"], "dangerous_write", 2],
    ["same-key", ["fail", "rate-limit", "rate-limit", "rate-limit"], "dangerous_write", 4]
  ] as const
  for (const [resend, sends, ending, sent] of cases) {
    scenario(`"${resend}" ends in ${ending} after ${sends.join(", ")}, with ${sent} sent under one key`, function* () {
      const remote = FakeRemote.make({ sends, honoursKeys: true })
      const { outcome } = yield* timed(refundOn(remote, { resend }).call(order))
      expect(["receipt" in outcome ? outcome.receipt : outcome.code, remote.sends.length]).toEqual([ending, sent])
      expect(new Set(remote.sends.map((send) => send.idempotencyKey)).size).toBe(1)
    })
  }

  scenario("happens only within the call that claimed", function* () {
    const remote = FakeRemote.make({ sends: ["fail"], honoursKeys: true })
    yield* Effect.flip(refundOn(remote).call(order))
    expect(yield* failureOf(refundOn(remote, { resend: "same-key" }).call(order))).toMatchObject({
      _tag: "DangerousError"
    })
    expect(remote.sends).toHaveLength(1)
  })

  scenario("is covered by a lease that ends 5 seconds after the next attempt's timeout", function* (world) {
    const remote = FakeRemote.make({ sends: ["rate-limit", "lose-reply"] })
    yield* start(
      refundOn(remote, { resend: "not-applied", timeout: 1000, retry: { base: 20_000, jitter: "none" } }).call(order)
    )
    expect(world.record().state).toMatchObject({ leaseUntil: 26_000 })
    const { version } = world.record()
    yield* TestClock.adjust(20_000)
    expect([timesOf(remote.sends), world.record().state]).toMatchObject([[0, 20_000], { leaseUntil: 26_000 }])
    expect(world.record().version).not.toBe(version)
  })

  for (const [fault, code] of [
    ["rate-limit", "store_unavailable"],
    ["fail", "dangerous_write"]
  ] as const) {
    scenario(`is not made when the lease cannot be renewed, which after a ${fault} is ${code}`, function* (world) {
      const remote = FakeRemote.make({ sends: [fault] })
      const call = yield* start(Effect.flip(refundOn(remote, { resend: "same-key" }).call(order)))
      world.interference.compareAndSet = () => storeDown
      expect([(yield* within(Fiber.join(call))).code, remote.sends.length]).toEqual([code, 1])
    })
  }
})

describe("a write's deadline", () => {
  scenario("is red while a send is in doubt", function* (world) {
    const remote = FakeRemote.make({ sends: ["lose-reply"] })
    const refund = refundOn(remote, { deadline: 2000, verify: remote.verify })
    expect(yield* timed(refund.call(order))).toMatchObject({ at: 2000, outcome: { _tag: "DangerousError" } })
    expect(world.record().state._tag).toBe("Unknown")
  })

  scenario("covers verifying", function* () {
    const remote = FakeRemote.make({ sends: ["fail"], queries: ["none", "hang"] })
    const refund = refundOn(remote, { deadline: 2000, verify: remote.verify })
    expect(yield* timed(refund.call(order))).toMatchObject({ at: 2000, outcome: { _tag: "DangerousError" } })
  })

  scenario("covers waiting for another call", function* () {
    const remote = FakeRemote.make({ sends: ["lose-reply"] })
    yield* start(Effect.ignore(refundOn(remote).call(order)))
    const refund = refundOn(remote, { deadline: 2000 })
    expect(yield* timed(refund.call(order))).toMatchObject({ at: 2000, outcome: { _tag: "DangerousError" } })
  })

  scenario("is yellow, with nothing sent, when it passes before the claim", function* (world) {
    const remote = FakeRemote.make({ sends: ["rate-limit"] })
    yield* Effect.flip(refundOn(remote).call(order))
    world.interference.read = Effect.tap(() => Effect.sleep(2000))
    const error = yield* failureOf(refundOn(remote, { deadline: 2000 }).call(order))
    expect([error, remote.sends.length]).toMatchObject([{ _tag: "TransientError", applied: "no" }, 1])
  })
})

describe("the idempotency key", () => {
  const cases = [
    ["stays after a transient refusal", "rate-limit", {}, 1],
    ["stays after absent has settled a send", "fail", { settleAfter: 1000 }, 1],
    ["changes after a permanent rejection", "reject", {}, 2],
    ["changes after verify says notApplied", "fail", { cancels: true }, 2]
  ] as const
  for (const [name, fault, options, keys] of cases) {
    scenario(name, function* () {
      const remote = FakeRemote.make({ sends: [fault], honoursKeys: true })
      const refund = refundOn(remote, { ...options, verify: "cancels" in options ? remote.cancel : remote.verify })
      yield* failureOf(refund.call(order))
      expect(yield* refund.call(order)).toEqual(R1)
      expect(new Set(remote.sends.map((send) => send.idempotencyKey)).size).toBe(keys)
    })
  }
})
