import { describe, expect, expectTypeOf, it } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Schema, Stream } from "effect"
import type { Breaker, IdempotencyStore } from "effect-triage"
import { Approvals, Confirmations, PermanentError, Tool, Toolbox, TransientError } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { answerAll, answerOne } from "../../src/toolbox/answer.ts"
import { failureOf, start, within } from "../support/time.ts"
import { asked, order, refundBasics, refundOn, scenario } from "../support/writes.ts"

const readBasics = { name: "lookup", description: "", parameters: Schema.Struct({}), success: Schema.Unknown } as const
const no = new PermanentError({ code: "business_reject", message: "Over the limit." })
type Basic = Breaker.Breaker | IdempotencyStore.IdempotencyStore

describe("a scoped tool", () => {
  const remote = FakeRemote.make()
  const refund = Tool.write({ ...refundBasics, scoped: true, run: remote.send })

  it("needs its scope, also where withScope cannot reach", () => {
    expectTypeOf<Tool.Services<typeof refund>>().toEqualTypeOf<Basic | Tool.Scope>()
    const scoped = Tool.withScope(refund.call(order), "shop")
    expectTypeOf<Effect.Services<typeof scoped>>().toEqualTypeOf<Basic>()
    const handler = Tool.withScope(Effect.succeed(Stream.fromEffect(refund.call(order))), "shop")
    const served = Stream.runDrain(Stream.unwrap(handler))
    expectTypeOf<Effect.Services<typeof served>>().toEqualTypeOf<Basic | Tool.Scope>()
  })

  scenario("runs nothing with a missing or blank scope", function* (world) {
    const missing = refund.call(order) as Effect.Effect<unknown, unknown, Basic>
    for (const call of [missing, Tool.withScope(missing, " ")]) {
      expect(yield* Effect.flip(call)).toMatchObject({ code: "internal_error", applied: "no" })
    }
    expect([remote.sends, world.operations]).toEqual([[], []])
  })
})

describe("labels", () => {
  scenario("reach nested calls and the record, and are no part of identity", function* (world) {
    const remote = FakeRemote.make()
    const lookup = Tool.read({ ...readBasics, scoped: true, run: () => Tool.current })
    const seen: Array<unknown> = []
    const refund = Tool.write({
      ...refundBasics,
      run: (params, context) =>
        Effect.flatMap(lookup.call({}), (current) => (seen.push(current, context), remote.send(params, context)))
    })
    const call = Tool.withScope(refund.call(order), "shop")
    yield* call.pipe(Tool.withLabels({ chat: "c-1" }), Tool.withLabels({ chat: "outer", channel: "web" }))
    yield* Tool.withLabels(call, { chat: "c-2" })
    const labels = { chat: "c-1", channel: "web" }
    expect(seen).toMatchObject([
      { scope: "shop", labels },
      { labels, writeId: world.record().writeId, occurrence: 1 }
    ])
    expect(world.record().history?.[0]).toMatchObject({ labels, traceId: expect.stringMatching(/^[0-9a-f]{32}$/) })
  })

  it("are refused past their limits", () => {
    const many = Object.fromEntries(Array.from({ length: 17 }, (_, n) => [`l${n}`, ""]))
    expect(() => Tool.withLabels(Effect.void, many)).toThrow("at most 16")
    expect(() => Tool.withLabels(Effect.void, { chat: "x".repeat(257) })).toThrow("at most 256")
    expect(() => Tool.withLabels(Effect.void, { ["x".repeat(65)]: "" })).toThrow("at most 64")
  })
})

