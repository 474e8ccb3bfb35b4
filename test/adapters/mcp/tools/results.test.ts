import { buffer } from "node:stream/consumers"
import { Client } from "@modelcontextprotocol/client"
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server"
import { expect, it } from "@effect/vitest"
import { Effect, Exit, Scope } from "effect"
import { Confirmations, PermanentError, Toolbox, Verdict } from "effect-triage"
import { Mcp } from "effect-triage/mcp"
import { serve } from "../../../../examples/support/loopback.ts"
import type { Answer } from "./scriptedServer.ts"
import { connectTo, services, start, startServer, text } from "./scriptedServer.ts"

const retry = { base: "1 millis" } as const
const read = { kind: "read", retry } as const
const write = { kind: "write", key: () => "key", resend: "not-applied", retry } as const
const call = { name: "act", arguments: { id: "A" } }

/** Calls the tool twice, as a model does that did not like the first answer. */
const askTwice = (client: Mcp.Client, act: Mcp.Policy<never>, classify?: Mcp.ToolsOptions["classify"]) =>
  Effect.gen(function* () {
    const toolbox = Toolbox.make(...(yield* Mcp.tools(client, { tools: { act: act as typeof write }, classify })))
    const results = [yield* toolbox.execute(call), yield* toolbox.execute(call)]
    return { results, pending: yield* Confirmations.pending() }
  }).pipe(Effect.provide(services))

const image = { type: "image", data: "AAAA", mimeType: "image/png" }

it.live.each([
  [{ content: [text("one"), text("two")] }, "one\ntwo"],
  [{ content: [] }, ""],
  [{ content: [text("{}")], structuredContent: { id: 7 } }, { id: 7 }],
  [{ structuredContent: { id: 7 } }, { id: 7 }],
  [{ content: [text("A chart"), image] }, "A chart\n[Left out: image (image/png)]"],
  [
    { content: [image], structuredContent: { id: 7 } },
    { id: 7, _left_out: ["image (image/png)"] }
  ],
  [{ content: [{ type: "resource_link", uri: "file:///a", name: "a" }] }, "[Left out: resource_link (file:///a)]"],
  [{ content: [{ type: "resource", resource: { uri: "file:///a", text: "Hi" } }] }, "[resource (file:///a)]\nHi"],
  [{ content: [{ type: "hologram" }] }, "[Left out: hologram]"]
] as const)("gives the result %j, whatever the outputSchema says, and replays it", ([given, result]) =>
  Effect.gen(function* () {
    const { client, calls } = yield* start({ call: () => ({ result: given }) })
    const { results } = yield* askTwice(client, write)
    expect(results).toMatchObject([{ result }, { result, replayed: true }])
    expect(calls).toHaveLength(1)
  })
)

const failed = { result: { isError: true, content: [text("HTTP 400: bad amount")] } }

const doubts: ReadonlyArray<readonly [Answer, string]> = [
  [failed, "HTTP 400: bad amount"],
  [{ result: { isError: true } }, "It gave no reason."],
  [{ error: { code: -32602, message: "Invalid arguments" } }, "Invalid arguments"],
  [{ error: { code: -32601, message: "No such method" } }, "No such method"],
  [{ error: { code: -32603, message: "Not connected" } }, "Not connected"],
  [{ error: { code: -32603, message: "connect ECONNREFUSED", data: { code: "ECONNREFUSED" } } }, "ECONNREFUSED"],
  [{ result: { task: { taskId: "7", status: "working" } } }, "not the result of a tool call"],
  ["reset", "fetch failed"]
]

it.live.each(doubts)("leaves a write in doubt after %j, and shows a person why", ([answer, words]) =>
  Effect.gen(function* () {
    const { client, calls } = yield* start({ call: () => answer })
    const { results, pending } = yield* askTwice(client, write)
    expect(results).toMatchObject([{ error_type: "dangerous_write" }, { error_type: "dangerous_write" }])
    expect(pending).toMatchObject([{ error: { message: expect.stringContaining(words) } }])
    expect(calls).toHaveLength(1)
  })
)

it.live("stops waiting at the tool's timeout, and lets verify settle the write", () =>
  Effect.gen(function* () {
    const { client } = yield* start({ call: () => "hang" })
    const verify = () => Effect.succeed(Verdict.applied("found"))
    const { results } = yield* askTwice(client, { ...write, timeout: "200 millis", verify })
    expect(results).toMatchObject([{ result: "found" }, { result: "found", replayed: true }])
  })
)

