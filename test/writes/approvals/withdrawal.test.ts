import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber } from "effect"
import { Approvals, Confirmations, IdempotencyStore, Tool, Verdict, Writes } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { callWith } from "../../../src/tools/invoke.ts"
import { writeIdOfApproval } from "../../../src/writes/approvals/request.ts"
import { deskOf, makeService } from "../../../src/writes/approvals/service.ts"
import { applicationAt } from "../../operations/business/application.ts"
import { describeOnBoth } from "../../support/postgresAndSqlite.ts"
import { failureOf, start } from "../../support/time.ts"
import { loseReply, refundBasics, scenario } from "../../support/writes.ts"
import type { Services } from "./support.ts"
import { customer, endOf, finance, gated, granted, large, onEveryStore, request } from "./support.ts"

/** Starts an effect and holds it just before its `nth` operation on either store. It says whether it got that far. */
const pausedAt = Effect.fnUntraced(function* <A, R>(nth: number, self: Effect.Effect<A, never, R>) {
  const [reached, resumed] = [yield* Deferred.make<boolean>(), yield* Deferred.make<void>()]
  let count = 0
  const pause = Effect.suspend(() =>
    ++count === nth ? Effect.andThen(Deferred.succeed(reached, true), Deferred.await(resumed)) : Effect.void
  )
  type Operations = Record<"read" | "insert" | "compareAndSet", (...args: never) => Effect.Effect<unknown, unknown>>
  const pausing = <Store extends Operations>(real: Store): Store => {
    const wrap = (name: keyof Operations) => [name, (...args: never) => Effect.andThen(pause, real[name](...args))]
    return { ...real, ...Object.fromEntries([wrap("read"), wrap("insert"), wrap("compareAndSet")]) }
  }
  const { store, ...limits } = deskOf(yield* Approvals.Approvals)
  const fiber = yield* self.pipe(
    Effect.provideService(Approvals.Approvals, makeService(pausing(store), limits)),
    Effect.provideService(IdempotencyStore.IdempotencyStore, pausing(yield* IdempotencyStore.IdempotencyStore)),
    Effect.ensuring(Deferred.succeed(reached, false)),
    Effect.forkChild
  )
  const finish = Effect.andThen(Deferred.succeed(resumed, undefined), Fiber.join(fiber))
  return { isPaused: yield* Deferred.await(reached), finish }
})

onEveryStore("a withdrawal that races a send", (test) => {
  for (const wasRefused of [false, true]) {
    test(`wins or loses wholly, wherever the two meet${wasRefused ? ", after a refused send" : ""}`, function* () {
      const endings = new Set<string>()
      for (let sendAt = 1, hasMoreSends = true; hasMoreSends; sendAt++) {
        for (let withdrawAt = 1, hasMore = true; hasMore; withdrawAt++) {
          const remote = FakeRemote.make({ sends: wasRefused ? ["reject"] : [] })
          const params = { ...large, orderId: `${sendAt}-${withdrawAt}` }
          const awaitedApproval = yield* granted(gated(remote).call(params))
          const send = endOf(callWith(gated(remote), params, { awaitedApproval }))
          if (wasRefused) expect(yield* send).toBe("business_reject")

          const sender = yield* pausedAt(sendAt, send)
          const withdrawer = yield* pausedAt(withdrawAt, endOf(Approvals.withdraw(awaitedApproval, customer)))
          const ending = [yield* sender.finish, yield* withdrawer.finish, (yield* remote.ledger).length]
          endings.add(ending.join())
          hasMoreSends = sender.isPaused
          hasMore = withdrawer.isPaused
        }
      }
      expect([...endings].toSorted()).toEqual(["approval_denied,ok,0", "ok,key_conflict,1"])
    })
  }

  test("sends nothing under a withdrawn grant when many callers and two withdrawals race", function* () {
    for (let round = 0; round < 10; round++) {
      const remote = FakeRemote.make()
      const params = { ...large, orderId: `B-${round}` }
      const awaitedApproval = yield* granted(gated(remote).call(params))
      const send = endOf(callWith(gated(remote), params, { awaitedApproval }))
      const withdraw = Effect.delay(endOf(Approvals.withdraw(awaitedApproval, customer)), round)
      const ends = yield* Effect.all([withdraw, withdraw, ...Array.from({ length: 8 }, () => send)], {
        concurrency: 10
      })
      const [withdrawn, sent] = remote.sends.length === 0 ? ["ok", "approval_denied"] : ["key_conflict", "ok"]
      expect(ends).toEqual([withdrawn, withdrawn, ...Array(8).fill(sent)])
      expect(remote.sends.length).toBeLessThan(2)
    }
  })
})

describeOnBoth("a sender that has taken its grant and not yet claimed", ({ fresh }) => {
  const { key, retry: _retry, ...basics } = { ...refundBasics, needsApproval: true } as const
  const run = () => Effect.die("It was sent.")
  const kinds = {
    "SqlStore.write": SqlStore.write({ ...basics, key, run }),
    "Tool.idempotent": Tool.idempotent({ ...basics, run })
  }
  for (const [kind, tool] of Object.entries<Tool.Write<"refund", typeof large, unknown, Services>>(kinds)) {
    const program = Effect.gen(function* () {
      const awaitedApproval = yield* granted(tool.call(large))
      const withdraw = Effect.provide(Approvals.withdraw(awaitedApproval, customer), yield* Effect.context<Services>())
      const { store, ...limits } = deskOf(yield* Approvals.Approvals)
      const compareAndSet: typeof store.compareAndSet = (...change) =>
        Effect.tap(store.compareAndSet(...change), withdraw)
      const send = endOf(callWith(tool, large, { awaitedApproval }))
      const interrupted = makeService({ ...store, compareAndSet }, limits)
      expect(yield* Effect.provideService(send, Approvals.Approvals, interrupted)).toBe("approval_denied")
      expect(yield* Writes.list()).toMatchObject([{ status: "not-applied" }])
    })
    it.live(`loses to a withdrawal, for ${kind}`, () =>
      Effect.flatMap(Effect.promise(fresh), (db) => Effect.provide(program, applicationAt(db)))
    )
  }
})

