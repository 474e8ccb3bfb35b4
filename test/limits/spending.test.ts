import { describe, expect, expectTypeOf, it } from "@effect/vitest"
import { Effect, Metric, Schema } from "effect"
import { Tool as AiTool, Toolkit } from "effect/ai"
import { TestClock } from "effect/testing"
import { Approvals, Confirmations, Tool, Toolbox, Verdict, Writes } from "effect-triage"
import { EffectAi } from "effect-triage/ai"
import { SqlStore } from "effect-triage/sql"
import { FakeRemote } from "effect-triage/testing"
import { within } from "../support/time.ts"
import { asked, Refund, refundBasics, storeDown } from "../support/writes.ts"
import { endOf, goodwill, inMemory, signed, used, withStore } from "./support.ts"

type Limits = ReadonlyArray<Tool.SpendingLimit<typeof Refund.Type>>

const limited = (remote: FakeRemote.FakeRemote, spendingLimits: Limits = [goodwill], name = "refund") => {
  const tool = Tool.write({ ...refundBasics, name, spendingLimits, run: remote.send })
  return { tool, pay: (orderId: string, cents = 100) => endOf(tool.call({ orderId, cents })) }
}

const { key: _key, ...keyless } = refundBasics

describe("a spending limit", () => {
  inMemory("pays no more than its max for ten calls at once, and tells the model its name only", function* () {
    const remote = FakeRemote.make()
    const { tool, pay } = limited(remote)
    yield* Effect.forEach("0123456789", (id) => pay(id), { concurrency: "unbounded" })
    expect(yield* remote.count).toBe(3)
    const result = yield* Toolbox.make(tool).execute(asked({ orderId: "more", cents: 1 }))
    expect(result).toMatchObject({ status: "error", error_type: "limit_exceeded", suggested_action: "stop_report" })
    expect(result.message).toContain('"goodwill"')
    expect(result.message).not.toMatch(/\d/)
    const total = { name: "goodwill", scope: "", by: undefined, used: 300, max: 300, window: 86_400_000 }
    expect(yield* Writes.spending()).toEqual([total])
  })

  inMemory("answers a replay while it is full, and has room again as the window passes", function* () {
    const { pay } = limited(FakeRemote.make())
    yield* pay("A", 200)
    yield* TestClock.adjust("1 hour")
    expect([yield* pay("B"), yield* pay("A", 200), yield* pay("free", 0)]).toEqual(["ok", "ok", "ok"])
    yield* TestClock.adjust(23 * 3_600_000 - 1)
    expect(yield* pay("C", 1)).toBe("limit_exceeded")
    yield* TestClock.adjust(1)
    expect([yield* pay("C", 201), yield* pay("C", 200)]).toEqual(["limit_exceeded", "ok"])
  })

  inMemory("frees a refusal, counts a doubt, and follows each decision about it", function* () {
    const { pay } = limited(FakeRemote.make({ sends: ["reject", "fail"] }))
    expect([yield* pay("A", 300), yield* used]).toEqual(["business_reject", []])
    expect([yield* within(pay("A", 250)), yield* used]).toEqual(["dangerous_write", [250]])
    const [write] = yield* Confirmations.pending()
    yield* Confirmations.resolve(write!, Verdict.notApplied, signed)
    expect([yield* pay("B", 300), yield* used]).toEqual(["ok", [300]])
    yield* Confirmations.reopen({ writeId: write!.writeId }, signed)
    expect(yield* used).toEqual([550])
  })

  inMemory("is shared by name between kinds of write, and counts an idempotent write that got no answer", function* () {
    const remote = FakeRemote.make({ sends: ["fail"] })
    const once = { ...keyless, retry: { retries: 0 } }
    const setCredit = Tool.idempotent({ ...once, name: "set_credit", spendingLimits: [goodwill], run: remote.send })
    const set = endOf(setCredit.call({ orderId: "A", cents: 100 }))
    expect([yield* within(set), yield* set, yield* limited(remote).pay("B")]).toEqual(["server_error", "ok", "ok"])
    expect([yield* set, remote.sends.length]).toEqual(["limit_exceeded", 3])
  })

  inMemory("keeps a total for each scope and each value of by, or one across scopes", function* () {
    const { pay } = limited(FakeRemote.make(), [
      {
        name: "each",
        max: ({ scope }) => (scope === "big" ? 2 : 1),
        window: "1 hour",
        by: ({ orderId }) => orderId[0]!
      },
      { name: "all", max: 4, window: "1 hour", acrossScopes: true }
    ])
    const ends = (scope: string, ...ids: Array<string>) =>
      Tool.withScope(
        Effect.forEach(ids, (id) => pay(id)),
        scope
      )
    expect(yield* ends("small", "A1", "A2", "B1")).toEqual(["ok", "limit_exceeded", "ok"])
    expect(yield* ends("big", "A1", "A2", "B1")).toEqual(["ok", "ok", "limit_exceeded"])
    expect(yield* Writes.spending({ scope: "big" })).toMatchObject([{ name: "each", by: "A", used: 2, max: 2 }])
    expect((yield* Writes.spending())[0]).toMatchObject({ name: "all", scope: undefined, used: 4 })
  })

  inMemory("sends nothing if an amount, a by or a max makes no sense", function* () {
    const remote = FakeRemote.make()
    const endWith = (changes: object) => limited(remote, [{ ...goodwill, ...changes }]).pay("A")
    for (const amount of [-1, 0.5, NaN, Infinity, 2 ** 53, "1", undefined]) {
      expect(yield* endWith({ amount: () => amount })).toBe("invalid_param")
    }
    expect(yield* endWith({ by: () => undefined })).toBe("invalid_param")
    expect(yield* endWith({ max: () => NaN })).toBe("internal_error")
    expect(yield* endWith({ amount: () => JSON.parse("{") })).toBe("internal_error")
    expect(remote.sends).toEqual([])
  })

  inMemory("sends nothing if the store has no totals, or cannot be reached", function* () {
    const remote = FakeRemote.make()
    const call = Effect.flip(limited(remote).tool.call({ orderId: "A", cents: 1 }))
    const refusal = yield* call.pipe(withStore(() => ({ spending: undefined })))
    expect(refusal).toMatchObject({ code: "internal_error", applied: "no", message: expect.stringMatching(/spending/) })
    const down = withStore((store) => ({ spending: { ...store.spending!, claim: () => storeDown } }))
    expect(yield* down(call)).toMatchObject({ code: "store_unavailable", applied: "no" })
    expect(remote.sends).toEqual([])
  })

  inMemory("frees the room of a claim whose reply was lost", function* () {
    const losing = withStore(({ spending }) => ({
      spending: { ...spending!, claim: (claim) => Effect.andThen(spending!.claim(claim), storeDown) }
    }))
    expect([yield* losing(limited(FakeRemote.make()).pay("A")), yield* used]).toEqual(["store_unavailable", []])
  })

  inMemory("refuses a tool that gives the name another window, by or acrossScopes", function* () {
    const remote = FakeRemote.make()
    yield* limited(remote).pay("A")
    for (const changes of [{ window: "1 hour" }, { by: () => "x" }, { acrossScopes: true }] as const) {
      const { tool } = limited(remote, [{ ...goodwill, ...changes }], "credit")
      const { code, message } = yield* Effect.flip(tool.call({ orderId: "B", cents: 1 }))
      expect([code, message]).toEqual(["internal_error", expect.stringMatching(/credit.*refund.*"goodwill"/)])
    }
    expect(yield* limited(remote, [{ ...goodwill, max: 150 }], "credit").pay("B")).toBe("limit_exceeded")
  })

  inMemory("reports its use and its refusals as metrics", function* () {
    const { pay } = limited(FakeRemote.make(), [{ ...goodwill, name: "measured" }])
    yield* Effect.forEach(["A", "B", "C"], (id) => pay(id, 120))
    const own = (yield* Metric.snapshot).filter(({ attributes }) => attributes?.["limit"] === "measured")
    expect(Object.fromEntries(own.map(({ id, state }) => [id, state]))).toMatchObject({
      effect_triage_spending_used_ratio: { value: 0.8 },
      effect_triage_spending_charged_total: { count: 240 },
      effect_triage_spending_refusals_total: { count: 1 }
    })
  })

  it.each([
    [{ name: " " }, "[0].name"],
    [{ max: -1 }, "[0].max"],
    [{ max: 1.5 }, "[0].max"],
    [{ max: undefined }, "[0].max"],
    [{ window: 0 }, "[0].window"],
    [{ window: undefined }, "[0].window"],
    [{ amount: 5 }, "[0].amount"],
    [{ by: "customer" }, "[0].by"],
    [{ acrossScopes: "yes" }, "[0].acrossScopes"],
    [{ whenOver: "allow" }, "[0].whenOver"],
    [{ amonut: () => 1 }, "amonut"],
    [{ name: "other" }, "different from the others"]
  ])("throws as the tool is defined for %o", (changes, named) => {
    const spendingLimits = [
      { ...goodwill, ...changes },
      { ...goodwill, name: "other" }
    ] as Limits
    const run = () => Effect.succeed({ receipt: "R" })
    expect(() => Tool.write({ ...refundBasics, spendingLimits, run })).toThrow(named)
    expect(() => Tool.idempotent({ ...keyless, spendingLimits, run })).toThrow(named)
    expect(() => SqlStore.write({ ...refundBasics, spendingLimits, run })).toThrow(named)
  })
})

