/** `npm run typecheck` is what checks these. */
import { McpServer } from "@modelcontextprotocol/server"
import { Context, Effect, Layer, ManagedRuntime, Schema } from "effect"
import { LanguageModel, Tool as AiTool, Toolkit } from "effect/ai"
import { Breaker, Toolbox, ToolError, Verdict } from "effect-triage"
import type { IdempotencyStore, PermanentError, TransientError } from "effect-triage"
import { Agent, EffectAi } from "effect-triage/ai"
import { AiSdk } from "effect-triage/ai-sdk"
import { Mcp } from "effect-triage/mcp"
import { ScriptedModel } from "effect-triage/testing"
import { expectTypeOf, it } from "vitest"
import type { Services } from "./support.ts"
import { makeShop, services } from "./support.ts"

class Ledger extends Context.Service<Ledger, { readonly has: boolean }>()("Ledger") {}

const { toolbox, lookup } = makeShop()

it("Agent.run needs a model, a breaker, and what its tools and listener need", () => {
  const run = Agent.run({ toolbox, prompt: "Go.", onEvent: () => Ledger })
  expectTypeOf<Effect.Services<typeof run>>().toEqualTypeOf<LanguageModel.LanguageModel | Services | Ledger>()
  expectTypeOf<Effect.Error<typeof run>>().toEqualTypeOf<TransientError | PermanentError>()
  const reads = Agent.run({ toolbox: Toolbox.make(lookup), prompt: "Go." })
  expectTypeOf<Effect.Services<typeof reads>>().toEqualTypeOf<LanguageModel.LanguageModel | Breaker.Breaker>()
})

it("a forgotten Layer or colour does not compile", () => {
  const run = Agent.run({ toolbox, prompt: "Go." })
  const model = ScriptedModel.layer([])
  // @ts-expect-error no store
  expectTypeOf(() => Effect.runPromise(Effect.provide(run, [model, Breaker.layer()]))).toBeFunction()
  // @ts-expect-error no model
  expectTypeOf(() => Effect.runPromise(Effect.provide(run, services))).toBeFunction()
  // @ts-expect-error no handler for orange
  ToolError.handle(run, { TransientError: () => Effect.void })
  const handled = ToolError.handle(run, { TransientError: () => Effect.void, PermanentError: () => Effect.void })
  expectTypeOf<Effect.Error<typeof handled>>().toBeNever()
})

it("a toolkit passes its toolbox's needs on to generateText", () => {
  const call = LanguageModel.generateText({ prompt: "Go.", toolkit: EffectAi.toolkit(toolbox) })
  expectTypeOf<Effect.Services<typeof call>>().toEqualTypeOf<LanguageModel.LanguageModel | Services>()
})

it("a guarded Toolkit needs its handlers, and a store only if it has a write", () => {
  const Kit = Toolkit.make(AiTool.make("pay", { parameters: Schema.Struct({ id: Schema.String }) }))
  const reads = EffectAi.guard(Kit, { pay: { kind: "read" } })
  expectTypeOf<Effect.Services<typeof reads>>().toEqualTypeOf<Breaker.Breaker | AiTool.Handler<"pay">>()
  const toolkit = EffectAi.guard(Kit, {
    pay: { kind: "write", key: ({ id }) => id, verify: () => Effect.as(Ledger, Verdict.absent) }
  })
  const call = LanguageModel.generateText({ prompt: "Go.", toolkit })
  expectTypeOf<Effect.Services<typeof call>>().toEqualTypeOf<
    LanguageModel.LanguageModel | Breaker.Breaker | IdempotencyStore.IdempotencyStore | AiTool.Handler<"pay"> | Ledger
  >()
})

it("a runtime must have all that the toolbox needs, and may have more", () => {
  const server = () => new McpServer({ name: "shop", version: "1.0.0" })
  const storeless = ManagedRuntime.make(Breaker.layer())
  // @ts-expect-error no store
  AiSdk.tools(toolbox, storeless)
  // @ts-expect-error no store
  Mcp.register(server(), toolbox, storeless)
  const ample = ManagedRuntime.make(Layer.merge(services, Layer.succeed(Ledger, { has: true })))
  expectTypeOf(AiSdk.tools(toolbox, ample)).toBeObject()
  expectTypeOf(Mcp.register(server(), toolbox, ample)).toBeVoid()
})
