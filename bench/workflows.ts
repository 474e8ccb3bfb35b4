/** What a kill costs a workflow, and what parked workflows cost the database. Two runners share one PostgreSQL. */
import { setTimeout } from "node:timers/promises"
import { Effect } from "effect"
import { Confirmations, Verdict } from "effect-triage"
import type { Runner, WorkflowName } from "../test/adapters/workflow/fleet.ts"
import { formCluster, numbered, spawnRunner, until } from "../test/adapters/workflow/fleet.ts"
import { makeShop } from "../test/adapters/workflow/shop.ts"
import { storeAt } from "../test/fixtures/sqlClient.ts"
import { query, startPostgres } from "../test/support/postgres.ts"
import { findProgram } from "../test/support/servers.ts"

const ORDERS = 40
const PARKED = Number(process.env["PARKED"] ?? 10_000)
const WINDOW = 20
const STEPS = ["reserve", "charge", "ship"]

if (findProgram("initdb") === undefined) {
  console.log("Skipped: initdb is not installed.")
  process.exit(0)
}

const postgres = await startPostgres({ shared_preload_libraries: "pg_stat_statements" })

const secondsOf = async (work: () => Promise<unknown>): Promise<string> => {
  const start = performance.now()
  await work()
  return `${((performance.now() - start) / 1000).toFixed(1)} s`
}

const twoRunners = Effect.all([spawnRunner, spawnRunner])

/** The runner is killed when each of its orders has a step made and not yet answered, which is the worst moment. */
const afterAKill = Effect.fnUntraced(function* (label: string, workflow: WorkflowName) {
  const orderIds = numbered("order", ORDERS)
  const hanging = new Set<string>()
  let cutsOff = false
  const shop = makeShop(({ step, orderId, from }) => {
    if (!cutsOff || from !== "runner-0" || step !== STEPS[orderIds.indexOf(orderId) % 3]) return undefined
    hanging.add(orderId)
    return "hang"
  })
  const [victim, other] = yield* twoRunners
  const url = yield* shop.listen
  yield* Effect.promise(async () => {
    const finishAll = (ids: ReadonlyArray<string>) =>
      Promise.all(ids.map((orderId) => other.ask({ do: "finish", workflow, orderId })))
    await formCluster([victim, other], { db: await postgres.createDatabase(), shop: url })
    await finishAll(numbered("warm-up", ORDERS))
    const unharmed = await secondsOf(() => finishAll(numbered("unharmed", ORDERS)))
    cutsOff = true
    await other.ask({ do: "start", workflow, orderIds })
    await until(() => orderIds.every((id) => hanging.has(id) || shop.stepsOf(id).includes("ship")))
    await victim.kill()
    shop.answerQueries()
    const recovery = await secondsOf(() => finishAll(orderIds))
    const repeated = orderIds.flatMap(shop.stepsOf).length - ORDERS * STEPS.length
    const cells = [hanging.size, repeated, recovery, unharmed].map((cell) => String(cell).padStart(12))
    console.log(`  ${label.padEnd(18)}${cells.join("")}`)
  })
}, Effect.scoped)

const loadOf = async (db: string): Promise<string> => {
  await query(db, "SELECT pg_stat_statements_reset()")
  await setTimeout(WINDOW * 1000)
  const [row] = await query(
    db,
    `SELECT sum(calls) AS calls, sum(total_exec_time) AS millis, sum(wal_bytes) AS wal FROM pg_stat_statements
     WHERE query NOT LIKE '%pg_stat_statements%'`
  )
  const each = (name: string, unit = 1) => (Number(row?.[name]) / WINDOW / unit).toFixed(1)
  return `${each("calls")} statements, ${each("millis")} ms of execution and ${each("wal", 1000)} kB of WAL a second`
}

const heapOf = async (runners: ReadonlyArray<Runner>) =>
  (await Promise.all(runners.map((runner) => runner.ask<number>({ do: "measure heap" })))).reduce((a, b) => a + b)

const whileParked = Effect.gen(function* () {
  const shop = makeShop(() => "lose-reply")
  const [before, after] = [yield* twoRunners, yield* twoRunners]
  const url = yield* shop.listen
  yield* Effect.promise(async () => {
    const db = await postgres.createDatabase()
    // Effect's own default. The tests poll more often.
    const setup = { db, shop: url, pollEvery: 10_000 }
    const scalar = async (statement: string) => Number(Object.values((await query(db, statement))[0] ?? {})[0])
    const size = () => scalar("SELECT pg_database_size(current_database())")
    const isFinished = async (count: number) =>
      (await scalar("SELECT count(*) FROM cluster_messages WHERE tag = 'run' AND processed")) >= count
    const decideNewest = async () => {
      const [row] = await query(
        db,
        "SELECT write_id FROM effect_triage_writes WHERE state = 'Unknown' ORDER BY claimed_at DESC LIMIT 1"
      )
      const decide = Effect.flatMap(Confirmations.find(String(row?.["write_id"])), (write) =>
        Confirmations.resolve(write!, Verdict.applied({ receipt: "R-1" }), { by: "on-call" })
      )
      await Effect.runPromise(Effect.provide(decide, storeAt(db)))
    }

    await formCluster(before, setup)
    await query(db, "CREATE EXTENSION pg_stat_statements")
    console.log(`  none parked: ${await loadOf(db)}`)
    const [emptySize, emptyHeap] = [await size(), await heapOf(before)]

    const orderIds = numbered("payout", PARKED)
    const held = "SELECT count(*) FROM cluster_messages WHERE tag = 'activity' AND processed"
    // In batches, so that a busy machine still refreshes its shard locks in time.
    for (let at = 0; at < PARKED; at += 100) {
      await before[0].ask({ do: "start", workflow: "Payout", orderIds: orderIds.slice(at, at + 100) })
      await until(async () => (await scalar(held)) >= at, 300)
    }
    await until(async () => (await scalar(held)) >= PARKED, 1000)
    await query(db, "VACUUM ANALYZE")
    console.log(`  ${PARKED} parked: ${await loadOf(db)}`)
    const each = (bytes: number) => `${(bytes / PARKED / 1000).toFixed(1)} kB`
    console.log(
      `  each: ${each((await size()) - emptySize)} on disk, ${each((await heapOf(before)) - emptyHeap)} of heap`
    )

    await decideNewest()
    console.log(`  from a decision to the workflow's end: ${await secondsOf(() => until(() => isFinished(1), 200))}`)

    await Promise.all(before.map((runner) => runner.kill()))
    await decideNewest()
    const joining = await secondsOf(() => formCluster(after, setup))
    const replaying = await secondsOf(() => until(() => isFinished(2), 500))
    console.log(`  after a kill of both: ${joining} for new runners to take over, and ${replaying} more for the newest`)
    const paid = new Set(shop.ledger.map(({ orderId }) => orderId))
    console.log(`  payouts made twice: ${shop.ledger.length - paid.size}`)
  })
}).pipe(Effect.scoped)

try {
  console.log(`\n${ORDERS} three-step orders, and one of two runners killed`)
  console.log(
    `  ${"".padEnd(18)}${["under way", "repeated", "to finish", "no kill"].map((h) => h.padStart(12)).join("")}`
  )
  await Effect.runPromise(afterAKill("plain Activities", "PlainOrder"))
  await Effect.runPromise(afterAKill("Durable.call", "Order"))
  console.log("\nWorkflows parked on a write in doubt")
  await Effect.runPromise(whileParked)
} finally {
  await postgres.remove()
}
