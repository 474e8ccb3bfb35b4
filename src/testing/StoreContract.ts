/** What every `IdempotencyStore` must do, as named cases for any test runner. */
import * as Effect from "effect/Effect"
import type { State, WriteRecord } from "../writes/record.ts"
import type { Service } from "../writes/store/IdempotencyStore.ts"
import type { Case } from "./storeContract/kit.ts"
import {
  applied,
  awkwardText,
  check,
  failure,
  idOf,
  inFlight,
  insertAll,
  make,
  notApplied,
  RACERS,
  rule,
  states,
  T,
  unknown
} from "./storeContract/kit.ts"
import { latestCases } from "./storeContract/latestCases.ts"
import { limitCases } from "./storeContract/limitCases.ts"
import { optionalCases } from "./storeContract/optionalCases.ts"

export type { Case } from "./storeContract/kit.ts"

/** More than a store is likely to handle in one batch. */
const MANY = 1100

const race = Effect.fnUntraced(function* (store: Service, put: (record: WriteRecord) => ReturnType<Service["insert"]>) {
  const entries = Array.from({ length: RACERS }, (_, n) => make(1, { version: `racer-${n}` }))
  const winners = yield* Effect.filter(entries, put, { concurrency: "unbounded" })
  check("The number of winners", winners.length, 1)
  check("The stored record", yield* store.read(idOf(1)), winners[0])
})

/**
 * The contract. Make a test of each case, on a fresh store. It cannot see whether a change survives a power cut, or
 * whether two processes exclude each other: test those yourself. A case about an optional member passes without it.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { IdempotencyStore } from "effect-triage"
 * import { StoreContract } from "effect-triage/testing"
 * import { it } from "vitest"
 *
 * for (const { name, run } of StoreContract.cases) {
 *   it(name, () => Effect.runPromise(Effect.provide(run, IdempotencyStore.layerMemory)))
 * }
 * ```
 */
