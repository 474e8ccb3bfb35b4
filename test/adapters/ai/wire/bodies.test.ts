/** What holds for every wire format: how a body is read, what it costs, and how long it may be silent. */
import type { ServerResponse } from "node:http"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Latch } from "effect"
import { TestClock } from "effect/testing"
import { resultsIn } from "../support.ts"
import { refundCall, sse } from "./formats.ts"
import { apis, casesOf, start } from "./kit.ts"

const usageOf = (requests: number) => ({ inputTokens: { total: 7 * requests }, outputTokens: { total: 5 * requests } })

describe.each(casesOf("compat", "openrouter", "responses", "anthropic"))("$api, $mode", (setting) => {
  const { say } = apis[setting.api]
  const refund = say({ text: "Refunding.", calls: [refundCall("A")] })
  const stream = sse(refund.events)
  const between = (extra: string) => refund.events.map((event) => extra + sse([event])).join("")

  it.live("a reply is read whatever its label, its form and its keep-alives", () =>
    Effect.gen(function* () {
      const bodies = [
        stream,
        `\uFEFF${stream.replaceAll("\n", "\r\n")}`,
        stream.replaceAll("\n\n", "\n").trim(),
        between("data: : keepalive\n\ndata: ping\n\ndata:\n\n: comment\nretry: 3000\n\n"),
        between('event: ping\ndata: 2026-01-01 00:00\n\ndata: {"type":"ping"}\n\n'),
        stream.replaceAll("data: {", "data: {\ndata: "),
        JSON.stringify(refund.whole),
        `\n\n: waiting\n\n${JSON.stringify(refund.whole, null, 2)}`
      ]
      for (const [at, body] of bodies.entries()) {
        const type = ["text/plain", "application/json", "text/event-stream"][at % 3] ?? ""
        const { run, ran, requests } = yield* start(setting, [{ type, body }])
        const { history, usage } = yield* run()
        expect([ran, requests.length], body).toEqual([["refund A 4200"], 2])
        expect(history[1]?.content, body).toMatchObject([{ text: "Refunding." }, { type: "tool-call" }])
        expect(usage, body).toMatchObject(usageOf(2))
      }
    })
  )

  it.live("a body that breaks off after a call, or cannot be read, runs nothing and is asked for again", () =>
    Effect.gen(function* () {
      const lastOfCall = stream.lastIndexOf("data:", stream.indexOf('"00}"'))
      const bodies = [
        sse(refund.events.slice(0, setting.api === "responses" ? -1 : -2)),
        `${stream.slice(0, lastOfCall + 2)}: keepalive\n\n${stream.slice(lastOfCall + 2)}`,
        `${stream.slice(0, lastOfCall)}event: error\ndata: {"message":"Upstream failed"}\n\n${stream.slice(lastOfCall)}`,
        JSON.stringify(refund.whole).repeat(2),
        "<html>Please wait</html>"
      ]
      for (const body of bodies) {
        const { run, ran, requests } = yield* start(setting, [{ type: "text/plain", body }])
        expect(yield* run()).toMatchObject({ text: "Done.", history: [{}, {}] })
        expect([ran, requests.length], body).toEqual([[], 2])
      }
    })
  )

  it.live("a streamed call with malformed arguments reaches the toolbox, and its sibling runs", () =>
    Effect.gen(function* () {
      const body = sse(say({ calls: [refundCall("A", ['{"cents":', "42,,"]), refundCall("B")] }).events)
      const { run, ran } = yield* start(setting, [{ body }])
      expect(resultsIn((yield* run()).history)).toMatchObject([
        { message: expect.stringContaining("JSON") },
        { status: "ok" }
      ])
      expect(ran).toEqual(["refund B 4200"])
    })
  )

  it.live("limits.maxTokens lets the last reply's calls run, and asks no more", () =>
    Effect.gen(function* () {
      const { run, ran, requests } = yield* start(setting, (_, index) => say({ calls: [refundCall(`${index}`)] }))
      const outcome = yield* run({ limits: { maxTokens: 24 } })
      expect(outcome).toMatchObject({ _tag: "Stopped", reason: "length", limit: "maxTokens", usage: usageOf(2) })
      expect([ran.length, requests.length]).toEqual([2, 2])
    })
  )

  it.live("replies that are discarded count, and are not retried once the tokens are spent", () =>
    Effect.gen(function* () {
      const ended = { finish_reason: "error", status: "failed", stop_reason: "never_heard_of" }
      const { run, requests } = yield* start(setting, () => say({ text: "Well", with: ended }))
      expect(yield* run({ limits: { maxTokens: 13 } })).toMatchObject({ limit: "maxTokens", usage: usageOf(2) })
      expect(requests).toHaveLength(2)
    })
  )

  if (setting.mode === "whole") return

  const model = { idleTimeout: "10 seconds", retry: { retries: 0 } } as const

  /** Sends each text, and then lets six seconds pass. The clock moves only once the client has read the text. */
  const drip = Effect.fnUntraced(function* (texts: ReadonlyArray<string>) {
    const asked = Latch.makeUnsafe()
    let open: ServerResponse | undefined
    const hold = (response: ServerResponse) => {
      open = response.writeHead(200)
      asked.openUnsafe()
    }
    const { run, ran, hasRead } = yield* start(setting, [hold])
    const fiber = yield* Effect.forkChild(run({ model }))
    yield* asked.await
    let sent = 0
    for (const [at, text] of texts.entries()) {
      open?.write(text)
      yield* Effect.raceFirst(hasRead((sent += Buffer.byteLength(text))), Fiber.await(fiber))
      if (at < texts.length - 1) yield* TestClock.adjust("6 seconds")
    }
    open?.end()
    return { ran, outcome: Fiber.join(fiber) }
  })

  it.effect("model.idleTimeout lets a slow call arrive, though its pieces are held back", () =>
    Effect.gen(function* () {
      const cuts = ['\\"cents\\":42"', '"00}"'].map((piece) => stream.lastIndexOf("\n\n", stream.indexOf(piece)) + 2)
      const rest = stream.indexOf("\n\n", cuts[1]) + 2
      const { ran, outcome } = yield* drip([0, ...cuts, rest].map((from, at, all) => stream.slice(from, all[at + 1])))
      expect([(yield* outcome)._tag, ran]).toEqual(["Answered", ["refund A 4200"]])
    })
  )

  it.effect("model.idleTimeout does not take pings for content", () =>
    Effect.gen(function* () {
      const ping =
        ': ping\n\ndata: {"type":"ping"}\n\ndata: {"choices":[{"index":0,"delta":{"role":"assistant","content":""}}]}\n\n'
      const { outcome } = yield* drip([sse(refund.events.slice(0, 4)), ping, ping])
      expect(yield* Effect.flip(outcome)).toMatchObject({
        code: "timeout",
        message: expect.stringContaining("nothing new")
      })
    })
  )
})
