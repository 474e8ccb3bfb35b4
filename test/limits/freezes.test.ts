import { describe, expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, Breaker, Confirmations, IdempotencyStore, Tool, Verdict, Writes } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { start, within } from "../support/time.ts"
import { order, refundBasics, refundOn, storeDown } from "../support/writes.ts"
import { endOf, goodwill, inMemory, signed, used } from "./support.ts"

const { key: _key, ...keyless } = refundBasics

/** Freezes every write as another process would, so that this one is not told. */
const freezeElsewhere = IdempotencyStore.IdempotencyStore.use(({ freezes }) => freezes!.add({ ...signed, frozenAt: 0 }))

/** Gives a store whose readings of the freezes pass through `around`. */
const readingThrough = (
  around: <A, E>(reading: Effect.Effect<A, E>) => Effect.Effect<A, E | Effect.Error<typeof storeDown>>
) =>
  IdempotencyStore.IdempotencyStore.useSync((store) =>
    Effect.provideService(IdempotencyStore.IdempotencyStore, {
      ...store,
      freezes: { ...store.freezes!, inForce: () => around(store.freezes!.inForce()) }
    })
  )

describe("a freeze", () => {
  inMemory("stops new sends at once, lets replays and reads go on, and costs no room", function* () {
    const remote = FakeRemote.make()
    const refund = Tool.write({ ...refundBasics, spendingLimits: [goodwill], run: remote.send })
    const set = Tool.idempotent({ ...keyless, name: "set", run: remote.send })
    const look = Tool.read({ ...keyless, name: "look", run: () => Effect.succeed({ receipt: "R" }) })
    const [a, b] = [
      { orderId: "A", cents: 1 },
      { orderId: "B", cents: 2 }
    ]
    yield* refund.call(a)
    yield* Writes.freeze({}, signed)
    const error = yield* Effect.flip(refund.call(b))
    expect(error).toMatchObject({ _tag: "TransientError", code: "frozen", applied: "no" })
    expect(error.message).not.toContain(signed.note)
    const others = [yield* endOf(set.call(b)), yield* endOf(refund.call(a)), yield* endOf(look.call(b))]
    expect([others, remote.sends.length, yield* used]).toEqual([["frozen", "ok", "ok"], 1, [1]])
    yield* Writes.unfreeze({}, { by: "lead" })
    expect(yield* endOf(refund.call(b))).toBe("ok")
    expect(yield* Writes.freezes({ lifted: true })).toEqual([{ ...signed, frozenAt: 0, lifted: { by: "lead", at: 0 } }])
  })

  inMemory("stops only its scope and its tool, by either of the tool's names", function* () {
    const remote = FakeRemote.make()
    const tools = [
      refundOn(remote, { storedAs: "pay_back" }),
      Tool.write({ ...refundBasics, name: "credit", run: remote.send })
    ]
    const stoppedBy = Effect.fnUntraced(function* (target: Writes.FreezeTarget) {
      yield* Writes.freeze(target, signed)
      const params = { orderId: JSON.stringify(target), cents: 1 }
      const calls = ["a", ""].flatMap((scope) => tools.map((tool) => Tool.withScope(endOf(tool.call(params)), scope)))
      const ends = yield* Effect.all(calls)
      yield* Writes.unfreeze(target, signed)
      return ends.map((end) => (end === "frozen" ? "x" : ".")).join("")
    })
    const targets = [
      { scope: "a" },
      { scope: "" },
      { tool: "refund" },
      { tool: "pay_back" },
      { scope: "a", tool: "credit" }
    ]
    expect(yield* Effect.forEach(targets, stoppedBy)).toEqual(["xx..", "..xx", "x.x.", "x.x.", ".x.."])
  })

  inMemory("asks nobody for approval, and keeps a grant for later", function* () {
    const refund = Tool.write({ ...refundBasics, needsApproval: true, run: FakeRemote.make().send })
    yield* endOf(refund.call(order))
    yield* Writes.freeze({}, signed)
    yield* Approvals.grant((yield* Approvals.pending())[0]!.approvalId, signed)
    const ends = [yield* endOf(refund.call(order)), yield* endOf(refund.call({ ...order, orderId: "B" }))]
    expect([ends, yield* Approvals.pending()]).toEqual([["frozen", "frozen"], []])
    yield* Writes.unfreeze({}, signed)
    expect(yield* endOf(refund.call(order))).toBe("ok")
  })

  inMemory("stops a resend without a retry, frees its room, and does not count against the circuit", function* () {
    const remote = FakeRemote.make({ sends: ["rate-limit"] })
    const limits = { spendingLimits: [{ ...goodwill, max: 10_000 }] }
    const refund = Tool.write({ ...refundBasics, ...limits, resend: "not-applied", run: remote.send })
    yield* Effect.gen(function* () {
      const calling = yield* start(endOf(refund.call(order)))
      yield* Writes.freeze({}, signed)
      expect([yield* within(Fiber.join(calling), "2 seconds"), remote.sends.length, yield* used]).toEqual([
        "frozen",
        1,
        []
      ])
      yield* Writes.unfreeze({}, signed)
      expect(yield* endOf(refund.call(order))).toBe("ok")
    }).pipe(Effect.provide(Breaker.layer({ threshold: 2 })))
  })

  inMemory("leaves a write red if an earlier attempt is in doubt, and lets a person settle it", function* () {
    const remote = FakeRemote.make({ sends: ["reset"] })
    const refund = refundOn(remote, { resend: "same-key" })
    const calling = yield* start(endOf(refund.call(order)))
    yield* Writes.freeze({}, signed)
    expect([yield* within(Fiber.join(calling)), remote.sends.length]).toEqual(["dangerous_write", 1])
    yield* Confirmations.resolve((yield* Confirmations.pending())[0]!, Verdict.applied({ receipt: "R-1" }), signed)
    expect(yield* refund.call(order)).toEqual({ receipt: "R-1" })
  })

  inMemory("lets verify settle a doubt", function* () {
    const remote = FakeRemote.make({ sends: ["reset"] })
    yield* within(endOf(refundOn(remote).call(order)))
    yield* Writes.freeze({}, signed)
    expect(yield* refundOn(remote, { verify: remote.verify }).call(order)).toEqual({ receipt: "R-1" })
  })

  inMemory("is refused for a target or a name that makes no sense, and by a store that cannot keep it", function* () {
    const bad = [{ tools: "refund" }, { tool: "" }, { scope: 1 }, undefined] as unknown as Array<Writes.FreezeTarget>
    for (const target of bad) expect(yield* endOf(Writes.freeze(target, signed))).toBe("invalid_param")
    expect(yield* endOf(Writes.freeze({}, { by: " " }))).toBe("invalid_param")
    const plain = Effect.updateService(IdempotencyStore.IdempotencyStore, (store) => ({ ...store, freezes: undefined }))
    expect([yield* plain(endOf(Writes.freeze({}, signed))), yield* Writes.freezes()]).toEqual(["internal_error", []])
  })
})

