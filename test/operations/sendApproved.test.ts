import { describe, expect, it } from "@effect/vitest"
import { Clock, Duration, Effect, Exit, Schema, Scope } from "effect"
import { Approvals, Confirmations, PermanentError, Reconciler, Tool, TransientError, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { callWith } from "../../src/tools/invoke.ts"
import { writeIdOfApproval } from "../../src/writes/approvals/request.ts"
import { deskOf } from "../../src/writes/approvals/service.ts"
import { refundBasics, scenario } from "../support/writes.ts"
import { counts, orElse, step } from "../tools/pathsKit.ts"
import { customer, endOf, finance, gated, granted, large, onEveryStore, request } from "../writes/approvals/support.ts"
import type { Heard, Options } from "./approvedSends.ts"
import { outcomesOf, reconcile } from "./approvedSends.ts"
import { eventually } from "./business/application.ts"

const aMinute = TestClock.adjust("1 minute")

/** Puts the real clock two days back for one effect. */
const twoDaysAgo = <A, E, R>(self: Effect.Effect<A, E, R>) =>
  Clock.clockWith((clock) => {
    const now = () => clock.currentTimeMillisUnsafe() - 2 * 86_400_000
    const earlier = Object.assign(Object.create(clock), { currentTimeMillisUnsafe: now })
    Object.defineProperty(earlier, "currentTimeMillis", { value: Effect.sync(now) })
    return Effect.provideService(self, Clock.Clock, earlier)
  })

onEveryStore("two reconcilers", (test) => {
  test("end every grant, send each write once, and announce each change", function* () {
    const [bank, closedBank] = [FakeRemote.make<typeof large>(), FakeRemote.make({ sends: () => "reject" })]
    const refund = Tool.write({
      ...refundBasics,
      needsApproval: true,
      run: (params, context) => (params.orderId === "refused" ? closedBank : bank).send(params, context)
    })
    const call = (orderId: string) => refund.call({ ...large, orderId })
    yield* twoDaysAgo(Effect.andThen(granted(call("late")), request(call("ignored"))))
    yield* Approvals.deny(yield* request(call("denied")), finance)
    yield* Approvals.withdraw(yield* granted(call("withdrawn")), customer)
    yield* Effect.andThen(granted(call("sent")), granted(call("refused")))

    const heard: Heard = []
    for (let n = 0; n < 2; n++) yield* reconcile([refund], { interval: 10 }, heard)
    const expected: Record<string, Array<string>> = {
      late: ["granted", "expired"],
      ignored: ["expired"],
      denied: ["denied"],
      withdrawn: ["granted", "withdrawn"],
      sent: ["granted", "sent"],
      refused: ["granted", "refused"]
    }
    for (let wait = 0; wait < 12; wait++) {
      const approvalId = yield* granted(call(`race ${wait}`))
      const end = yield* Effect.delay(endOf(Approvals.withdraw(approvalId, customer)), 3 * wait)
      expected[`race ${wait}`] = ["granted", end === "ok" ? "withdrawn" : "sent"]
    }
    yield* eventually(() => heard.length >= Object.values(expected).flat().length)
    const keys = Object.keys(expected)
    expect(Object.fromEntries(keys.map((key) => [key, outcomesOf(heard, key)]))).toEqual(expected)
    const paid = bank.sends.map(({ params }) => params.orderId)
    expect(paid.toSorted()).toEqual(keys.filter((key) => expected[key]?.includes("sent")).toSorted())
    expect([closedBank.sends.length, yield* Approvals.pending({ state: "granted" })]).toEqual([1, []])
  })
})

describe("sendApproved", () => {
  scenario("sends in the recorded scope and labels, and whoever waited gets the result", function* () {
    const seen: Array<unknown> = []
    const run = () => Effect.map(Tool.current, (current) => ({ receipt: `R-${seen.push(current)}` }))
    const refund = Tool.write({ ...refundBasics, needsApproval: true, run })
    const inShop = <A, E, R>(self: Effect.Effect<A, E, R>) =>
      Tool.withLabels(Tool.withScope(self, "shop"), { chat: "7" })
    const awaitedApproval = yield* granted(inShop(refund.call(large)))
    const heard = yield* reconcile([refund])
    yield* aMinute
    expect(yield* inShop(callWith(refund, large, { awaitedApproval }))).toEqual({ receipt: "R-1" })
    expect(seen).toEqual([{ scope: "shop", labels: { chat: "7" } }])
    expect(heard).toMatchObject([
      [{ approvalId: awaitedApproval }, { outcome: "granted", by: "finance" }],
      [{ scope: "shop", labels: { chat: "7" }, params: null }, { outcome: "sent" }]
    ])
  })

  for (const isSeen of [true, false]) {
    scenario(
      `goes through a wrapper that changes the call, ${isSeen ? "from a toolbox" : "called directly"}`,
      function* () {
        const remote = FakeRemote.make<typeof large>()
        const refund = gated(remote)
        let calls = 0
        const call = ({ orderId, cents }: typeof large) =>
          Effect.suspend(() => (calls++, refund.call({ orderId: `eu/${orderId}`, cents: 2 * cents })))
        const wrapped = { ...refund, call }
        yield* granted(isSeen ? callWith(wrapped, large, {}) : wrapped.call(large))
        yield* reconcile([refund, wrapped])
        yield* aMinute
        expect([calls, remote.sends.map(({ params }) => params)]).toEqual([2, [{ orderId: "eu/A-17", cents: 50_000 }]])
      }
    )
  }

  scenario("keeps a wrapper to one path while it tries again", function* () {
    const [refund, credit, email] = [
      step("refund", ["rate-limit"], true),
      step("credit"),
      step("email", ["rate-limit"])
    ]
    const wrapped = {
      ...refund,
      call: (params: typeof large) => Effect.tap(orElse(refund, credit)(params), () => email.call(params))
    }
    yield* granted(refund.call(large))
    yield* reconcile([wrapped])
    yield* TestClock.adjust("10 minutes")
    expect(yield* counts(refund, credit, email)).toEqual([0, 1, 1])
  })

  scenario("ends a grant as refused if a wrapper skips the write, or its parameters no longer fit", function* () {
    const remote = FakeRemote.make()
    const skipping = { ...gated(remote), call: () => Effect.succeed({ receipt: "none" }) }
    const parameters = Schema.Struct({ orderId: Schema.String, euros: Schema.Int })
    const changed = Tool.write({ ...refundBasics, parameters, key: ({ orderId }) => orderId, run: remote.send })
    for (const [tool, code] of [
      [skipping, "cancelled"],
      [changed, "approval_denied"]
    ] as const) {
      yield* granted(gated(remote).call(large))
      const heard = yield* Effect.scoped(Effect.tap(reconcile([tool]), () => aMinute))
      expect(heard.at(-1)?.[1]).toMatchObject({ outcome: "refused", code })
    }
    expect(remote.sends).toEqual([])
  })

  scenario("tries again while the call is yellow, with a backoff, until the grant expires", function* () {
    const remote = FakeRemote.make({ sends: () => "rate-limit" })
    const refund = Tool.write({ ...refundBasics, needsApproval: true, run: remote.send })
    yield* granted(refund.call(large))
    const heard = yield* reconcile([refund], { interval: "5 minutes", maxBackoff: "4 hours" })
    yield* TestClock.adjust("25 hours")
    expect(outcomesOf(heard)).toEqual(["granted", "expired"])
    expect(remote.sends.length).toBeGreaterThan(5)
    expect(remote.sends.length).toBeLessThan(15)
  })

  scenario("waits for as long as the other side asks", function* () {
    const times: Array<number> = []
    const busy = new TransientError({
      code: "rate_limited",
      message: "Busy",
      applied: "no",
      retryAfter: Duration.minutes(2)
    })
    const run = () =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => (times.push(now) > 1 ? Effect.succeed({ receipt: "R" }) : busy))
    const refund = Tool.write({ ...refundBasics, needsApproval: true, run })
    yield* granted(refund.call(large))
    const heard = yield* reconcile([refund])
    yield* TestClock.adjust("10 minutes")
    expect([times, outcomesOf(heard)]).toEqual([
      [0, 120_000],
      ["granted", "sent"]
    ])
  })

  scenario("ends a grant at its own orange failure, and not at a caller's", function* () {
    const remote = FakeRemote.make({ sends: () => "reject" })
    const awaitedApproval = yield* granted(gated(remote).call(large))
    expect(yield* endOf(gated(remote).call(large))).toBe("business_reject")
    const heard = yield* reconcile([gated(remote)])
    yield* TestClock.adjust("10 minutes")
    expect([remote.sends.length, heard.at(-1)?.[1]]).toMatchObject([2, { outcome: "refused", code: "business_reject" }])
    expect(yield* endOf(callWith(gated(remote), large, { awaitedApproval }))).toBe("approval_denied")
    yield* request(gated(remote).call(large))
  })

  for (const [verdict, sends] of [
    [Verdict.applied({ receipt: "R-1" }), 1],
    [Verdict.notApplied, 2]
  ] as const) {
    scenario(
      `sends nothing more while its write is in doubt, and goes on when that is ${verdict._tag}`,
      function* (world) {
        const remote = FakeRemote.make({ sends: ["fail"] })
        yield* granted(gated(remote).call(large))
        const heard = yield* reconcile([gated(remote)])
        yield* TestClock.adjust("10 minutes")
        expect([remote.sends.length, outcomesOf(heard)]).toEqual([1, ["granted"]])
        yield* Confirmations.resolve(world.record(), verdict, finance)
        yield* aMinute
        expect([remote.sends.length, outcomesOf(heard)]).toEqual([sends, ["granted", "sent"]])
      }
    )
  }

  scenario("does not start a job again that has failed", function* (world) {
    let jobs = 0
    const run = () => Effect.sync(() => Tool.accepted(`job-${++jobs}`))
    const refund = Tool.write({ ...refundBasics, needsApproval: true, run })
    yield* granted(refund.call(large))
    const heard = yield* reconcile([refund])
    yield* aMinute
    yield* Confirmations.resolve(world.record(), Verdict.notApplied, finance)
    yield* TestClock.adjust("10 minutes")
    expect([jobs, outcomesOf(heard)]).toEqual([1, ["granted", "refused"]])
  })

  scenario("leaves a step of a sequence, and a request of the second 0.1.0, to its owner", function* () {
    const remote = FakeRemote.make()
    const refund = gated(remote)
    const { parameters, success } = refundBasics
    const cancel = Tool.sequence({ name: "cancel", description: "Cancel", parameters, success, run: refund.call })
    yield* granted(cancel.call(large))
    const older = yield* granted(refund.call({ ...large, orderId: "older" }))
    const { store } = deskOf(yield* Approvals.Approvals)
    const record = (yield* store.read(writeIdOfApproval(older)))!
    const { owner: _erased, ...current } = record.current
    yield* store.compareAndSet(record.version, { ...record, version: "2", current })

    const heard = yield* reconcile([refund, cancel], { interval: "10 minutes" })
    yield* TestClock.adjust("1 hour")
    expect(remote.sends).toEqual([])
    yield* cancel.call(large)
    yield* TestClock.adjust("24 hours")
    expect([outcomesOf(heard), outcomesOf(heard, "older")]).toEqual([
      ["granted", "sent"],
      ["granted", "expired"]
    ])
  })

  it("refuses an option that makes no sense", () => {
    expect(() => Reconciler.layer({ tools: [], sendApproved: true })).toThrow("sendApproved")
    expect(() => Reconciler.layer({ tools: [], sendApproved: "yes" as never })).toThrow("a boolean")
  })
})

