import { describe, expect } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, IdempotencyStore, Tool, Toolbox, Verdict } from "effect-triage"
import { Refund } from "../../../examples/support/shop.ts"
import { firstCheckpoint, goOn, makeDesk, settleAll, test, unsent, withPlainStore } from "./checkpointKit.ts"
import { refundOf, resultsIn } from "./support.ts"

const finance = { by: "finance", note: "Offer store credit" }

const hours = Tool.read({
  name: "hours",
  description: "Opening hours",
  parameters: Schema.Struct({}),
  success: Schema.String,
  run: () => Effect.succeed("9 to 5")
})

const ask = Effect.fnUntraced(function* (orderId = "A") {
  const desk = makeDesk()
  const refund = Tool.write({ ...desk.options("refund"), needsApproval: true })
  const toolbox = Toolbox.make(refund, desk.restock, hours)
  const paused = yield* goOn(toolbox, "Go.", [{ calls: [refundOf(orderId), { ...refundOf("B"), name: "restock" }] }])
  return { ...desk, ...paused, refund, toolbox, approvalId: paused.holds[0]?.approvalId ?? "" }
})

describe("a write that needs approval", () => {
  test("pauses the run under one request, and the model is not asked until it is decided", function* () {
    const { toolbox, history, holds, sent } = yield* ask()
    const [{ approvalId, writeId } = {}] = yield* Approvals.pending()
    expect(holds).toMatchObject([{ reason: "approval", approvalId, writeId, call: refundOf("A") }])
    expect(resultsIn(history)[1]).toMatchObject({ error_type: "cancelled" })
    expect(yield* goOn(toolbox, history)).toMatchObject({ holds, read: undefined })
    expect(sent).toEqual([])
  })

  test("is sent as it was approved, once, however often the run goes on", function* () {
    const { toolbox, history, approvalId, sent } = yield* ask()
    yield* Approvals.grant(approvalId, finance)
    const saved: Array<unknown> = []
    const checkpoint = (stored: typeof history) => Effect.sync(() => saved.push(resultsIn(stored)[0]))
    expect((yield* goOn(toolbox, history, ["Done."], { checkpoint })).read?.[0]).toEqual(saved[0])
    expect(saved).toEqual([{ status: "ok", result: { receipt: "R-1" } }])
    expect((yield* goOn(toolbox, history)).read).toMatchObject([{ replayed: true }, {}])
    expect((yield* goOn(Toolbox.make(), history)).read).toMatchObject([{ replayed: true }, {}])
    expect(sent).toEqual(["refund A"])
  })

  test("pauses for the other reason when the approved send is lost", function* () {
    const { toolbox, history, approvalId } = yield* ask("lost")
    yield* Approvals.grant(approvalId, finance)
    expect((yield* goOn(toolbox, history)).holds).toMatchObject([{ reason: "in_doubt" }])
  })

  test("tells the model of a denial, with its note", function* () {
    const { toolbox, history, approvalId } = yield* ask()
    yield* Approvals.deny(approvalId, finance)
    const denied = { error_type: "approval_denied", message: expect.stringContaining(finance.note) }
    expect((yield* goOn(toolbox, history)).read).toMatchObject([denied, {}])
  })

  test("is denied, and not asked for again, once its request has expired", function* () {
    const { toolbox, history } = yield* ask()
    yield* TestClock.adjust("25 hours")
    expect((yield* goOn(toolbox, history)).read).toMatchObject([{ error_type: "approval_denied" }, {}])
    expect(yield* Approvals.pending()).toEqual([])
  })

  test("is sent once, as it was approved, by a tool that has lost its rule or has another key", function* () {
    const { options, history, approvalId, holds, sent } = yield* ask()
    yield* Approvals.grant(approvalId, finance)
    const rekeyed = Tool.write({ ...options("refund"), key: () => "other", needsApproval: true })
    for (const tool of [rekeyed, Tool.write(options("refund"))]) {
      expect((yield* goOn(Toolbox.make(tool), history)).read).toMatchObject([{ result: { receipt: "R-1" } }, {}])
    }
    const record = yield* IdempotencyStore.IdempotencyStore.use((store) => store.read(holds[0]?.writeId ?? ""))
    expect([sent, record]).toMatchObject([["refund A"], { key: "A", state: { _tag: "Applied" } }])
  })

  test("stays paused if its tool has gone, and the model then reads the decision", function* () {
    for (const [orderId, decide, read] of [
      ["A", Approvals.grant, unsent],
      ["C", Approvals.deny, { error_type: "approval_denied", message: expect.stringContaining(finance.note) }]
    ] as const) {
      const { history, approvalId } = yield* ask(orderId)
      expect((yield* goOn(Toolbox.make(), history)).holds).toMatchObject([{ approvalId }])
      yield* decide(approvalId, finance)
      expect((yield* goOn(Toolbox.make(), history)).read).toMatchObject([read, {}])
    }
  })

  test("lets no other write be sent under its request", function* () {
    const { options, cancel, history, approvalId, sent } = yield* ask()
    yield* Approvals.grant(approvalId, finance)
    const toolbox = Toolbox.make(Tool.write({ ...options("refund"), needsApproval: () => false }), cancel)
    for (const { name, arguments: params } of [refundOf("Z"), { name: "cancel", arguments: { steps: ["Z"] } }]) {
      const edited: typeof history = [
        { role: "assistant", content: [{ type: "tool-call", id: "c", name, params }] },
        {
          role: "tool",
          content: [{ type: "tool-result", id: "c", name, isFailure: true, result: resultsIn(history)[0] }]
        }
      ]
      expect((yield* goOn(toolbox, edited)).read).toMatchObject([unsent])
    }
    expect(sent).toEqual([])
  })

  test("is not sent in another scope", function* () {
    const { toolbox, history, approvalId, sent } = yield* Tool.withScope(ask(), "acme")
    yield* Approvals.grant(approvalId, finance)
    expect((yield* goOn(toolbox, history)).holds).toMatchObject([{ message: expect.stringContaining("another scope") }])
    expect([sent, yield* Approvals.pending()]).toEqual([[], []])
  })

  test("is found again by a run that died before it stored the request", function* () {
    const { options, sent } = makeDesk()
    const toolbox = Toolbox.make(Tool.write({ ...options("refund"), needsApproval: true }))
    const stored = yield* firstCheckpoint(toolbox, [refundOf("A"), refundOf("B")], "after the calls")
    const { holds } = yield* withPlainStore(goOn(toolbox, stored))
    expect(holds).toMatchObject([{ reason: "approval" }])
    yield* Approvals.grant(holds[0]?.approvalId ?? "", finance)
    expect((yield* withPlainStore(goOn(toolbox, stored))).read).toMatchObject([{ status: "ok" }, unsent])
    expect(sent).toEqual(["refund A"])
  })

  test("goes on as a step of its sequence", function* () {
    const { options, restock, sent } = makeDesk()
    const refund = Tool.write({ ...options("refund"), needsApproval: true })
    const run = (order: typeof Refund.Type) => Effect.andThen(restock.call(order), refund.call(order))
    const toolbox = Toolbox.make(Tool.sequence({ ...options("cancel"), parameters: Refund, run }))
    const { holds, history } = yield* goOn(toolbox, "Go.", [{ calls: [{ ...refundOf("A"), name: "cancel" }] }])
    yield* Approvals.grant(holds[0]?.approvalId ?? "", finance)
    expect((yield* goOn(toolbox, history)).read).toMatchObject([{ status: "ok" }])
    expect(sent).toEqual(["restock A", "refund A"])
  })
})

