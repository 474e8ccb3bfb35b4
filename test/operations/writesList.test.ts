import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import { IdempotencyStore, Tool, Writes } from "effect-triage"
import { findWrites } from "../../src/operations/activity.ts"
import { PATH_TOOL } from "../../src/writes/reading.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { countingRefund, order, storeTests } from "../fixtures/storeTests.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"

const Store = IdempotencyStore.IdempotencyStore
const applied = { _tag: "Applied" } as const
const keysOf = (filter?: Writes.Filter) => Effect.map(Writes.list(filter), (writes) => writes.map(({ key }) => key))

describe("Writes.list", () => {
  const inMemory = Effect.provide(IdempotencyStore.layerMemory)

  it.effect("names the approver from the latest claim in an earlier release's history, and leaves out paths", () =>
    Effect.gen(function* () {
      const claimed = (by?: string) => ({ at: 1, event: "claimed", ...(by && { by }) })
      const records = [
        recordOf(1, { history: [claimed("finance"), claimed("support"), { at: 2, event: "decided", by: "on-call" }] }),
        recordOf(2, { history: [claimed("finance"), claimed()] }),
        recordOf(3, { approvedBy: "legal", summary: "Refund $1", occurrence: 2 }),
        recordOf(4, { tool: PATH_TOOL, state: applied })
      ]
      yield* Effect.forEach(records, (yield* Store).insert)
      const writes = yield* Writes.list()
      expect(writes.map(({ approvedBy }) => approvedBy)).toEqual(["legal", undefined, "support"])
      expect(writes[0]).toMatchObject({ summary: "Refund $1", occurrence: 2, status: "in-doubt", labels: {} })
      expect(yield* keysOf({ tool: PATH_TOOL })).toEqual([])
    }).pipe(inMemory)
  )

  it.effect.each([
    [{ limit: 0 }, "limit must be a whole number"],
    [{ limit: "10" }, "limit must be a whole number"],
    [{ status: "paid" }, "status must be one of sending, in-doubt"],
    [{ since: new Date(0) }, "since must be a number of epoch milliseconds"],
    [{ until: NaN }, "until must be a number"],
    [{ since: 2, until: 1 }, "must not be later than until"],
    [{ scope: null }, "scope must be a string"],
    [{ labels: { order: 17 } }, "labels must be a record of strings"],
    [{ labels: new Map([["a", "b"]]) }, "labels must be a record of strings"],
    [{ after: idOf(1) }, "after must be the last write"],
    [{ label: { a: "b" } }, 'no option "label"'],
    [null, "must be an object"]
  ] as const)("refuses the filter %j", ([filter, message]) =>
    Effect.map(Effect.flip(Writes.list(filter as never)), (error) =>
      expect(error).toMatchObject({ code: "invalid_param", message: expect.stringContaining(message) })
    ).pipe(inMemory)
  )

  it.effect("refuses a store that cannot list, and one whose pages do not move on", () =>
    Effect.gen(function* () {
      const store = yield* Store
      const failureWith = (listLatest: IdempotencyStore.Service["listLatest"]) =>
        Effect.flip(Effect.provideService(Writes.list(), Store, { ...store, listLatest }))
      expect((yield* failureWith(undefined)).message).toContain("lacks the optional member listLatest")
      const stuck = () => Effect.succeed({ records: [], next: recordOf(1) })
      expect((yield* failureWith(stuck)).message).toContain("does not move on")
    }).pipe(inMemory)
  )

  it.effect("is right on a store that ignores the conditions, where a slow search says where it stopped", () =>
    Effect.gen(function* () {
      const store = yield* Store
      yield* Effect.forEach([1, 2, 3, 4, 5], (n) => store.insert(recordOf(n)))
      const slow = Layer.succeed(Store, {
        ...store,
        listLatest: ({ where: { now }, after }) =>
          Effect.andThen(TestClock.adjust(1000), store.listLatest!({ where: { now }, limit: 1, after }))
      })
      expect(yield* Effect.provide(keysOf({ key: "order-1" }), slow)).toEqual(["order-1"])
      const first = yield* Effect.provide(findWrites({ text: "DER-1" }), slow)
      expect(first).toMatchObject({ writes: [], complete: false, next: { writeId: idOf(3) } })
      const rest = yield* Effect.provide(findWrites({ text: "DER-1", after: first.next }), slow)
      expect(rest).toMatchObject({ writes: [{ key: "order-1" }], complete: true, next: undefined })
    }).pipe(inMemory)
  )
})

