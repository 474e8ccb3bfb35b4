/** The entry points that speak in promises. Their runtime has the cell's services, and so its test clock. */
import { Client } from "@modelcontextprotocol/client"
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server"
import { generateText } from "ai"
import { MockLanguageModelV4 } from "ai/test"
import { Effect, Layer, ManagedRuntime } from "effect"
import type { Toolbox } from "effect-triage"
import { AiSdk } from "effect-triage/ai-sdk"
import { Mcp } from "effect-triage/mcp"
import { Session } from "effect-triage/session"
import { resultOf } from "../../adapters/mcp/support.ts"
import type { Needs } from "../kinds.ts"
import { toTheEnd } from "../time.ts"
import type { Answer, Call, Entry } from "./entry.ts"
import { cannotResume, codeOf, hasNoRuns, SCOPE } from "./entry.ts"

type Ask = (
  toolbox: Toolbox.Toolbox<Needs>,
  runtime: ManagedRuntime.ManagedRuntime<Needs, never>,
  calls: ReadonlyArray<Call>
) => Promise<Answer>

const withRuntime =
  (ask: Ask): Entry["ask"] =>
  ({ toolbox }, calls) =>
    Effect.gen(function* () {
      const runtime = ManagedRuntime.make(Layer.succeedContext(yield* Effect.context<Needs>()))
      yield* Effect.addFinalizer(() => runtime.disposeEffect)
      return yield* toTheEnd(Effect.promise(() => ask(toolbox, runtime, calls)))
    })

const inSession: Ask = async (toolbox, runtime, calls) => {
  const session = Session.make(toolbox, runtime, { scope: SCOPE })
  const results = await Promise.all(calls.map((call) => session.execute(call)))
  return { heard: results.map(codeOf), stops: session.shouldStop() }
}

const modelThatCalls = (calls: ReadonlyArray<Call>) =>
  new MockLanguageModelV4({
    doGenerate: {
      content: calls.map((call, at) => ({
        type: "tool-call",
        toolCallId: `call-${at}`,
        toolName: call.name,
        input: JSON.stringify(call.arguments)
      })),
      finishReason: { unified: "tool-calls", raw: undefined },
      usage: {
        inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 1, text: 1, reasoning: 0 }
      },
      warnings: []
    }
  })

const inAiSdk: Ask = async (toolbox, runtime, calls) => {
  const tools = AiSdk.tools(toolbox, runtime, { scope: SCOPE })
  const { steps, toolResults } = await generateText({ model: modelThatCalls(calls), prompt: "Go.", tools })
  return { heard: toolResults.map(({ output }) => codeOf(output)), stops: AiSdk.shouldStop({ steps }) }
}

const overMcp: Ask = async (toolbox, runtime, calls) => {
  const server = new McpServer({ name: "shop", version: "1.0.0" })
  Mcp.register(server, toolbox, runtime, { scope: () => SCOPE })
  const client = new Client({ name: "test", version: "1.0.0" })
  const [clientSide, serverSide] = InMemoryTransport.createLinkedPair()
  await Promise.all([server.connect(serverSide), client.connect(clientSide)])
  const heard: Array<string> = []
  for (const call of calls)
    heard.push(codeOf(resultOf(await client.callTool({ ...call, arguments: { ...call.arguments } }))))
  await client.close()
  return { heard }
}

export const frameworks: ReadonlyArray<Entry> = [
  { name: "Session", lacks: cannotResume, ask: withRuntime(inSession) },
  { name: "AiSdk", lacks: cannotResume, ask: withRuntime(inAiSdk) },
  { name: "Mcp", lacks: hasNoRuns, ask: withRuntime(overMcp) }
]
