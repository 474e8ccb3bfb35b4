/** `Mcp.tools` against Notion's real MCP server, with a mock of Notion's API on loopback behind it. */
import type { ServerResponse } from "node:http"
import { json } from "node:stream/consumers"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Confirmations, Toolbox, Verdict } from "effect-triage"
import { Mcp } from "effect-triage/mcp"
import { reply, serve } from "../../examples/support/loopback.ts"
import { services } from "../../test/adapters/mcp/tools/scriptedServer.ts"
import { classify } from "../notion.ts"
import { commandOf, connect } from "./mcpServers.ts"

const COMMENT = "API-create-a-comment"

const refuse = (response: ServerResponse, status: number, code: string) =>
  reply(response, status, { object: "error", status, code, message: `Notion says ${code}.` })

/** The id of the page that is commented on chooses what goes wrong. */
const startNotion = Effect.gen(function* () {
  const comments: Array<string> = []
  let refusals = 0
  const url: string = yield* serve(async (request, response): Promise<unknown> => {
    const { page_id: page } = ((await json(request)) as { parent: { page_id: string } }).parent
    if (page === "invalid") return refuse(response, 400, "validation_error")
    if (page === "busy" && refusals++ === 0) return refuse(response, 429, "rate_limited")
    comments.push(page)
    if (page === "lost") return response.destroy()
    if (page === "failing") return refuse(response, 500, "internal_server_error")
    if (page === "killed") return server.kill()
    reply(response, 200, { object: "comment", id: comments.length })
  })
  const server = yield* connect(commandOf("notion", [], { BASE_URL: url, NOTION_TOKEN: "dummy" }))
  return { ...server, comments }
})

const comment = {
  kind: "write",
  key: ({ parent }) => (parent as { page_id: string }).page_id,
  resend: "not-applied",
  retry: { base: "1 millis" }
} satisfies Mcp.Policy

const commentOn = (page_id: string) => ({
  name: COMMENT,
  arguments: { parent: { page_id }, rich_text: [{ text: { content: "Refunded." } }] }
})

it.live("makes each comment at most once, however it fails and however often the model asks", () =>
  Effect.gen(function* () {
    const { client, comments } = yield* startNotion
    const { execute } = Toolbox.make(...(yield* Mcp.tools(client, { tools: { [COMMENT]: comment }, classify })))
    const outcomes = yield* Effect.forEach(["fine", "busy", "invalid", "lost", "failing"], (page) =>
      Effect.replicateEffect(
        Effect.map(execute(commentOn(page)), (result) => (result.status === "error" ? result.error_type : "ok")),
        3
      )
    )
    const expected = ["ok", "ok", "invalid_param", "dangerous_write", "dangerous_write"]
    expect(outcomes).toEqual(expected.map((outcome) => [outcome, outcome, outcome]))
    expect(comments).toEqual(["fine", "busy", "lost", "failing"])
    const reasons = Object.fromEntries((yield* Confirmations.pending()).map(({ key, error }) => [key, error?.message]))
    expect(reasons).toEqual({
      lost: expect.stringContaining("socket hang up"),
      failing: expect.stringContaining("Notion says internal_server_error.")
    })
  }).pipe(Effect.provide(services))
)

it.live("leaves a write in doubt when the server is killed in mid-call, and does not send it to the next server", () =>
  Effect.gen(function* () {
    const { client, comments, restart } = yield* startNotion
    const { execute } = Toolbox.make(...(yield* Mcp.tools(client, { tools: { [COMMENT]: comment } })))
    expect(yield* execute(commentOn("killed"))).toMatchObject({ error_type: "dangerous_write" })
    expect(yield* execute(commentOn("later"))).toMatchObject({ error_type: "network" })
    expect(yield* Confirmations.pending()).toMatchObject([{ key: "killed" }])

    yield* restart
    expect(yield* execute(commentOn("killed"))).toMatchObject({ error_type: "dangerous_write" })
    expect(yield* execute(commentOn("later"))).toMatchObject({ status: "ok" })

    const verify = () => Effect.succeed(comments.includes("killed") ? Verdict.applied("found") : Verdict.absent)
    const verified = Toolbox.make(...(yield* Mcp.tools(client, { tools: { [COMMENT]: { ...comment, verify } } })))
    expect(yield* verified.execute(commentOn("killed"))).toMatchObject({ status: "ok", result: "found" })
    expect(comments).toEqual(["killed", "later"])
  }).pipe(Effect.provide(services))
)

it.live("takes a server that is killed during a read for a failure that may pass", () =>
  Effect.gen(function* () {
    const { client } = yield* startNotion
    const tools = yield* Mcp.tools(client, { tools: { [COMMENT]: { kind: "read", retry: comment.retry } } })
    expect(yield* Toolbox.make(...tools).execute(commentOn("killed"))).toMatchObject({
      error_type: "network",
      attempts: 4
    })
  }).pipe(Effect.provide(services))
)

it.live("takes all of the server's tools, and checks the arguments of each", () =>
  Effect.gen(function* () {
    const { client } = yield* startNotion
    const { tools: listed } = yield* Effect.promise(() => client.listTools())
    const policies = Object.fromEntries(listed.map(({ name }) => [name, comment]))
    const { definitions, execute } = Toolbox.make(...(yield* Mcp.tools(client, { tools: policies })))
    expect(definitions).toHaveLength(24)
    for (const { name } of definitions) {
      expect(yield* execute({ name, arguments: { dry_run: true } })).toMatchObject({ error_type: "invalid_param" })
    }
  }).pipe(Effect.provide(services))
)