describe("check", () => {
  const checks = {
    refuses: () => no,
    "gives false": () => Effect.succeed(false),
    "loses its connection": () => new TransientError({ code: "network", message: "reset" }),
    hangs: () => Effect.never,
    throws: () => JSON.parse("{") as Effect.Effect<void>
  }
  for (const [how, check] of Object.entries(checks)) {
    scenario(`leaves nothing sent and nothing in doubt when it ${how}`, function* (world) {
      const remote = FakeRemote.make()
      const error = yield* failureOf(Tool.write({ ...refundBasics, run: remote.send, check }).call(order))
      expect([error, remote.sends, world.operations.includes("insert")]).toMatchObject([{ applied: "no" }, [], false])
    })
  }

  scenario("is skipped by a replay, and loses to one that appears while it runs", function* () {
    const remote = FakeRemote.make()
    let checks = 0
    const check = () => Effect.suspend(() => (checks++, Effect.andThen(Effect.sleep(1000), no)))
    const refund = Tool.write({ ...refundBasics, run: remote.send, check })
    const slow = yield* start(refund.call(order))
    yield* refundOn(remote).call(order)
    expect([yield* within(Fiber.join(slow)), yield* refund.call(order)]).toEqual(Array(2).fill({ receipt: "R-1" }))
    expect(checks).toBe(1)
  })

  scenario("runs again before the claim of a call that lost its first", function* () {
    const remote = FakeRemote.make({ sends: ["reject"] })
    let checks = 0
    const check = () => Effect.suspend(() => (++checks === 1 ? Effect.sleep(1000) : no))
    const slow = yield* start(Effect.flip(Tool.write({ ...refundBasics, run: remote.send, check }).call(order)))
    yield* Effect.flip(refundOn(remote).call(order))
    expect([yield* within(Fiber.join(slow)), remote.sends.length]).toMatchObject([{ message: "Over the limit." }, 1])
  })

  it("and needsApproval add their services to the tool's", () => {
    class Limits extends Context.Service<Limits, number>()("test/Limits") {}
    const options = { ...refundBasics, run: FakeRemote.make().send }
    const checked = Tool.write({ ...options, check: () => Limits })
    const ruled = Tool.write({ ...options, needsApproval: ({ cents }) => Effect.map(Limits, (most) => cents > most) })
    const always = Tool.write({ ...options, needsApproval: true })
    const never = Tool.write({ ...options, needsApproval: false })
    expectTypeOf<Tool.Services<typeof checked>>().toEqualTypeOf<Basic | Limits>()
    expectTypeOf<Tool.Services<typeof ruled>>().toEqualTypeOf<Basic | Limits | Approvals.Approvals>()
    expectTypeOf<Tool.Services<typeof always>>().toEqualTypeOf<Basic | Approvals.Approvals>()
    expectTypeOf<Tool.Services<typeof never>>().toEqualTypeOf<Basic>()
  })
})

scenario("a renamed tool keeps its records with storedAs, and says when the write was made", function* () {
  const remote = FakeRemote.make()
  yield* TestClock.setTime(Date.UTC(2026, 0, 2))
  yield* refundOn(remote).call(order)
  yield* TestClock.adjust("1 hour")
  const renamed = Tool.write({ ...refundBasics, name: "refund_order", storedAs: "refund", run: remote.send })
  expect(yield* Toolbox.make(renamed).execute(asked(order, "refund_order"))).toMatchObject({
    replayed: true,
    message: "This write was already made at 2026-01-02T00:00:00.000Z. Nothing was sent now."
  })
  expect(() => Toolbox.make(renamed, refundOn(remote))).toThrow("storedAs must be unique")
})

describe("a replaced call", () => {
  scenario("is what a toolbox runs", function* () {
    const remote = FakeRemote.make()
    const refund = refundOn(remote)
    const gate = (params: typeof order) => (params.cents > 5000 ? Effect.fail(no) : refund.call(params))
    const calls = [asked({ ...order, cents: 9000 }), asked(), asked()]
    expect(yield* Toolbox.make({ ...refund, call: gate }).executeAll(calls)).toMatchObject([
      { error_type: "business_reject" },
      { status: "ok" },
      { replayed: true }
    ])
    expect(remote.sends).toHaveLength(1)
  })

  scenario("is also kept by occurrence", function* () {
    const remote = FakeRemote.make()
    const refund = Tool.write({ ...refundBasics, run: remote.send, maxOccurrences: 2 })
    yield* refund.call(order)
    expect(yield* Effect.flip({ ...refund, call: () => no }.occurrence(2).call(order))).toBe(no)
    yield* Toolbox.make({ ...refund, call: (params: typeof order) => refund.call(params) }).execute(
      asked({ ...order, occurrence: 2 })
    )
    expect(remote.sends).toHaveLength(2)
  })

  scenario("on a toolbox is what an adapter runs, and the write's state still comes back", function* () {
    const inner = Toolbox.make(refundOn(FakeRemote.make({ sends: ["reset"] })))
    let seen = 0
    const toolbox = { ...inner, execute: (call: Toolbox.Call) => (seen++, inner.execute(call)) }
    const answers = yield* answerAll(toolbox, [asked(), asked({ ...order, orderId: "B" })], { guard: undefined })
    expect(answers).toMatchObject([{ writes: [{ state: "in_doubt" }] }, { result: { error_type: "cancelled" } }])
    expect(seen).toBe(1)
  })
})

