/** Trials of a SQL store under load. Each takes an empty database and counts outcomes, for a test or a benchmark. */
import { fork } from "node:child_process"
import { once } from "node:events"
import { Effect, Layer, Logger } from "effect"
import { SqlClient } from "effect/sql"
import { Breaker } from "effect-triage"
import type { ToolError } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { SqliteClient } from "../../examples/support/sqlite.ts"
import { startRelay } from "../fixtures/relay.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { bundled } from "../support/bundle.ts"
import { payTool } from "./payTool.ts"

const servicesAt = (db: string) => Layer.mergeAll(storeAt(db), Breaker.layer(), Logger.layer([]))

const outcomeOf = <R>(call: Effect.Effect<unknown, ToolError.ToolError, R>) =>
  Effect.match(call, { onSuccess: () => "ok", onFailure: ({ code }): string => code })

export const tally = (outcomes: ReadonlyArray<string>): Record<string, number> => {
  const counts: Record<string, number> = {}
  for (const outcome of outcomes) counts[outcome] = (counts[outcome] ?? 0) + 1
  return counts
}

const rowsByState = SqlClient.SqlClient.use((sql) =>
  Effect.map(sql`SELECT state FROM effect_triage_writes`.values, (rows) => tally(rows.map(String)))
)

/** Counts the turns of the event loop in which timers ran, and the longest time between two. */
const watchLoop = Effect.gen(function* () {
  const loop = { turns: 0, longestStallMs: 0 }
  let last = performance.now()
  const tick = () => {
    loop.turns++
    loop.longestStallMs = Math.max(loop.longestStallMs, Math.round(performance.now() - last))
    last = performance.now()
  }
  const timer = setInterval(tick, 1)
  yield* Effect.addFinalizer(() => Effect.sync(() => clearInterval(timer)))
  return loop
})

const startChild = Effect.fnUntraced(function* (...args: Array<string>) {
  const program = yield* Effect.promise(() => bundled(new URL("child.ts", import.meta.url)))
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => fork(program, args, { execArgv: ["--no-warnings"] })),
    (started) => Effect.sync(() => started.kill("SIGKILL"))
  )
  const closed = once(child, "close")
  yield* Effect.promise(() => Promise.race([once(child, "message"), closed]))
  return { stop: Effect.promise(() => (child.kill("SIGTERM"), closed)) }
})

/** The bank answers at once, so nothing but the library lets the event loop turn. */
export const burst = Effect.fnUntraced(function* (db: string, writes: number, roundTripMs = 0) {
  const relay = roundTripMs > 0 ? yield* startRelay(db) : undefined
  const services = yield* Layer.build(servicesAt(relay?.url ?? db))
  if (relay) relay.wire.delay = roundTripMs
  const loop = yield* watchLoop
  const payments: Array<string> = []
  const paidInTurn: Array<string> = []
  const pay = payTool((id) => Effect.sync(() => (payments.push(id), paidInTurn.push(`${loop.turns}`))))
  const ids = Array.from({ length: writes }, (_, n) => `${n}`)
  const calls = Effect.forEach(ids, (id) => outcomeOf(pay.call({ id })), { concurrency: "unbounded" })
  return {
    outcomes: tally(yield* Effect.provideContext(calls, services)),
    payments: payments.length,
    rows: yield* Effect.provideContext(rowsByState, services),
    mostPaidInOneTurn: Math.max(...Object.values(tally(paidInTurn))),
    longestStallMs: loop.longestStallMs
  }
}, Effect.scoped)

/** The client would wait an hour for the lock, so only the deadline can end the call. */
export const lockedByAnother = Effect.fnUntraced(function* (filename: string, deadline: number) {
  const store = Layer.provideMerge(SqlStore.layer(), SqliteClient.layer({ filename, busyTimeout: "1 hour" }))
  const provided = Effect.provideContext(yield* Layer.build(Layer.mergeAll(store, Breaker.layer(), Logger.layer([]))))
  const holder = yield* startChild("lock", filename)
  const loop = yield* watchLoop
  let payments = 0
  const call = (limit?: number) =>
    provided(outcomeOf(payTool(() => Effect.sync(() => ++payments), limit).call({ id: "a" })))
  const began = performance.now()
  const whileLocked = { outcome: yield* call(deadline), ms: Math.round(performance.now() - began), payments, ...loop }
  yield* holder.stop
  return { whileLocked, afterwards: yield* call(), payments }
}, Effect.scoped)

export const sigterm = Effect.fnUntraced(function* (db: string, writes: number, how: "drain" | "dispose") {
  const [exitCode] = yield* (yield* startChild(how, db, `${writes}`)).stop
  return { exitCode, rows: yield* Effect.provide(rowsByState, storeAt(db)) }
}, Effect.scoped)

export const largeResult = (db: string, length: number) =>
  Effect.gen(function* () {
    let payments = 0
    const call = payTool(() => Effect.sync(() => (payments++, "x".repeat(length)))).call({ id: "a" })
    const first = (yield* call).length
    const replay = yield* Effect.match(call, { onSuccess: (text) => text.length, onFailure: ({ message }) => message })
    return { first, replay, payments }
  }).pipe(Effect.provide(servicesAt(db)))
