import { describe, expect, expectTypeOf, it } from "@effect/vitest"
import { Clock, Context, Deferred, Effect, Fiber, Layer, Queue } from "effect"
import { FetchHttpClient, HttpClientRequest } from "effect/http"
import { Breaker, Classify, IdempotencyStore, Verdict } from "effect-triage"
import { Http } from "effect-triage/http"
import { FakeRemote, WriteCheck } from "effect-triage/testing"
import type { Bank } from "../../examples/support/bank.ts"
import { startBank } from "../../examples/support/bank.ts"
import type { Overrides } from "./writeCheckKit.ts"
import { checkWith, found, params, refundOf } from "./writeCheckKit.ts"

const bankTool = (bank: Pick<Bank, "refund" | "find">, notFound: Verdict.Verdict<never>, overrides: Overrides) =>
  refundOf({
    run: (refund, { idempotencyKey }) => Classify.tryPromise((signal) => bank.refund(refund, idempotencyKey, signal)),
    verify: (_refund, { idempotencyKey }) =>
      Classify.tryPromise((signal) => bank.find(idempotencyKey, signal)).pipe(
        Effect.map((receipt) => (receipt ? Verdict.applied(receipt) : notFound))
      ),
    verifyFor: 0,
    ...overrides
  })

describe("against a real HTTP server", () => {
  it.effect.each<{ honoursKeys: boolean; notFound?: Verdict.NotApplied; tool: Overrides; finds: Array<string> }>([
    { honoursKeys: false, tool: { settleAfter: "1 minute", resend: "not-applied", timeout: 1 }, finds: [] },
    { honoursKeys: true, tool: { resend: "same-key", timeout: "1 hour" }, finds: [] },
    { honoursKeys: false, tool: { resend: "same-key" }, finds: ["duplicate resend"] },
    { honoursKeys: false, tool: { settleAfter: "20 seconds" }, finds: ["duplicate settleAfter"] },
    { honoursKeys: true, notFound: Verdict.notApplied, tool: {}, finds: ["duplicate verify"] }
  ])("it finds $finds in $tool", ({ honoursKeys, notFound = Verdict.absent, tool, finds }) =>
    Effect.gen(function* () {
      const bank = yield* startBank({ honoursKeys })
      const count = ({ orderId }: { orderId: string }) => bank.paymentsFor(orderId)
      expect(found(yield* WriteCheck.report(bankTool(bank, notFound, tool), { params, count }))).toEqual(finds)
    })
  )

  it.effect.each([
    { retries: 0, finds: [] },
    { retries: 1, finds: ["duplicate run"] }
  ])("a server that commits and answers 500 shows up a client with $retries retries", ({ retries, finds }) =>
    Effect.gen(function* () {
      const bank = yield* startBank({
        fault: ({ orderId }, nth) => (nth === 1 && /[02468]$/.test(orderId) ? "commit-then-500" : undefined)
      })
      const run: Overrides["run"] = (refund, { idempotencyKey }) =>
        Effect.retry(
          Classify.tryPromise(() => bank.refund(refund, idempotencyKey)),
          { times: retries }
        )
      const tool = bankTool(bank, Verdict.absent, { run })
      expect(found(yield* WriteCheck.report(tool, { params, count: () => bank.ledger.length }))).toEqual(finds)
    })
  )

  it.effect("a late request through Effect's HttpClient still carries its key", () =>
    Effect.gen(function* () {
      const bank = yield* startBank({ honoursKeys: true })
      const client = yield* Http.client
      const tool = refundOf({
        resend: "same-key",
        run: (refund) =>
          client
            .execute(HttpClientRequest.bodyJsonUnsafe(HttpClientRequest.post(`${bank.url}/refunds`), refund))
            .pipe(Effect.flatMap(Http.json(FakeRemote.Receipt)))
      })
      expect(found(yield* WriteCheck.report(tool, { params, count: () => bank.ledger.length }))).toEqual([])
      expect(bank.ledger.filter(({ key }) => key === undefined)).toEqual([])
    }).pipe(Effect.provide(FetchHttpClient.layer))
  )
})