it.live("knows that nothing was sent when the connection is refused, or the client is closed", () =>
  Effect.gen(function* () {
    const serverScope = yield* Scope.fork(yield* Effect.scope)
    const client = yield* connectTo((yield* Scope.provide(startServer(), serverScope)).url)
    const toolbox = Toolbox.make(...(yield* Mcp.tools(client, { tools: { act: write } })))
    yield* Scope.close(serverScope, Exit.void)
    expect(yield* toolbox.execute(call)).toMatchObject({ error_type: "network", attempts: 4 })
    yield* Effect.promise(() => client.close())
    expect(yield* toolbox.execute(call)).toMatchObject({ error_type: "network", attempts: 4 })
    expect(yield* Confirmations.pending()).toEqual([])
  }).pipe(Effect.provide(services))
)

it.live("retries a read after a protocol error, and gives the model the words of an isError", () =>
  Effect.gen(function* () {
    const internal = { error: { code: -32603, message: "Internal error" } }
    const { client, calls } = yield* start({ call: (nth) => (nth === 1 ? internal : failed) })
    const { results } = yield* askTwice(client, read)
    const message = "The MCP server reported an error: HTTP 400: bad amount"
    expect(results[0]).toMatchObject({ error_type: "invalid_param", message, retryable: true })
    expect(calls).toHaveLength(3)
  })
)

it.live("retries an idempotent write, which is never in doubt but says that it may have been made", () =>
  Effect.gen(function* () {
    const badOutput = { error: { code: -32602, message: "Invalid arguments" } }
    const { client, calls } = yield* start({ call: (nth) => (nth === 1 ? "reset" : nth === 2 ? failed : badOutput) })
    const { results, pending } = yield* askTwice(client, { kind: "idempotent", retry })
    const unconfirmed = { error_type: "invalid_param", message: expect.stringContaining("may have been made") }
    expect([results, pending, calls.length]).toMatchObject([[unconfirmed, unconfirmed], [], 3])
  })
)

const refusal = (message: string) => (result: Mcp.Result) =>
  result.text.startsWith("HTTP 400") ? new PermanentError({ code: "invalid_param", message }) : undefined

it.live.each([true, false])("lets classify rule a write out, when isError is %s", (isError) =>
  Effect.gen(function* () {
    const { client } = yield* start({
      call: (nth) => ({ result: nth > 1 ? { content: [text("done")] } : { ...failed.result, isError } })
    })
    const { results, pending } = yield* askTwice(client, write, refusal("Refused."))
    expect([results, pending]).toMatchObject([[{ message: "Refused." }, { status: "ok" }], []])
  })
)

it.live("asks a tool's own classify first", () =>
  Effect.gen(function* () {
    const { client } = yield* start({ call: () => failed })
    const { results } = yield* askTwice(client, { ...read, classify: refusal("Its own.") }, refusal("The server's."))
    expect(results[0]).toMatchObject({ message: "Its own." })
  })
)

it.live.each([() => JSON.parse("{"), () => true as never])("keeps a write in doubt if classify is broken", (classify) =>
  Effect.gen(function* () {
    const { client, calls } = yield* start()
    const { results } = yield* askTwice(client, write, classify)
    expect([results[1], calls.length]).toMatchObject([{ error_type: "dangerous_write" }, 1])
  })
)

it.live("repeats arguments in headers for a server on revision 2026-07-28", () =>
  Effect.gen(function* () {
    const ids: Array<unknown> = []
    const handler = createMcpHandler(() => {
      const server = new McpServer({ name: "shop", version: "1.0.0" })
      const id = { type: "string", "x-mcp-header": "Id" } as const
      const inputSchema = fromJsonSchema({ type: "object", properties: { id } })
      server.registerTool("act", { inputSchema }, () => ({ content: [{ type: "text", text: "done" }] }))
      return server
    })
    const url = yield* serve(async (incoming, outgoing) => {
      const headers = incoming.headers as Record<string, string>
      if (headers["mcp-method"] === "tools/call") ids.push(headers["mcp-param-id"])
      const body = new Uint8Array(await buffer(incoming))
      const response = await handler.fetch(new Request("http://127.0.0.1/", { method: "POST", headers, body }))
      outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text())
    })
    const versionNegotiation = { mode: { pin: "2026-07-28" } }
    const client = yield* connectTo(url, new Client({ name: "test", version: "1.0.0" }, { versionNegotiation }))
    const { results } = yield* askTwice(client, write)
    expect([results[0], ids]).toEqual([{ status: "ok", result: "done" }, ["A"]])
  })
)
