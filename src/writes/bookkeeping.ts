/** The changes that reconcilers make to a write's record to share their work, as pure functions. */
import type { Settlement, WriteRecord } from "./record.ts"
import type { Stamp } from "./transitions.ts"
import { keepBooks } from "./transitions.ts"

type Plan = NonNullable<WriteRecord["followUp"]>

export const withPlan = (record: WriteRecord, changes: Partial<Plan>, stamp: Stamp): WriteRecord =>
  keepBooks(record, { followUp: { dueAt: 0, backoff: 0, ...record.followUp, ...changes } }, stamp)

export const leaseAnnouncement = (record: WriteRecord, until: number, stamp: Stamp): WriteRecord =>
  keepBooks(record, { announcingUntil: until }, stamp)

export const markAnnounced = (record: WriteRecord, { id }: Settlement, stamp: Stamp): WriteRecord => {
  const { unannounced = [], announcingUntil: _until, ...rest } = record
  const left = unannounced.filter((settlement) => settlement.id !== id)
  return keepBooks(rest, left.length > 0 ? { unannounced: left } : {}, stamp)
}