onEveryStore("the list of grants", (test) => {
  test("holds those whose write is still to be made, a page at a time", function* () {
    const ids = new Map<string, string>()
    for (const fault of ["none", "reset", "reject", "unsent", "withdrawn"] as const) {
      const isSent = fault !== "unsent" && fault !== "withdrawn"
      const call = gated(FakeRemote.make({ sends: isSent ? [fault] : [] })).call({ ...large, orderId: fault })
      ids.set(fault, yield* granted(call))
      if (isSent) yield* Effect.exit(call)
    }
    yield* request(gated(FakeRemote.make()).call(large))
    yield* Approvals.withdraw(ids.get("withdrawn")!, customer)
    const first = yield* Approvals.pending({ state: "granted", limit: 1 })
    const rest = yield* Approvals.pending({ state: "granted", after: first[0] })
    expect([first.length, [...first, ...rest].map(({ key }) => key).toSorted()]).toEqual([1, ["reject", "unsent"]])
    expect(yield* Approvals.pending({ state: "granted", scope: "other" })).toEqual([])
    expect(yield* endOf(Approvals.pending({ state: "denied" as never }))).toBe("invalid_param")
  })
})

describe("a withdrawal", () => {
  scenario("ends an open request, tells its waiter why, and lets a new call ask again", function* () {
    const refund = gated(FakeRemote.make())
    const awaitedApproval = yield* request(refund.call(large))
    yield* Approvals.withdraw(awaitedApproval, customer)
    const error = yield* Effect.flip(callWith(refund, large, { awaitedApproval }))
    expect(error).toMatchObject({ code: "approval_denied", message: expect.stringContaining("Wrong order") })
    expect(yield* endOf(Approvals.grant(awaitedApproval, finance))).toBe("key_conflict")
    const second = yield* request(refund.call(large))
    yield* Approvals.withdraw(awaitedApproval, customer)
    expect(yield* Approvals.pending()).toMatchObject([{ approvalId: second }])
  })

  scenario("lifts a denial, also one that a later request has followed", function* () {
    const refund = gated(FakeRemote.make())
    const other = { ...large, cents: 30_000 }
    const denials = []
    for (const params of [large, other]) {
      denials.push(yield* Effect.tap(request(refund.call(params)), (id) => Approvals.deny(id, finance)))
    }
    yield* Approvals.withdraw(denials[0]!, finance)
    expect(yield* endOf(refund.call(other))).toBe("approval_denied")
    yield* Approvals.withdraw(denials[1]!, finance)
    for (const params of [large, other]) expect(denials).not.toContain(yield* request(refund.call(params)))
  })

  scenario(
    "is too late while the write is being sent or in doubt, and in time once it is ruled out",
    function* (world) {
      const remote = FakeRemote.make({ sends: ["lose-request"] })
      const approvalId = yield* granted(gated(remote).call(large))
      const withdraw = Approvals.withdraw(approvalId, customer)
      const sending = yield* start(gated(remote).call(large))
      expect((yield* Effect.flip(withdraw)).message).toContain("is being sent")
      yield* failureOf(Fiber.join(sending))
      expect((yield* Effect.flip(withdraw)).message).toContain("may have landed")
      yield* Confirmations.resolve(world.record(), Verdict.notApplied, finance)
      yield* withdraw
      yield* request(gated(remote).call(large))
      expect(remote.sends).toHaveLength(1)
    }
  )

  scenario("is too late for a grant that the second 0.1.0 has taken", function* () {
    const approvalId = yield* granted(gated(FakeRemote.make()).call(large))
    const { store } = deskOf(yield* Approvals.Approvals)
    const record = (yield* store.read(writeIdOfApproval(approvalId)))!
    const { owner: _erased, ...current } = record.current
    yield* store.compareAndSet(record.version, { ...record, version: "2", current: { ...current, state: "taken" } })
    const error = yield* Effect.flip(Approvals.withdraw(approvalId, customer))
    expect(error).toMatchObject({ code: "key_conflict", message: expect.stringContaining("second 0.1.0") })
  })

  scenario("fails yellow if the store's reply is lost, and can be made again", function* (world) {
    const refund = gated(FakeRemote.make({ sends: ["reject"] }))
    const approvalId = yield* granted(refund.call(large))
    yield* Effect.flip(refund.call(large))
    world.interference.compareAndSet = loseReply
    expect(yield* endOf(Approvals.withdraw(approvalId, customer))).toBe("store_unavailable")
    delete world.interference.compareAndSet
    yield* Approvals.withdraw(approvalId, customer)
    yield* request(refund.call(large))
  })

  scenario("succeeds for a grant that has expired, and refuses an unknown id or a blank name", function* () {
    const approvalId = yield* granted(gated(FakeRemote.make()).call(large))
    yield* TestClock.adjust("25 hours")
    const tries = [
      Approvals.withdraw(`${approvalId}0`, customer),
      Approvals.withdraw(approvalId, { by: " " }),
      Approvals.withdraw(approvalId, customer)
    ]
    expect(yield* Effect.forEach(tries, endOf)).toEqual(["not_found", "invalid_param", "ok"])
  })
})
