import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Logger, Schedule, Schema } from "effect"
import { SqlClient } from "effect/sql"
import { Approvals, Breaker, Confirmations, PermanentError, Tool, TransientError, Verdict, Writes } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { FakeRemote } from "effect-triage/testing"
import { cli } from "../cli/support.ts"
import { anHourLater } from "../crash/support.ts"
import { createCredits, creditsGiven } from "../fixtures/credit.ts"
import { clientAt, storeAt } from "../fixtures/sqlClient.ts"
import { storeTests } from "../fixtures/storeTests.ts"
import { PASSWORD, query } from "../support/postgres.ts"
import { describeOnBoth, describeOnPostgres } from "../support/postgresAndSqlite.ts"
import { refundBasics } from "../support/writes.ts"
import { endOf, goodwill, signed, used } from "./support.ts"

const creditWith = (after: (orderId: string) => Effect.Effect<unknown, PermanentError> = () => Effect.void) => {
  const tool = SqlStore.write({
    ...refundBasics,
    name: "credit",
    success: Schema.Void,
    spendingLimits: [goodwill],
    run: ({ orderId, cents }, { sql }) =>
      Effect.asVoid(Effect.andThen(sql`INSERT INTO credits VALUES (${orderId}, ${cents})`, after(orderId)))
  })
  return (orderId: string, cents = 100) => endOf(tool.call({ orderId, cents }))
}

const refundTo = (
  remote: FakeRemote.FakeRemote,
  spendingLimits: ReadonlyArray<Tool.SpendingLimit<{ orderId: string; cents: number }, "refuse">> = [goodwill]
) => {
  const tool = Tool.write({ ...refundBasics, spendingLimits, run: remote.send })
  return (orderId: string, cents = 100) => endOf(tool.call({ orderId, cents }))
}

const rowCounts = SqlClient.SqlClient.use((sql) =>
  Effect.forEach(["charges", "totals"], (table) =>
    Effect.map(sql`SELECT 1 FROM ${sql.literal(`effect_triage_writes_${table}`)}`.values, ({ length }) => length)
  )
)

const atOnce = { concurrency: "unbounded" } as const

const on = (db: string) => Effect.provide(Layer.mergeAll(storeAt(db), Breaker.layer(), Logger.layer([])))