describeOnBoth("Writes.list", ({ fresh }) => {
  const test = storeTests(fresh)

  const dropIndexes = SqlClient.SqlClient.use((sql) =>
    Effect.forEach(["time", "scope", "tool", "key"], (by) => sql.unsafe(`DROP INDEX effect_triage_writes_by_${by}`))
  )

  test("gives a settled write with every field", function* () {
    yield* countingRefund()
      .refund.call(order)
      .pipe(Tool.withScope("café"), Tool.withLabels({ customer: "c-1" }))
    const writes = yield* Writes.list({ scope: "café", labels: { customer: "c-1" }, status: "applied" })
    expect(writes).toEqual([
      {
        writeId: expect.stringMatching(/^[0-9a-f]{32}$/),
        scope: "café",
        tool: "refund",
        key: "A-17",
        occurrence: 1,
        status: "applied",
        labels: { customer: "c-1" },
        idempotencyKey: expect.any(String),
        claimedAt: expect.any(Number),
        updatedAt: expect.any(Number)
      }
    ])
    const { writeId } = writes[0]!
    expect((yield* findWrites({ writeId, scopes: ["café"] })).writes).toEqual(writes)
    expect((yield* findWrites({ writeId, scopes: ["other"] })).writes).toEqual([])
    expect((yield* findWrites({ scopes: [] })).writes).toEqual([])
  })

  test("pages with no repeat and no gap while writes are added and settled", function* (store) {
    const numbers = Array.from({ length: 30 }, (_, n) => n)
    const tied = (n: number) => ({ claimedAt: 1000 + Math.floor(n / 5) })
    yield* Effect.forEach(numbers, (n) => store.insert(recordOf(n, tied(n))), { concurrency: 30 })
    const seen: Array<Writes.ListedWrite> = []
    for (let page = 0; page < 10; page++) {
      seen.push(...(yield* Writes.list({ tool: "refund", until: 2e12, limit: 4, after: seen.at(-1) })))
      yield* store.insert(recordOf(100 + page))
      yield* store.compareAndSet("v1", recordOf(3 * page, { ...tied(3 * page), version: "v2", state: applied }))
    }
    expect(seen.map(({ writeId }) => writeId)).toEqual(numbers.toReversed().map(idOf))
  })

  test("lists a damaged row as such, and finds one that was edited by hand", function* (store, sql) {
    yield* Effect.forEach([1, 2, 3], (n) => store.insert(recordOf(n, { scope: "shop", state: applied })))
    const setText = (n: number, text: string) =>
      sql`UPDATE effect_triage_writes SET record = ${text} WHERE write_id = ${idOf(n)}`
    const third = recordOf(3, { scope: "shop", state: applied, labels: { a: "é" } })
    yield* setText(1, "not JSON \\u0000")
    yield* setText(2, JSON.stringify(recordOf(2, { scope: "shop" })).slice(0, 200))
    yield* setText(3, JSON.stringify(third, undefined, 1))
    expect(yield* Writes.list()).toMatchObject([
      { writeId: idOf(3), status: "applied" },
      { writeId: idOf(2), status: "in-doubt", damaged: true },
      { writeId: idOf(1), status: "in-doubt", damaged: true }
    ])
    const found = Effect.all([keysOf({ scope: "shop" }), keysOf({ key: "order-3", labels: { a: "é" } })])
    const expected = [["order-3", "order-2"], ["order-3"]]
    expect([yield* found, yield* Effect.andThen(dropIndexes, found)]).toEqual([expected, expected])
  })

  test("finds part of a key in any letter case, and takes no character for a wildcard", function* (store) {
    const keys = ["Order-1", "a*b", "a?b", "a[b]", "a%b", "a_b", "a!b", "a^b", "axb", 'é"\\ß']
    yield* Effect.forEach(keys, (key, n) => store.insert(recordOf(n, { key })))
    const found = (text: string) => Effect.map(findWrites({ text }), ({ writes }) => writes.map(({ key }) => key))
    const searches = ["oRDER-", "*B", "?B", "[B]", "%B", "A_B", "!B", "^B", "AXB", 'É"\\ß']
    expect(yield* Effect.forEach(searches, found)).toEqual(keys.map((key) => [key]))
  })

  test("gives the same across many slices of a large table, with its indexes and without", function* (store, sql) {
    const fields = { writeId: "w#", scope: "shop-%", key: "order-#", claimedAt: 7, state: applied }
    const text = JSON.stringify(recordOf(0, fields)).replace('"claimedAt":7', '"claimedAt":#')
    yield* sql`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 42000)
      INSERT INTO effect_triage_writes
      SELECT 'w' || i, 'v1', 'Applied', i, i, replace(replace(${text}, '#', '' || i), '%', '' || (i % 2)) FROM n`
    const marked = [42_001, 22_002, 22_001, 22_000, 2001, 0]
    const labels = { customer: "Zoë" }
    for (const n of marked) yield* store.insert(recordOf(n, { scope: `shop-${n % 2}`, claimedAt: n, labels }))
    const manyScopes = ["shop-0", ...Array.from({ length: 300 }, (_, n) => `other-${n}`)]
    const timesOf = (query: Parameters<typeof findWrites>[0]) =>
      Effect.map(findWrites(query), ({ writes }) => writes.map(({ claimedAt }) => claimedAt))
    const found = Effect.forEach(
      [
        { labels },
        { labels, scopes: ["shop-0", "shop-1"] },
        { labels, scopes: manyScopes, tool: "refund" },
        { text: "ZOË", since: 2001, until: 22_002.5, scopes: ["shop-1"] },
        { scopes: ["shop-0", "shop-1"], until: 100, limit: 3 }
      ],
      timesOf
    )
    const expected = [marked, marked, [22_002, 22_000, 0], [22_001, 2001], [99, 98, 97]]
    expect([yield* found, yield* Effect.andThen(dropIndexes, found)]).toEqual([expected, expected])
  })
})
