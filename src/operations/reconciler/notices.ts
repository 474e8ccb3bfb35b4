/** Calls `onNeedsPerson` for each doubt, until a call has gone through. */
import { withPlan } from "../../writes/bookkeeping.ts"
import type { Doubt } from "../../writes/reading.ts"
import { doubtOf, shownVersionOf } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { Service } from "../../writes/store/service.ts"
import type { Stamp } from "../../writes/transitions.ts"
import { describeDoubt } from "../pendingWrite.ts"
import type { Duty } from "./duty.ts"
import { callBack } from "./duty.ts"
import { isVerifiable, noticeTimeOf } from "./plan.ts"
import type { Settings } from "./settings.ts"

/**
 * Storing a damaged record would overwrite what is left of the real one. And a notice about another service's tool must
 * not take the place of that service's own notice.
 */
const isShared = <R>({ writes }: Settings<R>, record: WriteRecord): boolean =>
  writes.has(record.tool) && !record.damaged

/**
 * A write that can be verified normally gets its notice after a last query. That query may hang, so the write also gets
 * its notice from a sweep if it was already overdue at `lastChanceAt`.
 */
export const isTimeForNotice = <R>(
  settings: Settings<R>,
  record: WriteRecord,
  doubt: Doubt,
  now: number,
  lastChanceAt: number
): boolean => {
  if (isShared(settings, record) && record.followUp?.noticeDueAt !== undefined) return true
  // A plan shows that another reconciler knows the tool, and that one goes first.
  const delay = record.followUp && !isShared(settings, record) ? 2 * settings.interval : 0
  return noticeTimeOf(settings, record, doubt) + delay <= (isVerifiable(settings, record, doubt) ? lastChanceAt : now)
}

export const noticeDuty = <R>(settings: Settings<R>, store: Service): Duty<WriteRecord, R> => ({
  purpose: "report a write",
  store,
  taskOf: (record, now) => {
    const { onNeedsPerson } = settings
    const doubt = doubtOf(record, now)
    if (!onNeedsPerson || !doubt || record.followUp?.notified || now < (doubt.accepted?.dueAt ?? 0)) return undefined
    const task = { id: shownVersionOf(record), run: callBack(() => onNeedsPerson(describeDoubt(record, doubt))) }
    const leasedUntil = record.followUp?.noticeDueAt
    if (!isShared(settings, record)) return now < (leasedUntil ?? 0) ? undefined : task
    const lease = (until: number, stamp: Stamp) => withPlan(record, { noticeDueAt: until }, stamp)
    return { ...task, shared: { leasedUntil, lease, finish: (stamp) => withPlan(record, { notified: true }, stamp) } }
  }
})
