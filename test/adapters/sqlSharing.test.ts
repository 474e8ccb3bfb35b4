import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Layer, Schedule, Schema } from "effect"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import { Breaker, IdempotencyStore, Tool } from "effect-triage"
import { idOf, recordOf } from "../fixtures/records.ts"
import { refundTool } from "../fixtures/refund.ts"
import { clientAt, storeAt } from "../fixtures/sqlClient.ts"
import { countingRefund, statementsOf, storeTests } from "../fixtures/storeTests.ts"
import { describeOnBoth, describeOnPostgres, temporaryPaths } from "../support/postgresAndSqlite.ts"

const atOnce = { concurrency: "unbounded" } as const
const upTo = (count: number) => Array.from({ length: count }, (_, n) => n)

/** Runs `body` while a transaction of another client has run `statement` and is still open. It then rolls back. */
const whileLocked = <A, E, R>(db: string, statement: string, body: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const locked = yield* Deferred.make<void>()
    const holder = yield* SqlClient.SqlClient.use((other) =>
      other.withTransaction(Effect.all([other.unsafe(statement), Deferred.succeed(locked, undefined), Effect.never]))
    ).pipe(Effect.provide(clientAt(db), { local: true }), Effect.forkChild)
    yield* Effect.raceFirst(Deferred.await(locked), Fiber.join(holder))
    return yield* Effect.ensuring(body, Fiber.interrupt(holder))
  })

describeOnBoth("Changes at once", ({ dialect, fresh }) => {
  const test = storeTests(fresh)

  test("share their commits", function* () {
    // The bank answers all calls together. Otherwise the order of the database's replies would decide the count.
    const answers: Array<() => void> = []
    const pay = () =>
      new Promise<{ receipt: string }>((resolve) => {
        if (answers.push(() => resolve({ receipt: "R-1" })) === 100) for (const answer of answers) answer()
      })
    const refund = refundTool({ refund: pay, find: async () => undefined }, { verifies: false })
    const calls = Effect.forEach(upTo(100), (n) => refund.call({ orderId: `${n}`, cents: 1 }), atOnce)
    const isCommit = dialect === "pg" ? /^(WITH|INSERT|UPDATE) / : /^COMMIT$/
    const commits = (yield* statementsOf(calls)).filter(([text]) => isCommit.test(text))
    expect(answers).toHaveLength(100)
    // The claims take one commit in each lane, and so do the results. PostgreSQL has three lanes, and SQLite has one.
    expect(commits).toHaveLength(dialect === "pg" ? 6 : 2)
  })

  test("can each be read by another client as soon as it is acknowledged", function* (store, _sql, db) {
    const insertAndLook = (n: number) =>
      Effect.andThen(
        store.insert(recordOf(n)),
        SqlClient.SqlClient.use((other) => other`SELECT 1 FROM effect_triage_writes WHERE write_id = ${idOf(n)}`)
      )
    const seen = yield* Effect.provide(Effect.forEach(upTo(40), insertAndLook, atOnce), clientAt(db), { local: true })
    expect(seen.flat()).toHaveLength(40)
  })

  test("fail only the one that the database refuses", function* (store, sql) {
    yield* store.insert(recordOf(99, { version: "v17" }))
    yield* sql`CREATE UNIQUE INDEX one_each ON effect_triage_writes (version)`
    const insert = (n: number) => Effect.exit(store.insert(recordOf(n, { version: `v${n}` })))
    const exits = yield* Effect.forEach(upTo(40), insert, atOnce)
    expect(exits.map((exit) => Exit.isSuccess(exit) && exit.value)).toEqual(upTo(40).map((n) => n !== 17))
    expect(yield* store.list({ limit: 100 })).toHaveLength(40)
  })

  test("refuse the one that comes from inside a transaction, and no other", function* (store, sql) {
    const inside = Effect.flip(sql.withTransaction(store.insert(recordOf(2))))
    const results = yield* Effect.all([store.insert(recordOf(1)), inside, store.insert(recordOf(3))], atOnce)
    expect(results).toMatchObject([true, { code: "internal_error" }, true])
    expect(yield* store.read(idOf(2))).toBeUndefined()
  })

  test("leave out one whose caller gave up before it began", function* (store) {
    const given = yield* Effect.forkChild(store.insert(recordOf(1)), { startImmediately: true })
    yield* Effect.all([store.insert(recordOf(2)), Fiber.interrupt(given)], atOnce)
    expect(yield* store.list({ limit: 10 })).toEqual([recordOf(2)])
  })
})

