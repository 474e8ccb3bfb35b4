/** Whether a claim and the lists slow down as settled records pile up. */
import { Effect, ManagedRuntime } from "effect"
import { SqlClient } from "effect/sql"
import { Confirmations, IdempotencyStore } from "effect-triage"
import { recordOf } from "../test/fixtures/records.ts"
import { storeAt } from "../test/fixtures/sqlClient.ts"
import { onEachDatabase, timeInRounds } from "./support/databases.ts"
import { effectLoop, median } from "./support/measure.ts"

const IN_DOUBT = 200
const CALLS = 50
const ROUNDS = 21

const Store = IdempotencyStore.IdempotencyStore

/** Real IDs are hashes, so a claim lands anywhere in the index. */
const anyId = () => crypto.randomUUID().replaceAll("-", "")

/** Settled records of the real size, with the writes in doubt scattered among them. */
const fill = Effect.fnUntraced(function* (settled: number) {
  const [store, sql] = [yield* Store, yield* SqlClient.SqlClient]
  const isPg = sql.onDialectOrElse({ pg: () => true, orElse: () => false })
  const id = sql.literal(isPg ? "md5(random()::text)" : "lower(hex(randomblob(16)))")
  const version = crypto.randomUUID()
  const state = { _tag: "Applied", result: '{"receipt":"R-1"}' } as const
  const text = JSON.stringify(recordOf(0, { version, claim: version, state }))
  const unannounced = [{ id: version, at: 0, verdict: "applied", source: "person", idempotencyKey: "k" }] as const
  const between = settled / IN_DOUBT
  for (let n = 0; n < IN_DOUBT; n++) {
    const doubt = recordOf(n * between, { writeId: anyId() })
    yield* store.insert(doubt)
    yield* store.insert({ ...doubt, writeId: anyId(), state, unannounced })
    yield* sql`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${between})
      INSERT INTO effect_triage_writes
      SELECT ${id}, ${version}, 'Applied', ${doubt.claimedAt} + i, ${doubt.updatedAt} + i, ${text} FROM n`
  }
  // What PostgreSQL would have done in the background by the time that a real table is this large.
  if (isPg) yield* Effect.all([sql`VACUUM ANALYZE`.unprepared, sql`CHECKPOINT`.unprepared])
})

const operations: Record<string, Effect.Effect<unknown, unknown, IdempotencyStore.IdempotencyStore>> = {
  "the first page of pending": Effect.filterOrFail(Confirmations.pending(), (page) => page.length === 100),
  "100 settlements to announce": Store.use((store) =>
    Effect.filterOrFail(store.listUnannounced!({ limit: 100 }), (page) => page.length === 100)
  ),
  "a claim": Store.use((store) => {
    const [now, version] = [Date.now(), crypto.randomUUID()]
    const state = { _tag: "InFlight", params: "{}", leaseUntil: now + 35_000 } as const
    const claim = recordOf(0, { writeId: anyId(), version, claim: version, claimedAt: now, updatedAt: now, state })
    return Effect.filterOrFail(store.insert(claim), (won) => won)
  })
}

await onEachDatabase(async (database, fresh) => {
  const runtimes = []
  for (const settled of [10_000, 1_000_000]) {
    const runtime = ManagedRuntime.make(storeAt(await fresh()))
    await runtime.runPromise(fill(settled))
    runtimes.push(runtime)
  }
  console.log(`\n${database}: with 10,000 settled records, with 1,000,000, and the ratio`)
  for (const [name, operation] of Object.entries(operations)) {
    const contenders = runtimes.map((runtime) => () => runtime.runPromise(effectLoop(CALLS, () => operation)))
    const [small = [], large = []] = await timeInRounds(contenders, ROUNDS)
    const each = (times: Array<number>) => `${(median(times) / CALLS).toFixed(2).padStart(6)} ms`
    const ratio = median(large.map((time, round) => time / small[round]!))
    console.log(`  ${name.padEnd(28)} ${each(small)} ${each(large)}  ${ratio.toFixed(2)}`)
  }
  for (const runtime of runtimes) await runtime.dispose()
})
