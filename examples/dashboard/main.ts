/** `npm run dashboard`: the dashboard mounted in a small application, with a bank on loopback and a day's writes. */
import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Console, Effect, Layer, References } from "effect"
import { HttpRouter, HttpServer, HttpServerResponse } from "effect/http"
import { Approvals, Breaker, IdempotencyStore } from "effect-triage"
import { Dashboard } from "effect-triage/dashboard"
import type { Bank } from "../support/bank.ts"
import { startBank } from "../support/bank.ts"
import { cases } from "./cases.ts"
import { followUp, stageTheDay } from "./desk.ts"
import { paymentTools } from "./tools.ts"

const session = crypto.randomUUID()

/** Your application has a sign-in already. This one trades a secret link for a cookie. */
const signIn = HttpRouter.add(
  "GET",
  `/sign-in/${session}`,
  HttpServerResponse.redirect("/triage").pipe(
    HttpServerResponse.setCookieUnsafe("demo_session", session, { httpOnly: true, sameSite: "lax", path: "/" })
  )
)

const ledgerOf = ({ ledger }: Bank): string =>
  ledger
    .map(
      ({ receipt, orderId, cents, key }) => `${receipt.padEnd(5)} ${orderId} ${String(cents).padStart(6)} cents  ${key}`
    )
    .join("\n")

const demo = Effect.gen(function* () {
  let hasBegun = false
  const bank = yield* startBank({
    // Or else the calls would check their own writes, and leave little in doubt.
    statusIsDown: () => !hasBegun,
    fault: ({ orderId }, nth) =>
      nth === 1 ? cases.find(({ payment }) => payment.orderId === orderId)?.fault : undefined
  })
  const tools = paymentTools(bank)
  yield* stageTheDay(tools)
  hasBegun = true

  const dashboard = Dashboard.layer({
    path: "/triage",
    tools: Object.values(tools),
    authorize: (request) => (request.cookies["demo_session"] === session ? { name: "Support lead" } : undefined)
  })
  const ledger = HttpRouter.add(
    "GET",
    "/ledger",
    Effect.sync(() =>
      HttpServerResponse.text(`The bank's ledger\n\n${ledgerOf(bank)}\n`, { headers: { refresh: "2" } })
    )
  )
  yield* Layer.build(
    HttpRouter.serve(Layer.mergeAll(dashboard, signIn, ledger), { disableLogger: true, disableListenLog: true })
  )

  const url = HttpServer.formatAddress((yield* HttpServer.HttpServer).address)
  yield* Console.log(`The dashboard:     ${url}/sign-in/${session}\nThe bank's ledger: ${url}/ledger\n`)
  yield* Console.log(
    "Approve a refund, settle a write in doubt or lift the freeze, and watch the ledger. Ctrl-C stops the demo.\n"
  )
  yield* Layer.build(Layer.provide(followUp(bank), Layer.succeed(References.MinimumLogLevel, "Error")))
  return yield* Effect.never
})

const server = NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })

demo.pipe(
  Effect.scoped,
  Effect.provide(Layer.mergeAll(server, IdempotencyStore.layerMemory, Approvals.layerMemory, Breaker.layer())),
  NodeRuntime.runMain
)
