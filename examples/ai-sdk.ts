/** Vercel's AI SDK with a safe refund. The bank's reply is lost, the model asks twice, and it pays once. */
import assert from "node:assert/strict"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { generateText, isStepCount } from "ai"
import { Effect, Exit, Layer, ManagedRuntime, Scope } from "effect"
import { Breaker, IdempotencyStore, Toolbox } from "effect-triage"
import { AiSdk } from "effect-triage/ai-sdk"
import { startBank } from "./support/bank.ts"
import { startChatMock } from "./support/chatMock.ts"
import { asksTwice, refundTool } from "./support/shop.ts"

const servers = Scope.makeUnsafe()
const [bank, mock] = await Effect.all([startBank({ fault: () => "commit-then-reset" }), startChatMock(asksTwice)]).pipe(
  Scope.provide(servers),
  Effect.runPromise
)
const model = createOpenAICompatible({ name: "mock", baseURL: mock.url })("mock")

const toolbox = Toolbox.make(refundTool(bank))
const runtime = ManagedRuntime.make(Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory))

const result = await generateText({
  model,
  prompt: "Refund 4200 cents of order A-17.",
  tools: AiSdk.tools(toolbox, runtime, { scope: "acme" }),
  stopWhen: [AiSdk.shouldStop, isStepCount(30)],
  repairToolCall: AiSdk.repairToolCall
})

console.log(result.text, `Payments: ${bank.ledger.length}`)
assert.equal(bank.ledger.length, 1)

await runtime.dispose()
await Effect.runPromise(Scope.close(servers, Exit.void))
