import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Fiber, Layer, Logger, Schema } from "effect"
import { AiError, Prompt } from "effect/ai"
import { TestClock } from "effect/testing"
import { Breaker, Confirmations, LoopGuard, Tool, Toolbox, TransientError } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import type { Services } from "./support.ts"
import { idsIn, lookupOf, makeShop, refundOf, resultsIn, services } from "./support.ts"

/** Runs an agent to its end, however much time that takes. */
const run = (script: ScriptedModel.Script, options: Partial<Agent.Options<Services>> = {}) => {
  const shop = makeShop()
  const model = ScriptedModel.make(script)
  const outcome = Effect.gen(function* () {
    const fiber = yield* Effect.forkChild(Agent.run({ toolbox: shop.toolbox, prompt: "Go.", ...options }))
    yield* TestClock.adjust("1 day")
    return yield* Fiber.join(fiber)
  }).pipe(Effect.provide(Layer.mergeAll(model.layer, services, Logger.layer([]))))
  return { ...shop, requests: model.requests, outcome }
}

const failing = (reason: AiError.AiErrorReason) => Effect.fail(AiError.make({ module: "Test", method: "test", reason }))

const overloaded = failing(new AiError.InternalProviderError({ description: "Overloaded" }))

const flaky = (failures: number) => {
  let attempts = 0
  const unavailable = new TransientError({ code: "rate_limited", message: "Slow down." })
  const attempt = () => (++attempts > failures ? Effect.succeed("fine") : Effect.fail(unavailable))
  const common = { name: "flaky", description: "", parameters: Schema.Struct({}), success: Schema.String, run: attempt }
  return {
    read: Toolbox.make(Tool.read(common)),
    write: Toolbox.make(Tool.write({ ...common, key: () => "one", resend: "not-applied" }))
  }
}

const callFlaky = { calls: [{ name: "flaky" }] }