describe('onDoubt: "read-only"', () => {
  const readOnly = { onDoubt: "read-only" } as const

  test("answers a customer whose email is in doubt about opening hours, and sends no write", function* () {
    const { options, refund, sent } = makeDesk()
    const toolbox = Toolbox.make(Tool.write(options("email")), refund, hours)
    const email = { ...refundOf("lost"), name: "email" }
    const first = yield* goOn(toolbox, "Email me.", [{ calls: [email] }, "It may not have gone."], readOnly)
    expect(first.outcome).toMatchObject({
      text: "It may not have gone.",
      writes: [{ call: email, reason: "in_doubt" }]
    })

    const prompt = [...first.history, { role: "user", content: "When are you open?" } as const]
    const next = yield* goOn(toolbox, prompt, [{ calls: [refundOf("A"), { name: "hours" }] }, "9 to 5."], readOnly)
    expect(next.outcome).toMatchObject({ _tag: "NeedsConfirmation", text: "9 to 5.", writes: [{ call: email }] })
    expect(resultsIn(next.history)).toMatchObject([{}, { error_type: "cancelled" }, { result: "9 to 5" }])
    expect((yield* goOn(toolbox, next.history, [], readOnly)).read).toBeUndefined()
    expect(sent).toEqual(["email lost"])

    yield* settleAll(Verdict.applied({ receipt: "R-9" }))
    const last = yield* goOn(toolbox, next.history, [{ calls: [refundOf("A")] }, "It went."], readOnly)
    expect(JSON.stringify(last.model.requests[0]?.prompt.content.at(-1))).toContain("settled")
    expect([last.outcome._tag, sent]).toEqual(["Answered", ["email lost", "refund A"]])
  })

  test("still ends in NeedsConfirmation when a limit stops it", function* () {
    const { toolbox, history } = yield* ask()
    const { outcome } = yield* goOn(toolbox, history, () => ({ calls: [{ name: "hours" }] }), readOnly)
    expect(outcome).toMatchObject({ _tag: "NeedsConfirmation", writes: [{ reason: "approval" }] })
    expect(outcome).not.toHaveProperty("text")
  })
})
