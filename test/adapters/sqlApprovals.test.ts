import { Effect, Layer, Logger } from "effect"
import { SqlClient, Statement } from "effect/sql"
import { Approvals } from "effect-triage"
import { SqlStore } from "effect-triage/sql"
import { expect, it } from "vitest"
import { migrateAll } from "../../src/adapters/sql/setup.ts"
import { open, openDatabase } from "../../src/cli/open.ts"
import type { ApprovalRecord } from "../../src/writes/approvals/request.ts"
import { ask } from "../../src/writes/approvals/transitions.ts"
import type { ApprovalStore } from "../../src/writes/approvals/service.ts"
import { deskOf } from "../../src/writes/approvals/service.ts"
import { idOf } from "../fixtures/records.ts"
import { clientAt, storeAt } from "../fixtures/sqlClient.ts"
import { PASSWORD, query } from "../support/postgres.ts"
import { describeOnBoth, describeOnPostgres } from "../support/postgresAndSqlite.ts"

const TABLE = "effect_triage_writes"
const NOW = Date.now()
const HOUR = 3_600_000

const requestOf = (n: number, scope = "", expiresAfter = HOUR) => {
  const intent = { writeId: idOf(n), scope, tool: "refund", key: `${n}`, occurrence: 1, params: "{}", paramsHash: "h" }
  const asking = { intent, reopenings: 0, reason: "Over $100", labels: {}, expiresAfter }
  return ask(undefined, asking, { now: NOW + n, version: crypto.randomUUID() })!
}

const on = <A>(
  db: string,
  body: (store: ApprovalStore) => Effect.gen.Return<A, unknown, Approvals.Approvals | SqlClient.SqlClient>,
  options?: SqlStore.ApprovalOptions
) =>
  Approvals.Approvals.use((service) => Effect.gen(() => body(deskOf(service).store))).pipe(
    Effect.provide(Layer.provideMerge(SqlStore.layerApprovals(options), clientAt(db))),
    Effect.provide(Logger.layer([])),
    Effect.runPromise
  )

const keysOf = (page?: Approvals.Page) => Effect.map(Approvals.pending(page), (all) => all.map(({ key }) => key))

const hasApprovals = (db: string) =>
  Effect.runPromise(open(db, TABLE, () => Effect.map(Effect.serviceOption(Approvals.Approvals), ({ _tag }) => _tag)))

