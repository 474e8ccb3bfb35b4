/** An endpoint that signs its reasoning over the tools and all earlier messages, as Claude does. */
import { createHash } from "node:crypto"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Confirmations, Toolbox, Verdict } from "effect-triage"
import type { Agent } from "effect-triage/ai"
import { objectAt, objectsAt, textOf } from "../../../../src/adapters/ai/wire/json.ts"
import { makeShop } from "../support.ts"
import type { Json, Said, Wire } from "./formats.ts"
import { anthropic, chat, chunk, refundCall } from "./formats.ts"
import type { Api, Step } from "./kit.ts"
import { casesOf, start } from "./kit.ts"

const signatureOf = (tools: unknown, messages: ReadonlyArray<Json>) =>
  createHash("sha256")
    .update(JSON.stringify([tools, messages]))
    .digest("hex")

const signaturesIn = (message: Json): Array<string> =>
  [...objectsAt(message, "content"), ...objectsAt(message, "reasoning_details")].flatMap(
    (block) => textOf(block.signature) || []
  )

const signedReply = (api: Api, said: Said, signature: string): Wire => {
  if (api === "anthropic") return anthropic({ ...said, thinking: [{ type: "thinking", thinking: "Hmm.", signature }] })
  const { whole, events } = chat(said)
  const details = [{ type: "reasoning.text", index: 0, text: "Hmm.", format: "unknown", signature }]
  const reasoning = { reasoning: "Hmm.", reasoning_details: details }
  Object.assign(objectAt(objectAt(whole, "choices"), "message"), reasoning)
  return { whole, events: [chunk(reasoning), ...events] }
}

const refusal = (message: string): Step => ({
  status: 400,
  body: JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } })
})

const BAD_SIGNATURE = "messages.1.content.0: Invalid `signature` in `thinking` block"

describe.each(casesOf("compat", "openrouter", "anthropic"))("$api, $mode", (setting) => {
  const startSigning = Effect.fnUntraced(function* (script: Array<Said>) {
    const refused: Array<Json> = []
    const started = yield* start(setting, (request) => {
      const { tools, messages } = request as { tools: unknown; messages: Array<Json> }
      const isIntact = messages.every((message, at) =>
        signaturesIn(message).every((signature) => signature === signatureOf(tools, messages.slice(0, at)))
      )
      if (isIntact) return signedReply(setting.api, script.shift() ?? { text: "Done." }, signatureOf(tools, messages))
      refused.push(request)
      return refusal(BAD_SIGNATURE)
    })
    const signaturesSent = () => objectsAt(started.requests.at(-1), "messages").flatMap(signaturesIn).length
    return { ...started, refused, signaturesSent }
  })

  it.live("no request is refused after a nudge, a write that is settled late, or going on from an answer", () =>
    Effect.gen(function* () {
      const { run, refused, signaturesSent, context } = yield* startSigning([{}, { calls: [refundCall("lost")] }])
      const options = { toolbox: makeShop().toolbox, onDoubt: "read-only" } as const
      const paused = yield* run(options)
      expect(paused).toMatchObject({ _tag: "NeedsConfirmation", text: "Done." })
      for (const write of yield* Effect.provide(Confirmations.pending(), context)) {
        yield* Effect.provide(
          Confirmations.resolve(write, Verdict.applied({ receipt: "R-9" }), { by: "on-call" }),
          context
        )
      }
      let { history } = paused
      for (let n = 0; n < 3; n++)
        ({ history } = yield* run({ ...options, prompt: JSON.parse(JSON.stringify(history)) }))
      expect([refused.length, signaturesSent()]).toEqual([0, 4])
    })
  )

  it.live(
    "after a changed toolbox the model is asked once more without its reasoning, which is then gone for good",
    () =>
      Effect.gen(function* () {
        const { run, refused, signaturesSent, tool } = yield* startSigning([{ calls: [refundCall("A")] }])
        const toolbox = Toolbox.make(tool("refund"))
        const second = yield* run({ toolbox, prompt: (yield* run()).history })
        expect([second._tag, refused.length, signaturesSent()]).toEqual(["Answered", 1, 0])
        yield* run({ toolbox, prompt: second.history })
        expect([refused.length, signaturesSent()]).toEqual([1, 1])
      })
  )

  it.live(
    "the reasoning stays when the request without it is refused too, or the refusal is about something else",
    () =>
      Effect.gen(function* () {
        const { history } = yield* (yield* startSigning([])).run()
        for (const [message, count] of [
          [BAD_SIGNATURE, 2],
          ["prompt is too long", 1]
        ] as const) {
          const { run, requests } = yield* start(setting, () => refusal(message))
          const error = yield* Effect.flip(run({ prompt: history }))
          expect([error.code, requests.length]).toEqual(["invalid_param", count])
          expect((error.partialResult as Agent.History).slice(0, 2)).toEqual(history)
        }
      })
  )

  it.live("a history goes on with a provider that refuses the ids of the one before", () =>
    Effect.gen(function* () {
      const kimi = chat({ calls: [{ ...refundCall("A"), id: "functions.refund:0" }] })
      const { history } = yield* (yield* start({ ...setting, api: "compat" }, [kimi])).run()
      const done = signedReply(setting.api, { text: "Done." }, "s")
      const { run, requests } = yield* start(setting, ({ messages }) =>
        JSON.stringify(messages).includes("functions.") ? refusal("tool_use.id: String should match pattern") : done
      )
      expect(yield* run({ prompt: history })).toMatchObject({ text: "Done." })
      expect(requests).toHaveLength(setting.api === "anthropic" ? 1 : 2)
    })
  )
})
