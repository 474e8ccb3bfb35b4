/** The contract of `listLatest`, which a store may leave out. */
import * as Effect from "effect/Effect"
import type { WriteRecord } from "../../writes/record.ts"
import type { Cursor, Selection } from "../../writes/store/selection.ts"
import { isSelected } from "../../writes/store/selection.ts"
import type { Service } from "../../writes/store/service.ts"
import type { Case } from "./kit.ts"
import { applied, awkwardText, check, idOf, insertAll, make, notApplied, rule, states, T, unknown } from "./kit.ts"

const MAX_PAGES = 100

/** The records that meet the conditions, from all pages. A store may give others too, and those are left out here. */
const listAll = Effect.fnUntraced(function* (store: Service, conditions: Omit<Selection, "now">, from?: Cursor) {
  const where = { ...conditions, now: T }
  const listed: Array<WriteRecord> = []
  for (let after = from, pages = 0; store.listLatest !== undefined; pages++) {
    const { records, next } = yield* store.listLatest({ where, limit: 2, after })
    check("A page is within its limit", records.length <= 2, true)
    check("The pages come to an end", pages < MAX_PAGES, true)
    listed.push(...records.filter((record) => isSelected(where, record)))
    if (next === undefined) break
    after = next
  }
  return listed
})

const checkFinds = Effect.fnUntraced(function* (
  store: Service,
  conditions: Omit<Selection, "now">,
  expected: ReadonlyArray<number>
) {
  const found = (yield* listAll(store, conditions)).map(({ writeId }) => writeId)
  check(`The writes with ${JSON.stringify(conditions).slice(0, 200)}`, found, expected.map(idOf))
})

export const latestCases: ReadonlyArray<Case> = [
  rule("gives records in every state through listLatest, in descending order", function* (store) {
    if (store.listLatest === undefined) return
    const long = { ...unknown, params: JSON.stringify("x".repeat(100_000)) }
    const tied = [...states, long].map((state, n) => make(9 - n, { state }))
    const records = [make(1, { claimedAt: T + 1 }), ...tied, make(20, { claimedAt: 999 })]
    yield* insertAll(store, records)
    check("The pages together", yield* listAll(store, {}), records)
    check("After a missing record", yield* listAll(store, {}, { claimedAt: T, writeId: idOf(4) }), records.slice(-1))
    const reclaimed = make(20, { version: "second", claimedAt: T + 2 })
    yield* store.compareAndSet("first", reclaimed)
    check("After a new claim", yield* listAll(store, {}), [reclaimed, ...records.slice(0, -1)])
  }),

  rule("leaves out of listLatest no record that meets its conditions", function* (store) {
    if (store.listLatest === undefined) return
    const idempotent = { _tag: "NotApplied", mayHaveLanded: true } as const
    yield* insertAll(store, [
      make(1, { scope: "a", state: applied, claimedAt: T - 1, summary: "Refund $5 for Ölçer ΟΔΟΣ" }),
      make(2, { scope: "b", state: notApplied, tool: "email", idempotencyKey: "key-2" }),
      make(3, { scope: "a", state: unknown, tool: "email", labels: { scope: "b", customer: "C_7" } }),
      make(4, { state: { _tag: "InFlight", params: "null", leaseUntil: T + 1 }, key: "order-1" }),
      make(5, { state: { ...idempotent, leaseUntil: T + 1 } }),
      make(6, { state: idempotent }),
      make(7, { claimedAt: T + 1 })
    ])
    const searches: ReadonlyArray<readonly [Omit<Selection, "now">, ReadonlyArray<number>]> = [
      [{ scopes: ["a", "b", "a"] }, [3, 2, 1]],
      [{ scopes: [""], tool: "refund" }, [7, 6, 5, 4]],
      [{ scopes: ["a"], tool: "email" }, [3]],
      [{ key: "order-1" }, [4, 1]],
      [{ idempotencyKey: "key-2" }, [2]],
      [{ labels: { customer: "C_7", scope: "b" } }, [3]],
      [{ status: "sending" }, [5, 4]],
      [{ status: "in-doubt" }, [7, 3]],
      [{ status: "applied" }, [1]],
      [{ status: "not-applied" }, [2]],
      [{ status: "unconfirmed" }, [6]],
      [{ since: T, until: T + 1 }, [6, 5, 4, 3, 2]],
      [{ text: "DER-1" }, [4, 1]],
      [{ text: "$5 FOR öLÇER οδος" }, [1]],
      [{ text: "c_7" }, [3]],
      [{ text: "KEY-2" }, [2]]
    ]
    for (const [conditions, expected] of searches) yield* checkFinds(store, conditions, expected)
  }),

  rule("finds a record by any text through listLatest, however odd or long", function* (store) {
    if (store.listLatest === undefined) return
    const texts = [...awkwardText, 'a","tool":"b",', "ends in \\"]
    const named = (text: string, n: number) => make(n, { scope: text, tool: text, key: text, labels: { [text]: text } })
    yield* insertAll(store, texts.map(named))
    for (const [n, text] of texts.entries()) {
      const searches = [{ scopes: [text] }, { tool: text }, { key: text, scopes: [text] }, { labels: { [text]: text } }]
      for (const conditions of [...searches, { text: text.slice(0, 200) }]) yield* checkFinds(store, conditions, [n])
    }
  })
]
