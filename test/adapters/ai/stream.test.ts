import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Latch, Layer, Stream } from "effect"
import { Confirmations, Tool, Toolbox } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import { startChatMock, wireOf } from "../../../examples/support/chatMock.ts"
import { serve } from "../../../examples/support/loopback.ts"
import { lookupOf, makeShop, openRouter, provider, refundOf, services } from "./support.ts"

const brief = (event: Agent.StreamEvent) =>
  "Delta" === event._tag.slice(-5) && "text" in event ? event.text : event._tag

const model = { retry: { base: 0 } }

const play = (script: ScriptedModel.Script) =>
  Stream.runCollect(Agent.stream({ toolbox: makeShop().toolbox, prompt: "Go.", model })).pipe(
    Effect.provide([ScriptedModel.layer(script), services])
  )

it.effect("gives deltas among a run's events, and last the outcome", () =>
  Effect.gen(function* () {
    const events = yield* play([
      { reasoning: "Hmm.", calls: [lookupOf("A")] },
      { text: "It is paid.", chunkSize: 6 }
    ])
    expect(events.map(brief).join("|")).toBe(
      "Hmm.|ModelReplied|ToolCalled|ToolFinished|It is |paid.|ModelReplied|Finished"
    )
    expect([events[0]?._tag, events[4]?._tag]).toEqual(["ReasoningDelta", "TextDelta"])
    expect(events.at(-1)).toMatchObject({ outcome: { _tag: "Answered", text: "It is paid." } })
  })
)

it.effect("voids with ModelRetried the text of a reply that broke off, or that was a call", () =>
  Effect.gen(function* () {
    const markup = '{"name":"lookup","arguments":{}}'
    const events = yield* play([{ text: "It is", finishReason: "error" }, markup, "Paid."])
    expect(events.map(brief)).toEqual([
      "It is",
      "ModelRetried",
      markup,
      "ModelRetried",
      "Paid.",
      "ModelReplied",
      "Finished"
    ])
  })
)

it.effect.each([
  "Some models write <tool_call><function=lookup></function></tool_call> when they want to call a tool.",
  "The form is:\n```\n<tool_call><function=lookup></function></tool_call>\n```",
  "<tool_call> is the tag that opens a call.",
  'I would send {"name":"lookup","arguments":{"id":"A"}} for that.',
  '{"name":"Green tea","arguments":["cheap","healthy"]}'
])("takes the prose %j for an answer", (text) =>
  Effect.map(play([text]), (events) => expect(events.at(-1)).toMatchObject({ outcome: { text } }))
)

it.effect.each([
  'Let me look.\n<tool_call>\n{"name": "lookup", "arguments": {"id": "A"}}\n</tool_call>',
  "<function=lookup><parameter=id>A</parameter></function>",
  "<tool_call><function=made_up><parameter=id>A",
  '```json\n{"name":"lookup","parameters":{"id":"A"}}\n```',
  '[TOOL_CALLS][{"name":"lookup","arguments":{"id":"A"}}]'
])("takes %j for a call that was written as text", (text) =>
  Effect.map(play([text, "Hello."]), (events) => expect(events.at(-1)).toMatchObject({ outcome: { text: "Hello." } }))
)

it.effect("gives the events so far before it fails", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const stream = Agent.stream({ toolbox: makeShop().toolbox, prompt: "Go.", checkpoint: () => Effect.fail("full") })
    expect(yield* Effect.flip(Stream.runForEach(stream, (event) => Effect.sync(() => seen.push(brief(event)))))).toBe(
      "full"
    )
    expect(seen).toEqual(["One moment.", "ModelReplied"])
  }).pipe(Effect.provide([ScriptedModel.layer([{ text: "One moment.", calls: [refundOf("A")] }]), services]))
)

const chunk = (delta: object, rest: object = {}) => {
  const envelope = { id: "1", model: "m", created: 0, object: "chat.completion.chunk" }
  return `data: ${JSON.stringify({ ...envelope, choices: [{ index: 0, delta, ...rest }] })}\n\n`
}

