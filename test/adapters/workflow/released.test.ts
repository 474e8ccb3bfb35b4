import { readFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect, Exit, Layer } from "effect"
import { SqlClient } from "effect/sql"
import { DurableDeferred } from "effect/workflow"
import { Approvals, Confirmations, Verdict } from "effect-triage"
import { clientAt } from "../../fixtures/sqlClient.ts"
import { temporaryPaths } from "../../support/postgresAndSqlite.ts"
import { Order, Packed, program } from "./released/program.ts"
import { makeShop } from "./shop.ts"
import { runnerAt } from "./sqlite.ts"

const nextPath = temporaryPaths()

const restore = SqlClient.SqlClient.use((sql) => {
  const dump = readFileSync(new URL("../../fixtures/workflows-1.sqlite.sql", import.meta.url), "utf8")
  return Effect.forEach(dump.trim().split(";\n"), (statement) => sql.unsafe(statement).unprepared)
})

it.live("workflows that the second release left parked or half done go on, and repeat nothing", () => {
  const path = nextPath()
  const shop = makeShop()
  // That release was quoted 40, so a result with 50 in it would show a read that was made again.
  const { agent, layer } = program(shop.remote, 50, () => Effect.void)
  const expected = {
    "in-sequence": ["charge-in-sequence at 40", "insure", "charge", "ship"],
    "in-doubt": ["by hand at 40", "ship"],
    "timed-in-doubt": ["by hand at 40", "ship"],
    undoing: ["business_reject", "release"],
    "asking!": ["charge-asking! at 40", "charge", "ship"],
    killed: ["charge-killed at 40", "ship"],
    "timed-killed": ["charge-timed-killed at 40", "ship"],
    packing: ["charge-packing at 40", "ship"],
    "packing-cancelled": ["interrupted", "refund", "release"]
  }
  const decide = Effect.gen(function* () {
    for (const write of yield* Confirmations.pending()) {
      const verdict = write.tool === "insure" ? Verdict.notApplied : Verdict.applied({ receipt: "by hand" })
      yield* Confirmations.resolve(write, verdict, { by: "on-call" })
    }
    for (const { approvalId } of yield* Approvals.pending()) yield* Approvals.grant(approvalId, { by: "finance" })
  })
  const finish = Effect.gen(function* () {
    const token = yield* DurableDeferred.tokenFromPayload(Packed, { workflow: Order, payload: { orderId: "packing" } })
    yield* DurableDeferred.succeed(Packed, { token, value: undefined })
    yield* Effect.flatMap(Order.executionId({ orderId: "packing-cancelled" }), (id) => Order.interrupt(id))
    for (const [orderId, outcome] of Object.entries(expected)) {
      const exit = yield* Effect.exit(Effect.catch(Order.execute({ orderId }), ({ code }) => Effect.succeed(code)))
      expect([Exit.hasInterrupts(exit) ? "interrupted" : yield* exit, ...shop.stepsOf(orderId)]).toEqual(outcome)
    }
    expect(yield* agent.workflow.execute({ id: "ticket", prompt: "" })).toMatchObject({ text: "Refunded ticket." })
    expect([shop.stepsOf("ticket"), yield* Confirmations.pending()]).toEqual([["refund", "email"], []])
  })
  return Effect.gen(function* () {
    yield* Effect.provide(restore, clientAt(path))
    // A runner with no workflows lets people decide before any of the stored waits ends.
    yield* Effect.provide(decide, runnerAt(path))
    yield* Effect.provide(finish, Layer.provideMerge(layer, runnerAt(path)))
  })
})
