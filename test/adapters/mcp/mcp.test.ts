import { expect, it, vi } from "@effect/vitest"
import { Effect, Layer, Logger, ManagedRuntime, Schema } from "effect"
import { Confirmations, LoopGuard, Tool, Toolbox } from "effect-triage"
import { Mcp } from "effect-triage/mcp"
import { registerForUsers } from "../../../examples/support/mcpUsers.ts"
import { grantAll, makePay, makeRuntime, payOf } from "../../toolbox/sessionKit.ts"
import { lookupOf, makeShop, refundOf, services } from "../ai/support.ts"
import { connect, resultOf } from "./support.ts"

const start = Effect.fnUntraced(function* (options?: Mcp.Options) {
  const shop = makeShop()
  const runtime = ManagedRuntime.make(Layer.mergeAll(services, Logger.layer([]), LoopGuard.layer({ maxToolCalls: 1 })))
  yield* Effect.addFinalizer(() => runtime.disposeEffect)
  const clientOf = (tenant?: string) =>
    connect((server) => Mcp.register(server, shop.toolbox, runtime, options), tenant)
  return { ...shop, runtime, clientOf }
})

it.live("lists each tool with its schema and the annotations of its kind", () =>
  Effect.gen(function* () {
    const { clientOf, toolbox } = yield* start()
    const client = yield* clientOf()
    const [refund, lookup] = toolbox.definitions
    expect((yield* Effect.promise(() => client.listTools())).tools).toMatchObject([
      { name: "refund", inputSchema: refund?.parameters, annotations: { readOnlyHint: false, destructiveHint: true } },
      { name: "lookup", inputSchema: lookup?.parameters, annotations: { readOnlyHint: true, destructiveHint: false } }
    ])
  })
)

it.live("marks only an idempotent write with idempotentHint, and sends each of its calls", () =>
  Effect.gen(function* () {
    const sent: Array<string> = []
    const setState = Tool.idempotent({
      name: "set_state",
      description: "Open or close the issue",
      parameters: Schema.Struct({ state: Schema.String }),
      success: Schema.Int,
      run: ({ state }) => Effect.sync(() => sent.push(state))
    })
    const wrapped = { ...setState, name: "wrapped", call: (params: { state: string }) => setState.call(params) }
    const { toolbox, runtime } = yield* start()
    const client = yield* connect((server) =>
      Mcp.register(server, Toolbox.make(setState, wrapped, ...toolbox.tools), runtime)
    )
    const { tools } = yield* Effect.promise(() => client.listTools())
    expect(tools[0]?.annotations).toEqual({ readOnlyHint: false, destructiveHint: true, idempotentHint: true })
    expect(tools.map(({ annotations }) => annotations?.idempotentHint)).toEqual([true, undefined, undefined, undefined])
    for (const [index, state] of ["closed", "open", "closed"].entries()) {
      const answer = yield* Effect.promise(() => client.callTool({ name: "set_state", arguments: { state } }))
      expect(resultOf(answer)).toEqual({ status: "ok", result: index + 1 })
    }
    expect(sent).toEqual(["closed", "open", "closed"])
  })
)

it.live("gives an error as isError with JSON text, and a success as structured content too", () =>
  Effect.gen(function* () {
    const client = yield* (yield* start()).clientOf()
    const red = yield* Effect.promise(() => client.callTool(refundOf("lost")))
    expect([red.isError, red.structuredContent]).toEqual([true, undefined])
    expect(resultOf(red)).toMatchObject({ error_type: "dangerous_write" })
    const fine = yield* Effect.promise(() => client.callTool(lookupOf("A")))
    expect([fine.isError, fine.structuredContent]).toEqual([undefined, resultOf(fine)])
    expect(resultOf(yield* Effect.promise(() => client.callTool({ name: "lookup" })))).toMatchObject({
      suggested_action: "fix_params"
    })
  })
)

it.live("uses no loop guard, even if the runtime has one", () =>
  Effect.gen(function* () {
    const { clientOf, looked } = yield* start()
    const client = yield* clientOf()
    yield* Effect.replicateEffect(
      Effect.promise(() => client.callTool(lookupOf("A"))),
      7
    )
    expect(looked).toHaveLength(7)
  })
)