describeOnBoth("limits and freezes", ({ fresh }) => {
  const test = storeTests(fresh)

  test("share one total between SqlStore.write and Tool.write, which race to exactly its max", function* () {
    yield* createCredits
    const remote = FakeRemote.make()
    const [credit, refund] = [creditWith(), refundTo(remote)]
    const calls = Array.from({ length: 40 }, (_, n) => (n % 2 ? credit : refund)(`${n}`, 10))
    const ends = yield* Effect.all(calls, atOnce)
    expect(ends.filter((end) => end !== "ok")).toEqual(Array(10).fill("limit_exceeded"))
    expect([(yield* creditsGiven).length + (yield* remote.count), yield* used]).toEqual([30, [300]])
  })

  test("charge nothing for a SqlStore.write that is rolled back, and do not run one that is over or frozen", function* () {
    yield* createCredits
    const ran: Array<string> = []
    const refusal = new PermanentError({ code: "business_reject", message: "No." })
    const credit = creditWith((id) => (ran.push(id), id === "bad" ? Effect.fail(refusal) : Effect.void))
    const ends = [yield* credit("bad", 300), yield* credit("A", 250), yield* credit("B"), yield* credit("A", 250)]
    expect(ends).toEqual(["business_reject", "ok", "limit_exceeded", "ok"])
    yield* Writes.freeze({ tool: "credit" }, signed)
    expect([yield* credit("C", 1), yield* credit("A", 250)]).toEqual(["frozen", "ok"])
    expect([ran, yield* used]).toEqual([["bad", "A"], [250]])
  })

  test("ask about a SqlStore.write that is over its limit, and run it only under the grant", function* (_store, _sql, db) {
    let runs = 0
    const credit = SqlStore.write({
      ...refundBasics,
      success: Schema.Int,
      spendingLimits: [{ ...goodwill, whenOver: "ask" }],
      run: () => Effect.sync(() => ++runs)
    })
    const give = endOf(credit.call({ orderId: "A", cents: 400 }))
    const program = Effect.gen(function* () {
      expect([yield* give, runs]).toEqual(["approval_required", 0])
      yield* Approvals.grant((yield* Approvals.pending())[0]!.approvalId, signed)
      expect([yield* give, yield* give, runs, yield* used]).toEqual(["ok", "ok", 1, [400]])
    })
    yield* Effect.provide(program, Layer.provide(SqlStore.layerApprovals(), clientAt(db)))
  })

  test("stop the retry of a SqlStore.write, whose process has not read the freezes since they changed", function* () {
    let runs = 0
    const failed = yield* Deferred.make<void>()
    const busy = new TransientError({ code: "server_error", message: "Busy." })
    const frozen = yield* Deferred.make<void>()
    const credit = SqlStore.write({
      ...refundBasics,
      // The retry waits until the freeze is stored.
      retry: {
        schedule: Schedule.addDelay(Schedule.recurs(3), () =>
          Effect.as(Effect.andThen(Deferred.succeed(failed, undefined), Deferred.await(frozen)), 0)
        )
      },
      run: () => (runs++, Effect.fail(busy))
    })
    const calling = yield* Effect.forkChild(endOf(credit.call({ orderId: "A", cents: 1 })))
    yield* Effect.all([Deferred.await(failed), Writes.freeze({}, signed), Deferred.succeed(frozen, undefined)])
    expect([yield* Fiber.join(calling), runs]).toEqual(["frozen", 1])
  })

  test("follow a record from which an earlier release has erased every newer field", function* (store) {
    yield* refundTo(FakeRemote.make({ sends: ["fail"] }))("A")
    const [record] = yield* store.list({ limit: 1 })
    const { writeId, version, scope, tool, key, paramsHash, idempotencyKey, generation, claim } = record!
    const { claimedAt, updatedAt, state, audit } = record!
    const ids = { writeId, scope, tool, key, paramsHash, idempotencyKey, generation, claim }
    yield* store.compareAndSet(version, { ...ids, claimedAt, updatedAt, state, audit, version: crypto.randomUUID() })
    expect(yield* used).toEqual([100])
    yield* Confirmations.resolve((yield* Confirmations.pending())[0]!, Verdict.notApplied, signed)
    expect(yield* used).toEqual([])
  })

  test("delete charges and totals that no window reaches, by a prune or by later claims", function* (store, _sql, db) {
    const pay = refundTo(FakeRemote.make(), [{ name: "each", max: 1, window: 1000, by: ({ orderId }) => orderId }])
    const twoHoursLater = <A, E, R>(self: Effect.Effect<A, E, R>) => anHourLater(anHourLater(self))
    yield* Effect.forEach(["A", "B", "C"], (id) => pay(id))
    yield* store.prune(Infinity)
    expect(yield* rowCounts).toEqual([3, 3])
    yield* twoHoursLater(on(db)(pay("D")))
    expect(yield* rowCounts).toEqual([1, 1])
    yield* twoHoursLater(twoHoursLater(store.prune(0)))
    expect(yield* rowCounts).toEqual([0, 0])
  })

  test("stop every write while the row of a freeze is damaged", function* (_store, sql) {
    yield* Writes.freeze({ tool: "other" }, signed)
    yield* sql`UPDATE effect_triage_writes_freezes SET record = '{'`
    expect(yield* refundTo(FakeRemote.make())("A")).toBe("frozen")
  })
})