describe("the loop", () => {
  it.effect("goes on after text that comes with calls", () =>
    Effect.gen(function* () {
      const { outcome, requests } = run([{ text: "Looking.", calls: [lookupOf("A")] }, "Found it."])
      expect(yield* outcome).toMatchObject({ _tag: "Answered", text: "Found it." })
      expect(requests[1]).toMatchObject({ tools: ["refund", "lookup"], results: [{ result: "order A" }] })
    })
  )

  it.effect("nudges after an empty reply, and keeps only the nudge in the history", () =>
    Effect.gen(function* () {
      const { outcome, requests } = run([{}, { text: " \n", reasoning: "Hmm." }, "Here."])
      expect((yield* outcome).history.map(({ role }) => role)).toEqual(["user", "user", "assistant"])
      expect(requests.map(({ prompt }) => prompt.content.length)).toEqual([1, 2, 2])
    })
  )

  it.effect("counts empty replies toward maxTurns", () =>
    Effect.gen(function* () {
      const { outcome, requests } = run(() => ({}), { limits: { maxTurns: 3 } })
      expect(yield* outcome).toMatchObject({ _tag: "Stopped", reason: "max_turns" })
      expect(requests).toHaveLength(3)
    })
  )

  it.effect("lets exactly maxToolCalls run, and answers the rest", () =>
    Effect.gen(function* () {
      const { outcome, looked } = run([{ calls: ["A", "B", "C"].map(lookupOf) }], { limits: { maxToolCalls: 2 } })
      const ended = yield* outcome
      expect(ended).toMatchObject({ _tag: "Stopped", reason: "max_tool_calls" })
      expect(resultsIn(ended.history)).toMatchObject([{}, {}, { error_type: "loop_detected" }])
      expect(looked).toEqual(["A", "B"])
    })
  )

  it.effect("leaves turns enough for a raised maxToolCalls", () =>
    Effect.gen(function* () {
      const script: ScriptedModel.Script = ({ index }) => (index < 40 ? { calls: [lookupOf(`${index}`)] } : "Done.")
      expect((yield* run(script, { limits: { maxToolCalls: 40 } }).outcome)._tag).toBe("Answered")
    })
  )

  it.effect("has a fresh guard for each run, whatever guard is around it", () =>
    Effect.gen(function* () {
      const { outcome, looked } = run(() => ({ calls: [lookupOf("A")] }))
      const twice = yield* Effect.provide(Effect.all([outcome, outcome]), LoopGuard.layer({ maxToolCalls: 1 }))
      expect(twice).toMatchObject([{ reason: "loop_detected" }, { reason: "loop_detected" }])
      expect(looked).toHaveLength(10)
    })
  )

  it.effect("gives each call its own id and result when ids are repeated or missing", () =>
    Effect.gen(function* () {
      const withId = (id: string, index: number) => ({ ...lookupOf(`${index}`), id })
      const { history } = yield* run([
        { calls: ["x", "x", "", "call00003"].map(withId) },
        { calls: [withId("x", 4)] },
        "Done."
      ]).outcome
      expect(new Set(idsIn(history, "tool-call")).size).toBe(5)
      expect(idsIn(history, "tool-result")).toEqual(idsIn(history, "tool-call"))
      expect(resultsIn(history)).toMatchObject([0, 1, 2, 3, 4].map((index) => ({ result: `order ${index}` })))
    })
  )

  it.effect.each([
    ["length", "length"],
    ["content-filter", "content_filter"]
  ] as const)("runs none of the calls of a reply that ends in %s", ([finishReason, reason]) =>
    Effect.gen(function* () {
      const { outcome, sent } = run([{ text: "Refunding", calls: [refundOf("A")], finishReason }])
      const ended = yield* outcome
      expect(ended).toMatchObject({ _tag: "Stopped", reason })
      expect(resultsIn(ended.history)).toMatchObject([{ error_type: "cancelled" }])
      expect(sent).toEqual([])
    })
  )

  it.effect("takes neither half an answer nor a pause for an answer", () =>
    Effect.gen(function* () {
      expect(yield* run([{ text: "The total is 4", finishReason: "length" }]).outcome).toMatchObject({
        reason: "length"
      })
      expect(yield* run([{ text: "Wait.", finishReason: "pause" }, "Done."]).outcome).toMatchObject({ text: "Done." })
    })
  )

  it.effect("hides a failure that a retry mended, and shows one that it did not", () =>
    Effect.gen(function* () {
      const seen = (failures: number) =>
        Effect.map(run([callFlaky, "Done."], { toolbox: flaky(failures).read }).outcome, (o) => resultsIn(o.history))
      expect(yield* seen(2)).toEqual([{ status: "ok", result: "fine" }])
      expect(yield* seen(9)).toMatchObject([{ error_type: "rate_limited", attempts: 4 }])
    })
  )

  it.effect("leaves a write in doubt on record when the run is interrupted", () =>
    Effect.gen(function* () {
      const fiber = yield* Effect.forkChild(Agent.run({ toolbox: makeShop().toolbox, prompt: "Go." }))
      yield* TestClock.adjust("1 second")
      yield* Fiber.interrupt(fiber)
      expect(yield* Confirmations.pending()).toMatchObject([{ key: "hang" }])
    }).pipe(Effect.provide(Layer.merge(ScriptedModel.layer([{ calls: [refundOf("hang")] }]), services)))
  )
})

