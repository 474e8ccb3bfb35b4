/** What depends on the cluster engine's own settings and tables. */
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import { Confirmations, PermanentError, Tool } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { temporaryPaths } from "../../support/postgresAndSqlite.ts"
import { numbered } from "./fleet.ts"
import { A, ending, nap, shopWith, start } from "./flow.ts"
import { orders, Payout } from "./program.ts"
import { makeShop } from "./shop.ts"
import { eventually, runnerAt } from "./sqlite.ts"

const nextPath = temporaryPaths()

it.effect("parked workflows leave room for healthy ones, whatever maxResidentEntities is", () => {
  const shop = makeShop(({ orderId }) => (orderId === "healthy" ? undefined : "lose-reply"))
  const runner = runnerAt(nextPath(), { maxResidentEntities: 5 })
  return Effect.gen(function* () {
    // The engine frees a suspended workflow's place after 10 idle seconds, so the test's clock runs fast.
    yield* Effect.forkScoped(Effect.forever(Effect.andThen(TestClock.adjust(100), TestClock.withLive(Effect.sleep(1)))))
    for (const orderId of numbered("parked", 5)) yield* Payout.execute({ shop: "shop-1", orderId }, { discard: true })
    yield* eventually(Effect.map(Confirmations.pending(), ({ length }) => length === 5))
    expect(yield* Payout.execute({ shop: "shop-1", orderId: "healthy" })).toBe("pay-healthy")
  }).pipe(Effect.provide(Layer.provideMerge(orders(shop.remote), runner)))
})

it.live(
  "an error code that earlier releases do not know is stored as one that they do, and is replayed as itself",
  () =>
    Effect.gen(function* () {
      const over = new PermanentError({ code: "limit_exceeded", message: "Over the limit." })
      const charge = Tool.write({ ...shopWith().options("charge"), check: () => Effect.fail(over) })
      const code = Effect.catch(Durable.call(charge, A), (error) => Effect.succeed(error.code))
      yield* start(Effect.tap(code, nap()))
      expect(yield* ending).toBe("limit_exceeded")

      const sql = yield* SqlClient.SqlClient
      const [row] = yield* sql<{ payload: string }>`SELECT payload FROM cluster_replies WHERE payload LIKE '%Failed%'`
      const stored = yield* Schema.decodeEffect(Schema.fromJsonString(Schema.Any))(row!.payload)
      expect(stored.value.exit.value.error).toMatchObject({ code: "business_reject", realCode: "limit_exceeded" })
    }).pipe(Effect.provide(runnerAt(nextPath())))
)