export const cases: ReadonlyArray<Case> = [
  rule("reads nothing for a write that it does not hold", function* (store) {
    yield* store.insert(make(1))
    check("Reading another write", yield* store.read(idOf(2)), undefined)
  }),

  rule("gives back a record whole, in every state", function* (store) {
    const entry = { at: T, by: "on-call", verdict: "applied", newKey: false, idempotencyKey: "k" } as const
    const audit = [{ ...entry, verdict: "not-applied", newKey: true, note: "Checked." } as const, entry]
    const variants: ReadonlyArray<State> = [...states, { _tag: "Applied" }, { _tag: "NotApplied", failure }]
    for (const [n, state] of variants.entries()) {
      const record = make(n, { state, audit, scope: "tenant", generation: 3, updatedAt: T + 1 })
      check("Inserting a new write", yield* store.insert(record), true)
      check("Reading it", yield* store.read(record.writeId), record)
    }
  }),

  rule("keeps quotes, NUL, lone surrogates and long text as they are", function* (store) {
    for (const [n, text] of awkwardText.entries()) {
      const state = { ...unknown, params: JSON.stringify(text), failure: { code: "network", message: text } }
      const record = make(n, { scope: text, tool: text, key: text, state })
      yield* store.insert(record)
      check("After an insert", yield* store.read(record.writeId), record)
      const next = { ...record, version: "second" }
      yield* store.compareAndSet("first", next)
      check("After a compare-and-set", (yield* store.list({ limit: 10 }))[n], next)
    }
  }),

  rule("never inserts over a record, in any state", function* (store) {
    for (const [n, state] of states.entries()) {
      yield* store.insert(make(n, { state }))
      check("Inserting a write again", yield* store.insert(make(n, { version: "second" })), false)
      check("The stored record", yield* store.read(idOf(n)), make(n, { state }))
    }
  }),

  rule("lets exactly one of many simultaneous inserts win", function* (store) {
    yield* race(store, (record) => store.insert(record))
  }),

  rule("replaces the whole of a record that is at the expected version, and no other record", function* (store) {
    yield* insertAll(store, [make(1), make(2)])
    let current = make(1)
    for (const [n, state] of [unknown, notApplied, inFlight, applied].entries()) {
      const next = make(1, { state, version: `v${n}`, claim: `c${n}`, paramsHash: `${n}`, generation: n })
      check("A compare-and-set at the stored version", yield* store.compareAndSet(current.version, next), true)
      check("The stored record", yield* store.read(idOf(1)), next)
      current = next
    }
    check("Another record at that version", yield* store.read(idOf(2)), make(2))
  }),

  rule("refuses a compare-and-set at any other version", function* (store) {
    const second = make(1, { version: "second" })
    yield* store.insert(make(1))
    yield* store.compareAndSet("first", second)
    for (const version of ["first", "third", "SECOND", "second ", ""]) {
      const changed = yield* store.compareAndSet(version, make(1, { version: "third", state: applied }))
      check(`A compare-and-set at "${version}" of a record at "second"`, changed, false)
    }
    check("The stored record", yield* store.read(idOf(1)), second)
  }),

  rule("creates nothing by compare-and-set", function* (store) {
    check("A compare-and-set of a missing record", yield* store.compareAndSet("first", make(1)), false)
    check("Reading it", yield* store.read(idOf(1)), undefined)
  }),

  rule("lets exactly one of many simultaneous compare-and-sets win", function* (store) {
    yield* store.insert(make(1))
    yield* race(store, (record) => store.compareAndSet("first", record))
  }),

  rule("answers each of many different changes at once for itself, where some lose", function* (store) {
    yield* insertAll(store, [make(1), make(2), make(3), make(4)])
    const next = (n: number) => make(n, { version: "second", state: applied })
    const changes = [
      store.insert(make(5)),
      store.insert(next(1)),
      store.compareAndSet("first", next(2)),
      store.compareAndSet("stale", next(3)),
      store.compareAndSet("stale", { ...next(4), version: "third" }),
      store.compareAndSet("first", next(4)),
      store.compareAndSet("first", next(6)),
      store.insert(make(7))
    ]
    const atOnce = { concurrency: "unbounded" } as const
    check("The answers", yield* Effect.all(changes, atOnce), [true, false, true, false, false, true, false, true])
    const stored = yield* Effect.forEach([1, 2, 3, 4, 5, 6, 7, 1], (n) => store.read(idOf(n)), atOnce)
    check("The records", stored, [make(1), next(2), make(3), next(4), make(5), undefined, make(7), make(1)])
  }),

  rule("lists only unsettled records, by claimedAt and then writeId", function* (store) {
    const listed = [make(9, { claimedAt: 999 }), make(2, { state: unknown }), make(10), make(1, { claimedAt: T + 1 })]
    const settled = [make(3, { state: applied }), make(4, { state: notApplied })]
    for (const record of [...settled, ...listed.toReversed()]) yield* store.insert(record)
    check("The list", yield* store.list({ limit: 10 }), listed)
  }),

  rule("lists a record by its latest state and claim", function* (store) {
    yield* insertAll(store, [make(1, { state: notApplied }), make(2), make(3)])
    const reclaimed = make(1, { version: "second", claimedAt: T + 1 })
    yield* store.compareAndSet("first", reclaimed)
    yield* store.compareAndSet("first", make(2, { version: "second", state: applied }))
    check("The list", yield* store.list({ limit: 10 }), [make(3), reclaimed])
  }),

  rule("pages without gaps or repeats, through ties and from a record that is gone", function* (store) {
    const records = [4, 5, 6, 1, 2].map((n) => make(n, { claimedAt: n > 3 ? T : T + 1 }))
    yield* insertAll(store, records)
    for (let from = 0; from <= records.length; from++) {
      const page = yield* store.list({ limit: 2, after: records[from - 1] })
      check(`The page after ${from} records`, page, records.slice(from, from + 2))
    }
    const after = { claimedAt: T, writeId: idOf(7) }
    check("The page after a missing record", yield* store.list({ limit: 10, after }), records.slice(3))
  }),

  rule("prunes the records that settled before the time given, and counts them", function* (store) {
    const kept = [make(1, { state: applied, claimedAt: 0 }), make(2, { state: notApplied, updatedAt: T + 1 })]
    const old = [make(3, { state: applied, updatedAt: T - 1 }), make(4, { state: notApplied, updatedAt: 0 })]
    yield* insertAll(store, [...kept, ...old])
    check("The number pruned", yield* store.prune(T), 2)
    for (const record of kept) check("A record that settled later", yield* store.read(record.writeId), record)
    for (const record of old) check("A pruned record", yield* store.read(record.writeId), undefined)
    check("Inserting a pruned write", yield* store.insert(make(3)), true)
  }),

  rule("never prunes a write in flight or in doubt, however old", function* (store) {
    const records = [inFlight, unknown].map((state, n) => make(n, { state, claimedAt: 0, updatedAt: 0 }))
    yield* insertAll(store, records)
    check("The number pruned", yield* store.prune(2 * T), 0)
    check("The list", yield* store.list({ limit: 10 }), records)
  }),

  rule("prunes a record by its latest state and time", function* (store) {
    yield* insertAll(store, [make(1, { state: notApplied, updatedAt: 0 }), make(2, { updatedAt: 0 })])
    yield* store.compareAndSet("first", make(1, { version: "second", updatedAt: 1 }))
    yield* store.compareAndSet("first", make(2, { version: "second", state: applied }))
    check("The number pruned", yield* store.prune(T), 0)
  }),

  rule("lists and prunes more than a thousand records at once", function* (store) {
    const records = Array.from({ length: MANY }, (_, n) => make(n))
    yield* insertAll(store, records)
    check("The number listed", (yield* store.list({ limit: MANY })).length, MANY)
    const settle = (record: WriteRecord) => store.compareAndSet("first", { ...record, version: "last", state: applied })
    yield* Effect.forEach(records, settle, { concurrency: RACERS, discard: true })
    check("The number pruned", yield* store.prune(T + 1), MANY)
  }),

  ...limitCases,
  ...optionalCases,
  ...latestCases
]
