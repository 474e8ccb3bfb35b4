/** Every way that a write's requests can change, as pure functions. The caller stores the result by compare-and-set. */
import type { Labels } from "../labels.ts"
import type { Intent, Stamp } from "../transitions.ts"
import type { ApprovalRecord, Ending, Owner, Request } from "./request.ts"
import { isGrant, isStandingDenial, MAX_EARLIER, requestsIdOf } from "./request.ts"

const change = (record: ApprovalRecord, changes: Partial<Request>, stamp: Stamp): ApprovalRecord => {
  const current = { ...record.current, ...changes }
  const { params: _params, wrapper: _wrapper, sendingUntil: _until, ...unsendable } = record
  const kept = isGrant(current) ? record : unsendable
  return { ...kept, current, version: stamp.version, updatedAt: Math.floor(stamp.now) }
}

const endedAs = (ending: Ending, stamp: Stamp) =>
  ({ state: "withdrawn", withdrawnAt: Math.floor(stamp.now), ending }) as const

/** Ends the latest request. For a grant, ending.ts must first stop the senders that have taken it. */
export const end = (record: ApprovalRecord, ending: Ending, stamp: Stamp): ApprovalRecord =>
  change(record, endedAs(ending, stamp), stamp)

/** Ends a denial, which need not be the latest request. */
export const lift = (record: ApprovalRecord, denial: Request, ending: Ending, stamp: Stamp): ApprovalRecord => {
  if (denial === record.current) return end(record, ending, stamp)
  const lifted = { labels: {}, ...denial, ...endedAs(ending, stamp) }
  const earlier = record.earlier.map((request) => (request === denial ? lifted : request))
  return { ...record, earlier, version: stamp.version, updatedAt: Math.floor(stamp.now) }
}

/** A sender is about to replace the write's record at the version `over`, or to insert one if that is `""`. */
export const take = (record: ApprovalRecord, over: string, stamp: Stamp): ApprovalRecord =>
  change(record, { claim: { takenAt: Math.floor(stamp.now), over } }, stamp)

/** The write has been applied under this grant. */
export const spend = (record: ApprovalRecord, stamp: Stamp): ApprovalRecord =>
  change(record, { state: "spent", spentAt: Math.floor(stamp.now) }, stamp)

export const refuse = (record: ApprovalRecord, refusal: Ending, stamp: Stamp): ApprovalRecord =>
  change(record, { refusal }, stamp)

const expiryOf = (expiresAfter: number, stamp: Stamp) => Math.floor(Math.min(stamp.now + expiresAfter, 8.64e15))

export const decide = (
  record: ApprovalRecord,
  decision: Omit<NonNullable<Request["decision"]>, "at">,
  expiresAfter: number,
  stamp: Stamp
): ApprovalRecord => {
  const state = decision.granted ? "granted" : "denied"
  const expiresAt = expiryOf(expiresAfter, stamp)
  return change(record, { state, expiresAt, decision: { ...decision, at: Math.floor(stamp.now) } }, stamp)
}

/** What a request says about its call, beside the write itself. */
export interface Caller {
  readonly labels: Labels
  readonly summary?: string | undefined
  readonly owner?: Owner | undefined
  /** The outermost wrapper that the call came through: its name, and its parameters as JSON text. */
  readonly wrapper?: ApprovalRecord["wrapper"] | undefined
  readonly idempotent?: boolean | undefined
}

export interface Asking extends Caller {
  readonly intent: Intent
  readonly reopenings: number
  readonly reason: string
  readonly expiresAfter: number
  readonly overLimits?: ReadonlyArray<string> | undefined
}

/** The requests to keep under a new one. Nothing, when that would push out a denial that still stands. */
export const earlierOf = (previous: ApprovalRecord | undefined, now: number): Array<Request> | undefined => {
  const earlier = previous ? [...previous.earlier, { ...previous.current, labels: previous.labels }] : []
  if (earlier.length <= MAX_EARLIER) return earlier
  const spare = earlier.findIndex((request) => !isStandingDenial(request, now))
  return spare < 0 ? undefined : earlier.toSpliced(spare, 1)
}

/** Opens a request after the latest, which must have ended or been denied. Nothing, when there is no room for it. */
export const ask = (previous: ApprovalRecord | undefined, asking: Asking, stamp: Stamp): ApprovalRecord | undefined => {
  const earlier = earlierOf(previous, stamp.now)
  if (earlier === undefined) return undefined
  const { intent, reopenings, reason, labels, expiresAfter, summary, owner, wrapper, overLimits, idempotent } = asking
  const { scope, tool, key, occurrence, params, paramsHash } = intent
  const writeId = requestsIdOf(intent, idempotent)
  const now = Math.floor(stamp.now)
  const current: Request = {
    approvalId: `${writeId}-${stamp.version.replaceAll("-", "").slice(-16)}`,
    paramsHash,
    reopenings,
    reason,
    requestedAt: now,
    expiresAt: expiryOf(expiresAfter, stamp),
    state: "open",
    ...(summary !== undefined && { summary }),
    ...(owner !== undefined && { owner }),
    ...(overLimits?.length && { overLimits }),
    ...(idempotent && { boundTo: { writeId: intent.writeId, key } })
  }
  return {
    writeId,
    version: stamp.version,
    scope,
    tool,
    key,
    occurrence,
    updatedAt: now,
    current,
    params,
    ...(wrapper && { wrapper }),
    labels,
    earlier,
    ...(previous?.announcingUntil !== undefined && { announcingUntil: previous.announcingUntil })
  }
}
