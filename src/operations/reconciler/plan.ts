/** When a write in doubt is next asked about or reported. The plan is in its record, so that reconcilers share it. */
import { withPlan } from "../../writes/bookkeeping.ts"
import type { Doubt } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { Stamp } from "../../writes/transitions.ts"
import { leaseEnd } from "../../writes/transitions.ts"
import type { Settings } from "./settings.ts"

/** A time that a record can hold. */
export const later = (now: number, millis: number): number => Math.ceil(leaseEnd(now, millis))

/** Whether a query from this process could settle the write. */
export const isVerifiable = <R>(settings: Settings<R>, record: WriteRecord, doubt: Doubt): boolean =>
  settings.writes.get(record.tool)?.verify !== undefined && !doubt.onlyPersonSettles && !record.damaged

export const isQueryDue = (record: WriteRecord, now: number): boolean => (record.followUp?.dueAt ?? 0) <= now

/** The time from which a person should be told of this write. */
export const noticeTimeOf = <R>(settings: Settings<R>, record: WriteRecord, doubt: Doubt): number => {
  if (doubt.accepted) return doubt.accepted.dueAt
  // A tool that is not known here may have a `verify` in another service that shares the store.
  const mayBeVerified = settings.writes.has(record.tool)
    ? isVerifiable(settings, record, doubt)
    : !doubt.onlyPersonSettles
  return mayBeVerified ? doubt.endedAt + settings.notifyAfter : Math.min(doubt.endedAt, record.updatedAt)
}

/** Takes the lease for one query, by planning when the next is due. */
export const leaseQuery = <R>(settings: Settings<R>, record: WriteRecord, doubt: Doubt, stamp: Stamp): WriteRecord => {
  const { now } = stamp
  const backoff = record.followUp?.backoff || settings.interval
  const settleAfter = settings.writes.get(record.tool)?.settleAfter ?? Infinity
  // Backoff never puts off the first query that can settle an absent write, or the last before the notice.
  const milestones = [doubt.endedAt + settleAfter + 1, noticeTimeOf(settings, record, doubt)].filter((at) => at > now)
  const dueAt = Math.ceil(Math.min(later(now, backoff), ...milestones))
  return withPlan(record, { dueAt, backoff: later(0, Math.min(backoff * 2, settings.maxBackoff)) }, stamp)
}
