/** The reconciler's status queries. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { withPlan } from "../../writes/bookkeeping.ts"
import type { Doubt } from "../../writes/reading.ts"
import { doubtOf } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { updateRecord } from "../../writes/store/access.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { verifyOnce } from "../../writes/verification.ts"
import { readRecord } from "../stored.ts"
import type { Enqueue } from "./lanes.ts"
import { makeLanes } from "./lanes.ts"
import { isQueryDue, isVerifiable, later, leaseQuery, noticeTimeOf } from "./plan.ts"
import type { Settings } from "./settings.ts"
import { MAX_TRACKED } from "./settings.ts"

export interface Queries {
  /** Queues a query if one is due, and says whether this process has one queued or under way. */
  readonly consider: (record: WriteRecord, doubt: Doubt, now: number) => boolean
  /** The tools whose queries have settled a write since this was last called. */
  readonly takeProgress: () => ReadonlySet<string>
}

const endpointOf = ({ tool, scope }: WriteRecord): string => JSON.stringify([tool, scope])

/** `notify` gets each write that a query has left in doubt when a person should hear of it. */
export const makeQueries = Effect.fnUntraced(function* <R>(
  settings: Settings<R>,
  notify: Enqueue
): Effect.fn.Return<Queries, never, IdempotencyStore | R | Scope.Scope> {
  const store = yield* IdempotencyStore
  /** Until when each status endpoint has asked to be left alone. Writes that wait for one keep their backoff. */
  const holds = new Map<string, number>()
  const asking = new Set<string>()
  let progress = new Set<string>()

  const isDue = (record: WriteRecord, doubt: Doubt, now: number): boolean =>
    isVerifiable(settings, record, doubt) && isQueryDue(record, now) && (holds.get(endpointOf(record)) ?? 0) <= now

  const hold = (record: WriteRecord, until: number, now: number) => {
    for (const [endpoint, end] of holds) if (end <= now) holds.delete(endpoint)
    if (holds.size < MAX_TRACKED) holds.set(endpointOf(record), until)
    return updateRecord(store, record, (current, stamp) =>
      isQueryDue(current, until - 1) ? withPlan(current, { dueAt: later(0, until) }, stamp) : undefined
    )
  }

  const query = Effect.fnUntraced(function* (writeId: string) {
    const seen = yield* readRecord(writeId)
    const doubt = doubtOf(seen, yield* Clock.currentTimeMillis)
    const write = seen && settings.writes.get(seen.tool)
    if (!seen || !doubt || !write) return
    const record = yield* updateRecord(store, seen, (current, stamp) =>
      isDue(current, doubt, stamp.now) ? leaseQuery(settings, current, doubt, stamp) : undefined
    )
    if (record === undefined) return

    asking.add(writeId)
    const finding = yield* Effect.ensuring(
      verifyOnce(write, store, record, doubt, Infinity),
      Effect.sync(() => asking.delete(writeId))
    )
    if (finding._tag === "Landed" || finding._tag === "RuledOut") progress.add(record.tool)
    if (finding._tag !== "Unsettled" && finding._tag !== "Unverifiable") return
    const now = yield* Clock.currentTimeMillis
    if (finding._tag === "Unsettled" && finding.notBefore !== undefined && finding.notBefore > now) {
      yield* hold(finding.record, finding.notBefore, now)
    }
    const isHopeless = finding._tag === "Unverifiable" && !doubt.accepted
    if (!record.followUp?.notified && (isHopeless || now >= noticeTimeOf(settings, record, doubt))) {
      notify(record.tool, writeId)
    }
  })

  const enqueue = yield* makeLanes("settle a write", query)
  return {
    consider: (record, doubt, now) => {
      if (!isDue(record, doubt, now)) return asking.has(record.writeId)
      enqueue(record.tool, record.writeId)
      return true
    },
    takeProgress: () => {
      const tools = progress
      progress = new Set()
      return tools
    }
  }
})
