/** The changes that reconcilers make to a record of approvals to share their work, as pure functions. */
import type { Stamp } from "../transitions.ts"
import type { ApprovalRecord, Request } from "./request.ts"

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

export const leaseSend = (record: ApprovalRecord, until: number, { version }: Stamp): ApprovalRecord => ({
  ...record,
  version,
  sendingUntil: until
})

export const leaseAnnouncement = (record: ApprovalRecord, until: number, { version }: Stamp): ApprovalRecord => ({
  ...record,
  version,
  announcingUntil: until
})

/** The oldest change of this request that was still to be announced has been heard. */
export const markAnnounced = (record: ApprovalRecord, heard: Request, { version }: Stamp): ApprovalRecord => {
  const { announcingUntil: _until, ...rest } = record
  const mark = (request: Request) =>
    request === heard ? { ...request, announced: (request.announced ?? 0) + 1 } : request
  return { ...rest, version, current: mark(record.current), earlier: record.earlier.map(mark) }
}
