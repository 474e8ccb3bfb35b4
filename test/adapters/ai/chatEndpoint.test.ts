/** A chat service over real HTTP, with the real provider, a bank on loopback and SQLite. */
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { NodeHttpServer } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import { Effect, Latch, Layer, Stream } from "effect"
import { HttpServer, HttpServerRequest, HttpServerResponse } from "effect/http"
import { Breaker, Classify, Confirmations, Tool, Toolbox } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { startChatMock } from "../../../examples/support/chatMock.ts"
import { reply, serve } from "../../../examples/support/loopback.ts"
import { Receipt, Refund } from "../../../examples/support/shop.ts"
import { storeAt } from "../../fixtures/sqlClient.ts"
import { provider, refundOf } from "./support.ts"

it.live("a refund whose client hangs up is finished and paid once, and the chat goes on", () =>
  Effect.gen(function* () {
    const folder = mkdtempSync(join(tmpdir(), "triage-chat-"))
    yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true })))
    const [paying, mayAnswer, ended] = [Latch.makeUnsafe(), Latch.makeUnsafe(), Latch.makeUnsafe()]
    const ledger: Array<string | undefined> = []
    // It pays every request, whatever its key, and answers only after the client has hung up.
    const bankUrl = yield* serve(async ({ url }, response) => {
      ledger.push(url)
      paying.openUnsafe()
      await Effect.runPromise(mayAnswer.await)
      reply(response, 200, {})
    })
    const pay = (key: string) =>
      Classify.tryPromise(async (signal) => (await fetch(`${bankUrl}/${key}`, { method: "POST", signal })).json())
    const paid = { receipt: "R-1" }
    const refund = Tool.write({
      name: "refund",
      description: "Refund an order",
      parameters: Refund,
      success: Receipt,
      scoped: true,
      key: ({ orderId }) => orderId,
      run: (_, { idempotencyKey }) => Effect.as(pay(idempotencyKey), paid)
    })
    const mock = yield* startChatMock(({ messages, results }) => {
      if (messages.length === 1) return { text: "One moment, please.", calls: [refundOf("A")] }
      // The run that was left may still have asked once, and its reply is not used.
      return results.length === 1 ? { calls: [refundOf("A")] } : "Your refund is paid."
    })

    let saved: Agent.History = []
    const save = (history: Agent.History) => Effect.sync(() => (saved = JSON.parse(JSON.stringify(history))))
    const context = yield* Layer.build(
      Layer.mergeAll(provider(mock.url), storeAt(join(folder, "writes.db")), Breaker.layer())
    )
    const chat = Effect.gen(function* () {
      const content = yield* (yield* HttpServerRequest.HttpServerRequest).text
      const prompt = [...saved, { role: "user", content } as const]
      const body = Agent.stream({ toolbox: Toolbox.make(refund), prompt, checkpoint: save }).pipe(
        Stream.tap((event) => (event._tag === "Finished" ? save(event.outcome.history) : Effect.void)),
        Stream.map((event) => (event._tag === "TextDelta" ? event.text : "")),
        Stream.provideService(Tool.Scope, "acme"),
        Stream.provideContext(context),
        Stream.encodeText,
        Stream.ensuring(ended.open)
      )
      return HttpServerResponse.stream(body)
    })
    const answerAfterClose = () =>
      createServer().on("request", (_, response) =>
        response.once("close", () => setTimeout(() => mayAnswer.openUnsafe(), 50))
      )
    const server = yield* NodeHttpServer.make(answerAfterClose, { port: 0, host: "127.0.0.1" })
    yield* server.serve(chat)
    const post = (body: string, signal: AbortSignal | null = null) =>
      fetch(HttpServer.formatAddress(server.address), { method: "POST", body, signal })

    const hangUp = new AbortController()
    const first = yield* Effect.promise(async () =>
      (await post("Refund order A.", hangUp.signal)).body?.getReader().read()
    )
    expect(new TextDecoder().decode(first?.value)).toMatch(/^One /)
    yield* paying.await
    hangUp.abort()
    yield* ended.await
    expect(yield* Effect.provideContext(Confirmations.pending(), context)).toEqual([])

    expect(yield* Effect.promise(async () => (await post("Hello?")).text())).toBe("Your refund is paid.")
    expect(mock.requests.at(-1)?.results).toMatchObject([{ result: paid }, { result: paid, replayed: true }])
    expect(saved.map(({ role }) => role).join(" ")).toBe("user assistant tool user assistant tool assistant")
    expect(ledger).toHaveLength(1)
  })
)
