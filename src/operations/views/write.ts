/** One write in any state, as the command line and the dashboard show it. Its text is masked, but not escaped. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Classified } from "../../errors/colours.ts"
import { endingOf } from "../../writes/approvals/news.ts"
import type { PendingApproval } from "../../writes/approvals/pendingApproval.ts"
import { toPendingApproval } from "../../writes/approvals/pendingApproval.ts"
import type { ApprovalRecord, Request } from "../../writes/approvals/request.ts"
import { isActive, isOpen, isStandingDenial, isTaken, requestsOf } from "../../writes/approvals/request.ts"
import { writeIdOf } from "../../writes/keys.ts"
import type { Labels } from "../../writes/labels.ts"
import type { Standing } from "../../writes/reading.ts"
import { isIn, sentParamsOf, shownVersionOf, standingOf } from "../../writes/reading.ts"
import type { AuditEntry, WriteRecord } from "../../writes/record.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { isPlaceholder } from "../../writes/transitions/fence.ts"
import type { HistoryEntry } from "../history.ts"
import { historyOf } from "../history.ts"
import { parseMasked, withMaskedParams } from "../masking.ts"
import type { PendingWrite } from "../pendingWrite.ts"
import { toPendingWrite } from "../pendingWrite.ts"
import { readAllOf } from "../stored.ts"

/** `not-sent`: it has an approval request and no record. */
export type Status = Standing | "not-sent"

/** A write's latest approval request. Its `params` are `null` once they can no longer be sent. */
export interface ApprovalView extends PendingApproval {
  /** `used`: a call has gone on with the grant. */
  readonly state: "open" | "granted" | "used" | "denied" | "withdrawn" | "expired"
  readonly decision: Request["decision"] | undefined
  /** Part of `params` looks like a credential and is masked. `reveal` shows it while the request is open. */
  readonly masked: boolean
}

/** A denial that still stands: until `expiresAt`, a call with the same parameters is refused. */
export type DenialView = Pick<ApprovalView, "approvalId" | "decision" | "expiresAt">

/** It shares its names with `PendingWrite`. What only a record has is undefined for `not-sent`. */
export interface WriteView {
  readonly writeId: string
  readonly version: string | undefined
  readonly status: Status
  readonly scope: string
  readonly tool: string
  readonly key: string
  readonly occurrence: number
  /** That of the request while one is open or granted, and otherwise that of the latest claim. */
  readonly summary: string | undefined
  /** It is one call of a `Tool.idempotent`, which is never in doubt and cannot be reopened. */
  readonly idempotent: boolean
  readonly idempotencyKey: string | undefined
  readonly claimedAt: number | undefined
  readonly endedAt: number | undefined
  /** While it is being sent: when it falls into doubt if its sender says no more. */
  readonly leaseUntil: number | undefined
  /** For a refusal that may hide a request that landed: from when a status check can confirm the refusal. */
  readonly confirmAt: number | undefined
  readonly updatedAt: number
  /** What was sent. A settled record does not keep it; what waits for approval is in `approval`. */
  readonly params: Schema.Json | undefined
  readonly result: Schema.Json | undefined
  readonly error: PendingWrite["error"] | undefined
  readonly accepted: PendingWrite["accepted"] | undefined
  readonly reopened: boolean
  readonly damaged: boolean
  readonly undone: boolean
  /** Ruling it out changes its idempotency key, whatever the person asks for. */
  readonly needsNewKey: boolean
  readonly labels: Labels
  /** That of the latest claim. */
  readonly traceId: string | undefined
  readonly approval: ApprovalView | undefined
  readonly denials: ReadonlyArray<DenialView>
  readonly audit: ReadonlyArray<AuditEntry>
  readonly history: ReadonlyArray<HistoryEntry>
}

export interface ViewOptions {
  /** Leave the parameters of an open request unmasked. A model chose them, and could hide a payee behind a mask. */
  readonly reveal?: boolean | undefined
}

