/** Durable writes a second, against the least that a claim and a result can cost: two commits to a plain table. */
import { Effect, Layer, ManagedRuntime, Schema } from "effect"
import { SqlClient } from "effect/sql"
import { Breaker, Tool } from "effect-triage"
import pg from "pg"
import { clientAt, storeAt } from "../test/fixtures/sqlClient.ts"
import { onEachDatabase, timeInRounds } from "./support/databases.ts"
import { effectLoop, median, promiseLoop } from "./support/measure.ts"

const WRITES = 256
const ROUNDS = 21
const PROFILED = 5000

const TABLE = "CREATE TABLE bare (id TEXT PRIMARY KEY, state TEXT NOT NULL, data TEXT NOT NULL)"
const CLAIM = "INSERT INTO bare VALUES ($1, 'InFlight', $2) ON CONFLICT (id) DO NOTHING"
const SETTLE = "UPDATE bare SET state = 'Applied', data = $2 WHERE id = $1 AND state = 'InFlight'"
const [PARAMS, RESULT] = ['{"orderId":"A-17","cents":4200}', '{"receipt":"R-1"}']

const refund = Tool.write({
  name: "refund",
  description: "Refund an order",
  parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
  success: Schema.Struct({ receipt: Schema.String }),
  key: ({ orderId }) => orderId,
  run: () => Effect.succeed({ receipt: "R-1" })
})

interface Writer {
  /** Makes this many writes, one after another. */
  readonly write: (count: number) => Promise<unknown>
  readonly close: () => unknown
}

const tool = (db: string): Writer => {
  const runtime = ManagedRuntime.make(Layer.merge(storeAt(db), Breaker.layer()))
  const call = () => refund.call({ orderId: crypto.randomUUID(), cents: 4200 })
  return { write: (count) => runtime.runPromise(effectLoop(count, call)), close: () => runtime.dispose() }
}

const effectClient = async (db: string): Promise<Writer> => {
  const runtime = ManagedRuntime.make(clientAt(db))
  const sql = await runtime.runPromise(SqlClient.SqlClient)
  await runtime.runPromise(
    sql.onDialectOrElse({ sqlite: () => sql`PRAGMA synchronous = FULL`, orElse: () => Effect.void })
  )
  await runtime.runPromise(sql.unsafe(TABLE))
  const commits = (id: string) =>
    Effect.andThen(
      sql`INSERT INTO bare VALUES (${id}, 'InFlight', ${PARAMS}) ON CONFLICT (id) DO NOTHING`,
      sql`UPDATE bare SET state = 'Applied', data = ${RESULT} WHERE id = ${id} AND state = 'InFlight'`
    )
  return {
    write: (count) => runtime.runPromise(effectLoop(count, () => commits(crypto.randomUUID()))),
    close: () => runtime.dispose()
  }
}

const sqliteDriver = async (path: string): Promise<Writer> => {
  const { DatabaseSync } = await import("node:sqlite")
  const db = new DatabaseSync(path)
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; ${TABLE}`)
  const [claim, settle] = [db.prepare(CLAIM), db.prepare(SETTLE)]
  const write = promiseLoop(async () => {
    const id = crypto.randomUUID()
    claim.run({ $1: id, $2: PARAMS })
    settle.run({ $1: id, $2: RESULT })
  })
  return { write, close: () => db.close() }
}

/** Its pool has ten connections by default, as Effect's has. */
const postgresDriver = async (connectionString: string): Promise<Writer> => {
  const pool = new pg.Pool({ connectionString })
  await pool.query(TABLE)
  const write = promiseLoop(async () => {
    const id = crypto.randomUUID()
    await pool.query({ name: "claim", text: CLAIM, values: [id, PARAMS] })
    await pool.query({ name: "settle", text: SETTLE, values: [id, RESULT] })
  })
  return { write, close: () => pool.end() }
}

/** Prints how much of a lone write's time is spent inside SQLite, by kind of statement, and how much outside it. */
const profile = async (name: string, { write }: Writer) => {
  const { StatementSync } = await import("node:sqlite")
  const { prototype } = StatementSync
  const originals = { all: Reflect.get(prototype, "all"), run: Reflect.get(prototype, "run") }
  const spent = new Map<string, number>()
  for (const [method, original] of Object.entries(originals)) {
    Reflect.set(prototype, method, function (this: typeof prototype, ...params: Array<never>) {
      const began = performance.now()
      const result = Reflect.apply(original, this, params)
      const [kind = ""] = this.sourceSQL.split(" ")
      spent.set(kind, (spent.get(kind) ?? 0) + performance.now() - began)
      return result
    })
  }
  const began = performance.now()
  await write(PROFILED)
  const inside = [...spent.values()].reduce((sum, time) => sum + time, 0)
  spent.set("outside SQLite", performance.now() - began - inside)
  Object.assign(prototype, originals)
  const parts = [...spent].map(([kind, time]) => `${kind} ${((1000 * time) / PROFILED).toFixed(0)}`)
  console.log(`  ${name.padEnd(44)} ${parts.join(", ")}`)
}

await onEachDatabase(async (database, fresh) => {
  const writers = Object.entries({
    "Tool.write": tool(await fresh()),
    "two bare commits, on Effect's SqlClient": await effectClient(await fresh()),
    "two bare commits, on the driver alone": await (database === "SQLite" ? sqliteDriver : postgresDriver)(
      await fresh()
    )
  })
  for (const atOnce of [1, 32]) {
    const round = (writer: Writer) => () =>
      Promise.all(Array.from({ length: atOnce }, () => writer.write(WRITES / atOnce)))
    const times = await timeInRounds(
      writers.map(([, writer]) => round(writer)),
      ROUNDS
    )
    console.log(`\n${database}, ${atOnce} at a time`)
    for (const [n, [name]] of writers.entries()) {
      const rate = (1000 * WRITES) / median(times[n]!)
      const share = median(times[n]!.map((time, place) => time / times[0]![place]!))
      const ours = n === 0 ? "" : `  ours is ${(100 * share).toFixed(0)}% of it`
      console.log(`  ${name.padEnd(44)} ${rate.toFixed(0).padStart(6)} a second${ours}`)
    }
  }
  if (database === "SQLite") {
    console.log("\nSQLite, 1 at a time: µs a write")
    for (const [name, writer] of writers) await profile(name, writer)
  }
  for (const [, { close }] of writers) await close()
})
