import type * as Schema from "effect/Schema"
import type { Labels } from "../labels.ts"
import type { ApprovalRecord, Request } from "./request.ts"
import { writeOf } from "./request.ts"

/** A request for a person's approval of a write. Times are in epoch milliseconds. */
export interface PendingApproval {
  /** What `Approvals.grant`, `deny` and `withdraw` take. It names these exact parameters, and no later request. */
  readonly approvalId: string
  readonly writeId: string
  readonly scope: string
  readonly tool: string
  readonly key: string
  /** 1, unless the write is a deliberate repeat. */
  readonly occurrence: number
  /** What will be sent, as the schema's JSON. `Redacted` fields are in the clear. It is `null` once it has ended. */
  readonly params: Schema.Json
  readonly reason: string
  /** The tool's one line for people, if it has a `summary`. */
  readonly summary?: string | undefined
  readonly labels: Labels
  readonly requestedAt: number
  readonly expiresAt: number
}

export const describeRequest = (record: ApprovalRecord, request: Request): PendingApproval => {
  const { scope, tool, key, occurrence, params } = writeOf(record, request)
  const { approvalId, reason, summary, requestedAt, expiresAt, labels = record.labels } = request
  return {
    approvalId,
    writeId: record.writeId,
    scope,
    tool,
    key,
    occurrence,
    params: JSON.parse(params),
    reason,
    ...(summary !== undefined && { summary }),
    labels,
    requestedAt,
    expiresAt
  }
}

export const toPendingApproval = (record: ApprovalRecord): PendingApproval => describeRequest(record, record.current)
