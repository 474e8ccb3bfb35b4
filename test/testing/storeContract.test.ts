import { Effect, Exit } from "effect"
import { IdempotencyStore } from "effect-triage"
import { describe, expect, it } from "vitest"
import * as StoreContract from "../../src/testing/StoreContract.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"

describe("the memory store", () => {
  for (const { name, run } of StoreContract.cases) {
    it(name, () => Effect.runPromise(Effect.provide(run, IdempotencyStore.layerMemory)))
  }
})

describeOnBoth("SqlStore", ({ fresh }) => {
  for (const { name, run } of StoreContract.cases) {
    it(name, async () => Effect.runPromise(Effect.provide(run, storeAt(await fresh()))))
  }
})

type Service = IdempotencyStore.Service
type WriteRecord = IdempotencyStore.WriteRecord

const overwrite = (store: Service, record: WriteRecord) =>
  Effect.flatMap(store.read(record.writeId), (found) =>
    found ? store.compareAndSet(found.version, record) : store.insert(record)
  )

/** Looks, lets others run, and then writes whatever has happened meanwhile. */
const lookThenWrite = (store: Service, record: WriteRecord, version: string | undefined) =>
  store.read(record.writeId).pipe(
    Effect.tap(Effect.yieldNow),
    Effect.flatMap((found) => (found?.version === version ? overwrite(store, record) : Effect.succeed(false)))
  )

const flaws: ReadonlyArray<readonly [string, string, (store: Service) => Partial<Service>]> = [
  ["upserts", "never inserts over", (store) => ({ insert: (record) => overwrite(store, record) })],
  [
    "looks before it inserts",
    "simultaneous inserts",
    (store) => ({ insert: (record) => lookThenWrite(store, record, undefined) })
  ],
  ["ignores the version", "any other version", (store) => ({ compareAndSet: (_, record) => overwrite(store, record) })],
  [
    "looks before it sets",
    "simultaneous compare-and-sets",
    (store) => ({ compareAndSet: (version, record) => lookThenWrite(store, record, version) })
  ],
  [
    "drops the audit trail",
    "whole, in every state",
    (store) => ({ insert: (record) => store.insert({ ...record, audit: [] }) })
  ],
  [
    "mends lone surrogates",
    "lone surrogates",
    (store) => ({ insert: (record) => store.insert({ ...record, key: record.key.toWellFormed() }) })
  ],
  [
    "lists newest first",
    "by claimedAt",
    (store) => ({ list: (page) => Effect.map(store.list(page), (records) => records.toReversed()) })
  ],
  [
    "pages by time alone",
    "through ties",
    (store) => ({ list: ({ limit, after }) => store.list({ limit, after: after && { ...after, writeId: "g" } }) })
  ],
  [
    "caps a page",
    "more than a thousand",
    (store) => ({ list: (page) => store.list({ ...page, limit: Math.min(page.limit, 1000) }) })
  ],
  [
    "fails a whole batch for one loser",
    "where some lose",
    (store) => ({ insert: (record) => Effect.map(store.insert(record), (won) => won && !record.writeId.endsWith("7")) })
  ],
  [
    "ends a bounded list early",
    "listBounded",
    (store) => ({ listBounded: (page) => Effect.map(store.list(page), (records) => ({ records, hasMore: false })) })
  ],
  ["finds nothing to announce", "listUnannounced", () => ({ listUnannounced: () => Effect.succeed([]) })],
  ["finds nothing to confirm", "finds refusals through", () => ({ listUnconfirmed: () => Effect.succeed([]) })],
  [
    "ends the list of all writes after one page",
    "in descending order",
    (store) => ({
      listLatest: (page) => Effect.map(store.listLatest!(page), (found) => ({ ...found, next: undefined }))
    })
  ],
  ["claims to remember what it pruned", "remembersSince", () => ({ remembersSince: () => Effect.succeed(0) })],
  ["prunes a moment too much", "settled before the time", (store) => ({ prune: (before) => store.prune(before + 1) })],
  [
    "prunes writes in doubt",
    "never prunes",
    (store) => ({
      prune: (before) =>
        store
          .list({ limit: 10 })
          .pipe(
            Effect.flatMap(Effect.forEach((record) => overwrite(store, { ...record, state: { _tag: "Applied" } }))),
            Effect.andThen(store.prune(before))
          )
    })
  ]
]

describe("the contract", () => {
  it.each(flaws)("fails a store that %s", async (_, rule, flaw) => {
    const [broken, ...others] = StoreContract.cases.filter(({ name }) => name.includes(rule))
    expect(others).toEqual([])
    const exit = await broken!.run.pipe(
      Effect.updateService(IdempotencyStore.IdempotencyStore, (store) => ({ ...store, ...flaw(store) })),
      Effect.provide(IdempotencyStore.layerMemory),
      Effect.runPromiseExit
    )
    expect(Exit.isFailure(exit) && String(exit.cause)).toMatch(/breaks its contract\. .*: expected .*, got /)
  })
})