describeOnPostgres("Changes at once", (server) => {
  const test = storeTests(() => server().createDatabase())

  test("are made while 20 of their neighbours' rows are locked, and those once they are free", function* (store, _, db) {
    yield* Effect.forEach(upTo(60), (n) => store.insert(recordOf(n)), atOnce)
    const lock = "SELECT 1 FROM effect_triage_writes WHERE claimed_at % 3 = 2 FOR UPDATE"
    const change = (n: number) =>
      Effect.forkChild(store.compareAndSet("v1", recordOf(n, { version: "v2" })), { startImmediately: true })
    const blocked = yield* whileLocked(
      db,
      lock,
      Effect.gen(function* () {
        const fibers = yield* Effect.forEach(upTo(60), change)
        expect(yield* Fiber.joinAll(fibers.filter((_fiber, n) => n % 3 !== 0))).toEqual(Array(40).fill(true))
        expect(yield* store.insert(recordOf(100))).toBe(true)
        return fibers.filter((fiber) => fiber.pollUnsafe() === undefined)
      })
    )
    expect(yield* Fiber.joinAll(blocked)).toEqual(Array(20).fill(true))
  })

  test("put the release of a claim after that claim, when its caller gave up in mid-commit", function* (store, sql, db) {
    const isWaiting = Effect.map(sql`SELECT 1 FROM pg_locks WHERE NOT granted`, (rows) => rows.length > 0)
    const fork = <A, E>(effect: Effect.Effect<A, E>) => Effect.forkChild(effect, { startImmediately: true })
    const released = recordOf(1, { version: "v2", state: { _tag: "NotApplied" } })
    // Only inserts wait for this lock, so a release that did not keep its place would overtake them.
    yield* sql.unsafe(`CREATE FUNCTION hold() RETURNS trigger SET lock_timeout = 0 LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END'`)
    yield* sql`CREATE TRIGGER hold BEFORE INSERT ON effect_triage_writes FOR EACH ROW EXECUTE FUNCTION hold()`
    const fibers = yield* whileLocked(
      db,
      "SELECT 1 FROM pg_advisory_xact_lock(1)",
      Effect.gen(function* () {
        const claim = yield* fork(store.insert(recordOf(1)))
        const neighbour = yield* fork(store.insert(recordOf(2)))
        yield* Effect.repeat(isWaiting, { until: (waiting) => waiting, schedule: Schedule.spaced(5) })
        yield* Fiber.interrupt(claim)
        const release = yield* fork(store.compareAndSet("v1", released))
        expect(yield* store.compareAndSet("v1", recordOf(3))).toBe(false)
        return [neighbour, release]
      })
    )
    expect(yield* Fiber.joinAll(fibers)).toEqual([true, true])
    expect(yield* store.read(idOf(1))).toEqual(released)
  })

  test("share their reads, and leave the session's settings as they were", function* (store, sql) {
    yield* Effect.forEach(upTo(50), (n) => store.insert(recordOf(n)), atOnce)
    const reads = yield* statementsOf(Effect.forEach(upTo(50), (n) => store.read(idOf(n)), atOnce))
    expect(reads.length).toBeLessThanOrEqual(3)
    const settings = yield* Effect.forEach(upTo(10), () => sql`SELECT current_setting('lock_timeout')`.values, atOnce)
    expect(new Set(settings.flat(2))).toEqual(new Set(["0"]))
  })
})

describe("SqlStore on SQLite", () => {
  const nextPath = temporaryPaths()
  const test = storeTests(async () => nextPath())

  // The lock's holder is in this process, so it can let go only if the event loop turns.
  test("waits for a lock with the event loop turning, and leaves the client's busy timeout", function* (store, sql, db) {
    const start = Effect.forkChild(Effect.forEach([1, 2], (n) => store.insert(recordOf(n)), atOnce))
    const waiting = yield* whileLocked(db, "SELECT 1", Effect.tap(start, Effect.sleep(50)))
    expect(yield* Fiber.join(waiting)).toEqual([true, true])
    expect(yield* sql`PRAGMA busy_timeout`.values).toEqual([[5000]])
  })

  test("replays a write while the file is locked", function* (_store, _sql, db) {
    const { refund } = countingRefund()
    const call = refund.call({ orderId: "A-17", cents: 1 })
    expect(yield* call).toEqual(yield* whileLocked(db, "SELECT 1", call))
  })

  it.effect("makes writes that are under way as TestClock jumps ahead", () =>
    Effect.gen(function* () {
      const slow = Tool.write({
        name: "refund",
        description: "Refund an order",
        parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
        success: Schema.Int,
        key: ({ orderId }) => orderId,
        run: ({ cents }) => Effect.delay(Effect.succeed(cents), "1 second")
      })
      const call = yield* Effect.forkChild(
        Effect.forEach([1, 2, 3], (cents) => slow.call({ orderId: `${cents}`, cents }))
      )
      yield* TestClock.adjust("1 hour")
      expect(yield* Fiber.join(call)).toEqual([1, 2, 3])
      expect(yield* IdempotencyStore.IdempotencyStore.use((store) => store.list({ limit: 1 }))).toEqual([])
    }).pipe(Effect.provide(Layer.merge(storeAt(":memory:"), Breaker.layer())))
  )
})
