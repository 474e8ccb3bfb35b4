import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { Approvals, Confirmations, IdempotencyStore, Tool, Toolbox, TransientError, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { callWith } from "../../../src/tools/invoke.ts"
import { failureOf, within } from "../../support/time.ts"
import { asked, refundBasics, scenario } from "../../support/writes.ts"

const large = { orderId: "A-17", cents: 25_000 }
const by = { by: "finance" }

const gated = (remote: FakeRemote.FakeRemote, limit = 10_000) =>
  Tool.write({ ...refundBasics, run: remote.send, needsApproval: ({ cents }) => cents > limit && "Over $100" })

const request = (refund: ReturnType<typeof gated>, params = large) =>
  Effect.map(Effect.flip(refund.call(params)), (error) => {
    expect(error).toMatchObject({ code: "approval_required", applied: "no" })
    return error._tag === "PermanentError" ? (error.approvalId ?? "") : ""
  })

const codeOf = <A, E extends { code: string }, R>(self: Effect.Effect<A, E, R>) =>
  Effect.map(Effect.flip(self), ({ code }) => code)

describe("a write that needs approval", () => {
  scenario("claims nothing, and asking again is the same request", function* (world) {
    const remote = FakeRemote.make()
    const ask = request(gated(remote)).pipe(Tool.withScope("shop"), Tool.withLabels({ chat: "c-1" }))
    const approvalId = yield* ask
    expect([yield* ask, remote.sends, world.operations.includes("insert")]).toEqual([approvalId, [], false])
    const listed = {
      approvalId,
      scope: "shop",
      key: "A-17",
      params: large,
      reason: "Over $100",
      labels: { chat: "c-1" }
    }
    expect(yield* Approvals.pending()).toMatchObject([{ ...listed, requestedAt: 0, expiresAt: 86_400_000 }])
    expect(yield* Approvals.pending({ scope: "other" })).toEqual([])
  })

  scenario("is sent once after the grant, however many callers race", function* (world) {
    const remote = FakeRemote.make()
    const refund = gated(remote)
    yield* Approvals.grant(yield* request(refund), by)
    const results = yield* within(Effect.forEach(Array(20).fill(large), refund.call, { concurrency: "unbounded" }))
    expect([results, remote.sends.length]).toEqual([Array(20).fill({ receipt: "R-1" }), 1])
    expect(world.record().history?.[0]).toMatchObject({ event: "claimed", by: "finance" })
    expect(yield* Approvals.pending()).toEqual([])
  })

  scenario("needs a new approval when the amount changes after the grant", function* () {
    const remote = FakeRemote.make()
    const refund = gated(remote)
    const first = yield* request(refund)
    yield* Approvals.grant(first, by)
    const second = yield* request(refund, { ...large, cents: 99_000 })
    const third = yield* request(refund)
    expect([new Set([first, second, third]).size, remote.sends]).toEqual([3, []])
    expect(yield* codeOf(Approvals.grant(second, by))).toBe("key_conflict")
    expect(yield* Approvals.pending()).toMatchObject([{ approvalId: third }])
  })

  scenario("loses its request to a call that needs none, and its waiter is told", function* () {
    const refund = gated(FakeRemote.make({ sends: ["reject"] }))
    const awaitedApproval = yield* request(refund)
    yield* Effect.flip(refund.call({ ...large, cents: 5 }))
    expect(yield* Approvals.pending()).toEqual([])
    expect(yield* codeOf(callWith(refund, large, { awaitedApproval }))).toBe("approval_denied")
  })

  scenario("stays denied whatever the rule says by then, until the denial expires", function* () {
    const remote = FakeRemote.make()
    const approvalId = yield* request(gated(remote))
    yield* Approvals.deny(approvalId, { ...by, note: "Offer credit" })
    yield* request(gated(remote), { ...large, cents: 30_000 })
    const error = yield* Effect.flip(gated(remote, Infinity).call(large))
    expect(error).toMatchObject({ code: "approval_denied", message: expect.stringContaining("Offer credit") })
    expect(yield* codeOf(Approvals.grant(approvalId, by))).toBe("key_conflict")
    yield* TestClock.adjust("24 hours")
    expect(yield* request(gated(remote))).not.toBe(approvalId)
  })

  scenario("cannot be granted late, and is not sent on a grant that has expired", function* () {
    const remote = FakeRemote.make()
    const late = yield* request(gated(remote))
    yield* TestClock.adjust("24 hours")
    expect((yield* Effect.flip(Approvals.grant(late, by))).message).toContain("expired")
    const awaitedApproval = yield* request(gated(remote))
    yield* Approvals.grant(awaitedApproval, by)
    yield* TestClock.adjust("24 hours")
    expect(yield* codeOf(callWith(gated(remote), large, { awaitedApproval }))).toBe("approval_denied")
    expect(remote.sends).toEqual([])
  })

  scenario("keeps its grant through a refusal, and spends it when applied", function* () {
    const refund = gated(FakeRemote.make({ sends: ["rate-limit"] }))
    yield* Approvals.grant(yield* request(refund), by)
    expect(yield* codeOf(refund.call(large))).toBe("rate_limited")
    yield* refund.call(large)
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    yield* request(refund)
  })

  scenario("needs a new approval once it has been reopened", function* (world) {
    const refund = gated(FakeRemote.make({ sends: ["reset"] }))
    yield* Approvals.grant(yield* request(refund), by)
    yield* failureOf(refund.call(large))
    yield* Confirmations.resolve(world.record(), Verdict.applied({ receipt: "R-1" }), by)
    yield* Confirmations.reopen(world.record(), { ...by, note: "It bounced" })
    yield* Confirmations.resolve(world.record(), Verdict.notApplied, by)
    yield* request(refund)
  })

  scenario("cancels the later writes of its turn, and tells the model to stop", function* () {
    const remote = FakeRemote.make()
    const calls = [asked(large), asked({ orderId: "B-2", cents: 5 })]
    expect(yield* Toolbox.make(gated(remote)).executeAll(calls)).toMatchObject([
      { error_type: "approval_required", suggested_action: "stop_report", approval_id: expect.any(String) },
      { error_type: "cancelled" }
    ])
    expect(remote.sends).toEqual([])
  })

  scenario("tells an inquiry that it stopped at approval", function* () {
    const refund = gated(FakeRemote.make())
    const inquire = codeOf(callWith(refund, large, { maySend: false }))
    expect(yield* inquire).toBe("dangerous_write")
    const approvalId = yield* request(refund)
    expect(yield* inquire).toBe("approval_required")
    yield* Approvals.deny(approvalId, by)
    expect(yield* inquire).toBe("approval_denied")
  })

  const brokenRules = {
    fails: () => Effect.fail(new TransientError({ code: "network", message: "down" })),
    throws: () => JSON.parse("{"),
    hangs: () => Effect.never,
    "gives nothing": () => undefined,
    "gives a promise": () => Promise.resolve(false),
    "gives too long a reason": () => "x".repeat(2001)
  }
  for (const [how, rule] of Object.entries(brokenRules)) {
    scenario(`is not sent when its rule ${how}`, function* () {
      const remote = FakeRemote.make()
      const refund = Tool.write({ ...refundBasics, run: remote.send, needsApproval: rule as () => boolean })
      expect(yield* failureOf(refund.call(large))).toMatchObject({ applied: "no" })
      expect([remote.sends, yield* Approvals.pending()]).toEqual([[], []])
    })
  }
})

describe("the limits of approvals", () => {
  scenario("refuse a request past maxOpen, and page the rest in order", function* () {
    const refund = Tool.write({ ...refundBasics, run: FakeRemote.make().send, needsApproval: true })
    const program = Effect.gen(function* () {
      for (const orderId of ["A", "B"])
        yield* Effect.andThen(request(refund, { ...large, orderId }), TestClock.adjust(1))
      expect((yield* Effect.flip(refund.call(large))).message).toContain("maxOpen")
      const [first] = yield* Approvals.pending({ limit: 1 })
      expect([first?.key, ...(yield* Approvals.pending({ after: first })).map(({ key }) => key)]).toEqual(["A", "B"])
    })
    yield* Effect.provide(program, Approvals.layerMemoryWith({ maxOpen: 2 }))
  })

  scenario("forget no denial that still stands", function* () {
    const refund = gated(FakeRemote.make())
    for (let n = 0; n < 21; n++) yield* Approvals.deny(yield* request(refund, { ...large, cents: large.cents + n }), by)
    expect((yield* Effect.flip(refund.call({ ...large, cents: 90_000 }))).message).toContain("over 20 requests")
    expect(yield* codeOf(refund.call(large))).toBe("approval_denied")
  })

  scenario("refuse a decision with no name, a long note or an unknown id, and a bad page", function* () {
    const approvalId = yield* request(gated(FakeRemote.make()))
    const mistakes = [
      Approvals.grant(approvalId, { by: " " }),
      Approvals.grant(approvalId, { by: "x".repeat(201) }),
      Approvals.deny(approvalId, { ...by, note: "x".repeat(2001) }),
      Effect.asVoid(Approvals.pending({ limit: 0 })),
      Approvals.grant(`${approvalId}0`, by)
    ]
    expect(yield* Effect.forEach(mistakes, codeOf)).toEqual([...Array(4).fill("invalid_param"), "not_found"])
    expect(yield* Approvals.pending()).toHaveLength(1)
  })
})