it.live("a cancelled write is interrupted, and is not sent again", () =>
  Effect.gen(function* () {
    const { clientOf, sent, interrupted, runtime } = yield* start()
    const client = yield* clientOf()
    yield* Effect.promise(async () => {
      const controller = new AbortController()
      const call = client.callTool(refundOf("hang"), { signal: controller.signal })
      await vi.waitUntil(() => sent.length > 0, 30_000)
      controller.abort()
      await expect(call).rejects.toThrow()
      await vi.waitUntil(() => interrupted.length > 0, 30_000)
      expect(resultOf(await client.callTool(refundOf("hang")))).toMatchObject({ error_type: "dangerous_write" })
      expect(await runtime.runPromise(Confirmations.pending())).toMatchObject([{ key: "hang" }])
    })
    expect(sent).toEqual(["hang"])
  })
)

it.live("takes the scope from each request", () =>
  Effect.gen(function* () {
    const { clientOf, sent } = yield* start({ scope: ({ http }) => http?.req?.headers.get("x-tenant") ?? undefined })
    for (const tenant of ["acme", "globex", "acme", undefined]) {
      const client = yield* clientOf(tenant)
      yield* Effect.promise(() => client.callTool(refundOf("A")))
    }
    expect(sent).toHaveLength(2)
  })
)

const badScopes: Array<[string, Mcp.Options["scope"]]> = [
  ["throws", () => JSON.parse("secret detail")],
  ["is empty", () => ""],
  ["is blank", () => " "],
  ["is missing", () => undefined],
  ["is a promise", () => Promise.resolve("acme") as never]
]

it.live.each(badScopes)("runs nothing when the scope %s", ([, scope]) =>
  Effect.gen(function* () {
    const { clientOf, sent, looked } = yield* start({ scope })
    const client = yield* clientOf()
    for (const call of [refundOf("A"), lookupOf("A")]) {
      const result = resultOf(yield* Effect.promise(() => client.callTool(call)))
      expect(result).toMatchObject({ error_type: "permission_deny", message: expect.not.stringContaining("secret") })
    }
    expect([...sent, ...looked]).toEqual([])
  })
)

const startPayments = Effect.gen(function* () {
  const payments = makePay()
  const runtime = yield* makeRuntime
  const toolbox = Toolbox.make(payments.pay)
  const callAs = Effect.fnUntraced(function* (user: string, call: ReturnType<typeof payOf>) {
    const client = yield* connect((server) => registerForUsers(server, toolbox, runtime), user)
    return resultOf(yield* Effect.promise(() => client.callTool(call)))
  })
  return { ...payments, runtime, toolbox, callAs }
})

it.live("two users of one OAuth application never share a receipt", () =>
  Effect.gen(function* () {
    const { callAs, sent } = yield* startPayments
    expect(yield* Effect.forEach(["user-1", "user-2", "user-1"], (user) => callAs(user, payOf("A")))).toMatchObject([
      { result: "receipt 1" },
      { result: "receipt 2" },
      { result: "receipt 1", replayed: true }
    ])
    expect(sent).toMatchObject(["user-1", "user-2"].map((scope) => ({ scope, labels: { application: "chat-app" } })))
  })
)

it.live("a write that needs approval is sent when the client asks again after the grant", () =>
  Effect.gen(function* () {
    const { callAs, orders, runtime } = yield* startPayments
    const large = callAs("user-1", payOf("A", 2e6))
    expect(yield* large).toMatchObject({ error_type: "approval_required", approval_id: expect.any(String) })
    expect(orders()).toEqual([])
    yield* Effect.promise(() => runtime.runPromise(grantAll))
    expect([yield* large, yield* large]).toMatchObject([{ status: "ok" }, { replayed: true }])
    expect(orders()).toEqual(["A"])
  })
)

it.live("runs nothing when a request's labels cannot be kept, or a scoped toolbox has no scope", () =>
  Effect.gen(function* () {
    const { toolbox, runtime, sent } = yield* startPayments
    const tooLong = { scope: () => "acme", labels: () => ({ chat: "x".repeat(300) }) }
    const clients = [
      yield* connect((server) => Mcp.register(server, toolbox, runtime, tooLong)),
      // @ts-expect-error no scope
      yield* connect((server) => Mcp.register(server, toolbox, runtime))
    ]
    for (const client of clients) {
      const result = resultOf(yield* Effect.promise(() => client.callTool(payOf("A"))))
      expect(result).toMatchObject({ error_type: "internal_error" })
    }
    expect(sent).toEqual([])
  })
)
