import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { AiError, LanguageModel } from "effect/ai"
import { TestClock } from "effect/testing"
import { ScriptedModel } from "effect-triage/testing"

const deferred = { prompt: "Go.", disableToolCallResolution: true, toolCallValidation: "deferred" } as const
const ask = LanguageModel.generateText(deferred)

it.effect("gives its steps in turn, with a new id for each call, and remembers the requests", () =>
  Effect.gen(function* () {
    const call = { name: "lookup", arguments: { id: "A" } }
    const model = ScriptedModel.make([{ reasoning: "Hmm.", calls: [call, call] }, "Done."])
    const first = yield* Effect.provide(ask, model.layer)
    const second = yield* Effect.provide(ask, model.layer)
    expect([first.reasoningText, first.finishReason]).toEqual(["Hmm.", "tool-calls"])
    expect(new Set(first.toolCalls.map(({ id }) => id)).size).toBe(2)
    expect([second.text, second.finishReason]).toEqual(["Done.", "stop"])
    expect(model.requests).toMatchObject([{ index: 0, prompt: { content: [{ role: "user" }] } }, { index: 1 }])
  })
)

it.effect("streams the same reply", () =>
  Effect.gen(function* () {
    const parts = yield* Stream.runCollect(LanguageModel.streamText(deferred))
    expect(parts).toMatchObject([
      { type: "text-start" },
      { delta: "Hi." },
      { type: "text-end" },
      { name: "ping" },
      { type: "finish" }
    ])
  }).pipe(Effect.provide(ScriptedModel.layer([{ text: "Hi.", calls: [{ name: "ping" }] }])))
)

it.effect("fails and waits to order, under TestClock", () => {
  const error = AiError.make({ module: "Test", method: "test", reason: new AiError.RateLimitError({}) })
  return Effect.gen(function* () {
    expect(yield* Effect.flip(ask)).toBe(error)
    const fiber = yield* Effect.forkChild(ask)
    yield* TestClock.adjust("1 hour")
    expect((yield* Fiber.join(fiber)).text).toBe("Late.")
  }).pipe(Effect.provide(ScriptedModel.layer([Effect.fail(error), Effect.delay(Effect.succeed("Late."), "1 hour")])))
})

it.effect("starts afresh each time that layer is built, and says so when the script runs out", () =>
  Effect.gen(function* () {
    const layer = ScriptedModel.layer(["Only this."])
    expect((yield* Effect.provide(ask, layer)).text).toBe("Only this.")
    const cause = yield* Effect.andThen(ask, ask).pipe(Effect.provide(layer), Effect.sandbox, Effect.flip)
    expect(String(cause)).toContain("no step for request 1")
  })
)
