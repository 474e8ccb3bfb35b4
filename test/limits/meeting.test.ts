/** Spending limits and freezes, beside each of the other features. */
import { describe, expect } from "@effect/vitest"
import { Effect, Fiber, Layer, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, Breaker, Classify, Confirmations, IdempotencyStore } from "effect-triage"
import { Reconciler, Tool, Verdict, Writes } from "effect-triage"
import { FakeRemote, WriteCheck } from "effect-triage/testing"
import { start, within } from "../support/time.ts"
import { order, Refund, refundBasics } from "../support/writes.ts"
import { endOf, goodwill, inMemory, signed, used, withStore } from "./support.ts"

const limited = { ...refundBasics, spendingLimits: [goodwill] }
const asking = { ...refundBasics, spendingLimits: [{ ...goodwill, whenOver: "ask" }] } as const
const { key: _key, ...keyless } = refundBasics

const A = { orderId: "A", cents: 200 }
const B = { orderId: "B", cents: 200 }

const theRequest = Effect.map(Approvals.pending(), (requests) => {
  expect(requests.length).toBe(1)
  return requests[0]!.approvalId
})
const grant = Effect.tap(theRequest, (approvalId) => Approvals.grant(approvalId, signed))

/** Its client throws a 429 at first. With `hides`, a request of that first call has landed. */
const hiding = (hides: boolean, resend: "never" | "same-key" = "never") => {
  const remote = FakeRemote.make({ lag: "2 seconds", honoursKeys: true })
  let calls = 0
  const tool = Tool.write({
    ...limited,
    resend,
    retry: { retries: 0 },
    settleAfter: "1 minute",
    verify: remote.verify,
    run: (params, context) => {
      if (calls++ > 0) return remote.send(params, context)
      const refusal = Effect.fail(Classify.error({ status: 429 }))
      return hides ? Effect.andThen(remote.send(params, context), refusal) : refusal
    }
  })
  return { remote, tool, pay: (params: typeof A) => endOf(tool.call(params)) }
}

describe("a total", () => {
  for (const hides of [false, true]) {
    inMemory(
      `counts a refusal until it is confirmed, and ${hides ? "keeps it if it hid a send" : "then frees it"}`,
      function* () {
        const { tool, pay } = hiding(hides)
        yield* Layer.build(Reconciler.layer({ tools: [tool], interval: "10 seconds" }))
        expect([yield* pay(A), yield* used, yield* pay(B)]).toEqual(["rate_limited", [200], "limit_exceeded"])
        yield* TestClock.adjust("2 minutes")
        expect([yield* pay(B), yield* used]).toEqual([hides ? "limit_exceeded" : "ok", [200]])
      }
    )
  }

  inMemory("counts an unconfirmed refusal and its resend under the same key once, even across a freeze", function* () {
    const { pay } = hiding(false, "same-key")
    yield* pay(A)
    yield* Writes.freeze({}, signed)
    expect([yield* pay(A), yield* used]).toEqual(["frozen", [200]])
    yield* Writes.unfreeze({}, signed)
    expect([yield* pay(A), yield* used]).toEqual(["ok", [200]])
  })

  inMemory("is freed by verify, and charged again for the next claim with its new amount", function* () {
    const remote = FakeRemote.make({ sends: ["fail"] })
    const tool = Tool.write({ ...limited, settleAfter: "1 second", verify: remote.verify, run: remote.send })
    expect([yield* within(endOf(tool.call(A))), yield* used]).toEqual(["server_error", []])
    expect([yield* endOf(tool.call({ ...A, cents: 250 })), yield* used]).toEqual(["ok", [250]])
  })

  inMemory("counts an accepted job, and goes above its max if a job that was ruled out has landed", function* () {
    const tool = Tool.write({ ...limited, run: ({ orderId }) => Effect.succeed(Tool.accepted(orderId)) })
    yield* within(endOf(tool.call(A)))
    const [job] = yield* Confirmations.pending()
    expect(yield* used).toEqual([200])
    yield* Confirmations.report(job!, Verdict.notApplied, signed)
    yield* within(endOf(tool.call(B)))
    expect(yield* used).toEqual([200])
    yield* Confirmations.report(job!, Verdict.applied({ receipt: "R" }), signed)
    expect(yield* used).toEqual([400])
  })

  inMemory("counts a write after its record is pruned, and again if that lets it be made again", function* () {
    const tool = Tool.write({ ...limited, run: FakeRemote.make().send })
    const pay = endOf(tool.call({ ...A, cents: 150 }))
    const prune = IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    const ends = yield* Effect.replicateEffect(Effect.tap(pay, prune), 3)
    expect([ends, yield* used]).toEqual([["ok", "ok", "limit_exceeded"], [300]])
  })

  inMemory("counts each occurrence, and ten callers of one write once", function* () {
    const remote = FakeRemote.make()
    const tool = Tool.write({ ...limited, maxOccurrences: 2, check: () => Effect.yieldNow, run: remote.send })
    const ends = yield* within(Effect.replicateEffect(endOf(tool.call(A)), 10, { concurrency: 10 }))
    expect([new Set(ends), yield* used]).toEqual([new Set(["ok"]), [200]])
    expect(yield* endOf(tool.occurrence(2).call(A))).toBe("limit_exceeded")
  })

  inMemory("is charged nothing for a failed check, an open circuit or a denial", function* () {
    const { send: run } = FakeRemote.make()
    const approved = Tool.write({ ...limited, needsApproval: true, run })
    yield* endOf(approved.call(A))
    yield* Approvals.deny(yield* theRequest, signed)
    yield* Breaker.holdOpen("refund")
    const tools = [approved, Tool.write({ ...limited, check: () => false, run })]
    const ends = yield* Effect.forEach(tools, (tool) => endOf(tool.call(A)))
    expect([...ends, yield* endOf(Tool.write({ ...limited, run }).call(B)), yield* used]).toEqual([
      "approval_denied",
      "business_reject",
      "circuit_open",
      []
    ])
  })

  inMemory("does not stop a replay or a doubt, though the store or the amount has become unusable", function* () {
    const remote = FakeRemote.make({ sends: ["none", "fail"] })
    const before = Tool.write({ ...refundBasics, run: remote.send })
    yield* within(Effect.forEach([A, B], (params) => endOf(before.call(params))))
    const broken = Tool.write({ ...limited, spendingLimits: [{ ...goodwill, amount: () => -1 }], run: remote.send })
    const both = within(Effect.forEach([A, B], (params) => endOf(broken.call(params))))
    expect(yield* both).toEqual(["ok", "dangerous_write"])
    expect(yield* withStore(() => ({ spending: undefined }))(both)).toEqual(["ok", "dangerous_write"])
  })
})

