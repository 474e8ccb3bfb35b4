/** Sees each request for approval to its end. It notices when a grant's write has landed, and when a request expires. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { Stores } from "../../writes/approvals/ending.ts"
import { endRequest, mayBeTaken, NEEDLESS, readWrite } from "../../writes/approvals/ending.ts"
import type { ApprovalRecord, Ending } from "../../writes/approvals/request.ts"
import { isActive, isUnended } from "../../writes/approvals/request.ts"
import type { ApprovalStore } from "../../writes/approvals/service.ts"
import { placeOf } from "../../writes/approvals/service.ts"
import { isIn, isLeased, isUnsettled } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { JOB_FAILED } from "../../writes/transitions.ts"
import { sinceLastClaim } from "../../writes/history.ts"
import type { Duty } from "./duty.ts"
import { NotYet } from "./duty.ts"
import type { Settings } from "./settings.ts"

/** How a live grant ends because of what has become of its write, unless it was the grant's own send that landed. */
const endingFor = (record: ApprovalRecord, write: WriteRecord | undefined): Ending | undefined => {
  if (write === undefined) return undefined
  if (isIn(write, "Applied")) return NEEDLESS
  if ((write.reopenings ?? 0) !== record.current.reopenings) {
    return { outcome: "withdrawn", note: "The write has been reopened, so it needs a new approval." }
  }
  // A job that fails is a permanent failure which comes late. Without this, the reconciler would start it again and again.
  const hasJobFailed = sinceLastClaim(write).some(({ event }) => event === "accepted")
  const isOwnSend = record.sendingUntil !== undefined
  return hasJobFailed && isOwnSend ? { outcome: "refused", code: JOB_FAILED.code, note: JOB_FAILED.message } : undefined
}

/** `waiting`: its write is being sent or is in doubt, or someone else has just changed a record. */
export type Review = "free" | "waiting" | "ended"

/** Ends the latest request if it can no longer lead to a send. */
export const review = Effect.fnUntraced(function* (
  stores: Stores,
  record: ApprovalRecord
): Effect.fn.Return<Review, Classified> {
  if (!isUnended(record.current)) return "ended"
  const write = mayBeTaken(record.current) ? yield* readWrite(stores, record) : undefined
  const now = yield* Clock.currentTimeMillis
  // A refusal that awaits confirmation does not hold back a send, since the send asks `verify` first.
  if (isUnsettled(write) || isLeased(write, now)) return "waiting"
  const ending = isActive(record, now) ? endingFor(record, write) : { outcome: "expired" }
  if (ending === undefined) return "free"
  return (yield* endRequest(stores, record, ending))._tag === "Ended" ? "ended" : "waiting"
})

export interface Handlers {
  /** Whether the reconciler should send this grant's write now, if that write is free. */
  readonly isToSend: (record: ApprovalRecord, now: number) => boolean
  readonly onReviewed: (record: ApprovalRecord, found: Review) => void
}

/** A review only reads unless the request has ended, so each reconciler makes its own and takes no lease. */
export const reviewDuty = <R>(
  settings: Settings<R>,
  stores: Stores,
  list: ApprovalStore["listOpen"],
  { isToSend, onReviewed }: Handlers
): Duty<ApprovalRecord, R> => ({
  purpose: "look after a request for approval",
  store: stores.approvals,
  list: (page) => list({ ...page, after: page.after && placeOf(page.after) }),
  pagesPerSweep: 2000,
  taskOf: (record, now) => {
    const { current } = record
    if (!settings.writes.has(record.tool) || !isUnended(current)) return undefined
    if (!isToSend(record, now) && !mayBeTaken(current) && isActive(record, now)) return undefined
    const run = Effect.map(review(stores, record), (found) => {
      onReviewed(record, found)
      return new NotYet(() => 0)
    })
    return { id: current.approvalId, run }
  }
})
