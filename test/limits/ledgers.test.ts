/** Each store's running sums, against a plain list of charges that is added up afresh for every claim. */
import { expect, it } from "@effect/vitest"
import { Effect, Random } from "effect"
import { IdempotencyStore } from "effect-triage"
import { chargedVersion } from "../../src/writes/spending/ledger.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"

const MINUTE = 60_000
const MAX = 40

const compare = Effect.fnUntraced(function* (steps: number) {
  const store = yield* IdempotencyStore.IdempotencyStore
  const upTo = (most: number) => Random.nextIntBetween(0, most)
  const totals = [10, 45, 90].map((minutes, n) => {
    return { totalId: idOf(n), name: `${n}`, scope: "", by: undefined, max: MAX, window: minutes * MINUTE }
  })
  const writes: Array<{ record: IdempotencyStore.WriteRecord; amounts: Array<number> }> = []
  const sums = (now: number) =>
    totals.map(({ window }, n) =>
      writes
        .filter(({ record }) => record.state._tag !== "NotApplied" && record.claimedAt > now - window)
        .reduce((sum, { amounts }) => sum + amounts[n]!, 0)
    )

  const seen = new Set<string>()
  for (let step = 0, time = 1_800_000_000_000; step < steps; step++, time += (yield* upTo(6)) * MINUTE) {
    const now = time + (yield* upTo(5)) * MINUTE
    const old = writes.at(-(yield* upTo(40)))
    if (old && (yield* upTo(2)) === 0) {
      const state = (yield* Random.nextBoolean) ? ({ _tag: "Applied" } as const) : ({ _tag: "NotApplied" } as const)
      const next = { ...old.record, state, version: `change-${step}` }
      expect(yield* store.compareAndSet(old.record.version, next)).toBe(true)
      old.record = next
    }
    const version = chargedVersion(`claim-${step}`)
    const record = recordOf(step, { version, claim: version, claimedAt: now })
    const amounts = [yield* upTo(20), yield* upTo(9), yield* upTo(5)]
    const charges = totals.map((total, n) => ({ ...total, amount: amounts[n]!, mayExceed: false }))
    const used = sums(now)
    const _tag = amounts.some((amount, n) => amount > 0 && used[n]! + amount > MAX) ? "Over" : "Claimed"
    expect(yield* store.spending!.claim({ previous: undefined, record, charges })).toEqual({ _tag, used })
    if (_tag === "Claimed") writes.push({ record, amounts })
    seen.add(_tag)
  }
  expect(seen.size).toBe(2)
}, Random.withSeed(20))

// Both run for long enough to delete old charges more than once.
it.effect("the memory store's totals are those of a plain list", () =>
  Effect.provide(compare(2500), IdempotencyStore.layerMemory)
)

describeOnBoth("totals", ({ fresh }) => {
  it.effect("are those of a plain list", () =>
    Effect.flatMap(Effect.promise(fresh), (db) => Effect.provide(compare(250), storeAt(db)))
  )
})
