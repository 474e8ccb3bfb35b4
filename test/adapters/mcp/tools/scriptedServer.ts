/** An MCP server on loopback that answers whatever a test says, and the real client connected to it. */
import { json } from "node:stream/consumers"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { Effect, Layer, Logger } from "effect"
import { Approvals, Breaker, IdempotencyStore } from "effect-triage"
import { reply, serve } from "../../../../examples/support/loopback.ts"

/** The rest of a JSON-RPC response. With "hang" there is none, and with "reset" the connection is dropped. */
export type Answer = { readonly result: unknown } | { readonly error: unknown } | "hang" | "reset"

export interface Script {
  readonly inputSchema?: object
  readonly list?: (cursor: string | undefined) => unknown
  readonly call?: (nth: number) => Answer
}

interface Message {
  readonly id?: number
  readonly method: string
  readonly params: { readonly cursor?: string; readonly arguments?: unknown; readonly protocolVersion?: string }
}

export const services = Layer.mergeAll(
  Breaker.layer({ threshold: 1000 }),
  IdempotencyStore.layerMemory,
  Approvals.layerMemory,
  Logger.layer([])
)

export const text = (words: string) => ({ type: "text", text: words })

export const byId = { type: "object", properties: { id: { type: "string" } }, required: ["id"] }

/** By default the server has one tool, `act`. Its annotations and its `outputSchema` are both wrong. */
export const startServer = Effect.fnUntraced(function* ({ inputSchema = byId, list, call }: Script = {}) {
  const outputSchema = { type: "object", required: ["neverGiven"] }
  const act = { name: "act", description: "Acts", inputSchema, outputSchema, annotations: { readOnlyHint: true } }
  const calls: Array<unknown> = []
  const answer = ({ method, params }: Message): Answer => {
    if (method === "tools/list") return { result: list ? list(params.cursor) : { tools: [act] } }
    if (method === "tools/call") {
      calls.push(params.arguments)
      return call?.(calls.length) ?? { result: { content: [text("done")] } }
    }
    const serverInfo = { name: "scripted", version: "1.0.0" }
    return { result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } }
  }
  const url = yield* serve(async (request, response) => {
    // With a connection kept alive, the client would see a stopped server as a lost reply.
    response.setHeader("connection", "close")
    if (request.method !== "POST") return response.writeHead(405).end()
    const message = (await json(request)) as Message
    if (message.id === undefined) return response.writeHead(202).end()
    const given = answer(message)
    if (given === "reset") return response.destroy()
    if (given !== "hang") reply(response, 200, { jsonrpc: "2.0", id: message.id, ...given })
  })
  return { url, calls }
})

export const connectTo = (url: string, client = new Client({ name: "test", version: "1.0.0" })) =>
  Effect.acquireRelease(
    Effect.as(
      Effect.promise(() => client.connect(new StreamableHTTPClientTransport(new URL(url)))),
      client
    ),
    () => Effect.promise(() => client.close())
  )

export const start = Effect.fnUntraced(function* (script?: Script) {
  const { url, calls } = yield* startServer(script)
  return { calls, client: yield* connectTo(url) }
})
