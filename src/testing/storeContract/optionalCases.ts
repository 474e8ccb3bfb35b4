/** The contract of the members that a store may leave out. */
import * as Clock from "effect/Clock"
import type { WriteRecord } from "../../writes/record.ts"
import type { Case } from "./kit.ts"
import { applied, check, idOf, insertAll, make, notApplied, rule, T, unknown } from "./kit.ts"

const unannounced = [{ id: "first", at: T, verdict: "applied", source: "person", idempotencyKey: "k" }] as const

const MINUTE = 60_000

export const optionalCases: ReadonlyArray<Case> = [
  rule("gives every unsettled record through listBounded, in order", function* (store) {
    if (store.listBounded === undefined) return
    const long = { ...unknown, params: JSON.stringify("x".repeat(100_000)) }
    const records = [1, 2, 3, 4, 5].map((n) => make(n, n % 2 ? {} : { state: long }))
    yield* insertAll(store, [...records, make(6, { state: applied })])
    const listed: Array<WriteRecord> = []
    for (let hasMore = true, pages = 0; hasMore && pages <= records.length; pages++) {
      const page = yield* store.listBounded({ limit: 2, after: listed.at(-1) })
      check("A page is within its limit", page.records.length <= 2, true)
      check("A page is empty", page.records.length === 0, listed.length === records.length)
      listed.push(...page.records)
      hasMore = page.hasMore
    }
    check("The pages together", listed, records)
  }),

  rule("finds settled records through listUnannounced, until they are announced or pruned", function* (store) {
    if (store.listUnannounced === undefined) return
    const waiting = [
      make(3, { state: notApplied, unannounced, updatedAt: T - 1 }),
      make(1, { state: applied, unannounced }),
      make(2, { state: applied, unannounced })
    ] as const
    const others = [make(4, { state: applied, unannounced: [] }), make(5, { state: unknown, unannounced })]
    yield* insertAll(store, [...others, ...waiting])
    check("The first page", yield* store.listUnannounced({ limit: 2 }), waiting.slice(0, 2))
    check("The next page", yield* store.listUnannounced({ limit: 2, after: waiting[1] }), [waiting[2]])
    yield* store.compareAndSet("first", make(1, { version: "second", state: applied }))
    check("The number pruned", yield* store.prune(T), 1)
    check("What is left", yield* store.listUnannounced({ limit: 10 }), [waiting[2]])
    check("The number pruned later", yield* store.prune(T + 1), 3)
  }),

  rule("finds refusals through listUnconfirmed, announced or not, until they are confirmed", function* (store) {
    if (store.listUnconfirmed === undefined) return
    const state = { _tag: "NotApplied", confirmAt: T + MINUTE } as const
    const waiting = [
      make(4, { state, updatedAt: T - 1 }),
      make(1, { state, unannounced }),
      make(2, { state }),
      make(3, { state, unannounced })
    ] as const
    const others = [make(5, { state: notApplied }), make(6, { state: applied, unannounced }), make(7)] as const
    yield* insertAll(store, [...others, ...waiting])
    check("The first page", yield* store.listUnconfirmed({ limit: 2 }), waiting.slice(0, 2))
    check("The next page", yield* store.listUnconfirmed({ limit: 9, after: waiting[1] }), waiting.slice(2))
    if (store.listUnannounced !== undefined) {
      check("The unannounced", yield* store.listUnannounced({ limit: 9 }), [waiting[1], waiting[3], others[1]])
    }
    yield* store.compareAndSet("first", make(1, { version: "second", state: notApplied, unannounced }))
    yield* store.compareAndSet("first", make(2, { version: "second" }))
    check("What is left", yield* store.listUnconfirmed({ limit: 9 }), [waiting[0], waiting[3]])
  }),

  rule("with listUnconfirmed, prunes no refusal before its confirmAt", function* (store) {
    if (store.listUnconfirmed === undefined) return
    const now = Math.floor(yield* Clock.currentTimeMillis)
    const refusal = (n: number, confirmAt: number) =>
      make(n, { state: { _tag: "NotApplied", confirmAt }, ...(n % 2 === 0 && { unannounced }) })
    const early = [refusal(1, now + 60 * MINUTE), refusal(2, now + 60 * MINUTE)]
    yield* insertAll(store, [...early, refusal(3, now - MINUTE), refusal(4, now - MINUTE)])
    check("The number pruned before they settled", yield* store.prune(T), 0)
    check("The number pruned", yield* store.prune(Infinity), 2)
    check("What is left", yield* store.listUnconfirmed({ limit: 9 }), early)
  }),

  rule("never says through remembersSince that it has a record which it pruned", function* (store) {
    if (store.remembersSince === undefined) return
    const now = yield* Clock.currentTimeMillis
    const settledAt = (n: number, time: number) => make(n, { state: applied, claimedAt: time, updatedAt: time })
    yield* insertAll(store, [settledAt(1, now - 2 * MINUTE), settledAt(2, now - MINUTE), settledAt(3, now)])
    for (const pruned of [now - MINUTE, now]) {
      yield* store.prune(pruned + 1)
      const since = (yield* store.remembersSince()) ?? Infinity
      check(`It remembers since ${since}, which is after the pruned claim at ${pruned}`, since > pruned, true)
    }
    check("A pruned record", yield* store.read(idOf(3)), undefined)
  })
]
