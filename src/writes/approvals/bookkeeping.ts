/** The changes that reconcilers make to a record of approvals to share their work, as pure functions. */
import type { Stamp } from "../transitions.ts"
import type { ApprovalRecord } from "./request.ts"

export const leaseNotice = (record: ApprovalRecord, until: number, { version }: Stamp): ApprovalRecord => ({
  ...record,
  version,
  notice: { dueAt: until, sent: false }
})

export const markNoticeSent = (record: ApprovalRecord, { version }: Stamp): ApprovalRecord => ({
  ...record,
  version,
  notice: { dueAt: 0, sent: true }
})
