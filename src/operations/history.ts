/** A write's history, put together from its record and its approval requests. */
import { endingOf } from "../writes/approvals/news.ts"
import type { ApprovalRecord, Request } from "../writes/approvals/request.ts"
import { isTaken, isUnended, requestsOf } from "../writes/approvals/request.ts"
import { describeFailure } from "../writes/history.ts"
import type { Labels } from "../writes/labels.ts"
import type { WriteRecord } from "../writes/record.ts"

/**
 * One thing that happened to a write. A later release may add events.
 *
 * | `event` | Means | `outcome` |
 * |---|---|---|
 * | `approval_requested` | A call asked for approval. `message` is the reason | |
 * | `approval_granted`, `approval_denied` | A person decided | |
 * | `approval_withdrawn`, `approval_expired` | The request, its unused grant or its denial ended | the error's code, if the reconciler's send was refused |
 * | `claimed` | A call is about to send. `by` is who approved it | |
 * | `retried` | An attempt failed, and another follows | the error's code |
 * | `succeeded`, `accepted` | The other side said so. `message` is the job's handle | |
 * | `refused`, `unanswered` | The send failed with no effect, or perhaps with one | the error's code |
 * | `verified` | A status query gave a new answer | `applied`, `not-applied`, `absent`, `failed` |
 * | `decided`, `reported` | A person, or the other side's webhook, gave a verdict | `applied`, `not-applied` |
 * | `reopened` | It was put back in doubt. `message` is the start of the result that it had | |
 * | `listed` | It was put in doubt, since it may have been sent and had no record | |
 * | `undone` | Its workflow began to undo it | |
 * | `gap` | Entries were dropped here | how many |
 */
export interface HistoryEntry {
  /** In epoch milliseconds. */
  readonly at: number
  readonly event: string
  readonly outcome?: string
  readonly message?: string
  readonly by?: string
  readonly note?: string
  readonly idempotencyKey?: string
  readonly traceId?: string
  readonly labels?: Labels
  readonly approvalId?: string
}

const ofRequest = (request: Request, labels: Labels, now: number): Array<HistoryEntry> => {
  const { approvalId, decision, withdrawnAt, expiresAt } = request
  const entries: Array<HistoryEntry> = [
    {
      at: request.requestedAt,
      event: "approval_requested",
      message: request.reason,
      approvalId,
      ...(Object.keys(labels).length > 0 && { labels })
    }
  ]
  if (decision) {
    const { granted, ...signature } = decision
    entries.push({ ...signature, event: granted ? "approval_granted" : "approval_denied", approvalId })
  }
  const isEnded = withdrawnAt !== undefined
  if (isEnded && endingOf(request) !== "expired") {
    const { by, note, code } = request.ending ?? {}
    const details = {
      ...(by !== undefined && { by }),
      ...(note !== undefined && { note }),
      ...(code && { outcome: code })
    }
    entries.push({ at: withdrawnAt, event: "approval_withdrawn", ...details, approvalId })
  } else if (isEnded || (isUnended(request) && !isTaken(request) && expiresAt <= now)) {
    entries.push({ at: expiresAt, event: "approval_expired", approvalId })
  }
  return entries
}

/** The first release keeps no history, and erases one when it changes a record. The other fields tell part of it. */
const recovered = (record: WriteRecord): Array<HistoryEntry> => {
  const { history = [], state, claimedAt, idempotencyKey } = record
  const entries: Array<HistoryEntry> = []
  if (
    !record.damaged &&
    !history.some(({ event }) => event === "claimed" || event === "listed" || event === "refused")
  ) {
    entries.push({ at: claimedAt, event: "claimed", idempotencyKey })
    if (state._tag === "Unknown" && !state.onlyPersonSettles && !state.accepted) {
      entries.push({ at: state.endedAt, event: "unanswered", ...describeFailure(state.failure) })
    }
  }
  for (const { at, by, note, verdict } of record.audit) {
    if (history.some((entry) => entry.event === "decided" && entry.at === at)) continue
    entries.push({ at, event: "decided", outcome: verdict, by, ...(note !== undefined && { note }) })
  }
  return entries
}

/** Clocks differ between processes, so `ordered` keeps its own order, and only `others` are placed by their times. */
const mergeInto = (ordered: ReadonlyArray<HistoryEntry>, others: Array<HistoryEntry>): Array<HistoryEntry> => {
  const merged = [...ordered]
  for (const entry of others.toSorted((a, b) => b.at - a.at || others.indexOf(b) - others.indexOf(a))) {
    const place = merged.findIndex(({ at }) => at >= entry.at)
    merged.splice(place < 0 ? merged.length : place, 0, entry)
  }
  return merged
}

export const historyOf = (
  record: WriteRecord | undefined,
  approvals: ApprovalRecord | undefined,
  now: number
): Array<HistoryEntry> => {
  const requests = requestsOf(approvals).flatMap((request) =>
    ofRequest(request, request === approvals?.current ? approvals.labels : {}, now)
  )
  return mergeInto(record?.history ?? [], [...requests, ...(record ? recovered(record) : [])])
}