describe("with approvals", () => {
  inMemory("nobody is asked about a write that a limit refuses, and a grant does not lift that limit", function* () {
    const tool = Tool.write({
      ...limited,
      needsApproval: ({ orderId }) => orderId !== "B",
      run: FakeRemote.make().send
    })
    const pay = (params: typeof A) => endOf(tool.call(params))
    expect([yield* pay(A), yield* pay(B), yield* pay(A)]).toEqual(["approval_required", "ok", "approval_required"])
    expect(yield* pay({ orderId: "C", cents: 101 })).toBe("limit_exceeded")
    yield* grant
    expect([yield* pay(A), yield* used]).toEqual(["limit_exceeded", [200]])
  })

  inMemory("a withdrawn grant, and a deploy that makes the limit refuse, both keep the total within it", function* () {
    const { send: run } = FakeRemote.make()
    const tool = Tool.write({ ...asking, run })
    yield* tool.call(A)
    yield* endOf(tool.call(B))
    yield* Approvals.withdraw(yield* grant, signed)
    expect(yield* endOf(tool.call(B))).toBe("approval_required")
    yield* grant
    expect([yield* endOf(Tool.write({ ...limited, run }).call(B)), yield* used]).toEqual(["limit_exceeded", [200]])
  })

  inMemory("a grant lets one call of an idempotent write exceed the limit, and the next call asks again", function* () {
    const set = Tool.idempotent({ ...keyless, spendingLimits: asking.spendingLimits, run: FakeRemote.make().send })
    const call = endOf(set.call(A))
    expect([yield* call, yield* call, yield* call]).toEqual(["ok", "approval_required", "approval_required"])
    yield* grant
    expect([yield* call, yield* call, yield* used]).toEqual(["ok", "approval_required", [400]])
  })

  inMemory("the reconciler sends a write that was allowed over its limit, once the freeze is lifted", function* () {
    const tool = Tool.write({ ...asking, run: FakeRemote.make().send })
    yield* Layer.build(Reconciler.layer({ tools: [tool], sendApproved: true, interval: "10 seconds" }))
    yield* Effect.andThen(tool.call(A), endOf(tool.call(B)))
    yield* Writes.freeze({}, signed)
    expect(yield* endOf(tool.call(B))).toBe("approval_required")
    yield* grant
    yield* TestClock.adjust("2 minutes")
    expect(yield* used).toEqual([200])
    yield* Writes.unfreeze({}, signed)
    yield* TestClock.adjust("5 minutes")
    expect(yield* used).toEqual([400])
  })

  inMemory("the reconciler asks again if a limit that the grant did not name has filled up", function* () {
    const tool = Tool.write({ ...asking, needsApproval: ({ orderId }) => orderId === "A", run: FakeRemote.make().send })
    yield* Effect.all([endOf(tool.call(A)), tool.call(B), grant])
    yield* Layer.build(Reconciler.layer({ tools: [tool], sendApproved: true, interval: "10 seconds" }))
    yield* TestClock.adjust("1 minute")
    expect([yield* used, yield* Approvals.pending()]).toMatchObject([
      [200],
      [{ reason: expect.stringContaining("goodwill") }]
    ])
    yield* grant
    yield* TestClock.adjust("1 minute")
    expect(yield* used).toEqual([400])
  })
})