it.live.each([provider, openRouter])(
  "passes text on while the reply is open, and runs no call of one that is reset",
  (client) =>
    Effect.gen(function* () {
      const { toolbox, sent } = makeShop()
      const heard = Latch.makeUnsafe()
      const call = {
        index: 0,
        id: "c",
        type: "function",
        function: { name: "refund", arguments: '{"orderId":"A","cents":1}' }
      }
      const url = yield* serve(async (_, response) => {
        response.writeHead(200, { "content-type": "text/event-stream" })
        response.write(chunk({ tool_calls: [call] }) + chunk({ content: "Refunding" }))
        await Effect.runPromise(heard.await)
        response.destroy()
      })
      const fiber = yield* Agent.stream({ toolbox, prompt: "Go.", model: { retry: { retries: 0 } } }).pipe(
        Stream.runForEach((event) => (event._tag === "TextDelta" ? heard.open : Effect.void)),
        Effect.provide(Layer.merge(client(url), services)),
        Effect.flip,
        Effect.forkChild
      )
      expect(yield* Fiber.join(fiber)).toMatchObject({ _tag: "TransientError" })
      expect([heard.isOpen(), sent]).toEqual([true, []])
    })
)

it.live("sends an empty reasoning_content back, and shows none of its own marks", () =>
  Effect.gen(function* () {
    const message = {
      content: "Yes.",
      reasoning_content: "So.",
      reasoning_details: [{ type: "reasoning.encrypted", data: "e" }]
    }
    const script = [
      { reasoning: "", calls: [lookupOf("A")] },
      { message, finish_reason: "stop" }
    ]
    const { url } = yield* startChatMock(script, { thinking: true })
    const stream = Agent.stream({ toolbox: makeShop().toolbox, prompt: "Go." })
    const events = yield* Effect.provide(Stream.runCollect(stream), [provider(url), services])
    expect(events.filter(({ _tag }) => _tag.endsWith("Delta")).map(brief)).toEqual(["So.", "Yes."])
    expect(events.findLast(({ _tag }) => _tag === "ModelReplied")).toMatchObject({
      usage: { outputTokens: { total: 5 } }
    })
  })
)

it.live("never takes malformed arguments for {} from OpenRouter, even with no transformClient", () =>
  Effect.gen(function* () {
    const { url, requests } = yield* startChatMock([{ calls: [{ name: "lookup", arguments: '{"id": ' }] }, "Done."])
    const stream = Agent.stream({ toolbox: Toolbox.make(makeShop().lookup), prompt: "Go." })
    yield* Effect.provide(Stream.runDrain(stream), [openRouter(url, { transformed: false }), services])
    expect(requests[1]?.results).toMatchObject([{ message: expect.stringContaining("JSON") }])
  })
)

it.live("keeps a reply's calls when its last chunk has an odd envelope", () =>
  Effect.gen(function* () {
    const { toolbox, looked } = makeShop()
    const odd = { id: 7, created: 1.5, usage: { total_tokens: 3 }, choices: [{ finish_reason: "tool_calls" }] }
    const { url } = yield* startChatMock([
      { ...wireOf({ text: "Looking.", calls: [lookupOf("A")] }), end: [odd] },
      "Done."
    ])
    yield* Effect.provide(Stream.runDrain(Agent.stream({ toolbox, prompt: "Go." })), [provider(url), services])
    expect(looked).toEqual(["A"])
  })
)

const labelled = <A, E, R>(stream: Stream.Stream<A, E, R>, labels: Record<string, string>) =>
  Effect.context<R>().pipe(
    Tool.withLabels(labels),
    Effect.map((context) => Stream.provideContext(stream, context)),
    Stream.unwrap
  )

it.effect("labels that are attached to a stream reach the records of its writes", () =>
  Effect.gen(function* () {
    yield* Stream.runDrain(labelled(Agent.stream({ toolbox: makeShop().toolbox, prompt: "Go." }), { chat: "c-1" }))
    expect(yield* Confirmations.pending()).toMatchObject([{ labels: { chat: "c-1" } }])
  }).pipe(Effect.provide([ScriptedModel.layer([{ calls: [refundOf("lost")] }]), services]))
)
