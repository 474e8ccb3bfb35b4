/** What has happened to a write's requests, for `onApprovalChanged`. It is read from the requests themselves. */
import type { ApprovalRecord, Request } from "./request.ts"
import { requestsOf } from "./request.ts"

/** One thing that happened to a request for approval. */
export interface ApprovalChange {
  /** The same each time that this change is announced. Deduplicate on it. */
  readonly id: string
  /**
   * A request is `granted`, `denied`, `withdrawn` or `expired`. A grant then ends as `sent` (its write has landed),
   * `refused` (the reconciler's send failed for good), `withdrawn` or `expired`. A denial that is lifted is `withdrawn`.
   */
  readonly outcome: "granted" | "denied" | "withdrawn" | "expired" | "sent" | "refused"
  /** In epoch milliseconds. */
  readonly at: number
  /** The person who granted, denied or withdrew it. */
  readonly by?: string | undefined
  /** That person's note. If no person ended the request, it says what did, such as the message of a refusal. */
  readonly note?: string | undefined
  /** For `refused`: the error's code. */
  readonly code?: string | undefined
  /** For `withdrawn`: set if another call of the same write took its place. That call may make the write, or ask again. */
  readonly replaced?: boolean | undefined
  /** Set if the write may have been made all the same, as when an idempotent write got no clear answer. */
  readonly mayHaveLanded?: boolean | undefined
}

/** How a request in the state `withdrawn` ended. */
export const endingOf = ({ ending }: Request): "withdrawn" | "expired" | "refused" =>
  ending?.outcome === "expired" || ending?.outcome === "refused" ? ending.outcome : "withdrawn"

/** Oldest first. The list only grows, so a count says which of them have been announced. */
const changesOf = (record: ApprovalRecord, request: Request): Array<ApprovalChange> => {
  const { approvalId, decision, state, expiresAt } = request
  const changes: Array<Omit<ApprovalChange, "id">> = []
  if (decision) {
    const { granted, ...signature } = decision
    changes.push({ ...signature, outcome: granted ? "granted" : "denied" })
  }
  if (state === "spent") changes.push({ outcome: "sent", at: request.spentAt ?? record.updatedAt })
  if (state === "withdrawn") {
    const outcome = endingOf(request)
    changes.push({
      ...request.ending,
      outcome,
      at: outcome === "expired" ? expiresAt : (request.withdrawnAt ?? expiresAt)
    })
  }
  return changes.map((change) => ({ ...change, id: `${approvalId}/${change.outcome}` }))
}

export interface News {
  readonly request: Request
  readonly change: ApprovalChange
}

/** The oldest change that has not been announced. An earlier request that has lost its labels is passed over. */
export const newsOf = (record: ApprovalRecord): News | undefined => {
  for (const request of requestsOf(record)) {
    const change = changesOf(record, request)[request.announced ?? 0]
    if (change && (request === record.current || request.labels)) return { request, change }
  }
  return undefined
}
