/** What happens to writes when the reader of `Agent.stream` leaves. */
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Latch, Schema, Stream } from "effect"
import { TestClock } from "effect/testing"
import { Breaker, Confirmations, Tool, Toolbox, TransientError } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { SqlStore } from "effect-triage/sql"
import { ScriptedModel } from "effect-triage/testing"
import { storeAt } from "../../fixtures/sqlClient.ts"
import { temporaryPaths } from "../../support/postgresAndSqlite.ts"
import type { All } from "./checkpointKit.ts"
import { goOn, makeDesk, test, unsent } from "./checkpointKit.ts"
import { refundOf, throughJson } from "./support.ts"

const busy = new TransientError({ code: "rate_limited", message: "Slow down.", applied: "no" })

/** A refund whose answer takes five seconds. */
const makeSlowDesk = (answer: Effect.Effect<void, TransientError> = Effect.void) => {
  const { options, restock, sent } = makeDesk()
  const sending = Latch.makeUnsafe()
  const run = (params: Parameters<typeof restock.call>[0]) =>
    Effect.tap(options("refund").run(params), () =>
      sending.open.pipe(Effect.andThen(Effect.sleep("5 seconds")), Effect.andThen(answer))
    )
  const slow = { ...options("refund"), timeout: "10 seconds", run } as const

  /** Leaves once the first send has begun, lets a minute pass, and gives the last checkpoint. */
  const leave = Effect.fnUntraced(function* (toolbox: Toolbox.Toolbox<All>, calls: Array<ScriptedModel.Call>) {
    let stored: Agent.History = []
    const stream = Agent.stream({ toolbox, prompt: "Go.", checkpoint: (all) => Effect.sync(() => (stored = all)) })
    const reader = yield* Effect.forkChild(Effect.provide(Stream.runDrain(stream), ScriptedModel.layer([{ calls }])))
    yield* sending.await
    const leaving = yield* Effect.forkChild(Fiber.interrupt(reader), { startImmediately: true })
    yield* TestClock.adjust("1 minute")
    yield* Fiber.join(leaving)
    return throughJson(stored)
  })
  return { slow, restock, sent, sending, leave }
}

test("the send under way is finished and recorded, and the next call is not sent", function* () {
  const { slow, sent, leave } = makeSlowDesk()
  const toolbox = Toolbox.make(Tool.write(slow))
  const stored = yield* leave(toolbox, [refundOf("A"), refundOf("B")])
  expect([sent, yield* Confirmations.pending()]).toEqual([["refund A"], []])
  expect((yield* goOn(toolbox, stored)).read).toMatchObject([{ result: { receipt: "R-1" } }, unsent])
})

test("the next step of a sequence is not sent", function* () {
  const { slow, restock, sent, leave } = makeSlowDesk()
  const refund = Tool.write(slow)
  const { description, parameters } = slow
  const cancel = Tool.sequence({
    name: "cancel",
    description,
    parameters,
    success: Schema.Unknown,
    run: (order) => Effect.andThen(refund.call(order), restock.call(order))
  })
  yield* leave(Toolbox.make(cancel), [{ ...refundOf("A"), name: "cancel" }])
  expect([sent, yield* Confirmations.pending()]).toEqual([["refund A"], []])
})

test("a write that is made inside the send under way is part of it, and is sent", function* () {
  const { slow, restock, sent, leave } = makeSlowDesk()
  const run: typeof restock.call = (order) => Effect.andThen(slow.run(order), restock.call(order))
  const refund = Tool.write({ ...slow, run: (order) => Effect.orDie(run(order)) })
  yield* leave(Toolbox.make(refund), [refundOf("A")])
  expect([sent, yield* Confirmations.pending()]).toEqual([["refund A", "restock A"], []])
})

test("a send that is refused is not retried, and is not left in doubt", function* () {
  const { slow, sent, leave } = makeSlowDesk(Effect.fail(busy))
  yield* leave(Toolbox.make(Tool.write({ ...slow, resend: "not-applied", retry: { base: 0 } })), [refundOf("A")])
  expect([sent, yield* Confirmations.pending()]).toEqual([["refund A"], []])
})

test("a send that gets no answer ends at its timeout, in doubt", function* () {
  const { slow, leave } = makeSlowDesk(Effect.never)
  yield* leave(Toolbox.make(Tool.write(slow)), [refundOf("A")])
  expect(yield* Confirmations.pending()).toMatchObject([{ key: "A" }])
})

test("a read is interrupted at once", function* () {
  const { slow, sending, leave } = makeSlowDesk()
  let hasFinished = false
  const run = (order: Parameters<typeof slow.run>[0]) =>
    Effect.tap(slow.run(order), () => Effect.sync(() => (hasFinished = true)))
  const { name, description, parameters, success } = slow
  yield* leave(Toolbox.make(Tool.read({ name, description, parameters, success, run })), [refundOf("A")])
  expect([sending.isOpen(), hasFinished]).toEqual([true, false])
})

const nextPath = temporaryPaths()

it.live("the transaction of a SqlStore.write is committed, and the next one is not begun", () =>
  Effect.gen(function* () {
    const { options, sent } = makeDesk()
    const [begun, hasLeft] = [Latch.makeUnsafe(), Latch.makeUnsafe()]
    const { run, ...rest } = options("refund")
    const refund = SqlStore.write({
      ...rest,
      run: (order) => Effect.tap(run(order), () => Effect.andThen(begun.open, hasLeft.await))
    })
    const stream = Agent.stream({ toolbox: Toolbox.make(refund), prompt: "Go." })
    const model = ScriptedModel.layer([{ calls: [refundOf("A"), refundOf("B")] }])
    const reader = yield* Effect.forkChild(Effect.provide(Stream.runDrain(stream), model))
    yield* begun.await
    yield* Effect.all([Fiber.interrupt(reader), Effect.delay(hasLeft.open, 20)], { concurrency: 2 })
    expect([yield* refund.call(refundOf("A").arguments), sent]).toEqual([{ receipt: "R-1" }, ["refund A"]])
  }).pipe(Effect.provide([storeAt(nextPath()), Breaker.layer()]))
)
