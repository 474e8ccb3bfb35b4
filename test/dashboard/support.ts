/** An application with the dashboard mounted under a path, on a real server, with real tools and a loopback bank. */
import { once } from "node:events"
import type { IncomingHttpHeaders, IncomingMessage } from "node:http"
import { createServer, request } from "node:http"
import { text } from "node:stream/consumers"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Effect, Exit, Layer, References, Scope } from "effect"
import { HttpRouter, HttpServer } from "effect/http"
import { Approvals, Breaker, Confirmations, IdempotencyStore, Tool } from "effect-triage"
import { Dashboard } from "effect-triage/dashboard"
import { SqlStore } from "effect-triage/sql"
import { onTestFinished } from "vitest"
import { paymentTools } from "../../examples/dashboard/tools.ts"
import type { BankFault } from "../../examples/support/bank.ts"
import { startBank } from "../../examples/support/bank.ts"
import { writeIdOf } from "../../src/writes/keys.ts"
import { storeAt } from "../fixtures/sqlClient.ts"

export const PATH = "/admin/writes"

export const operators: Record<string, Dashboard.Operator> = {
  finance: { name: "finance" },
  support: { name: "support" },
  auditor: { name: "auditor", readOnly: true },
  "shop-1": { name: "shop-1 staff", scopes: ["shop-1"] },
  nobody: { name: "new hire", scopes: [] }
}

export interface Reply {
  readonly status: number
  readonly headers: IncomingHttpHeaders
  readonly body: string
  /** The page's own markup, with no styles or script. */
  readonly main: string
}

/** Unlike `fetch`, it sends exactly the headers that it is given, and follows no redirect. */
export const send = async (
  url: string,
  headers: Record<string, string> = {},
  form?: Record<string, string>
): Promise<Reply> => {
  const type = form && { "content-type": "application/x-www-form-urlencoded" }
  const outgoing = request(url, { method: form ? "POST" : "GET", headers: { ...type, ...headers }, agent: false })
  const [response] = (await once(outgoing.end(form && new URLSearchParams(form).toString()), "response")) as [
    IncomingMessage
  ]
  const body = await text(response)
  return {
    status: response.statusCode!,
    headers: response.headers,
    body,
    main: /<main[^]*<\/main>/.exec(body)?.[0] ?? ""
  }
}

type Services = IdempotencyStore.IdempotencyStore | Approvals.Approvals | Breaker.Breaker

export interface Setup extends Partial<Dashboard.Options<ReadonlyArray<Tool.Any<Services>>, never>> {
  readonly stores?: Layer.Layer<IdempotencyStore.IdempotencyStore | Approvals.Approvals, unknown>
}

export type Stores = NonNullable<Setup["stores"]>

/** Both stores, on a PostgreSQL URL or a SQLite path. */
export const storesAt = (db: string): Stores => Layer.provideMerge(SqlStore.layerApprovals(), storeAt(db))

const inMemory = Layer.merge(IdempotencyStore.layerMemory, Approvals.layerMemory)

/** It stops when the test ends. A request is signed in by the cookie `who`, which names one of `operators`. */
export const startApp = async ({ stores = inMemory, ...options }: Setup = {}) => {
  const scope = Scope.makeUnsafe()
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  const node = createServer()
  // A browser keeps its connections open, and the server would wait for them.
  onTestFinished(() => node.closeAllConnections())
  const server = NodeHttpServer.layer(() => node, { host: "127.0.0.1", port: 0 })
  const quiet = Layer.succeed(References.MinimumLogLevel, "None")
  const context = await Effect.runPromise(
    Layer.buildWithScope(Layer.mergeAll(stores, Breaker.layer(), server, quiet), scope)
  )
  const run = <A, E>(effect: Effect.Effect<A, E, Services | HttpServer.HttpServer | Scope.Scope>) =>
    Effect.runPromiseWith(context)(Scope.provide(effect, scope))

  const faults = new Map<string, BankFault | undefined>()
  const statusQueries = { areDown: false }
  const bank = await run(
    startBank({
      fault: ({ orderId }, nth) => (nth === 1 ? faults.get(orderId) : undefined),
      statusIsDown: () => statusQueries.areDown
    })
  )
  const tools = paymentTools(bank)
  const pages = Dashboard.layer({
    path: PATH,
    tools: Object.values(tools),
    authorize: ({ cookies }) => operators[cookies["who"] ?? ""],
    ...options
  })
  await run(Layer.build(HttpRouter.serve(pages, { disableLogger: true, disableListenLog: true })))
  const origin = await run(HttpServer.addressFormattedWith(Effect.succeed))
  const url = origin + PATH

  /** Calls a tool as an agent would. `fault` is what the bank does to the first request for this order. */
  const call = async (
    name: keyof typeof tools,
    orderId: string,
    { cents = 4200, shop = "shop-1", fault = undefined as BankFault | undefined } = {}
  ) => {
    if (fault) faults.set(orderId, fault)
    const outcome = await run(
      tools[name].call({ orderId, cents, customer: "cus_7", reason: "It arrived broken." }).pipe(
        Tool.withScope(shop),
        Tool.withLabels({ conversation: "chat-93" }),
        Effect.match({
          onSuccess: (value) => ({ value, error: undefined }),
          onFailure: (error) => ({ value: undefined, error })
        })
      )
    )
    return { ...outcome, writeId: writeIdOf(shop, tools[name].name, orderId) }
  }

  return {
    origin,
    url,
    bank,
    tools,
    statusQueries,
    run,
    call,
    insert: (...records: ReadonlyArray<IdempotencyStore.WriteRecord>) =>
      run(IdempotencyStore.IdempotencyStore.use((store) => Effect.forEach(records, store.insert))),
    record: (writeId: string) => run(IdempotencyStore.IdempotencyStore.use((store) => store.read(writeId))),
    pendingOf: async ({ writeId }: { readonly writeId: string }) => (await run(Confirmations.find(writeId)))!,
    /** A write that the bank has paid, and whose reply was lost. */
    inDoubt: async (orderId: string, shop = "shop-1") => {
      const { writeId } = await call("credit", orderId, { shop, fault: "commit-then-500" })
      return (await run(Confirmations.find(writeId)))!
    },
    awaitingApproval: async (orderId: string, shop = "shop-1", cents = 90_000) => {
      await call("refund", orderId, { shop, cents })
      return (await run(Approvals.pending({ scope: shop }))).find(({ key }) => key === orderId)!
    },
    granted: async (orderId: string, shop = "shop-1") => {
      await call("refund", orderId, { shop, cents: 90_000 })
      const request = (await run(Approvals.pending({ scope: shop }))).find(({ key }) => key === orderId)!
      await run(Approvals.grant(request.approvalId, { by: "support" }))
      return request
    },
    get: (path: string, who = "finance") => send(url + path, { cookie: `who=${who}` }),
    post: (path: string, form: Record<string, string>, who = "finance") =>
      send(url + path, { cookie: `who=${who}`, origin }, form)
  }
}

export type App = Awaited<ReturnType<typeof startApp>>
