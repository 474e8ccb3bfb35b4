/** Calls `onSettled`. A settlement stays in its record until a call has gone through, so a restart loses none. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Classified } from "../../errors/colours.ts"
import { leaseAnnouncement, markAnnounced } from "../../writes/bookkeeping.ts"
import { isIn, isLeased, shownVersionOf } from "../../writes/reading.ts"
import type { Settlement, WriteRecord } from "../../writes/record.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { isSettled } from "../../writes/reading.ts"
import { describeSettlement } from "../settledWrite.ts"
import type { Task } from "./duty.ts"
import { callBack, startDuty } from "./duty.ts"
import type { Settings } from "./settings.ts"
import { MAX_TRACKED } from "./settings.ts"

export interface Announcements {
  /** Watches a write in doubt, so that its settlement is heard of even if the store cannot list it. */
  readonly watch: (record: WriteRecord, now: number) => void
  /** Queues the watched writes that have left doubt since the last call, and those that the store lists. */
  readonly findSettled: Effect.Effect<void, Classified>
}

/** When the first release settles a write, it erases the history and stores no settlement to announce. */
const settlementByOlderRelease = (record: WriteRecord): Settlement | undefined => {
  if (record.history !== undefined || !isSettled(record)) return undefined
  const verdict = isIn(record, "Applied") ? "applied" : "not-applied"
  const { updatedAt: at, idempotencyKey } = record
  return { id: shownVersionOf(record), at, verdict, source: "unknown", idempotencyKey }
}

export const makeAnnouncements = Effect.fnUntraced(function* <R>(
  settings: Settings<R>
): Effect.fn.Return<Announcements, never, IdempotencyStore | R | Scope.Scope> {
  const { onSettled, writes } = settings
  if (onSettled === undefined) return { watch: () => {}, findSettled: Effect.void }
  const store = yield* IdempotencyStore
  const watched = new Map<string, { readonly tool: string; seen: boolean }>()

  const taskOf = (record: WriteRecord, now: number): Task<WriteRecord, R> | undefined => {
    // A change under a sender's lease would make the sender's next renewal fail.
    if (!writes.has(record.tool) || isLeased(record, now) || record.damaged) return undefined
    const stored = record.unannounced?.[0]
    const settlement = stored ?? (watched.has(record.writeId) ? settlementByOlderRelease(record) : undefined)
    if (settlement === undefined) return undefined
    const run = callBack(() => onSettled(...describeSettlement(record, settlement)))
    if (!stored) return { id: settlement.id, run: Effect.map(run, () => watched.delete(record.writeId)) }
    return {
      id: stored.id,
      run,
      shared: {
        leasedUntil: record.announcingUntil,
        lease: (until, stamp) => leaseAnnouncement(record, until, stamp),
        finish: (stamp) => markAnnounced(record, stored, stamp)
      }
    }
  }

  const duty = yield* startDuty(settings, {
    purpose: "announce a settlement",
    store,
    taskOf,
    list: ({ limit, after }) => store.listUnannounced?.({ limit, after }),
    onIdle: (writeId, record) => {
      if (record === undefined || isSettled(record)) watched.delete(writeId)
    }
  })

  return {
    watch: (record, now) => {
      const { tool, writeId } = record
      const hasRoom = watched.size < MAX_TRACKED || watched.has(writeId)
      if (writes.has(tool) && hasRoom) watched.set(writeId, { tool, seen: true })
      if (duty.isDue(record, now)) duty.enqueue(tool, writeId)
    },
    findSettled: Effect.gen(function* () {
      for (const [writeId, entry] of watched) {
        if (entry.seen) entry.seen = false
        else duty.enqueue(entry.tool, writeId)
      }
      yield* duty.sweep
    })
  }
})
