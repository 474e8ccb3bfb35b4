/** Calls `onNeedsApproval` for each open request, until a call has gone through. */
import { leaseNotice, markNoticeSent } from "../../writes/approvals/bookkeeping.ts"
import { toPendingApproval } from "../../writes/approvals/pendingApproval.ts"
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
