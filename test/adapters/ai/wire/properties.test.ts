/** Valid streams are cut, split and relabelled at every point, and no call runs that the whole stream did not hold. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Random } from "effect"
import { HttpClient, HttpClientRequest, HttpClientResponse } from "effect/http"
import { Breaker } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { objectAt, objectsAt, textOf } from "../../../../src/adapters/ai/wire/json.ts"
import { runAgent } from "../support.ts"
import type { Json } from "./formats.ts"
import { sse } from "./formats.ts"
import { apis, makeTools, modes } from "./kit.ts"

const SEED = process.env.TRIAGE_SEED ?? "wire"

const LABELS = ["text/event-stream", "text/plain", "application/json", "application/x-ndjson", ""]

const PATHS = { compat: "chat/completions", responses: "responses", anthropic: "v1/messages" }

/** A whole run costs many times what the transform does, so only this share of the streams goes through an agent. */
const SHARE_FOR_AGENT = 0.01

/** The calls of a whole reply in any format, in the form in which the tools record them. */
const callsIn = (reply: Json): Array<string> => {
  const toolCalls = objectsAt(objectAt(objectAt(reply, "choices"), "message"), "tool_calls")
  const functions = toolCalls.map((call) => objectAt(call, "function"))
  return [...functions, ...objectsAt(reply, "output"), ...objectsAt(reply, "content")].map((call) => {
    const { orderId, cents } = call.input ?? JSON.parse(textOf(call.arguments))
    return `${textOf(call.name)} ${orderId} ${cents}`
  })
}

const randomCall = Effect.fnUntraced(function* (id: string) {
  const [name, orderId] = [
    yield* Random.choice(["refund", "preview_refund"]),
    yield* Random.choice(["é€😀", '"}{', "data: A"])
  ]
  const cents = yield* Random.nextIntBetween(1000, 9999)
  const text = JSON.stringify({ orderId, cents })
  // Without the middle piece the arguments are still valid, and the amount is wrong.
  const from = yield* Random.nextIntBetween(-4, -2)
  return { id, name, pieces: [text.slice(0, from), text.slice(from, -1), "}"], held: `${name} ${orderId} ${cents}` }
})

describe.each(["compat", "responses", "anthropic"] as const)(`%s, seed ${SEED}`, (api) => {
  const prepare = Effect.gen(function* () {
    const calls = [yield* randomCall("a"), yield* randomCall("b")]
    const bytes = Buffer.from(sse(apis[api].say({ calls }).events))
    const { toolbox, ran } = makeTools()
    let answer = new Response()
    const client = HttpClient.make((request) => Effect.sync(() => HttpClientResponse.fromWeb(request, answer)))
    const model = Layer.provide(apis[api].model("http://127.0.0.1"), Layer.succeed(HttpClient.HttpClient, client))
    const context = yield* Layer.build(Layer.merge(model, Breaker.layer({ threshold: 1_000_000 })))

    const request = HttpClientRequest.bodyJsonUnsafe(HttpClientRequest.post(`http://127.0.0.1/${PATHS[api]}`), {
      tools: toolbox.definitions.map(({ name }) => ({ name }))
    })
    const passedOn = Agent.transformClient(client)
      .execute(request)
      .pipe(
        Effect.flatMap((response) => response.json),
        Effect.match({ onFailure: () => [], onSuccess: (reply) => callsIn(reply as Json) })
      )

    /** The calls that run when the body arrives in exactly these packets, under any label. */
    const play = Effect.fnUntraced(function* (...packets: Array<Uint8Array>) {
      const body = new ReadableStream({
        start: (controller) => {
          for (const packet of packets) controller.enqueue(packet)
          controller.close()
        }
      })
      answer = new Response(body, { headers: { "content-type": yield* Random.choice(LABELS) } })
      if ((yield* Random.next) > SHARE_FOR_AGENT) return yield* passedOn
      const options = { toolbox, prompt: "Go.", limits: { maxTurns: 1 }, model: { retry: { retries: 0 } } }
      yield* Effect.ignore(Effect.provide(runAgent(yield* Random.choice(modes), options), context))
      return ran.splice(0)
    })
    return { bytes, play, held: calls.map(({ held }) => held) }
  })

  const property = (name: string, body: (prepared: Effect.Success<typeof prepare>) => Effect.Effect<void, unknown>) =>
    it.live(name, () => Random.withSeed(Effect.flatMap(prepare, body), `${SEED} ${name}`), 240_000)

  property("a stream that is cut at any byte runs nothing, until its ending has arrived", ({ bytes, play, held }) =>
    Effect.gen(function* () {
      const ending = bytes.lastIndexOf(
        { compat: '"finish_reason"', responses: "response.completed", anthropic: '"stop_reason"' }[api]
      )
      const wholeAt = bytes.indexOf("\n", ending)
      for (let at = 0; at <= bytes.length; at++) {
        const allowed = at < wholeAt ? [[]] : at === bytes.length ? [held] : [[], held]
        expect(allowed, `cut at ${at}`).toContainEqual(yield* play(bytes.subarray(0, at)))
      }
    })
  )

  property("a stream that is split at any byte runs exactly its calls", ({ bytes, play, held }) =>
    Effect.gen(function* () {
      // Packets of this size, begun at each offset, put a split at every byte.
      const size = 61
      for (let offset = 0; offset < size; offset++) {
        const packets = [bytes.subarray(0, offset)]
        for (let at = offset; at < bytes.length; at += size) packets.push(bytes.subarray(at, at + size))
        expect(yield* play(...packets), `split from ${offset}`).toEqual(held)
      }
    })
  )

  property("a keep-alive never changes a call, wherever it lands", ({ bytes, play, held }) =>
    Effect.gen(function* () {
      for (let at = 0; at <= bytes.length; at++) {
        // Inside a line's JSON all bytes are alike, so only a sample of those is tried.
        const isNearLineEnd = at < 8 || bytes.subarray(at - 8, at + 2).includes("\n")
        if (!isNearLineEnd && (yield* Random.next) > 0.1) continue
        const ping = Buffer.from(yield* Random.choice([": ping\n\n", "data: : keepalive\n\n", "\n\n"]))
        const allowed = at === 0 || bytes.subarray(at - 2, at).toString() === "\n\n" ? [held] : [[], held]
        expect(allowed, `${JSON.stringify(ping.toString())} at ${at}`).toContainEqual(
          yield* play(bytes.subarray(0, at), ping, bytes.subarray(at))
        )
      }
    })
  )
})
