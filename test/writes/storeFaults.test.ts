import { describe, expect } from "@effect/vitest"
import { Clock, Deferred, Effect, Fiber } from "effect"
import { Confirmations, PermanentError, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { failureOf, start, timed, timesOf, within } from "../support/time.ts"
import type { Interference } from "../support/writes.ts"
import { loseReply, order, refundOn, scenario, storeDown } from "../support/writes.ts"

const R1 = { receipt: "R-1" }

describe("a claim", () => {
  const faults: Record<string, Interference> = {
    fails: () => storeDown,
    dies: () => Effect.die(new Error("driver bug")),
    hangs: () => Effect.never,
    "is stored but not acknowledged": loseReply
  }
  for (const [name, fault] of Object.entries(faults)) {
    scenario(`that ${name} sends nothing and leaves nothing in doubt`, function* (world) {
      const remote = FakeRemote.make()
      world.interference.insert = fault
      expect(yield* failureOf(refundOn(remote).call(order))).toMatchObject({ code: "store_unavailable", applied: "no" })
      expect([remote.sends, yield* Confirmations.pending()]).toEqual([[], []])
      delete world.interference.insert
      expect(yield* refundOn(remote).call(order)).toEqual(R1)
    })
  }

  scenario("that the store refuses for good is orange, with nothing sent", function* (world) {
    world.interference.insert = () => Effect.fail(new PermanentError({ code: "internal_error", message: "misuse" }))
    const error = yield* Effect.flip(refundOn(FakeRemote.make()).call(order))
    expect([error, world.operations]).toMatchObject([{ code: "internal_error", applied: "no" }, ["insert"]])
  })

  scenario("that is beaten by a record which cannot be read sends nothing", function* (world) {
    const remote = FakeRemote.make()
    yield* refundOn(remote).call(order)
    world.interference.read = () => storeDown
    expect(yield* Effect.flip(refundOn(remote).call(order))).toMatchObject({ code: "store_unavailable" })
    expect(remote.sends).toHaveLength(1)
  })

  scenario("that is always beaten gives up", function* (world) {
    world.interference.insert = () => Effect.succeed(false as never)
    expect(yield* Effect.flip(refundOn(FakeRemote.make()).call(order))).toMatchObject({ code: "store_unavailable" })
  })

  scenario("that was slow to store is renewed, so that the lease still covers the send", function* (world) {
    const remote = FakeRemote.make({ sends: ["lose-reply"] })
    world.interference.insert = Effect.tap(() => Effect.sleep(8000))
    yield* start(refundOn(remote).call(order))
    yield* TestClock.adjust(8000)
    expect([timesOf(remote.sends), world.record().state]).toMatchObject([[8000], { leaseUntil: 43_000 }])
  })

  scenario("on a store too slow for any lease sends nothing", function* (world) {
    const remote = FakeRemote.make()
    world.interference.insert = world.interference.compareAndSet = Effect.tap(() => Effect.sleep(8000))
    expect(yield* failureOf(refundOn(remote).call(order))).toMatchObject({ code: "store_unavailable", applied: "no" })
    expect(remote.sends).toEqual([])
  })

  scenario("that lapsed and was settled before the send is not sent", function* (world) {
    const remote = FakeRemote.make()
    world.interference.insert = Effect.tap(() => Effect.sleep(8000))
    const call = yield* start(Effect.flip(refundOn(remote, { timeout: 1000 }).call(order)))
    yield* TestClock.adjust(6000)
    yield* Confirmations.resolve(world.record(), Verdict.notApplied, { by: "on-call" })
    expect([(yield* within(Fiber.join(call))).code, remote.sends]).toEqual(["store_unavailable", []])
  })
})

describe("recording how a send ended", () => {
  scenario("finds its own change when the reply is lost", function* (world) {
    world.interference.compareAndSet = loseReply
    expect(yield* refundOn(FakeRemote.make()).call(order)).toEqual(R1)
    expect([world.record().state._tag, world.logs]).toEqual(["Applied", []])
  })

  scenario(
    "is red when it fails while the send is in doubt, and the write is listed once its lease ends",
    function* (world) {
      world.interference.compareAndSet = world.interference.read = () => storeDown
      expect(yield* failureOf(refundOn(FakeRemote.make({ sends: ["fail"] })).call(order))).toMatchObject({
        _tag: "DangerousError"
      })
      expect(yield* Confirmations.pending()).toMatchObject([{ key: order.orderId }])
    }
  )

  scenario("gives up on a store that hangs, or that never takes the change", function* (world) {
    const refund = refundOn(FakeRemote.make())
    world.interference.compareAndSet = () => Effect.never
    expect(yield* timed(refund.call(order))).toEqual({ at: 10_000, outcome: R1 })
    world.interference.compareAndSet = () => Effect.succeed(false as never)
    expect(yield* refund.call({ ...order, orderId: "B" })).toEqual({ receipt: "R-2" })
    expect(world.logs).toHaveLength(2)
  })
})

describe("an owner that stalled past its lease", () => {
  /** The owner's clock stands still, so its timeout never fires while the others' time goes by. */
  const stalled = Effect.fnUntraced(function* (ending: Effect.Effect<FakeRemote.Receipt, PermanentError>) {
    const wake = yield* Deferred.make<void>()
    const refund = refundOn(FakeRemote.make(), { run: () => Effect.andThen(Deferred.await(wake), ending) })
    const frozen = yield* TestClock.make({ warningDelay: "1 hour" })
    const fiber = yield* start(Effect.provideService(Effect.result(refund.call(order)), Clock.Clock, frozen))
    yield* TestClock.adjust(35_000)
    return Effect.andThen(Deferred.succeed(wake, undefined), Fiber.join(fiber))
  })
  const late = { receipt: "late" }
  const by = "on-call"

  scenario("turns NotApplied into Applied with its late success", function* (world) {
    const resume = yield* stalled(Effect.succeed(late))
    yield* Confirmations.resolve(world.record(), Verdict.notApplied, { by, newKey: true })
    expect(yield* resume).toMatchObject({ success: late })
    expect(yield* refundOn(FakeRemote.make()).call(order)).toEqual(late)
  })

  scenario("turns another claim's Unknown into Applied when the key is still its own", function* (world) {
    const resume = yield* stalled(Effect.succeed(late))
    yield* Confirmations.resolve(world.record(), Verdict.notApplied, { by })
    yield* Effect.flip(refundOn(FakeRemote.make({ sends: ["fail"] })).call(order))
    yield* resume
    expect([world.record().state, world.logs]).toEqual([{ _tag: "Applied", result: JSON.stringify(late) }, []])
  })

  for (const [fault, newKey] of [
    ["fail", true],
    ["lose-request", false],
    ["none", true]
  ] as const) {
    scenario(
      `logs a conflict, and leaves the write to a person, once a ${fault} send holds the record`,
      function* (world) {
        const resume = yield* stalled(Effect.succeed(late))
        yield* Confirmations.resolve(world.record(), Verdict.notApplied, { by, newKey })
        yield* start(Effect.ignore(refundOn(FakeRemote.make({ sends: [fault] })).call(order)))
        expect(yield* resume).toMatchObject({ success: late })
        expect(world.logs).toEqual([expect.stringContaining("Conflict")])
        yield* TestClock.adjust(30_000)
        expect(world.record().state).toMatchObject({ _tag: "Unknown", onlyPersonSettles: true })
        expect(world.record().history).toContainEqual(
          expect.objectContaining({ event: "succeeded", message: JSON.stringify(late) })
        )
      }
    )
  }

  for (const code of ["business_reject", "internal_error"] as const) {
    scenario(`changes nothing with a late ${code}`, function* (world) {
      const resume = yield* stalled(Effect.fail(new PermanentError({ code, message: "late" })))
      yield* Confirmations.resolve(world.record(), Verdict.applied(R1), { by })
      const before = world.record()
      yield* resume
      expect(world.record()).toBe(before)
    })
  }
})