describe('whenOver: "ask"', () => {
  const asking = { ...goodwill, whenOver: "ask" } as const

  const grantTheRequest = Effect.gen(function* () {
    const [request, ...others] = yield* Approvals.pending()
    expect(others).toEqual([])
    yield* Approvals.grant(request!.approvalId, signed)
    return request!.reason
  })

  inMemory("shows a person the figures, and counts the write only once it is sent", function* () {
    const { tool, pay } = limited(FakeRemote.make(), [asking])
    expect(yield* pay("A", 250)).toBe("ok")
    const { code, message } = yield* Effect.flip(tool.call({ orderId: "B", cents: 70 }))
    expect([code, yield* used]).toEqual(["approval_required", [250]])
    expect(message).not.toMatch(/250|300/)
    expect(yield* grantTheRequest).toMatch(/"goodwill".*250.*300.*70/)
    expect([yield* pay("B", 70), yield* used]).toEqual(["ok", [320]])
  })

  inMemory("asks for each call that loses the race for the last room", function* () {
    const remote = FakeRemote.make()
    const slowly = withStore(({ spending }) => ({
      spending: { ...spending!, used: (totals, now) => Effect.tap(spending!.used(totals, now), Effect.yieldNow) }
    }))
    const { pay } = limited(remote, [asking])
    const ends = yield* slowly(Effect.forEach("01234", (id) => pay(id), { concurrency: "unbounded" }))
    expect(ends.toSorted()).toEqual(["approval_required", "approval_required", "ok", "ok", "ok"])
    expect((yield* Approvals.pending()).length).toBe(2)
  })

  inMemory("lets a grant cover only the limits that its request named", function* () {
    const count = { name: "count", max: 1, window: "1 hour", whenOver: "ask" } as const
    const { pay } = limited(FakeRemote.make(), [asking, count, { ...goodwill, name: "hard", max: 1000 }])
    yield* pay("A", 400)
    expect(yield* grantTheRequest).not.toContain('"count"')
    expect([yield* pay("B", 1), yield* pay("A", 400)]).toEqual(["ok", "approval_required"])
    expect(yield* grantTheRequest).toMatch(/"goodwill".*"count"/s)
    expect(yield* pay("A", 400)).toBe("ok")
    expect([yield* pay("C", 600), yield* Approvals.pending()]).toEqual(["limit_exceeded", []])
  })

  inMemory("does not let a grant for the tool's own rule take a total over its limit", function* () {
    const { send: run } = FakeRemote.make()
    const tool = Tool.write({
      ...refundBasics,
      needsApproval: ({ cents }) => cents > 200,
      spendingLimits: [asking],
      run
    })
    const pay = (orderId: string, cents: number) => endOf(tool.call({ orderId, cents }))
    yield* pay("A", 250)
    yield* grantTheRequest
    expect([yield* pay("B", 100), yield* pay("A", 250), yield* used]).toEqual(["ok", "approval_required", [100]])
  })

  it("needs Approvals in the tool's type, and a limit that refuses does not", () => {
    type Asks<T extends { call: (...args: Array<never>) => Effect.Effect<unknown, unknown, unknown> }> =
      Approvals.Approvals extends Effect.Services<ReturnType<T["call"]>> ? true : false
    const run = () => Effect.succeed({ receipt: "R" })
    const inline = Tool.write({
      ...refundBasics,
      spendingLimits: [goodwill, { name: "n", max: 1, window: 1, amount: ({ cents }) => cents, whenOver: "ask" }],
      run
    })
    const refusing = Tool.write({
      ...refundBasics,
      spendingLimits: [goodwill, { ...goodwill, name: "n", whenOver: "refuse" }],
      run
    })
    const silent = Tool.write({ ...refundBasics, spendingLimits: [goodwill], run })
    const idempotent = Tool.idempotent({ ...keyless, spendingLimits: [asking], run })
    const local = SqlStore.write({ ...refundBasics, spendingLimits: [asking], run })
    expectTypeOf<[Asks<typeof inline>, Asks<typeof idempotent>, Asks<typeof local>]>().toEqualTypeOf<
      [true, true, true]
    >()
    expectTypeOf<[Asks<typeof refusing>, Asks<typeof silent>]>().toEqualTypeOf<[false, false]>()
  })
})

describe("EffectAi.guard", () => {
  const Refunds = Toolkit.make(AiTool.make("refund", { parameters: Refund, success: Schema.String }))

  inMemory("takes spendingLimits in a write's policy", function* () {
    const policies = { refund: { kind: "write", key: refundBasics.key, spendingLimits: [goodwill] } } as const
    const toolbox = EffectAi.toolbox(Refunds, policies)
    const asking = EffectAi.toolbox(Refunds, {
      refund: { ...policies.refund, spendingLimits: [{ ...goodwill, whenOver: "ask" }] }
    })
    expectTypeOf<Extract<Effect.Services<ReturnType<typeof toolbox.execute>>, Approvals.Approvals>>().toBeNever()
    expectTypeOf<Extract<Effect.Services<ReturnType<typeof asking.execute>>, Approvals.Approvals>>().not.toBeNever()
    const results = yield* Effect.forEach(["A", "B"], (orderId) =>
      toolbox.execute(asked({ orderId, cents: 200 }))
    ).pipe(Effect.provide(Refunds.toLayer({ refund: () => Effect.succeed("paid") })))
    expect(results).toMatchObject([{ status: "ok" }, { error_type: "limit_exceeded" }])
  })
})
