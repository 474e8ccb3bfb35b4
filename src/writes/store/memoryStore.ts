import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import { transient } from "../../errors/construct.ts"
import { nowOf, withNow } from "../../internal/now.ts"
import { makeMemoryFreezes } from "../freezes/memoryFreezes.ts"
import { makeMemoryLedger } from "../spending/memoryLedger.ts"
import { awaitsConfirmation, isUnsettled } from "../reading.ts"
import type { WriteRecord } from "../record.ts"
import { claimOrder, isSelected } from "./selection.ts"
import type { Service } from "./service.ts"
import { keptUntil, settlingOrder } from "./settled.ts"

/** A window may be much longer than the retention, so the store has room for more charges than records. */
const CLAIMS_PER_RECORD = 10

export const makeMemoryStore = (retention: number, capacity: number, createdAt = Infinity): Service => {
  const unsettled = new Map<string, WriteRecord>()
  // These are in the order in which they settled, so the next to expire comes first.
  const settled = new Map<string, { readonly record: WriteRecord; readonly expiresAt: number }>()
  // The writes in `settled` that `onSettled` has not heard of. With this set, finding them needs no walk over the
  // others.
  const unannounced = new Set<string>()
  // The writes in `settled` whose refusal is not confirmed.
  const unconfirmed = new Set<string>()
  const ledger = makeMemoryLedger(capacity * CLAIMS_PER_RECORD)
  let prunedBefore = createdAt
  let nextExpiry = Infinity
  let insertsSinceSweep = 0

  const find = (writeId: string, now: number): WriteRecord | undefined => {
    const entry = settled.get(writeId)
    if (entry === undefined) return unsettled.get(writeId)
    return entry.expiresAt > now || keptUntil(entry.record) > now ? entry.record : undefined
  }

  const forget = (writeId: string): void => {
    if (!settled.delete(writeId)) return
    unannounced.delete(writeId)
    unconfirmed.delete(writeId)
  }

  const put = (record: WriteRecord, now: number): void => {
    forget(record.writeId)
    if (isUnsettled(record)) {
      unsettled.set(record.writeId, record)
      return
    }
    unsettled.delete(record.writeId)
    settled.set(record.writeId, { record, expiresAt: now + retention })
    if (record.unannounced?.length) unannounced.add(record.writeId)
    if (awaitsConfirmation(record)) unconfirmed.add(record.writeId)
    nextExpiry = Math.min(nextExpiry, now + retention)
  }

  const sweep = (now: number): void => {
    insertsSinceSweep = 0
    if (now < nextExpiry) return
    nextExpiry = Infinity
    for (const [writeId, { record, expiresAt }] of settled) {
      if (expiresAt > now) {
        nextExpiry = Math.min(nextExpiry, expiresAt)
        return
      }
      if (keptUntil(record) > now) nextExpiry = Math.min(nextExpiry, keptUntil(record))
      else forget(writeId)
    }
  }

  const isFull = (): boolean => unsettled.size + settled.size >= capacity

  const hasRoom = (now: number): boolean => {
    // Each new walk of a Map must step over its deleted entries, so the store sweeps only now and then.
    if (isFull() || ++insertsSinceSweep >= 1024) sweep(now)
    return !isFull()
  }

  const full = (held: string) => {
    const message = `The memory store is full (${held}). Raise its capacity, or use a SQL store.`
    return Effect.fail(transient({ code: "store_unavailable", message }))
  }

  const at = <A>(f: (now: number) => A): Effect.Effect<A> => Effect.withFiberSucceed((fiber) => f(nowOf(fiber)))

  const listOf =
    (writeIds: ReadonlySet<string>): NonNullable<Service["listUnannounced"]> =>
    ({ limit, after }) =>
      at((now) =>
        [...writeIds]
          .flatMap((writeId) => find(writeId, now) ?? [])
          .filter((record) => after === undefined || settlingOrder(record, after) > 0)
          .sort(settlingOrder)
          .slice(0, limit)
      )

  return {
    read: (writeId) => at((now) => find(writeId, now)),
    insert: (record) =>
      withNow((now) => {
        if (find(record.writeId, now) !== undefined) return Effect.succeed(false)
        if (!hasRoom(now)) return full(`${capacity} records`)
        put(record, now)
        return Effect.succeed(true)
      }),
    compareAndSet: (expectedVersion, record) =>
      at((now) => {
        if (find(record.writeId, now)?.version !== expectedVersion) return false
        put(record, now)
        ledger.follow(record)
        return true
      }),
    spending: {
      claim: (claim) =>
        withNow((now) => {
          const { previous, record } = claim
          if (find(record.writeId, now)?.version !== previous?.version) return Effect.succeed({ _tag: "Lost" } as const)
          if (previous === undefined && !hasRoom(now)) return full(`${capacity} records`)
          if (ledger.isFull(now)) return full(`${capacity * CLAIMS_PER_RECORD} writes that count towards limits`)
          const result = ledger.charge(claim)
          if (result._tag === "Claimed") put(record, now)
          return Effect.succeed(result)
        }),
      used: (totals, now) => Effect.sync(() => totals.map((total) => ledger.used(total, now))),
      list: ({ now, scope }) => Effect.sync(() => ledger.list(now, scope))
    },
    freezes: makeMemoryFreezes(),
    list: ({ limit, after }) =>
      Effect.sync(() =>
        [...unsettled.values()]
          .filter((record) => after === undefined || claimOrder(record, after) > 0)
          .sort(claimOrder)
          .slice(0, limit)
      ),
    listUnannounced: listOf(unannounced),
    listUnconfirmed: listOf(unconfirmed),
    listLatest: ({ where, limit, after }) =>
      at((now) => {
        const wanted = [...unsettled.keys(), ...settled.keys()]
          .flatMap((writeId) => find(writeId, now) ?? [])
          .filter((record) => (after === undefined || claimOrder(record, after) < 0) && isSelected(where, record))
          .sort(Order.flip(claimOrder))
        return { records: wanted.slice(0, limit), next: wanted.length > limit ? wanted[limit - 1] : undefined }
      }),
    remembersSince: () => at((now) => Math.max(prunedBefore, now - retention + 1)),
    prune: (settledBefore) =>
      at((now) => {
        sweep(now)
        const before = settled.size
        for (const [writeId, { record }] of settled) {
          if (record.updatedAt < settledBefore && keptUntil(record) <= now) forget(writeId)
        }
        prunedBefore = Math.max(prunedBefore, Math.min(settledBefore, now + 1))
        return before - settled.size
      })
  }
}
