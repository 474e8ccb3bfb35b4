/** How long the dashboard takes to make each page, with 10,000 writes waiting among a million settled records. */
import { Effect, Layer, ManagedRuntime, References, Schema } from "effect"
import { HttpRouter } from "effect/http"
import { SqlClient } from "effect/sql"
import { Breaker, IdempotencyStore, Tool } from "effect-triage"
import { Dashboard } from "effect-triage/dashboard"
import { SqlStore } from "effect-triage/sql"
import { idOf, recordOf } from "../test/fixtures/records.ts"
import { storeAt } from "../test/fixtures/sqlClient.ts"
import { onEachDatabase } from "./support/databases.ts"
import { median } from "./support/measure.ts"
import { insertPaidRefunds, START } from "./support/paidRefunds.ts"

const [SETTLED, IN_DOUBT, AWAITING, TENANTS] = [1_000_000, 9000, 1000, 50]
const ROUNDS = 11
const ORIGIN = "http://localhost"

const refund = Tool.write({
  name: "refund",
  description: "Refund an order",
  parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
  success: Schema.Void,
  key: ({ orderId }) => orderId,
  needsApproval: true,
  run: () => Effect.void
})

const fill = Effect.gen(function* () {
  const [store, sql] = [yield* IdempotencyStore.IdempotencyStore, yield* SqlClient.SqlClient]
  const isPg = sql.onDialectOrElse({ pg: () => true, orElse: () => false })
  const each = <E, R>(count: number, make: (n: number, scope: string) => Effect.Effect<unknown, E, R>) =>
    Effect.forEach(Array(count).keys(), (n) => make(n, `shop-${n % TENANTS}`), { concurrency: 32, discard: true })

  yield* insertPaidRefunds(SETTLED, isPg)
  const failure = { code: "timeout", message: "refund timed out after 30000 ms." }
  yield* each(IN_DOUBT, (n, scope) => {
    // In time, the writes in doubt are scattered among the settled ones.
    const claimedAt = START + Math.floor((n * SETTLED) / IN_DOUBT)
    const doubt = recordOf(n, { scope, claimedAt, key: `doubt-${n}`, labels: { conversation: `chat-${n}` } })
    const history = [
      { at: claimedAt, event: "claimed", idempotencyKey: doubt.idempotencyKey, traceId: idOf(n) },
      { at: claimedAt, event: "unanswered", outcome: failure.code, message: failure.message }
    ]
    return store.insert({ ...doubt, history })
  })
  yield* each(AWAITING, (n, scope) =>
    Effect.flip(Tool.withScope(refund.call({ orderId: `big-${n}`, cents: 90_000 }), scope))
  )
  if (isPg) yield* Effect.all([sql`VACUUM ANALYZE`.unprepared, sql`CHECKPOINT`.unprepared])
}).pipe(Effect.provideService(References.MinimumLogLevel, "None"))

await onEachDatabase(async (database, fresh) => {
  const stores = Layer.provideMerge(SqlStore.layerApprovals(), storeAt(await fresh()))
  const runtime = ManagedRuntime.make(Layer.merge(stores, Breaker.layer()))
  await runtime.runPromise(fill)
  const pages = Dashboard.layer({ tools: [refund], authorize: () => ({ name: "finance" }) })
  const mount = async () =>
    HttpRouter.toWebHandler(Layer.provide(pages, Layer.succeedContext(await runtime.context())), {
      disableLogger: true
    })
  const app = await mount()

  const load = async (path: string, expected: string, { handler } = app) => {
    const body = await (await handler(new Request(ORIGIN + path))).text()
    if (!body.includes(expected)) throw new Error(`${path} does not show "${expected}".`)
    return body
  }
  let partialSearches = 0
  const jobs: Record<string, (round: number) => Promise<unknown>> = {
    "the inbox, after a quiet minute": async () => {
      const unused = await mount()
      await load("/", "10,000 writes need", unused).finally(unused.dispose)
    },
    "the inbox, while in use": () => load("/", "10,000 writes need"),
    "its last page": () => load(`/?doubts=${START + 1000 + 8990}.${idOf(8990)}`, "doubt-8999"),
    "one tenant's inbox": () => load("/?tenant=shop-7", "under these filters"),
    "Activity's first page": () => load("/activity", `order-${SETTLED}`),
    "one tenant's Activity": () => load("/activity?tenant=shop-7", `order-${SETTLED - 43}`),
    "a search for a recent key": () => load("/find?q=DER-9999", "order-999999"),
    // This looks at every record. A search that runs out of time says so, and is counted as partial.
    "a search for an old key": async () => {
      const page = await load("/find?q=DER-104711", "Find a write")
      if (page.includes("Not everything was searched")) partialSearches++
      else if (!page.includes("order-104711")) throw new Error("A whole search missed its write.")
    },
    "a write": (round) => load(`/writes/${idOf(round)}`, "Did it happen?"),
    "the overview": () => load("/overview", "9,000"),
    "a decision": async (round) => {
      const post = { method: "POST", headers: { origin: ORIGIN }, body: "version=v1" }
      const { status } = await app.handler(new Request(`${ORIGIN}/writes/${idOf(round)}/happened`, post))
      if (status !== 303) throw new Error(`A decision got ${status}.`)
    }
  }
  await load("/", "Inbox")
  console.log(`\n${database}: the median and the slowest of ${ROUNDS}`)
  for (const [name, job] of Object.entries(jobs)) {
    const times = []
    for (let round = 0; round < ROUNDS; round++) {
      const start = performance.now()
      await job(round)
      times.push(performance.now() - start)
    }
    const shown = [median(times), Math.max(...times)].map((time) => `${time.toFixed(0).padStart(5)} ms`)
    console.log(`  ${name.padEnd(32)} ${shown.join(" ")}`)
  }
  console.log(`  ${partialSearches} of the ${ROUNDS} searches for an old key ran out of time.`)
  await app.dispose()
  await runtime.dispose()
})