describeOnPostgres("limits and freezes", (server) => {
  const test = storeTests(() => server().createDatabase())

  test("let other writes pass a slow transaction, which is rolled back if they take its room", function* () {
    yield* createCredits
    const [begun, mayEnd] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
    const slow = yield* Effect.forkChild(
      creditWith(() => Effect.andThen(Deferred.succeed(begun, undefined), Deferred.await(mayEnd)))("slow")
    )
    yield* Deferred.await(begun)
    expect([yield* refundTo(FakeRemote.make())("A", 150), yield* creditWith()("B")]).toEqual(["ok", "ok"])
    yield* Deferred.succeed(mayEnd, undefined)
    expect([yield* Fiber.join(slow), yield* creditsGiven, yield* used]).toEqual(["limit_exceeded", [["B", 100]], [250]])
  })

  it("reach the max exactly where the default isolation is serializable, whatever the order of a tool's limits", async () => {
    const db = await server().createDatabase()
    await query(db, `ALTER DATABASE ${new URL(db).pathname.slice(1)} SET default_transaction_isolation = serializable`)
    const limits = [goodwill, { ...goodwill, name: "other", max: 1000 }]
    const race = Effect.gen(function* () {
      const remote = FakeRemote.make()
      const payers = [refundTo(remote, limits), refundTo(remote, limits.toReversed())]
      const calls = (n: number) =>
        Effect.all(
          Array.from({ length: 50 }, (_, m) => payers[n % 2]!(`${n}-${m}`, 2)),
          { concurrency: 5 }
        )
      const ends = yield* Effect.forEach([0, 1, 2, 3], (n) => on(db)(calls(n)), atOnce)
      expect([new Set(ends.flat()), yield* remote.count]).toEqual([new Set(["ok", "limit_exceeded"]), 150])
    })
    await Effect.runPromise(race)
  })

  it("name migrate to a role that cannot make their tables, and work after it with no right to delete", async () => {
    const db = await server().createDatabase()
    await Effect.runPromise(on(db)(Effect.void))
    await query(
      db,
      `DROP TABLE effect_triage_writes_totals, effect_triage_writes_charges, effect_triage_writes_freezes;
      CREATE ROLE app LOGIN PASSWORD '${PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
      GRANT SELECT, INSERT, UPDATE ON effect_triage_writes TO app; GRANT SELECT ON effect_triage_writes_format TO app`
    )
    const asApp = Effect.gen(function* () {
      const remote = FakeRemote.make({ sends: ["none", "reject"] })
      const limited = Tool.write({ ...refundBasics, spendingLimits: [{ ...goodwill, window: 1000 }], run: remote.send })
      const pay = (orderId: string) => limited.call({ orderId, cents: 300 })
      expect(yield* refundTo(remote, [])("plain")).toBe("ok")
      expect((yield* Effect.flip(pay("A"))).message).toContain("effect-triage migrate")
      expect((yield* Effect.flip(Writes.freeze({}, signed))).message).toContain("effect-triage migrate")
      expect(yield* Effect.promise(() => cli(["migrate", "--db", db]))).toMatchObject({ code: 0 })
      expect([yield* endOf(pay("A")), yield* endOf(pay("B"))]).toEqual(["business_reject", "ok"])
      expect(yield* anHourLater(anHourLater(on(db.replace("triage:", "app:"))(endOf(pay("C")))))).toBe("ok")
      yield* Writes.freeze({}, signed)
      expect(yield* endOf(pay("D"))).toBe("frozen")
    })
    await Effect.runPromise(on(db.replace("triage:", "app:"))(asApp))
  })

  it("let a role that was granted only the table of writes see a freeze", async () => {
    const db = await server().createDatabase()
    await Effect.runPromise(on(db)(Effect.void))
    await query(
      db,
      `CREATE ROLE late LOGIN PASSWORD '${PASSWORD}';
      GRANT SELECT, INSERT, UPDATE ON effect_triage_writes TO late; GRANT SELECT ON effect_triage_writes_format TO late`
    )
    const asLate = Effect.gen(function* () {
      const pay = refundTo(FakeRemote.make(), [])
      expect(yield* pay("A")).toBe("ok")
      yield* Effect.promise(() => cli(["freeze", "--db", db]))
      expect(yield* pay("B")).toBe("frozen")
    })
    await Effect.runPromise(on(db.replace("triage:", "late:"))(asLate))
  })
})