const approvalStateOf = (record: ApprovalRecord, status: Status, now: number): ApprovalView["state"] => {
  const { current } = record
  if (current.state === "denied") return "denied"
  if (current.state === "withdrawn") return endingOf(current) === "expired" ? "expired" : "withdrawn"
  // A grant whose send was refused is still unused.
  const isUnsent =
    status === "not-applied" || status === "unconfirmed" || (status === "not-sent" && isActive(record, now))
  if (current.state === "spent" || current.refusal || (isTaken(current) && !isUnsent)) return "used"
  if (!isActive(record, now)) return "expired"
  return current.state === "open" ? "open" : "granted"
}

const viewApproval = (record: ApprovalRecord, status: Status, now: number, { reveal }: ViewOptions): ApprovalView => {
  const { decision } = record.current
  const request = toPendingApproval(record)
  const shown = reveal && isOpen(record.current, now) ? request : withMaskedParams(request)
  return {
    ...shown,
    state: approvalStateOf(record, status, now),
    decision,
    masked: JSON.stringify(shown.params) !== JSON.stringify(request.params)
  }
}

export const viewWrite = (
  stored: WriteRecord | undefined,
  approvals: ApprovalRecord | undefined,
  now: number,
  options: ViewOptions = {}
): WriteView | undefined => {
  // Nothing was ever sent under a placeholder, so the request alone says where such a write stands.
  const record = stored && approvals && isPlaceholder(stored) ? undefined : stored
  const named = record ?? approvals
  if (named === undefined) return undefined
  const pending = toPendingWrite(record, now)
  const state = record?.state
  const failure = state && "failure" in state ? state.failure : undefined
  const status = record ? standingOf(record, now) : "not-sent"
  const approval = approvals && viewApproval(approvals, status, now, options)
  const isAsked = approval?.state === "open" || approval?.state === "granted"
  const history = historyOf(record, approvals, now)
  return {
    writeId: named.writeId,
    version: record && shownVersionOf(record),
    status: status,
    scope: named.scope,
    tool: named.tool,
    key: record?.key ?? approval?.key ?? named.key,
    occurrence: named.occurrence ?? 1,
    summary: isAsked || record === undefined ? approval?.summary : record.summary,
    idempotent: record?.idempotent === true,
    idempotencyKey: record?.idempotencyKey,
    claimedAt: record?.claimedAt,
    endedAt: pending?.endedAt,
    leaseUntil: status === "sending" && state && "leaseUntil" in state ? state.leaseUntil : undefined,
    confirmAt: state?._tag === "NotApplied" ? state.confirmAt : undefined,
    updatedAt: named.updatedAt,
    params: isIn(record, "InFlight") || isIn(record, "Unknown") ? parseMasked(sentParamsOf(record)) : undefined,
    result: state?._tag === "Applied" && typeof state.result === "string" ? parseMasked(state.result) : undefined,
    error: failure && { code: failure.code, message: failure.message },
    accepted: pending?.accepted,
    reopened: pending?.reopened ?? false,
    damaged: pending?.damaged ?? false,
    undone: state?._tag === "Applied" && state.undone === true,
    needsNewKey: state?._tag === "Unknown" && state.needsNewKey === true,
    labels: named.labels ?? {},
    traceId: history.findLast(({ event }) => event === "claimed")?.traceId,
    approval,
    denials: requestsOf(approvals)
      .filter((request) => isStandingDenial(request, now))
      .map(({ approvalId, decision, expiresAt }) => ({ approvalId, decision, expiresAt })),
    audit: record?.audit ?? [],
    history
  }
}

/** Nothing, when neither a record nor a request has this id. Requests are read when the context has `Approvals`. */
export const findWrite = (
  writeId: string,
  options?: ViewOptions
): Effect.Effect<WriteView | undefined, Classified, IdempotencyStore> =>
  Effect.flatMap(readAllOf(writeId), ({ record, approvals, refusal }) =>
    refusal
      ? Effect.fail(refusal)
      : Effect.map(Clock.currentTimeMillis, (now) => viewWrite(record, approvals, now, options))
  )

/** `tool` is the name that the write is stored as. It costs one read, however many records there are. */
export const findByKey = (
  name: { readonly tool: string; readonly key: string; readonly scope: string; readonly occurrence?: number },
  options?: ViewOptions
): Effect.Effect<WriteView | undefined, Classified, IdempotencyStore> =>
  findWrite(writeIdOf(name.scope, name.tool, name.key, name.occurrence), options)
