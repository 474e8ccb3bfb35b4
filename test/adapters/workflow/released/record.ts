/**
 * Made test/fixtures/workflows-1.sqlite.sql. It was run once, in a copy of commit 07e8429 with this folder added:
 * `node --import=tsx record.ts copy.db`, and then `sqlite3 copy.db .dump`.
 */
import { Effect, Layer } from "effect"
import { Approvals, Confirmations } from "effect-triage"
import type { Fault } from "../shop.ts"
import { makeShop } from "../shop.ts"
import { copyDatabaseTo, eventually, runnerAt } from "../sqlite.ts"
import { Order, program } from "./program.ts"

const faults: Record<string, Fault> = {
  "in-sequence insure": "lose-request",
  "in-doubt charge": "lose-reply",
  "timed-in-doubt charge": "lose-reply",
  "undoing ship": "refuse",
  "undoing refund": "lose-reply"
}
const orderIds = ["in-sequence", "in-doubt", "timed-in-doubt", "undoing", "asking!", "killed", "timed-killed"]

const shop = makeShop(({ orderId, step }) => faults[`${orderId} ${step}`])
const { agent, layer } = program(shop.remote, 40, (id) => (id.endsWith("killed") ? Effect.never : Effect.void))
const copy = process.argv[2]!

await Effect.gen(function* () {
  for (const orderId of [...orderIds, "packing", "packing-cancelled"]) {
    yield* Order.execute({ orderId }, { discard: true })
  }
  yield* agent.workflow.execute({ id: "ticket", prompt: "ticket" }, { discard: true })
  yield* eventually(Effect.map(Confirmations.pending(), ({ length }) => length === 4))
  yield* eventually(Effect.map(Approvals.pending(), ({ length }) => length === 2))
  yield* Effect.sleep("2 seconds")
  yield* copyDatabaseTo(copy)
  process.exit(0)
}).pipe(Effect.provide(Layer.provideMerge(layer, runnerAt(`${copy}.running`))), Effect.runPromise)
