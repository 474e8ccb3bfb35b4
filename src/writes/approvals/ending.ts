/**
 * The one way in which a request ends, so that nothing is sent under a grant after its end.
 *
 * A sender reads the write's record, notes that record's version on the request, and then claims by compare-and-set.
 * Whoever ends a grant reads the request, gives the write's record a new version, and then changes the request by
 * compare-and-set. A sender that noted its claim before the request was read has an old version, so its claim loses. A
 * sender that notes it later either changes the request first, so that the ending starts again, or finds it ended.
 */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { awaitsConfirmation, isIn, isLeased, isUnsettled, mayHaveLanded } from "../reading.ts"
import type { WriteRecord } from "../record.ts"
import { stamp, withStoreTimeout } from "../store/access.ts"
import type { Service } from "../store/service.ts"
import { fenceClaim } from "../transitions/fence.ts"
import type { ApprovalRecord, Ending, Request } from "./request.ts"
import { isGrant, isLive, isTaken, writeOf } from "./request.ts"
import type { ApprovalStore } from "./service.ts"
import { end, spend } from "./transitions.ts"

export interface Stores {
  readonly approvals: ApprovalStore
  readonly writes: Service
  /** In epoch milliseconds. */
  readonly deadlineAt?: number | undefined
}

export type Ended =
  /** The request as it now stands: ended, or spent if its write had been applied. */
  | { readonly _tag: "Ended"; readonly record: ApprovalRecord }
  /** The write is being sent or may have landed, so it is not yet known how the grant ends. */
  | { readonly _tag: "UnderWay"; readonly write: WriteRecord }
  /** Someone else changed a record first. Read the request again. */
  | { readonly _tag: "Beaten" }

export const REPLACED: Ending = {
  outcome: "withdrawn",
  replaced: true,
  note: "A later call of this write took its place."
}

export const NEEDLESS: Ending = { outcome: "withdrawn", replaced: true, note: "Another call has made the write." }

/** The second 0.1.0 erases a request's `claim` together with its `owner`, so a grant with no owner may have had one. */
export const mayBeTaken = (request: Request): boolean =>
  isGrant(request) && (isTaken(request) || request.owner === undefined)

export const isAppliedUnder = (request: Request, write: WriteRecord | undefined): boolean =>
  mayBeTaken(request) && isIn(write, "Applied") && write.paramsHash === request.paramsHash

export const isUnderWay = (write: WriteRecord, now: number): boolean =>
  isUnsettled(write) || isLeased(write, now) || awaitsConfirmation(write)

export const readWrite = (
  { writes, deadlineAt }: Stores,
  record: ApprovalRecord
): Effect.Effect<WriteRecord | undefined, Classified> =>
  withStoreTimeout(() => writes.read(writeOf(record).writeId), deadlineAt)

/**
 * Makes one try at ending the latest request, which is open or granted. If it has been refused or has expired already,
 * that is how it ends. Otherwise it ends as `wanted`. With `onlyIfUnused`, an idempotent write that got no answer keeps
 * its grant.
 */
export const endRequest = /* @__PURE__ */ Effect.fnUntraced(function* (
  stores: Stores,
  record: ApprovalRecord,
  wanted: Ending,
  onlyIfUnused = false
): Effect.fn.Return<Ended, Classified> {
  const { approvals, writes, deadlineAt } = stores
  const { current, labels } = record
  const write = mayBeTaken(current) ? yield* readWrite(stores, record) : undefined
  const at = yield* stamp
  const isUnanswered = isIn(write, "NotApplied") && mayHaveLanded(write)
  if (write && (isUnderWay(write, at.now) || (onlyIfUnused && isUnanswered))) return { _tag: "UnderWay", write }

  if (mayBeTaken(current) && (write === undefined || isIn(write, "NotApplied"))) {
    const description = { labels, summary: current.summary, idempotent: current.boundTo !== undefined }
    const fence = fenceClaim(write, writeOf(record), description, yield* stamp)
    const store = () => (write ? writes.compareAndSet(write.version, fence) : writes.insert(fence))
    if (!(yield* withStoreTimeout(store, deadlineAt))) return { _tag: "Beaten" }
  }
  const ending = current.refusal ?? (isLive(current, at.now) ? wanted : { outcome: "expired" })
  // No fence stops a sender of the second 0.1.0 that has taken the grant.
  const isUnsure = isUnanswered || current.state === "taken"
  const next = isAppliedUnder(current, write)
    ? spend(record, at)
    : end(record, isUnsure ? { ...ending, mayHaveLanded: true } : ending, at)
  const isStored = yield* withStoreTimeout(() => approvals.compareAndSet(record.version, next), deadlineAt)
  return isStored ? { _tag: "Ended", record: next } : { _tag: "Beaten" }
})
