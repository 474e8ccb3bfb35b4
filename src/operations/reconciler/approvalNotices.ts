/** Calls `onNeedsApproval` for each open request and `onApprovalChanged` for each change, until a call has gone through. */
import * as Effect from "effect/Effect"
import { leaseAnnouncement, leaseNotice, markAnnounced, markNoticeSent } from "../../writes/approvals/bookkeeping.ts"
import { newsOf } from "../../writes/approvals/news.ts"
import { describeRequest, toPendingApproval } from "../../writes/approvals/pendingApproval.ts"
import type { ApprovalRecord } from "../../writes/approvals/request.ts"
import { isOpen } from "../../writes/approvals/request.ts"
import type { ApprovalStore } from "../../writes/approvals/service.ts"
import { placeOf } from "../../writes/approvals/service.ts"
import type { Duty } from "./duty.ts"
import { callBack } from "./duty.ts"
import type { Settings } from "./settings.ts"

export const approvalNoticeDuty = <R>(settings: Settings<R>, store: ApprovalStore): Duty<ApprovalRecord, R> => ({
  purpose: "report a request for approval",
  store,
  list: (page) => store.listOpen({ ...page, after: page.after && placeOf(page.after) }),
  // The newest requests come last, and must not wait for a later sweep.
  pagesPerSweep: 2000,
  taskOf: (record, now) => {
    const { onNeedsApproval, writes } = settings
    const { current, notice } = record
    if (!onNeedsApproval || !writes.has(record.tool) || !isOpen(current, now) || notice?.sent) return undefined
    return {
      id: current.approvalId,
      run: callBack(() => onNeedsApproval(toPendingApproval(record))),
      shared: {
        leasedUntil: notice?.dueAt,
        lease: (until, stamp) => leaseNotice(record, until, stamp),
        finish: (stamp) => markNoticeSent(record, stamp)
      }
    }
  }
})

/** The second 0.1.0 announced no changes. After an upgrade, nobody wants to hear of those that are older than this. */
const OLDEST_NEWS = 7 * 86_400_000

export const approvalChangeDuty = <R>(settings: Settings<R>, store: ApprovalStore): Duty<ApprovalRecord, R> => ({
  purpose: "announce a change to a request for approval",
  store,
  list: (page) => store.listUnannounced({ ...page, after: page.after && placeOf(page.after) }),
  pagesPerSweep: 2000,
  taskOf: (record, now) => {
    const { onApprovalChanged, writes } = settings
    const news = writes.has(record.tool) ? newsOf(record) : undefined
    if (!onApprovalChanged || !news) return undefined
    const { request, change } = news
    const isHistory = request.owner === undefined && change.at < now - OLDEST_NEWS
    return {
      id: change.id,
      run: isHistory ? Effect.void : callBack(() => onApprovalChanged(describeRequest(record, request), change)),
      shared: {
        leasedUntil: record.announcingUntil,
        lease: (until, stamp) => leaseAnnouncement(record, until, stamp),
        finish: (stamp) => markAnnounced(record, request, stamp)
      }
    }
  }
})
