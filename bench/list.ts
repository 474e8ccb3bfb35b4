/** A page of `Writes.list` with 10,000 records and with a million, and what it costs to add the list's indexes. */
import { Effect, Layer, Logger } from "effect"
import { SqlClient } from "effect/sql"
import { Writes } from "effect-triage"
import { connect, DEFAULT_TABLE } from "../src/adapters/sql/database.ts"
import { migrateAll } from "../src/adapters/sql/setup.ts"
import { findWrites } from "../src/operations/activity.ts"
import { storeAt } from "../test/fixtures/sqlClient.ts"
import { onEachDatabase } from "./support/databases.ts"
import { median } from "./support/measure.ts"
import { insertPaidRefunds, START } from "./support/paidRefunds.ts"

const search = (text: string) =>
  Effect.map(findWrites({ text }), ({ writes, complete }) => Object.assign(writes, { isPartial: !complete }))

/** Each query has its target in milliseconds. Those that scan ask for something old or absent. */
const queriesFor = (count: number) =>
  [
    ["the first page", 50, Writes.list()],
    ["by key", 50, Writes.list({ key: "order-4471" })],
    ["by scope", 50, Writes.list({ scope: "shop-7" })],
    ["by scope, far in", 50, Writes.list({ scope: "shop-7", after: { claimedAt: START + count * 0.6, writeId: "" } })],
    ["by tool", 50, Writes.list({ tool: "credit" })],
    ["by time", 50, Writes.list({ since: START + 1000, until: START + 2000 })],
    ["by status: in-doubt", 3000, Writes.list({ status: "in-doubt" })],
    ["by status: sending", 3000, Writes.list({ status: "sending" })],
    ["by status: not-applied", 3000, Writes.list({ status: "not-applied" })],
    ["by status: unconfirmed", 3000, Writes.list({ status: "unconfirmed" })],
    ["by label", 3000, Writes.list({ labels: { customer: "c-7" } })],
    ["by idempotency key", 3000, Writes.list({ idempotencyKey: "none" })],
    ["a search for part of a key", 3000, search("DER-4471")],
    ["a search for a number", 3000, search("885012")],
    ["a search for the tool's name", 3000, search("refund")]
  ] as const

const measure = Effect.fnUntraced(function* (count: number, isPostgres: boolean) {
  const sql = yield* SqlClient.SqlClient
  for (const by of ["time", "scope", "tool", "key"]) yield* sql.unsafe(`DROP INDEX effect_triage_writes_by_${by}`)
  yield* insertPaidRefunds(count, isPostgres)
  // Autovacuum has done this on a table that grew over time.
  if (isPostgres) yield* sql`VACUUM effect_triage_writes`.unprepared
  const timed = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Effect.suspend(() => {
      const start = performance.now()
      return Effect.map(effect, (value) => ({ value, millis: performance.now() - start }))
    })
  const unindexed = yield* timed(Writes.list({ scope: "shop-7" }))
  const built = yield* timed(Effect.flatMap(connect(DEFAULT_TABLE), migrateAll))
  const rows = [
    { name: "by scope, before migrate", target: NaN, millis: unindexed.millis, note: "" },
    { name: "migrate", target: NaN, millis: built.millis, note: "" }
  ]
  for (const [name, target, query] of queriesFor(count)) {
    const runs = yield* Effect.replicateEffect(timed(query), target > 50 ? 3 : 31)
    const writes = runs.at(-1)!.value
    const note = `${writes.length} found${"isPartial" in writes && writes.isPartial ? ", out of time" : ""}`
    rows.push({ name, target, millis: median(runs.map(({ millis }) => millis)), note })
  }
  return rows
})

await onEachDatabase(async (database, fresh) => {
  const at = async (count: number) =>
    Effect.runPromise(
      Effect.provide(measure(count, database === "PostgreSQL"), Layer.merge(storeAt(await fresh()), Logger.layer([])))
    )
  const [small, large] = [await at(10_000), await at(1_000_000)]
  console.log(`\n${database}: milliseconds with 10,000 records, with a million, their ratio, and the target`)
  for (const [index, { name, target, millis, note }] of large.entries()) {
    const before = small[index]!.millis
    const figures = [before, millis, millis / before].map((figure) => figure.toFixed(1).padStart(9)).join("")
    console.log(`  ${name.padEnd(30)}${figures}${String(target || "").padStart(7)}  ${note}`)
  }
})
