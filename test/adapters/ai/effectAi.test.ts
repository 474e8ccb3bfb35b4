import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Logger, Schema, Stream } from "effect"
import { Chat, LanguageModel, Prompt, Tool as AiTool, Toolkit } from "effect/ai"
import { Classify, Confirmations, PermanentError, Tool, Verdict } from "effect-triage"
import { Agent, EffectAi } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import { startBank } from "../../../examples/support/bank.ts"
import { startChatMock } from "../../../examples/support/chatMock.ts"
import { asksTwice, Receipt, Refund, refundCall } from "../../../examples/support/shop.ts"
import { lookupOf, makeShop, provider, refundOf, resultsIn, services } from "./support.ts"

class Declined extends Schema.TaggedError<Declined>()("Declined", { why: Schema.String }) {}

const refund = AiTool.make("refund", { parameters: Refund, success: Receipt, failure: Declined, failureMode: "return" })
const lookup = AiTool.make("lookup", { parameters: Schema.Struct({ id: Schema.String }), success: Schema.String })
const Refunds = Toolkit.make(refund)
const Lookups = Toolkit.make(lookup)
const write = { kind: "write", key: ({ orderId }: typeof Refund.Type) => orderId } as const

/** One turn in which the model makes these calls. */
const turn = <T extends Record<string, AiTool.Any>, R>(
  toolkit: Effect.Effect<Toolkit.WithHandler<T>, never, R>,
  ...calls: Array<ScriptedModel.Call>
) =>
  Effect.flatMap(toolkit, (built) =>
    LanguageModel.generateText({
      prompt: "Go.",
      toolkit: built as unknown as Toolkit.WithHandler<Record<string, EffectAi.ToolboxTool>>
    })
  ).pipe(Effect.provide(Layer.mergeAll(ScriptedModel.layer([{ calls }]), services, Logger.layer([]))))

describe("toolkit", () => {
  it.effect("marks an error as a failure, and a red one as a reason to stop", () =>
    Effect.gen(function* () {
      const toolkit = EffectAi.toolkit(makeShop().toolbox)
      const fine = yield* turn(toolkit, lookupOf("A"))
      const red = yield* turn(toolkit, refundOf("lost"))
      expect(fine.toolResults).toMatchObject([{ isFailure: false, encodedResult: { status: "ok" } }])
      expect(red.toolResults).toMatchObject([{ isFailure: true, encodedResult: { error_type: "dangerous_write" } }])
      expect([fine, red].map(EffectAi.shouldStop)).toEqual([false, true])
    })
  )

  it.effect("leaves a write in doubt on record when its stream is interrupted", () =>
    Effect.gen(function* () {
      const { toolbox, sent, interrupted } = makeShop()
      const stream = LanguageModel.streamText({ prompt: "Go.", toolkit: EffectAi.toolkit(toolbox) })
      const fiber = yield* Effect.forkChild(Stream.runDrain(stream))
      yield* Effect.repeat(Effect.yieldNow, { until: () => sent.length > 0, times: 10_000 })
      yield* Fiber.interrupt(fiber)
      expect(interrupted).toEqual(["hang"])
      expect(yield* Confirmations.pending()).toMatchObject([{ key: "hang" }])
    }).pipe(Effect.provide([ScriptedModel.layer([{ calls: [refundOf("hang")] }]), services]))
  )

  it.live("an unknown tool fails Effect AI's turn before any of its calls runs", () =>
    Effect.gen(function* () {
      const { toolbox, sent } = makeShop()
      const { url } = yield* startChatMock([{ calls: [refundCall, { name: "cancel_order" }] }])
      const ask = LanguageModel.generateText({ prompt: "Go.", toolkit: EffectAi.toolkit(toolbox) })
      const error = yield* Effect.flip(Effect.provide(ask, [provider(url), services]))
      expect(error).toMatchObject({ reason: { _tag: "ToolNotFoundError" } })
      expect(sent).toEqual([])
    })
  )

  it.effect("takes its scope from each call when it is built once", () =>
    Effect.gen(function* () {
      const { toolbox, sent } = makeShop()
      const toolkit = yield* EffectAi.toolkit(toolbox)
      for (const scope of ["acme", "globex", "acme"]) {
        yield* Tool.withScope(LanguageModel.generateText({ prompt: "Go.", toolkit }), scope)
      }
      expect(sent).toHaveLength(2)
    }).pipe(
      Effect.provide(
        Layer.merge(
          ScriptedModel.layer(() => ({ calls: [refundCall] })),
          services
        )
      )
    )
  )
})