describe("against a fake of the user's own", () => {
  const tick = () => new Promise((resolve) => setImmediate(resolve))

  it.each([
    { atomic: true, finds: [] },
    { atomic: false, finds: ["duplicate resend"] }
  ])("with promises and no TestClock, a check of keys that is atomic: $atomic", async ({ atomic, finds }) => {
    const paid: Array<string> = []
    const refund = async (_refund: unknown, key = "") => {
      await tick()
      const seen = paid.includes(key)
      if (!atomic) await tick()
      if (!seen) paid.push(key)
      return { receipt: key }
    }
    const find = async (key: string) => (paid.includes(key) ? { receipt: key } : undefined)
    const tool = bankTool({ refund, find }, Verdict.absent, { resend: "same-key" })
    const report = await Effect.runPromise(WriteCheck.report(tool, { params, count: async () => paid.length }))
    expect(found(report)).toEqual(finds)
  })

  it.effect("that sleeps on Clock, or accepts at once and commits later", () =>
    Effect.gen(function* () {
      const slow = ({ send, verify }: FakeRemote.FakeRemote): Overrides => ({
        run: (refund, context) => Effect.delay(send(refund, context), "3 seconds"),
        verify: (refund, context) => Effect.delay(verify(refund, context), "1 second"),
        settleAfter: "64 seconds"
      })
      const queued = ({ send }: FakeRemote.FakeRemote): Overrides => ({
        run: (refund, context) =>
          Effect.as(Effect.forkDetach(Effect.delay(send(refund, context), "10 seconds")), { receipt: "queued" })
      })
      expect(found(yield* checkWith(slow))).toEqual([])
      expect(found(yield* checkWith(queued))).toEqual([])
    })
  )

  it.effect("that a fiber outside the check serves", () =>
    Effect.gen(function* () {
      let paid = 0
      const inbox = yield* Queue.unbounded<Deferred.Deferred<FakeRemote.Receipt>>()
      const serveOne = Effect.flatMap(Queue.take(inbox), (reply) =>
        Effect.flatMap(Effect.promise(tick), () => Deferred.succeed(reply, { receipt: `R-${++paid}` }))
      )
      yield* Effect.forkChild(Effect.forever(serveOne))
      const run = () =>
        Effect.flatMap(Deferred.make<FakeRemote.Receipt>(), (reply) =>
          Effect.andThen(Queue.offer(inbox, reply), Deferred.await(reply))
        )
      expect(found(yield* WriteCheck.report(refundOf({ run }), { params, count: () => paid }))).toEqual([])
    })
  )

  it.effect("whose timers never stop, it gives up", () =>
    Effect.gen(function* () {
      const ticking = ({ send }: FakeRemote.FakeRemote): Overrides => ({
        run: (refund, context) =>
          Effect.andThen(Effect.forkDetach(Effect.forever(Effect.sleep(1))), send(refund, context))
      })
      expect((yield* checkWith(ticking)).text).toContain("timers never stop")
    })
  )

  it.effect("that is a service, which is all that the check asks for", () => {
    class Remote extends Context.Service<Remote, FakeRemote.FakeRemote>()("Remote") {}
    const tool = refundOf<Remote>({ run: (refund, context) => Remote.use(({ send }) => send(refund, context)) })
    const check = WriteCheck.assert(tool, { params, count: Remote.use(({ count }) => count) })
    expectTypeOf(check).toEqualTypeOf<Effect.Effect<WriteCheck.Report, never, Remote>>()
    return check.pipe(
      Effect.map(({ passed }) => expect(passed).toBe(true)),
      Effect.provideService(Remote, FakeRemote.make())
    )
  })
})

describe("the check keeps to itself", () => {
  it.effect("the tool, the store, the clocks and Date are as they were, during it and after", () =>
    Effect.gen(function* () {
      const globals = () => [Date, Reflect.get(performance, "now")]
      const before = globals()
      const remote = FakeRemote.make<{ orderId: string }>()
      const datesSeen = new Set<unknown>()
      const tool = refundOf({
        run: (refund, context) => {
          datesSeen.add(Date)
          // The yield lets the test's own call run in the midst of the check.
          return Effect.andThen(Effect.yieldNow, remote.send(refund, context))
        }
      })
      const count = ({ orderId }: { orderId: string }) =>
        Effect.map(remote.ledger, (entries) => entries.filter((entry) => entry.params.orderId === orderId).length)

      const check = yield* Effect.forkChild(WriteCheck.assert(tool, { params, count }), { startImmediately: true })
      expect(yield* tool.call(params(-1))).toHaveProperty("receipt")
      yield* Fiber.join(check)
      // The user's store has no record of the check's first write, so this one is sent.
      yield* tool.call(params(1))
      expect(yield* count(params(1))).toBe(2)
      expect(yield* Clock.currentTimeMillis).toBe(0)
      expect(globals()).toEqual(before)
      expect([...datesSeen]).toEqual([Date])
    }).pipe(Effect.provide(Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory)))
  )

  it.effect("the same tool gives the same report, jitter and all", () =>
    Effect.gen(function* () {
      const check = Effect.suspend(() => checkWith(() => ({ resend: "same-key" })))
      expect(yield* check).toEqual(yield* check)
    })
  )

  it.effect("interrupting it aborts the request in progress", () =>
    Effect.gen(function* () {
      const sent = yield* Deferred.make<AbortSignal>()
      const run = () =>
        Classify.tryPromise((signal) => new Promise<never>(() => Deferred.doneUnsafe(sent, Effect.succeed(signal))))
      const check = yield* Effect.forkChild(checkWith(() => ({ run })))
      const signal = yield* Deferred.await(sent)
      yield* Effect.yieldNow
      yield* Fiber.interrupt(check)
      expect(signal.aborted).toBe(true)
    })
  )
})