describe("a cancelled call answers with what its record says", () => {
  const cancelledAfter = (sends: Array<FakeRemote.SendFault>) => {
    const toolbox = Toolbox.make(refundOn(FakeRemote.make({ sends }), { resend: "not-applied" }))
    return within(answerOne(toolbox, asked(), { guard: undefined, cancelled: Effect.sleep(100) }))
  }

  scenario("in backoff, nothing was sent", function* () {
    expect((yield* cancelledAfter(["rate-limit"])).result).toMatchObject({ error_type: "cancelled" })
    expect(yield* Confirmations.pending()).toEqual([])
  })

  scenario("in mid-send, it is red and listed", function* () {
    const { result } = yield* cancelledAfter(["lose-reply"])
    const [listed] = yield* Confirmations.pending()
    expect(result).toMatchObject({ error_type: "dangerous_write", write_id: listed?.writeId })
  })
})

describe("a run that gives a promise", () => {
  it("is refused at once if it is an async function", () => {
    const run = (async () => ({ receipt: "R-1" })) as never
    expect(() => Tool.write({ ...refundBasics, run })).toThrow("run is an async function. It must return an Effect")
  })

  scenario("is otherwise reported truly once, and then refused", function* () {
    const refund = Tool.write({ ...refundBasics, run: (() => Promise.resolve({ receipt: "R-1" })) as never })
    expect([yield* refund.call(order), yield* refund.call(order)]).toEqual(Array(2).fill({ receipt: "R-1" }))
    const error = yield* Effect.flip(refund.call({ ...order, orderId: "B" }))
    expect(error).toMatchObject({ applied: "no", message: expect.stringContaining("must return an Effect") })
  })
})

scenario("maxResultChars cuts what the model reads, and not what is stored", function* () {
  const run = () => Effect.succeed({ receipt: "R".repeat(100) })
  const refund = Tool.write({ ...refundBasics, run, maxResultChars: 15 })
  expect(yield* Toolbox.make(refund).execute(asked())).toEqual({
    status: "ok",
    result: '{"receipt":"RRR',
    message: "The result has 114 characters, and was cut to its first 15."
  })
  expect((yield* refund.call(order)).receipt).toHaveLength(100)
})