describe("the model's own calls", () => {
  it.effect("are retried without running a tool again", () =>
    Effect.gen(function* () {
      const { outcome, looked } = run([
        { calls: [lookupOf("A")] },
        overloaded,
        { finishReason: "error" },
        Effect.never,
        "Done."
      ])
      expect(yield* outcome).toMatchObject({ text: "Done." })
      expect(looked).toEqual(["A"])
    })
  )

  it.effect("fail yellow once the retries are spent, with a history to go on from", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(run(({ index }) => (index ? Effect.never : { calls: [refundOf("A")] })).outcome)
      expect(error).toMatchObject({ _tag: "TransientError", code: "timeout", attempts: 4 })

      const { outcome, requests, sent } = run(["Done."], { prompt: error.partialResult as Agent.History })
      yield* outcome
      expect(requests[0]?.results).toEqual([{ status: "ok", result: { receipt: "R-1" } }])
      expect(sent).toEqual([])
    })
  )

  it.effect.each([
    failing(new AiError.InvalidRequestError({ description: "Too long" })),
    Effect.die(new Error("A bug in the provider"))
  ])("fail orange at once when waiting cannot help (%#)", (step) =>
    Effect.gen(function* () {
      const { outcome, requests } = run(() => step)
      expect(yield* Effect.flip(outcome)).toMatchObject({ _tag: "PermanentError", partialResult: [{ role: "user" }] })
      expect(requests).toHaveLength(1)
    })
  )

  it.effect("open a circuit", () => {
    const model = ScriptedModel.make(() => overloaded)
    const once = Effect.flip(Agent.run({ toolbox: Toolbox.make(), prompt: "Go.", model: { retry: { retries: 0 } } }))
    return Effect.gen(function* () {
      expect([(yield* once).code, (yield* once).code]).toEqual(["server_error", "circuit_open"])
      expect(model.requests).toHaveLength(1)
    }).pipe(Effect.provide(Layer.merge(model.layer, Breaker.layer({ threshold: 1 }))))
  })
})

describe("events", () => {
  it.effect("come in the order of what happens", () =>
    Effect.gen(function* () {
      const events: Array<Agent.Event> = []
      const onEvent = (event: Agent.Event) => Effect.sync(() => events.push(event))
      const model = { retry: { jitter: "none" } } as const
      yield* run([overloaded, callFlaky, "Done."], { toolbox: flaky(1).read, onEvent, model }).outcome
      expect(events).toMatchObject([
        { _tag: "ModelRetried", attempt: 1, wait: Duration.seconds(1) },
        { _tag: "ModelReplied" },
        { _tag: "ToolCalled", call: { name: "flaky" } },
        { _tag: "ToolRetried", call: { name: "flaky" }, error: { code: "rate_limited" } },
        { _tag: "ToolFinished", result: { status: "ok" } },
        { _tag: "ModelReplied", text: "Done." }
      ])
    })
  )

  it.effect.each([
    ["fails", () => Effect.fail("no")],
    ["throws", () => JSON.parse("{")],
    ["interrupts itself", () => Effect.interrupt],
    ["hangs", () => Effect.never]
  ] as const)("a listener that %s does not disturb a write", ([, onEvent]) =>
    Effect.gen(function* () {
      const { history } = yield* run([callFlaky, callFlaky, "Done."], { toolbox: flaky(1).write, onEvent }).outcome
      expect(resultsIn(history)).toMatchObject([{ result: "fine" }, { result: "fine", replayed: true }])
    })
  )
})

describe("input", () => {
  it.effect("may be a Prompt", () =>
    Effect.gen(function* () {
      const { history } = yield* run(["Hi."], { prompt: Prompt.setSystem(Prompt.make("Hello."), "Be brief.") }).outcome
      expect(history).toMatchObject([{ content: "Be brief." }, { content: "Hello." }, { content: "Hi." }])
    })
  )

  it.effect.each([[" "], [[]], [[{ role: "robot" }]], [{ history: [] }], [undefined]])(
    "refuses the prompt %j before the model is asked",
    ([prompt]) =>
      Effect.gen(function* () {
        const { outcome, requests } = run([], { prompt: prompt as never })
        expect(yield* Effect.flip(outcome)).toMatchObject({
          code: "invalid_param",
          message: expect.stringContaining("prompt")
        })
        expect(requests).toEqual([])
      })
  )

  it("names an option that makes no sense", () => {
    const common = { toolbox: Toolbox.make(), prompt: "Go." }
    expect(() => Agent.run({ ...common, limits: { maxTurns: 0 } })).toThrow("maxTurns")
    expect(() => Agent.run({ ...common, limits: { maxToolCalls: -1 } })).toThrow("maxToolCalls")
    expect(() => Agent.run({ ...common, model: { timeout: 0 } })).toThrow("model.timeout")
  })
})