describe("onApprovalChanged", () => {
  scenario("hears of a change again, under the same id, after a failure and after a kill", function* () {
    const refund = gated(FakeRemote.make())
    yield* granted(refund.call(large))
    const ids: Array<string> = []
    const down = new PermanentError({ code: "permission_deny", message: "The mail server is down." })
    const onApprovalChanged: Options["onApprovalChanged"] = (_request, { id }) =>
      ids.push(id) > 1 ? Effect.never : down
    const first = yield* Scope.make()
    yield* Scope.provide(reconcile([refund], { onApprovalChanged }), first)
    yield* TestClock.adjust("15 seconds")
    yield* Scope.close(first, Exit.void)
    const heard = yield* reconcile([refund])
    yield* aMinute
    expect([outcomesOf(heard), ids]).toEqual([["granted", "sent"], Array(2).fill(heard[0]?.[1].id)])
  })

  scenario("hears of a request that another replaced, with its own labels, and sends nothing itself", function* () {
    const remote = FakeRemote.make()
    const first = yield* granted(Tool.withLabels(gated(remote).call(large), { chat: "1" }))
    const second = yield* granted(Tool.withLabels(gated(remote).call({ ...large, cents: 30_000 }), { chat: "2" }))
    const heard = yield* reconcile([gated(remote)], { sendApproved: false })
    yield* aMinute
    expect(heard.map(([{ approvalId, labels }, { outcome }]) => [approvalId, labels["chat"], outcome])).toEqual([
      [first, "1", "granted"],
      [first, "1", "withdrawn"],
      [second, "2", "granted"]
    ])
    expect(heard[1]?.[1].replaced).toBe(true)
    expect(remote.sends).toEqual([])
  })
})