describe("concurrency", () => {
  const orders = (count: number) => Array.from({ length: count }, (_, n) => ({ orderId: `A-${n}`, cents: 1 }))
  const slowBank = (options: Partial<Pick<Tool.CommonOptions<"", never, never>, "concurrency" | "deadline">> = {}) => {
    const bank = { running: 0, most: 0, begun: [] as Array<string> }
    const run = Effect.fnUntraced(function* ({ orderId }: typeof order) {
      bank.begun.push(orderId)
      bank.most = Math.max(bank.most, ++bank.running)
      yield* Effect.sleep(1000)
      bank.running--
      return { receipt: orderId }
    })
    return { bank, refund: Tool.write({ ...refundBasics, timeout: 1500, run, ...options }) }
  }
  const all = { concurrency: "unbounded" } as const

  scenario("lets 256 writes go at once, and the rest in order, with no timeout for waiting", function* () {
    const { bank, refund } = slowBank()
    yield* within(Effect.forEach(orders(1000), refund.call, all))
    expect([bank.most, bank.begun]).toEqual([256, orders(1000).map(({ orderId }) => orderId)])
  })

  scenario("counts waiting toward the deadline, and claims nothing meanwhile", function* (world) {
    const { refund } = slowBank({ concurrency: 1 })
    yield* start(refund.call(order))
    const hurried = slowBank({ concurrency: 1, deadline: 500 }).refund
    expect(yield* failureOf(hurried.call({ ...order, orderId: "B" }))).toMatchObject({ code: "timeout", applied: "no" })
    expect(world.operations.filter((name) => name === "insert")).toHaveLength(1)
    expect(yield* within(refund.call({ ...order, orderId: "C" }))).toEqual({ receipt: "C" })
  })

  scenario("never makes a replay or a nested call wait", function* () {
    const { refund } = slowBank({ concurrency: 1 })
    const lookup = Tool.read({ ...readBasics, dependency: "refund", concurrency: 1, run: () => Effect.succeed(1) })
    const run = () => Effect.as(lookup.call({}), { receipt: "R" })
    yield* Tool.write({ ...refundBasics, concurrency: 1, run }).call(order)
    yield* start(refund.call({ ...order, orderId: "B" }))
    expect(yield* refund.call(order)).toEqual({ receipt: "R" })
  })

  scenario("is counted for each dependency that a scope gives", function* () {
    const open = yield* Deferred.make<void>()
    const begun: Array<string> = []
    const run = () => Effect.flatMap(Tool.current, ({ scope }) => (begun.push(scope), Deferred.await(open)))
    const lookup = Tool.read({ ...readBasics, dependency: ({ scope }) => `shop ${scope}`, concurrency: 1, run })
    for (const scope of ["a", "a", "b"]) yield* start(Tool.withScope(lookup.call({}), scope))
    expect(begun).toEqual(["a", "b"])
  })

  scenario("fails at once past 100,000 waiting calls", function* () {
    const { inSlot, MAX_WAITING } = yield* Effect.promise(() => import("../../src/policies/concurrency.ts"))
    const call = inSlot({ owner: {}, name: "bank", limit: 1 }, Effect.never)
    for (let n = 0; n <= MAX_WAITING; n++) yield* Effect.forkChild(call, { startImmediately: true })
    expect(yield* Effect.flip(call)).toMatchObject({ code: "rate_limited", applied: "no" })
  })

  scenario("drain lets the writes under way finish, and sends no others", function* () {
    const { bank, refund } = slowBank({ concurrency: 200 })
    const calls = yield* start(Effect.forEach(orders(210), (one) => Effect.result(refund.call(one)), all))
    expect([yield* Tool.drain(0), yield* within(Tool.drain("5 seconds"))]).toEqual([200, 0])
    const failures = (yield* Fiber.join(calls)).flatMap((result) => (result._tag === "Failure" ? [result.failure] : []))
    expect(failures).toMatchObject(Array(10).fill({ code: "store_unavailable", applied: "no" }))
    expect([bank.begun.length, yield* Confirmations.pending()]).toEqual([200, []])
  })
})

scenario("one tenant's five 429s open the circuit for that tenant alone", function* () {
  const refund = refundOn(FakeRemote.make({ sends: Array(5).fill("rate-limit") }))
  const forNoisy = Effect.flip(Tool.withScope(refund.call(order), "noisy"))
  yield* Effect.replicateEffect(forNoisy, 5)
  expect((yield* forNoisy).code).toBe("circuit_open")
  expect(yield* Tool.withScope(refund.call(order), "quiet")).toEqual({ receipt: "R-1" })
})

scenario("a check may give a plain boolean", function* () {
  const remote = FakeRemote.make()
  const refund = Tool.write({ ...refundBasics, run: remote.send, check: ({ cents }) => cents > 0 })
  expectTypeOf<Tool.Services<typeof refund>>().toEqualTypeOf<Basic>()
  expect(yield* failureOf(refund.call({ ...order, cents: 0 }))).toMatchObject({ code: "business_reject" })
  yield* refund.call(order)
  expect(remote.sends).toHaveLength(1)
})

scenario("going back to a denied amount withdraws the request for another", function* () {
  const refund = Tool.write({ ...refundBasics, run: FakeRemote.make().send, needsApproval: true })
  yield* failureOf(refund.call(order))
  yield* Approvals.deny((yield* Approvals.pending())[0]!.approvalId, { by: "finance" })
  yield* failureOf(refund.call({ ...order, cents: 1 }))
  expect(yield* failureOf(refund.call(order))).toMatchObject({ code: "approval_denied" })
  expect(yield* Approvals.pending()).toEqual([])
})