describe("a process's reading of the freezes", () => {
  const payer = Effect.sync(() => {
    const remote = FakeRemote.make()
    const refund = refundOn(remote)
    return { remote, pay: Effect.suspend(() => endOf(refund.call({ orderId: crypto.randomUUID(), cents: 1 }))) }
  })

  inMemory("costs one query a second, and finds another process's freeze", function* () {
    let queries = 0
    const counted = yield* readingThrough((reading) => Effect.andThen(Effect.yieldNow, () => (queries++, reading)))
    const { pay } = yield* payer
    for (let tenth = 0; tenth < 30; tenth++) {
      yield* counted(Effect.replicateEffect(pay, 5, { concurrency: 5 }))
      yield* TestClock.adjust(100)
    }
    expect(queries).toBe(3)
    yield* counted(pay)
    yield* freezeElsewhere
    yield* TestClock.adjust(1000)
    expect(yield* counted(pay)).toBe("frozen")
  })

  inMemory("is not trusted if it took 2 seconds to arrive, or if the clock has been put back", function* () {
    const delays = [2000]
    const slow = yield* readingThrough((reading) => Effect.tap(reading, () => Effect.sleep(delays.shift() ?? 0)))
    const { pay } = yield* payer
    const paying = yield* start(slow(pay))
    yield* freezeElsewhere
    expect(yield* within(Fiber.join(paying), "2 seconds")).toBe("frozen")
    yield* IdempotencyStore.IdempotencyStore.use(({ freezes }) => freezes!.lift({}, { by: "lead", at: 0 }))
    yield* TestClock.setTime(0)
    expect(yield* within(slow(pay), 0)).toBe("ok")
  })

  inMemory("is made by another write if the one that asked for it is interrupted", function* () {
    const slow = yield* readingThrough(Effect.delay(100))
    const { pay } = yield* payer
    const [first, second] = [yield* start(slow(pay)), yield* start(slow(pay))]
    yield* Fiber.interrupt(first)
    expect(yield* within(Fiber.join(second))).toBe("ok")
  })

  inMemory("lets nothing be sent if it fails, or is always too old", function* () {
    const { remote, pay } = yield* payer
    expect(yield* (yield* readingThrough(() => storeDown))(pay)).toBe("store_unavailable")
    expect(yield* within((yield* readingThrough(Effect.delay(2000)))(pay))).toBe("store_unavailable")
    expect(remote.sends).toEqual([])
  })
})
