/** Which write a call makes, and with what parameters, when a request for approval has settled that already. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Classified } from "../../errors/colours.ts"
import { asUnsent } from "../../errors/construct.ts"
import type { JsonCodec } from "../definition.ts"
import { readStored } from "../definition.ts"
import { withStoreTimeout } from "../store/access.ts"
import type { Service } from "../store/service.ts"
import type { Intent } from "../transitions.ts"
import { isAppliedUnder, readWrite } from "./ending.ts"
import type { ApprovalRecord, Request } from "./request.ts"
import { findRequest, isActive, isGrant, requestsIdOf, writeIdOfApproval, writeOf } from "./request.ts"
import type { ApprovalDesk } from "./service.ts"
import type { Caller } from "./transitions.ts"

/** What approvals need to know of a call. */
export interface Applicant extends Caller {
  /** There is none if the context has no `Approvals`. */
  readonly desk: ApprovalDesk | undefined
  readonly store: Service
  /** The request that the caller has been waiting on. The write that it is about goes on under no other. */
  readonly awaited: string | undefined
  readonly deadlineAt: number
}

export interface Bound<P> {
  readonly intent: Intent
  readonly params: P
}

/** Whether the call stands alone, so that it can only have waited for its own write. */
const isDirect = ({ owner, wrapper }: Applicant): boolean => owner === "call" && wrapper === undefined

/** The request that this write has waited on. The other steps of a sequence are given the same id, and ignore it. */
export const awaitedBy = (applicant: Applicant, intent: Intent): string | undefined => {
  const { awaited, idempotent } = applicant
  if (awaited === undefined) return undefined
  return isDirect(applicant) || writeIdOfApproval(awaited) === requestsIdOf(intent, idempotent) ? awaited : undefined
}

/**
 * Whether the awaited request is about this call. A request with no wrapper holds parameters that a wrapper may have
 * changed already. When the reconciler passes those through the wrapper again, the key can change a second time.
 */
const isAbout = (applicant: Applicant, intent: Intent, record: ApprovalRecord, request: Request): boolean => {
  if (record.scope !== intent.scope || record.tool !== intent.tool) return false
  if (awaitedBy(applicant, intent) !== undefined) return true
  return applicant.owner === "call" && request.owner === "call" && isGrant(request) && record.wrapper === undefined
}

/**
 * Run this before the write's record is read. A call that waited becomes the write that was asked about, with the stored
 * parameters. A call of an idempotent write takes the one record that its request allows. It never refuses a call, so
 * that a write which has been made is still replayed. `passApproval` refuses a call that could not be bound.
 */
export const bindToRequest = /* @__PURE__ */ Effect.fnUntraced(function* <P>(
  applicant: Applicant,
  codec: JsonCodec<P>,
  asked: Bound<P>
): Effect.fn.Return<Bound<P>, Classified> {
  const { desk, store, awaited, idempotent, deadlineAt } = applicant
  const { intent, params } = asked
  if (desk === undefined) return asked
  const read = (id: string) => withStoreTimeout(() => desk.store.read(id), deadlineAt)

  const waitedOn = awaited === undefined ? undefined : yield* read(writeIdOfApproval(awaited))
  const request = awaited === undefined ? undefined : findRequest(waitedOn, awaited)
  if (waitedOn && request && isAbout(applicant, intent, waitedOn, request)) {
    const stored = writeOf(waitedOn, request)
    const isSendable = request === waitedOn.current && waitedOn.params !== undefined
    if (!isSendable || stored.paramsHash === intent.paramsHash) {
      return { intent: { ...stored, params: intent.params }, params }
    }
    const decoded = yield* readStored(codec, stored.params)
    return Exit.isSuccess(decoded) ? { intent: stored, params: decoded.value } : asked
  }

  const record = idempotent ? yield* read(requestsIdOf(intent, true)) : undefined
  if (record === undefined || !isActive(record, yield* Clock.currentTimeMillis)) return asked
  // The sender may have died before it could spend the grant. A new call must not be given that old result.
  const stores = { approvals: desk.store, writes: store, deadlineAt }
  if (isGrant(record.current) && isAppliedUnder(record.current, yield* readWrite(stores, record))) return asked
  return { intent: { ...intent, ...record.current.boundTo }, params }
}, Effect.mapError(asUnsent))