describeOnBoth("SqlStore.layerApprovals", ({ fresh }) => {
  it("keeps a request across a restart, and lets one of many racing decisions win", async () => {
    const db = await fresh()
    const request = requestOf(1)
    await on(db, function* (store) {
      expect([yield* store.insert(request), yield* store.insert(request)]).toEqual([true, false])
    })
    const decide = (n: number) =>
      on(db, function* () {
        return yield* Effect.isSuccess(Approvals.grant(request.current.approvalId, { by: `finance-${n}` }))
      })
    expect((await Promise.all([1, 2, 3, 4].map(decide))).filter(Boolean)).toHaveLength(1)
  })

  it("lists and counts only open requests, by page and by any scope", async () =>
    on(
      await fresh(),
      function* (store) {
        const odd = `'\0漢${"x".repeat(10_000)}`
        const requests = [requestOf(3, odd), requestOf(1, odd), requestOf(2), requestOf(4), requestOf(5, "", -HOUR)]
        yield* Effect.forEach(requests, store.insert)
        yield* Approvals.deny(requests[3]!.current.approvalId, { by: "finance" })
        expect(yield* keysOf()).toEqual(["1", "2", "3"])
        expect(yield* keysOf({ scope: odd })).toEqual(["1", "3"])
        expect(yield* keysOf({ limit: 1, after: { requestedAt: NOW + 1, writeId: idOf(1) } })).toEqual(["2"])
        expect([yield* store.hasOpen(3, NOW), yield* store.hasOpen(4, NOW)]).toEqual([true, false])
        expect(yield* store.prune(NOW + HOUR + 2)).toBe(2)
        expect(yield* Effect.flip(Approvals.grant("\0", { by: "finance" }))).toMatchObject({ code: "not_found" })
      },
      { table: "x".repeat(48) }
    ))

  it("reaches maxOpen exactly, when another process opens the requests in new rows or in old ones", async () => {
    const db = await fresh()
    const again = (record: ApprovalRecord) => ({
      ...record,
      version: crypto.randomUUID(),
      earlier: [{ ...record.current, state: "withdrawn" as const }]
    })
    const closed = { ...requestOf(1), current: { ...requestOf(1).current, state: "withdrawn" as const } }
    const elsewhere = (change: (store: ApprovalStore) => Effect.Effect<boolean, unknown>) =>
      Effect.promise(() =>
        on(db, function* (store) {
          expect(yield* change(store)).toBe(true)
        })
      )
    await on(db, function* (store) {
      yield* Effect.forEach([closed, requestOf(2)], store.insert)
      expect([yield* store.hasOpen(2, NOW), yield* store.hasOpen(2, NOW)]).toEqual([false, false])
      yield* elsewhere((other) => other.compareAndSet(closed.version, again(requestOf(1))))
      expect([yield* store.hasOpen(2, NOW), yield* store.hasOpen(3, NOW)]).toEqual([true, false])
      yield* elsewhere((other) => other.insert(requestOf(3)))
      expect([yield* store.hasOpen(3, NOW), yield* store.hasOpen(3, NOW + 2 * HOUR)]).toEqual([true, false])
    })
  })

  it("counts the open requests once while maxOpen is far off", async () =>
    on(await fresh(), function* (store) {
      const statements: Array<string> = []
      const noting = Effect.provideService(Statement.CurrentTransformer, (statement) =>
        Effect.sync(() => (statements.push(statement.compile()[0]), statement))
      )
      for (let n = 1; n <= 20; n++)
        yield* Effect.andThen(noting(store.hasOpen(100_000, NOW)), store.insert(requestOf(n)))
      expect([statements.length, statements.filter((text) => text.includes("'open'")).length]).toEqual([20, 1])
    }))

  it("fails on a damaged request, and still lists a full page of the others", async () =>
    on(await fresh(), function* (store) {
      const sql = yield* SqlClient.SqlClient
      yield* Effect.forEach([1, 2, 3, 4], (n) => store.insert(requestOf(n)))
      yield* sql`UPDATE effect_triage_writes_approvals SET record = '{' WHERE write_id = ${idOf(2)}`
      expect(yield* keysOf({ limit: 2 })).toEqual(["1", "3"])
      expect((yield* Effect.flip(store.read(idOf(2)))).message).toContain("damaged")
    }))

  it("is opened by the command line only once it is migrated, which leaves the writes in format 1", async () => {
    const db = await fresh()
    await Effect.runPromise(Effect.provide(Effect.void, storeAt(db)))
    expect(await hasApprovals(db)).toBe("None")
    expect((await Effect.runPromise(openDatabase(db, TABLE, migrateAll))).tables).toEqual([
      { table: TABLE, from: 1, to: 1 },
      { table: `${TABLE}_approvals`, from: 0, to: 1 }
    ])
    expect(await hasApprovals(db)).toBe("Some")
  })
})

describeOnPostgres("A role that owns nothing", (server) => {
  const withRole = async (role: string) => {
    const db = await server().createDatabase()
    await query(db, `CREATE ROLE ${role} LOGIN PASSWORD '${PASSWORD}'`)
    return [db, db.replace("triage:", `${role}:`)] as const
  }

  it("uses the command line without a right to approvals, and starts them once it has one", async () => {
    const [db, asApp] = await withRole("app")
    await Effect.runPromise(openDatabase(db, TABLE, migrateAll))
    await query(db, `GRANT SELECT ON ${TABLE}_format, ${TABLE} TO app`)
    expect(await hasApprovals(asApp)).toBe("Some")
    await query(db, `GRANT SELECT ON ${TABLE}_approvals_fmt TO app`)
    await query(db, `GRANT SELECT, INSERT, UPDATE ON ${TABLE}_approvals TO app`)
    await on(asApp, function* (store) {
      expect(yield* store.insert(requestOf(1))).toBe(true)
    })
  })

  it("is refused, and makes no second store, when it may not use the schema of the first", async () => {
    const [db, asPayer] = await withRole("payer")
    const start = (url: string) => Effect.runPromise(Effect.provide(Effect.void, storeAt(url)))
    await query(db, `CREATE SCHEMA pay; ALTER DATABASE ${new URL(db).pathname.slice(1)} SET search_path = pay, public`)
    await start(db)
    await query(db, `GRANT CREATE ON SCHEMA public TO payer; GRANT ALL ON ${TABLE}, ${TABLE}_format TO payer`)
    const refusal = { message: expect.stringContaining("GRANT USAGE ON SCHEMA pay TO payer") }
    await expect(start(asPayer)).rejects.toMatchObject(refusal)
    await expect(hasApprovals(asPayer)).rejects.toMatchObject(refusal)
    expect(await query(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).toEqual([])
    await query(db, "GRANT USAGE ON SCHEMA pay TO payer")
    await start(asPayer)
  })
})