describe("guard", () => {
  it.live("pays once through an existing handler whose promise rejects after the commit", () =>
    Effect.gen(function* () {
      const bank = yield* startBank({ fault: () => "commit-then-500" })
      const mock = yield* startChatMock(asksTwice)
      const handlers = Refunds.toLayer({
        refund: (params) =>
          Effect.flatMap(EffectAi.idempotencyKey, (key) => Effect.promise(() => bank.refund(params, key)))
      })
      const toolkit = EffectAi.guard(Refunds, {
        refund: {
          ...write,
          verify: (_params, { idempotencyKey }) =>
            Effect.map(
              Classify.tryPromise(() => bank.find(idempotencyKey)),
              (hit) => (hit ? Verdict.applied(hit) : Verdict.absent)
            )
        }
      })
      const chat = yield* Chat.fromPrompt("Go.")
      yield* Effect.replicateEffect(chat.generateText({ prompt: [], toolkit }), 3).pipe(
        Effect.provide(Layer.mergeAll(provider(mock.url), handlers, services))
      )
      expect(mock.requests[2]?.results).toMatchObject([{ status: "ok" }, { status: "ok", replayed: true }])
      expect(bank.ledger).toHaveLength(1)
    })
  )

  it.effect("retries a read whose defect is transient, and hides one that is a bug", () =>
    Effect.gen(function* () {
      const thrown = [Object.assign(new Error("Busy"), { status: 503, headers: {} }), new TypeError("secret detail")]
      const handlers = Lookups.toLayer({ lookup: () => Effect.die(thrown.shift()) })
      const toolkit = EffectAi.guard(Lookups, { lookup: { kind: "read", retry: { base: 0 } } })
      const { toolResults } = yield* Effect.provide(turn(toolkit, lookupOf("A")), handlers)
      expect(thrown).toEqual([])
      expect(toolResults).toMatchObject([{ result: { error_type: "internal_error" } }])
      expect(JSON.stringify(toolResults)).not.toContain("secret detail")
    })
  )

  it.effect("leaves a write's declared failure in doubt unless classify rules it out", () =>
    Effect.gen(function* () {
      const handlers = Refunds.toLayer({ refund: () => Effect.fail(new Declined({ why: "Too late." })) })
      const classify = ({ why }: Declined) => new PermanentError({ code: "business_reject", message: why })
      const [bare, classified] = yield* Effect.all([
        turn(EffectAi.guard(Refunds, { refund: write }), refundCall),
        turn(EffectAi.guard(Refunds, { refund: { ...write, classify } }), refundCall)
      ]).pipe(Effect.provide(handlers))
      expect(bare.toolResults[0]?.result).toMatchObject({
        error_type: "dangerous_write",
        partial_result: { why: "Too late." }
      })
      expect(classified.toolResults[0]?.result).toMatchObject({ error_type: "business_reject", message: "Too late." })
    })
  )

  it.effect("gives a handler its Layer's services and its call id", () =>
    Effect.gen(function* () {
      const Region = Context.Reference("Region", { defaultValue: () => "none" })
      const handlers = Lookups.toLayer({
        lookup: (_, { toolCallId }) => Effect.map(Region, (region) => `${region} ${toolCallId}`)
      }).pipe(Layer.provide(Layer.succeed(Region, "eu")))
      const toolkit = EffectAi.guard(Lookups, { lookup: { kind: "read" } })
      const { toolResults } = yield* Effect.provide(turn(toolkit, { ...lookupOf("A"), id: "c1" }), handlers)
      expect(toolResults[0]?.result).toEqual({ status: "ok", result: "eu c1" })
    })
  )

  it.effect("still asks for approval, even of arguments that need repair", () =>
    Effect.gen(function* () {
      const Large = Toolkit.make(refund.setNeedsApproval(({ cents }) => cents > 1000))
      const handlers = Large.toLayer({ refund: ({ orderId }) => Effect.succeed({ receipt: orderId }) })
      const calls = [
        refundCall,
        { name: "refund", arguments: '{"orderId": "B", "cents": 5000}' },
        { name: "refund", arguments: { orderId: "C", cents: 5 } }
      ]
      const response = yield* Effect.provide(turn(EffectAi.guard(Large, { refund: write }), ...calls), handlers)
      expect(response.content.filter(({ type }) => type === "tool-approval-request")).toHaveLength(2)
      expect(response.toolResults).toMatchObject([{ result: { result: { receipt: "C" } } }])
      expect(() => EffectAi.toolbox(Large, { refund: write })).toThrow("needsApproval")
    })
  )

  it.effect("shows the model only what toModelOutput allows", () =>
    Effect.gen(function* () {
      const toModelOutput = (card: string) => [Prompt.textPart({ text: card.slice(-4) })]
      const Cards = Toolkit.make(AiTool.make("card", { success: Schema.String, toModelOutput }))
      const handlers = Cards.toLayer({ card: () => Effect.succeed("4242000000001234") })
      const response = yield* Effect.provide(
        turn(EffectAi.guard(Cards, { card: { kind: "read" } }), { name: "card" }),
        handlers
      )
      expect(response.toolResults[0]?.modelOutput).toMatchObject([{ text: '{"status":"ok"}' }, { text: "1234" }])
      expect(() => EffectAi.toolbox(Cards, { card: { kind: "read" } })).toThrow("toModelOutput")
    })
  )

  it.effect("keeps a dynamic tool's JSON Schema, and leaves a client's tool alone", () =>
    Effect.gen(function* () {
      const parameters = { type: "object", properties: { q: { type: "string" } } }
      const confirm = AiTool.make("confirm", { execution: "client" })
      const Mixed = Toolkit.make(AiTool.dynamic("search", { parameters }), confirm)
      const toolkit = Effect.provide(
        EffectAi.guard(Mixed, { search: { kind: "read" } }),
        Mixed.toLayer({ search: Effect.succeed })
      )
      const { tools } = yield* Effect.provide(toolkit, services)
      expect(AiTool.getJsonSchema(tools.search)).toEqual(parameters)
      expect(tools.confirm).toBe(confirm)
      const { toolResults } = yield* turn(toolkit, { name: "search", arguments: { q: "x" } }, { name: "confirm" })
      expect(toolResults).toMatchObject([{ result: { result: { q: "x" } } }])
    })
  )

  it("refuses to guess what a tool is", () => {
    const Both = Toolkit.merge(Refunds, Lookups)
    // @ts-expect-error refund has no policy
    expect(() => EffectAi.guard(Both, { lookup: { kind: "read" } })).toThrow("the kind of refund")
    // @ts-expect-error a policy needs a kind
    expect(() => EffectAi.guard(Refunds, { refund: { key: write.key } })).toThrow("the kind of refund")
    // @ts-expect-error a write needs a key
    expect(() => EffectAi.guard(Refunds, { refund: { kind: "write" } })).toThrow("key")
    expect(() => EffectAi.guard(Refunds, { refund: write, refnud: write })).toThrow("refnud")
    expect(() => EffectAi.guard(Refunds, { refund: { ...write, kind: "read" } })).toThrow("the kind of refund")
  })

  it.effect("gives Agent.run the same handlers as a toolbox", () =>
    Effect.gen(function* () {
      const { history } = yield* Agent.run({ toolbox: EffectAi.toolbox(Refunds, { refund: write }), prompt: "Go." })
      expect(resultsIn(history)).toMatchObject([{ status: "ok" }, { replayed: true }])
    }).pipe(
      Effect.provide([
        Refunds.toLayer({ refund: () => Effect.succeed({ receipt: "R-1" }) }),
        ScriptedModel.layer([{ calls: [refundCall, refundCall] }, "Done."]),
        services
      ])
    )
  )
})
