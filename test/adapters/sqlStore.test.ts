import { Effect, Layer, Result, String as Text, Tracer } from "effect"
import { Reactivity } from "effect/reactivity"
import { SqlClient, Statement } from "effect/sql"
import { TestClock } from "effect/testing"
import { IdempotencyStore, Tool } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { expect, it } from "vitest"
import { idOf, recordOf } from "../fixtures/records.ts"
import { clientAt, storeAt } from "../fixtures/sqlClient.ts"
import { countingRefund, order, statementsOf, storeTests } from "../fixtures/storeTests.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"

const Store = IdempotencyStore.IdempotencyStore

const unusable = (text: string) => ({
  _tag: "PermanentError",
  code: "internal_error",
  applied: "no",
  message: expect.stringContaining(text)
})

describeOnBoth("SqlStore", ({ dialect, fresh }) => {
  const test = storeTests(fresh)

  const anotherStart = (db: string, options?: SqlStore.Options) =>
    Effect.provide(Store, Layer.provide(SqlStore.layer(options), clientAt(db)), { local: true })

  const fill = (sql: SqlClient.SqlClient, state: string, count: number) =>
    sql.unsafe(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
      INSERT INTO effect_triage_writes SELECT '${state}' || i, 'v', '${state}', 1800000000000 + i, i, '' FROM n`)

  test("makes a write in two statements, and replays it after a restart", function* (_store, _sql, db) {
    const { sent, refund } = countingRefund()
    const another = countingRefund().refund.call({ ...order, orderId: "another" })
    // The clock stands still, so that a slow machine does not make the second write read the freezes again.
    const both = Effect.all([statementsOf(refund.call(order)), statementsOf(another)])
    const [statements, next] = yield* Effect.provide(both, TestClock.layer())
    // A store's first write also finds out that the table of freezes exists, and reads it.
    expect(statements.map(([text]) => text.split(" ")[0])).toEqual(["SELECT", "SELECT", "INSERT", "UPDATE"])
    expect(statements[1]?.[0]).toContain("effect_triage_writes_freezes")
    expect(next.map(([text]) => text.split(" ")[0])).toEqual(["INSERT", "UPDATE"])
    expect(yield* Effect.provide(refund.call(order), storeAt(db), { local: true })).toEqual({ receipt: "R-1" })
    expect(sent).toHaveLength(1)
  })

  test("treats quotes, NUL and 10 kB of text in a scope, key or parameter as data", function* () {
    const { sent, refund } = countingRefund()
    const long = "x".repeat(10_240)
    const texts = ["'); DROP TABLE effect_triage_writes; -- \" $1 ?", "a", "a\0", "a\0b", `${long}1`, `${long}2`]
    const calls = texts.flatMap((text) => [
      refund.call({ orderId: text, cents: 1 }),
      Tool.withScope(refund.call(order), text)
    ])
    const receipts = yield* Effect.all(calls)
    expect(yield* Effect.all(calls)).toEqual(receipts)
    expect(sent).toEqual(texts.flatMap((orderId) => [{ orderId, cents: 1 }, order]))
  })

  test("adds no spans to a write", function* () {
    const spans: Array<string> = []
    const tracer = Tracer.make({ span: (options) => (spans.push(options.name), new Tracer.NativeSpan(options)) })
    yield* Effect.withTracer(countingRefund().refund.call(order), tracer)
    expect(spans).toEqual([expect.stringContaining("refund")])
  })

  test("refuses a write inside a transaction of its own client, and sends nothing", function* (_store, sql) {
    const { sent, refund } = countingRefund()
    expect(yield* Effect.flip(sql.withTransaction(refund.call(order)))).toMatchObject(unusable("its own client"))
    expect(sent).toEqual([])
    expect(yield* refund.call(order)).toEqual({ receipt: "R-1" })
  })

  test("refuses to start inside a transaction of its own client", function* (_store, sql) {
    const start = sql.withTransaction(Effect.provide(Store, SqlStore.layer({ table: "other" })))
    expect(yield* Effect.flip(start)).toMatchObject(unusable("its own client"))
  })

  test("keeps a write when a transaction of another client rolls back", function* () {
    const { sent, refund } = countingRefund()
    const rolledBack = SqlClient.SqlClient.use((app) =>
      app.withTransaction(Effect.andThen(refund.call(order), Effect.fail("undo")))
    )
    expect(yield* Effect.flip(Effect.provide(rolledBack, clientAt(yield* Effect.promise(fresh))))).toBe("undo")
    yield* refund.call(order)
    expect(sent).toHaveLength(1)
  })

  test("refuses a table from a newer release", function* (_store, sql, db) {
    yield* sql`INSERT INTO effect_triage_writes_format (version) VALUES (2)`
    expect(yield* Effect.flip(anotherStart(db))).toMatchObject(unusable("format 2, from a newer release"))
  })

  test("does not start afresh when its table has been dropped", function* (store, sql, db) {
    yield* sql`DROP TABLE effect_triage_writes`
    expect(yield* Effect.flip(anotherStart(db))).toMatchObject(unusable("effect_triage_writes"))
    expect(yield* Effect.flip(store.insert(recordOf(1)))).toMatchObject(unusable("effect_triage_writes"))
  })

  test("leaves alone a table of the same name that is not its own", function* (_store, sql, db) {
    yield* sql`CREATE TABLE payments (id INTEGER)`
    expect(yield* Effect.flip(anotherStart(db, { table: "payments" }))).toMatchObject(unusable("already exists"))
    expect(Result.isFailure(yield* Effect.result(sql`SELECT * FROM payments_format`))).toBe(true)
  })

  test("keeps stores with different tables apart, whatever their names", function* (store) {
    yield* store.insert(recordOf(1))
    for (const table of ["order", "x".repeat(48)]) {
      const other = yield* Effect.provide(Store, SqlStore.layer({ table }))
      expect(yield* other.insert(recordOf(1))).toBe(true)
    }
  })

  test("quotes neither statement nor row when the database refuses a change", function* (store, sql) {
    yield* store.insert(recordOf(1, { version: "private" }))
    yield* sql`CREATE UNIQUE INDEX one_each ON effect_triage_writes (version)`
    const error = yield* Effect.flip(store.insert(recordOf(2, { version: "private" })))
    expect(error).toMatchObject(unusable("refused"))
    expect(error.cause).toBeUndefined()
    expect(error.message).not.toMatch(/private|INSERT/)
  })

  test("prunes in batches", function* (store, sql) {
    yield* fill(sql, "Applied", 2600)
    const counted = Effect.map(store.prune(2500.5), (pruned) => expect(pruned).toBe(2500))
    // The last looks among the records that are yet to be announced.
    expect((yield* statementsOf(counted)).filter(([text]) => text.startsWith("DELETE"))).toHaveLength(4)
    expect(yield* store.prune(NaN)).toBe(0)
    expect(yield* store.prune(Infinity)).toBe(100)
  })

  test("lists and prunes through its indexes, without sorting", function* (store, sql) {
    yield* Effect.all([fill(sql, "Applied", 20_000), fill(sql, "Unknown", 2000)])
    yield* sql`ANALYZE`
    const planOf = Effect.fnUntraced(function* (operation: Effect.Effect<unknown, unknown>, sortsTies = false) {
      const [text, params] = (yield* statementsOf(Effect.ignore(operation)))[0]!
      const plan = yield* sql.unsafe(`EXPLAIN ${dialect === "pg" ? "" : "QUERY PLAN"} ${text}`, params).values
      expect(plan.join("\n")).not.toMatch(/Seq Scan|SCAN \w+$/m)
      if (!sortsTies) expect(plan.join("\n")).not.toMatch(/Sort|TEMP B-TREE/)
      return plan.join("\n")
    })
    expect(yield* planOf(store.list({ limit: 100 }))).toContain("effect_triage_writes_unsettled")
    expect(yield* planOf(store.list({ limit: 100, after: { claimedAt: 1_800_000_000_500, writeId: "a" } }))).toMatch(
      /effect_triage_writes_unsettled.*(?:\n.*Index Cond)?.*claimed_at/
    )
    expect(yield* planOf(store.remembersSince!())).toContain("effect_triage_writes_settled")
    expect(yield* planOf(store.listUnannounced!({ limit: 100 }), true)).toMatch(/_settled.*(?:\n.*)?updated_at/)
    expect(yield* planOf(store.prune(2000))).toContain("effect_triage_writes_settled")
  })

  it.each([
    ["camelCase", { transformResultNames: Text.snakeToCamel, transformQueryNames: Text.camelToSnake }],
    ["upper case", { transformResultNames: Text.toUpperCase, transformQueryNames: Text.toUpperCase }]
  ])("works on a client with %s names and safe integers", async (_, transforms) => {
    const db = await fresh()
    const settled = recordOf(1, { version: "v2", state: { _tag: "Applied", result: '{"snake_case":1,"camelCase":2}' } })
    const use = Effect.gen(function* () {
      const store = yield* Store
      yield* store.insert(recordOf(1))
      const listed = yield* store.list({ limit: 5 })
      return [listed, yield* store.compareAndSet("v1", settled), yield* store.read(idOf(1)), yield* store.prune(2e12)]
    })
    for (const layer of [storeAt(db, transforms), storeAt(db, transforms), storeAt(db)]) {
      const results = use.pipe(Effect.provide(layer), Effect.provideService(SqlClient.SafeIntegers, true))
      expect(await Effect.runPromise(results)).toEqual([[recordOf(1)], true, settled, 1])
    }
  })
})

it.each(["", "Writes", "a.b", 'a"; --', "1st", "x".repeat(49)])(
  "SqlStore.layer throws for the table name %j",
  (table) => {
    expect(() => SqlStore.layer({ table })).toThrow(/^SqlStore.layer: table must be 1 to 48/)
  }
)

it("SqlStore refuses another dialect before it runs anything", async () => {
  const compiler = Object.assign(Statement.makeCompilerSqlite(), { dialect: "mysql" })
  const client = SqlClient.make({ driver: "mysql2", compiler, acquirer: Effect.die("connected"), spanAttributes: [] })
  const layer = SqlStore.layer().pipe(
    Layer.provide(Layer.effect(SqlClient.SqlClient, client)),
    Layer.provide(Reactivity.layer)
  )
  expect(await Effect.runPromise(Effect.flip(Effect.provide(Store, layer)))).toMatchObject(
    unusable("SQLite and PostgreSQL, but this SqlClient speaks mysql")
  )
})
