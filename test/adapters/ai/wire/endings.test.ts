/** How OpenAI's responses and Anthropic's messages end. */
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import type { Json, Wire } from "./formats.ts"
import { anthropic, refundCall, responses, sse } from "./formats.ts"
import { casesOf, start } from "./kit.ts"

const calls = [refundCall("A")]
const halfOfTwo = [...calls, refundCall("B", ['{"orderId":"B","cents":42'])]

type Setting = Parameters<typeof start>[0]

const stops = Effect.fnUntraced(function* (setting: Setting, reply: Wire, reason: string) {
  const { run, ran, requests } = yield* start(setting, [reply])
  const outcome = yield* run()
  expect(outcome).toMatchObject({ _tag: "Stopped", reason })
  expect(outcome).not.toHaveProperty("limit")
  expect([ran, requests.length]).toEqual([[], 1])
  expect(yield* run({ prompt: outcome.history })).toMatchObject({ text: "Done." })
})

const asksAgain = Effect.fnUntraced(function* (setting: Setting, reply: Wire | { body: string }) {
  const { run, ran, requests } = yield* start(setting, [reply])
  expect(yield* run()).toMatchObject({ text: "Done.", history: [{}, {}] })
  expect([ran, requests.length]).toEqual([[], 2])
})

const edited = ({ events }: Wire, edit: (event: Json) => Json | Array<Json>) => ({
  body: sse((events as Array<Json>).flatMap<Json>(edit))
})

describe.each(casesOf("responses"))("OpenAI's responses, $mode", (setting) => {
  const incomplete = (reason?: string) => ({ status: "incomplete", incomplete_details: reason ? { reason } : null })
  const failed = (code: string) => ({ status: "failed", error: { code, message: "It went wrong." } })

  it.live.each([{ calls }, { calls: halfOfTwo }, { text: "The total is 4" }, {}])(
    "stops at the output limit (%#)",
    (said) => stops(setting, responses({ ...said, with: incomplete("max_output_tokens") }), "length")
  )

  it.live.each([incomplete("content_filter"), { refusal: "I cannot help with that." }])("stops at %j", (fields) =>
    stops(setting, responses({ calls, with: fields }), "content_filter")
  )

  it.live.each([
    failed("server_error"),
    { status: "failed" },
    incomplete(),
    incomplete("new"),
    { status: "cancelled" }
  ])("asks again after %j", (fields) => asksAgain(setting, responses({ calls, with: fields })))

  it.live.each([
    ["invalid_prompt", "invalid_param"],
    ["insufficient_quota", "business_reject"],
    ["rate_limit_exceeded", "rate_limited"]
  ] as const)("classifies a response that failed with %s", ([given, code]) =>
    Effect.gen(function* () {
      const { run, ran } = yield* start(setting, () => responses({ calls, with: failed(given) }))
      expect([yield* Effect.flip(run()), ran]).toMatchObject([{ code }, []])
    })
  )

  it.live("asks again when the events disagree about a call, or never finish it", () =>
    Effect.gen(function* () {
      const other = responses({ calls: [refundCall("A", ['{"orderId":"A","cents":42}'])] }).whole
      yield* asksAgain(
        setting,
        edited(responses({ calls }), (e) => (e.response ? { ...e, response: other } : e))
      )
      const unlisted = responses({ calls, with: { output: [] } })
      yield* asksAgain(
        setting,
        edited(unlisted, (event) => (String(event.type).endsWith(".done") ? [] : event))
      )
    })
  )

  it.live("runs a call once when the last event leaves it out, gives it another id, or is alone in having it", () =>
    Effect.gen(function* () {
      const { output } = responses({ calls: [{ ...refundCall("A"), id: "other" }] }).whole
      for (const step of [
        { body: sse(responses({ calls, with: { output: [] } }).events) },
        { body: sse(responses({ calls, with: { output } }).events) },
        edited(responses({ calls }), (event) => (event.response ? event : []))
      ]) {
        const { run, ran } = yield* start(setting, [step])
        yield* run()
        expect(ran).toEqual(["refund A 4200"])
      }
    })
  )
})

describe.each(casesOf("anthropic"))("Anthropic's messages, $mode", (setting) => {
  it.live.each([
    ["max_tokens", "length"],
    ["model_context_window_exceeded", "length"],
    ["refusal", "content_filter"]
  ] as const)("stops at %s, inside a call too", ([stop_reason, reason]) =>
    Effect.forEach([{ text: "The total is 4" }, { calls }, { text: "Refunding.", calls: halfOfTwo }], (said) =>
      stops(setting, anthropic({ ...said, with: { stop_reason } }), reason)
    )
  )

  it.live("asks again after an unknown ending, an overload, a call with no end, or a second beginning", () =>
    Effect.gen(function* () {
      const reply = anthropic({ calls })
      const overloaded = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }
      yield* asksAgain(setting, anthropic({ calls, with: { stop_reason: "never_heard_of" } }))
      yield* asksAgain(setting, anthropic({ text: "Let me look.", with: { stop_reason: "tool_use" } }))
      yield* asksAgain(
        setting,
        edited(reply, (event) => (event.type === "message_delta" ? overloaded : event))
      )
      yield* asksAgain(
        setting,
        edited(reply, (event) => (event.type === "content_block_stop" ? [] : event))
      )
      yield* asksAgain(setting, { body: sse([...reply.events.slice(0, -2), ...reply.events]) })
    })
  )

  it.live.each([
    ["invalid_request_error", "invalid_param"],
    ["rate_limit_error", "rate_limited"],
    ["billing_error", "business_reject"]
  ] as const)("classifies %s in a stream", ([type, code]) =>
    Effect.gen(function* () {
      const error = { type: "error", error: { type, message: "It went wrong." } }
      const { run } = yield* start(setting, () => ({ body: sse([...anthropic({ calls }).events.slice(0, -2), error]) }))
      expect(yield* Effect.flip(run())).toMatchObject({ code })
    })
  )
})
