import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql"
import { WorkflowEngine } from "effect/workflow"
import { Breaker, Confirmations, Tool, Verdict } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { Durable } from "effect-triage/workflow"
import { storeAt } from "../../fixtures/sqlClient.ts"
import { temporaryPaths } from "../../support/postgresAndSqlite.ts"
import { A, Flow, thenFail } from "./flow.ts"
import { begin, decide, inMemory } from "./memory.ts"
import { stepOptions } from "./program.ts"
import type { Remote } from "./shop.ts"
import { makeShop } from "./shop.ts"

const parameters = Schema.Struct({ orderId: Schema.String })

const nextPath = temporaryPaths()

const failingAfterSequence = (remote: Remote) => {
  const write = (name: string) => Tool.write(stepOptions(remote, name))
  const book = Tool.sequence({
    name: "book",
    description: "Reserve and charge",
    parameters,
    success: Schema.Void,
    run: (order) => Effect.forEach(["reserve", "charge"], (name) => write(name).call(order), { discard: true })
  })
  const layer = Flow.toLayer(() => thenFail(Durable.call(book, A, { undo: () => write("cancel").call(A) })))
  return { write, provide: Effect.provide(Layer.provideMerge(layer, inMemory)) }
}

it.effect("a sequence parks on a doubt inside it, makes only what is missing, and is undone as one", () => {
  const shop = makeShop(({ step }, nth) => (step === "charge" && nth === 1 ? "lose-request" : undefined))
  return Effect.gen(function* () {
    const { ending } = yield* begin(Flow, {})
    expect([yield* ending, shop.stepsOf("A")]).toEqual(["waiting", ["reserve"]])
    yield* decide(Verdict.notApplied)
    expect(shop.stepsOf("A")).toEqual(["reserve", "charge", "cancel"])
  }).pipe(failingAfterSequence(shop.remote).provide)
})

it.effect("a sequence that another caller began is not undone, and this workflow's part is listed", () => {
  const shop = makeShop()
  const { write, provide } = failingAfterSequence(shop.remote)
  return Effect.gen(function* () {
    yield* write("reserve").call(A)
    yield* begin(Flow, {})
    expect([shop.stepsOf("A"), yield* Confirmations.pending()]).toMatchObject([
      ["reserve", "charge"],
      [{ tool: "charge" }]
    ])
  }).pipe(provide)
})

it.live("a write to the store's own database is a step, and an undo, like any other", () => {
  const entry = (name: string) =>
    SqlStore.write({
      name,
      description: name,
      parameters,
      success: Schema.Void,
      key: ({ orderId }) => orderId,
      run: (_order, { sql }) => Effect.asVoid(sql`INSERT INTO entries VALUES (${name})`)
    })
  const layer = Flow.toLayer(() => thenFail(Durable.call(entry("debit"), A, { undo: () => entry("credit").call(A) })))
  const services = Layer.mergeAll(WorkflowEngine.layerMemory, storeAt(nextPath()), Breaker.layer())
  return Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient
    yield* sql`CREATE TABLE entries (name TEXT)`
    expect(yield* Effect.flip(Flow.execute({}))).toMatchObject({ code: "business_reject" })
    expect(yield* sql`SELECT name FROM entries`).toEqual([{ name: "debit" }, { name: "credit" }])
  }).pipe(Effect.provide(Layer.provideMerge(layer, services)))
})
