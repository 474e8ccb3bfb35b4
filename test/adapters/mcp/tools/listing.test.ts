import { expect, expectTypeOf, it } from "@effect/vitest"
import { Cause, Effect } from "effect"
import type { Approvals, Breaker, IdempotencyStore, Tool } from "effect-triage"
import { Toolbox } from "effect-triage"
import { Mcp } from "effect-triage/mcp"
import { byId, services, start } from "./scriptedServer.ts"

const read = { kind: "read" } as const

const pagesOf =
  (count: number) =>
  (cursor = "1") => ({
    tools: [{ name: `tool_${cursor}`, inputSchema: byId }],
    ...(Number(cursor) < count && { nextCursor: String(Number(cursor) + 1) })
  })

it.live("takes only the named tools, in their order, from a list of 100 pages", () =>
  Effect.gen(function* () {
    const { client } = yield* start({ list: pagesOf(100) })
    const tools = yield* Mcp.tools(client, { tools: { tool_100: read, tool_1: read } })
    expect(tools.map(({ name }) => name)).toEqual(["tool_100", "tool_1"])
  })
)

it.live("gives up on a list that goes on past 100 pages", () =>
  Effect.gen(function* () {
    const { client } = yield* start({ list: pagesOf(101) })
    const error = yield* Effect.flip(Mcp.tools(client, { tools: { tool_1: read } }))
    expect(error.message).toBe("Mcp.tools: the server's list of tools has more than 100 pages.")
  })
)

it.live("fails for a name that the server lacks, and lists every name that it has", () =>
  Effect.gen(function* () {
    const names = Array.from({ length: 401 }, (_, n) => `a_long_name_for_the_tool_with_the_number_${n}`)
    const { client } = yield* start({ list: () => ({ tools: [...names, "\u001b[2J"].map((name) => ({ name })) }) })
    expect(yield* Effect.flip(Mcp.tools(client, { tools: { refund: read } }))).toMatchObject({
      code: "unknown_tool",
      message: `Mcp.tools: the server has no tool named refund. It has: ${names.join(", ")}, \\u001b[2J.`
    })
  })
)

it.live("is stopped by a bad schema only if that tool is taken", () =>
  Effect.gen(function* () {
    const elsewhere = { type: "object", properties: { id: { $ref: "other.json" } } }
    const tools = [{ name: "good", inputSchema: byId }, { name: "bare" }, { name: "bad", inputSchema: elsewhere }]
    const { client } = yield* start({ list: () => ({ tools }) })
    expect(yield* Mcp.tools(client, { tools: { good: read } })).toHaveLength(1)
    const [bare, bad] = yield* Effect.forEach(["bare", "bad"], (name) =>
      Effect.flip(Mcp.tools(client, { tools: { [name]: read } }))
    )
    expect(bare?.message).toBe("Mcp.tools: the server gives no inputSchema for bare.")
    expect(bad?.message).toMatch(/the inputSchema of bad cannot be used to check arguments.*other\.json/s)
  })
)

it.live("says so when the list cannot be read, or the client is not connected", () =>
  Effect.gen(function* () {
    const { client } = yield* start({ list: () => ({ tools: "none" }) })
    const failure = Effect.flip(Mcp.tools(client, { tools: { act: read } }))
    expect((yield* failure).message).toContain("the server's list of tools cannot be read")
    yield* Effect.promise(() => client.close())
    expect(yield* failure).toMatchObject({ code: "network", message: "The MCP server is not connected." })
  })
)

it.live("takes the kind from the policy, and never from annotations", () =>
  Effect.gen(function* () {
    const { client } = yield* start()
    const tools = yield* Mcp.tools(client, { tools: { act: { kind: "write", key: ({ id }) => JSON.stringify(id) } } })
    expect(Toolbox.make(...tools).definitions).toEqual([
      { name: "act", description: "Acts", kind: "write", parameters: byId }
    ])
  })
)

it.live("lets two servers' writes of one name share a toolbox, once one is renamed", () =>
  Effect.gen(function* () {
    const [first, second] = [yield* start(), yield* start()]
    const write = { kind: "write", key: () => "key" } as const
    const ours = yield* Mcp.tools(first.client, { tools: { act: write } })
    const theirs = yield* Mcp.tools(second.client, { tools: { act: { ...write, storedAs: "their_act" } } })
    const { executeAll } = Toolbox.make(...ours, ...theirs.map((tool) => ({ ...tool, name: "their_act" })))
    yield* executeAll(["act", "their_act"].map((name) => ({ name, arguments: { id: name } })))
    expect([first.calls, second.calls]).toEqual([[{ id: "act" }], [{ id: "their_act" }]])
  }).pipe(Effect.provide(services))
)

it.live.each([
  [{}, "the kind of act must be"],
  [{ kind: "write" }, "key must be a function"],
  [{ kind: "read", key: () => "a" }, 'must be "write", since it has a key'],
  [{ kind: "write", key: () => "a", resend: "same-key" }, "MCP cannot send an idempotency key"],
  [{ kind: "read", needsApproval: true }, "since it has needsApproval"],
  [{ kind: "idempotent", key: () => "a" }, "key must be left out"],
  [{ kind: "read", classify: true }, "the classify of act must be a function"]
] as const)("refuses the policy %j", ([policy, words]) =>
  Effect.gen(function* () {
    const { client } = yield* start()
    const cause = yield* Effect.flip(Effect.sandbox(Mcp.tools(client, { tools: { act: policy as never } })))
    expect(String(Cause.squash(cause))).toContain(words)
  })
)

it("needs only the services that its policies use", () => {
  const client = {} as Mcp.Client
  type Needs<T extends Effect.Effect<ReadonlyArray<unknown>, unknown>> = Tool.Services<Effect.Success<T>[number]>
  const reads = Mcp.tools(client, { tools: { act: read } })
  const approved = Mcp.tools(client, { tools: { act: { kind: "write", key: () => "a", needsApproval: true } } })
  expectTypeOf<Needs<typeof reads>>().toEqualTypeOf<Breaker.Breaker>()
  expectTypeOf<Needs<typeof approved>>().toEqualTypeOf<
    Breaker.Breaker | IdempotencyStore.IdempotencyStore | Approvals.Approvals
  >()
  // @ts-expect-error A write needs a key.
  void Mcp.tools(client, { tools: { act: { kind: "write" } } })
})