describe("in a sequence", () => {
  const repaying = () => {
    const [card, credit] = [FakeRemote.make(), FakeRemote.make()]
    const toCard = Tool.write({ ...limited, run: card.send })
    const toCredit = Tool.write({ ...refundBasics, name: "credit", run: credit.send })
    const repay = Tool.sequence({
      name: "repay",
      description: "Refund the card, or else give credit",
      parameters: Refund,
      success: Schema.Struct({ receipt: Schema.String }),
      key: refundBasics.key,
      run: (params) =>
        Effect.catchTag(toCard.call(params), ["TransientError", "PermanentError"], () => toCredit.call(params))
    })
    return { repay: (params: typeof A) => endOf(repay.call(params)), counts: Effect.all([card.count, credit.count]) }
  }

  inMemory("a step that was over its limit and passed over is not made once there is room", function* () {
    const { repay, counts } = repaying()
    yield* Effect.all([repay(A), repay(B), TestClock.adjust("23 hours"), repay(B)])
    expect([yield* counts, yield* used]).toEqual([[1, 1], [200]])
  })

  inMemory("a freeze that stops every way leaves the sequence free to take its first way afterwards", function* () {
    const { repay, counts } = repaying()
    yield* Writes.freeze({}, signed)
    expect(yield* repay(A)).toBe("frozen")
    yield* Writes.unfreeze({}, signed)
    expect([yield* repay(A), yield* counts]).toEqual(["ok", [1, 0]])
  })

  inMemory("a frozen step that was passed over is not made afterwards", function* () {
    const { repay, counts } = repaying()
    yield* Effect.all([
      Writes.freeze({ tool: "refund" }, signed),
      repay(A),
      Writes.unfreeze({ tool: "refund" }, signed)
    ])
    expect([yield* repay(A), yield* counts]).toEqual(["ok", [0, 1]])
  })
})

describe("a freeze", () => {
  inMemory(
    "stops the retry of an idempotent write, which still counts and says that it may have been made",
    function* () {
      const remote = FakeRemote.make({ sends: ["reset"] })
      const set = Tool.idempotent({ ...keyless, spendingLimits: [goodwill], run: remote.send })
      const calling = yield* start(Effect.flip(set.call(A)))
      yield* Writes.freeze({}, signed)
      expect(yield* within(Fiber.join(calling))).toMatchObject({ code: "frozen", applied: "maybe" })
      expect([remote.sends.length, yield* used]).toEqual([1, [200]])
    }
  )

  inMemory("that stops a write inside another is not retried, and opens no circuit", function* () {
    const inner = Tool.write({ ...refundBasics, run: FakeRemote.make().send })
    let runs = 0
    const outer = Tool.idempotent({
      ...keyless,
      name: "outer",
      run: (params) => (runs++, Effect.catchTag(inner.call(params), "DangerousError", Effect.die))
    })
    yield* Writes.freeze({ tool: "refund" }, signed)
    const ends = yield* Effect.provide(
      within(Effect.replicateEffect(endOf(outer.call(order)), 3)),
      Breaker.layer({ threshold: 1 })
    )
    expect([ends, runs]).toEqual([["frozen", "frozen", "frozen"], 3])
  })

  inMemory("stops a write that was waiting for a slot, or whose claim was slow", function* () {
    const remote = FakeRemote.make()
    const tool = Tool.write({ ...limited, concurrency: 1, run: remote.send })
    const slowly = withStore(({ spending }) => ({
      spending: { ...spending!, claim: (claim) => Effect.delay(spending!.claim(claim), 500) }
    }))
    const calling = yield* start(
      slowly(Effect.forEach([A, B], (params) => endOf(tool.call(params)), { concurrency: 2 }))
    )
    yield* Writes.freeze({}, signed)
    expect([yield* within(Fiber.join(calling)), remote.sends, yield* used]).toEqual([["frozen", "frozen"], [], []])
  })
})

describe("WriteCheck", () => {
  inMemory("tries a tool with limits exactly as it tries one with none", function* () {
    const reportWith = (spendingLimits: ReadonlyArray<typeof goodwill>) => {
      const remote = FakeRemote.make()
      const tool = Tool.write({ ...refundBasics, spendingLimits, run: remote.send })
      const options = { params: (n: number) => ({ orderId: `${n}`, cents: 1000 }), count: () => remote.count }
      return Effect.map(WriteCheck.report(tool, options), ({ text }) => text)
    }
    expect(yield* reportWith([goodwill])).toBe(yield* reportWith([]))
  })
})
