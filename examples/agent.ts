/**
 * An agent refunds an order, the bank's reply is lost, and the run pauses until a person has looked.
 *
 * The model is a mock on loopback. For a real one, set all of TRIAGE_EXAMPLE_BASE_URL, TRIAGE_EXAMPLE_MODEL and
 * TRIAGE_EXAMPLE_API_KEY. The bank is a mock either way.
 */
import assert from "node:assert/strict"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai-compat"
import { Console, Effect, Layer, Redacted } from "effect"
import { FetchHttpClient } from "effect/http"
import { Breaker, Confirmations, IdempotencyStore, Tool, Toolbox, Verdict } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { startBank } from "./support/bank.ts"
import { startChatMock } from "./support/chatMock.ts"
import { refundCall, refundTool } from "./support/shop.ts"

const endpoint = Effect.gen(function* () {
  const { TRIAGE_EXAMPLE_BASE_URL: apiUrl, TRIAGE_EXAMPLE_MODEL: name, TRIAGE_EXAMPLE_API_KEY: key } = process.env
  if (apiUrl && name && key) return { apiUrl, name, key }
  if (apiUrl || name || key) yield* Console.log("Using the mock: not all three TRIAGE_EXAMPLE_ variables are set.")
  const script = [
    { reasoning: "", calls: [refundCall] },
    { reasoning: "It has a receipt.", text: "Order A-17 is refunded." }
  ]
  return { apiUrl: (yield* startChatMock(script, { thinking: true })).url, name: "mock", key: "unused" }
})

const model = Effect.map(endpoint, ({ apiUrl, name, key }) =>
  OpenAiLanguageModel.layer({ model: name }).pipe(
    Layer.provide(OpenAiClient.layer({ apiUrl, apiKey: Redacted.make(key), transformClient: Agent.transformClient })),
    Layer.provide(FetchHttpClient.layer)
  )
).pipe(Layer.unwrap)

const program = Effect.gen(function* () {
  const bank = yield* startBank({ fault: () => "commit-then-reset", statusIsDown: () => true })
  const toolbox = Toolbox.make(refundTool(bank))

  let outcome = yield* Agent.run({
    toolbox,
    prompt: [
      { role: "system", content: Agent.systemPrompt },
      { role: "user", content: "Refund 4200 cents of order A-17." }
    ],
    onEvent: (event) => Console.log(event._tag)
  })

  if (outcome._tag === "NeedsConfirmation") {
    const stored = JSON.stringify(outcome.history)

    // Later, in any process: a person finds the payment in the bank's ledger.
    const write = yield* Confirmations.find(outcome.writes[0].writeId)
    if (write) yield* Confirmations.resolve(write, Verdict.applied({ receipt: "R-1" }), { by: "on-call" })

    outcome = yield* Agent.run({ toolbox, prompt: JSON.parse(stored) })
  }

  yield* Console.log(outcome._tag === "Answered" ? outcome.text : outcome._tag, `Payments: ${bank.ledger.length}`)
  // A real model may decline to refund.
  assert.ok(bank.paymentsFor("A-17") <= 1)
})

await program.pipe(
  Tool.withScope("acme"),
  Effect.provide(Layer.mergeAll(model, Breaker.layer(), IdempotencyStore.layerMemory)),
  Effect.scoped,
  Effect.runPromise
)
