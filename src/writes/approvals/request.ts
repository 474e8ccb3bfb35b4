/**
 * The stored form of a write's approval requests, and what it says. The second 0.1.0 shares it. That release erases the
 * fields that it does not know, and fails on a value that it does not know. So a new field is always optional.
 */
import * as Schema from "effect/Schema"
import { digest } from "../../internal/canonical.ts"
import { Instant, StoredLabels } from "../record.ts"
import type { Intent } from "../transitions.ts"

const optionalText = Schema.optionalKey(Schema.String)

/** Why a request ended with no write that is known to have landed. */
const Ending = Schema.Struct({
  /** `"withdrawn"`, `"expired"` or `"refused"`. */
  outcome: Schema.String,
  by: optionalText,
  note: optionalText,
  /** The code of the error that refused the write. */
  code: optionalText,
  /** Another call of the same write took its place. */
  replaced: Schema.optionalKey(Schema.Boolean),
  /** An idempotent write got no clear answer under the grant, or the second 0.1.0 had taken it. */
  mayHaveLanded: Schema.optionalKey(Schema.Boolean)
})

const Request = Schema.Struct({
  /** The write's id, a hyphen, and a part that no other request has. */
  approvalId: Schema.String,
  paramsHash: Schema.String,
  /** How often the write had been reopened when this was asked. */
  reopenings: Schema.Int,
  reason: Schema.String,
  requestedAt: Instant,
  /** Of the request, and then of its decision. */
  expiresAt: Instant,
  /**
   * - `taken`: the second 0.1.0 has gone on to claim the write. It sends under a taken grant without telling anyone, so
   *   this release never stores that state. It leaves the state at `granted`, and sets `claim`.
   * - `spent`: the write has been applied.
   * - `withdrawn`: it has ended in any other way, which `ending` names.
   */
  state: Schema.Literals(["open", "granted", "taken", "spent", "denied", "withdrawn"]),
  decision: Schema.optionalKey(
    Schema.Struct({ granted: Schema.Boolean, at: Instant, by: Schema.String, note: Schema.optionalKey(Schema.String) })
  ),
  withdrawnAt: Schema.optionalKey(Instant),
  spentAt: Schema.optionalKey(Instant),
  ending: Schema.optionalKey(Ending),
  /** The reconciler's send was refused for good. The grant ends in this way once that refusal is confirmed. */
  refusal: Schema.optionalKey(Ending),
  /** A sender is about to claim the write, or has. `over` is the version of the record that it replaces, or `""`. */
  claim: Schema.optionalKey(Schema.Struct({ takenAt: Instant, over: Schema.String })),
  summary: optionalText,
  /** One of `Owner`. A request that the second 0.1.0 has made or changed has none. */
  owner: optionalText,
  /** The spending limits that a grant allows the write to exceed. */
  overLimits: Schema.optionalKey(Schema.Array(Schema.String)),
  /** For an idempotent write: the one record that a grant allows. */
  boundTo: Schema.optionalKey(Schema.Struct({ writeId: Schema.String, key: Schema.String })),
  /** Set when a later request takes its place, since the record then holds that request's labels. */
  labels: Schema.optionalKey(StoredLabels),
  /** How many of its changes `onApprovalChanged` has heard of. */
  announced: Schema.optionalKey(Schema.Int)
})

/** All the requests about one write are one record, so that one compare-and-set orders all that happens to them. */
export const ApprovalRecord = Schema.Struct({
  /** As `requestsIdOf` gives it. */
  writeId: Schema.String,
  version: Schema.String,
  scope: Schema.String,
  tool: Schema.String,
  key: Schema.String,
  occurrence: Schema.Int,
  updatedAt: Instant,
  /** The latest request. No other can be open, granted or taken. */
  current: Request,
  /** The JSON text of the latest request's parameters. It is dropped once they cannot be sent any more. */
  params: Schema.optionalKey(Schema.String),
  /** The outermost wrapper that the call came through, with its parameters as JSON text. It is dropped with `params`. */
  wrapper: Schema.optionalKey(Schema.Struct({ tool: Schema.String, params: Schema.String })),
  labels: StoredLabels,
  /** Oldest first. */
  earlier: Schema.Array(Request),
  /** Where `onNeedsApproval` stands for the latest request: until `dueAt`, one reconciler is calling it. */
  notice: Schema.optionalKey(Schema.Struct({ dueAt: Instant, sent: Schema.Boolean })),
  /** Until then, one reconciler is calling `onApprovalChanged`. */
  announcingUntil: Schema.optionalKey(Instant),
  /** Until then, one reconciler is sending the write, or waiting to try it again. */
  sendingUntil: Schema.optionalKey(Instant)
})

export type ApprovalRecord = typeof ApprovalRecord.Type

export type Request = typeof Request.Type

export type Ending = typeof Ending.Type

/** Who makes the write after a grant. The reconciler may send only a `call`. The others are steps of something larger. */
export type Owner = "call" | "sequence" | "workflow" | "write"

export const MAX_EARLIER = 20

/**
 * The id that a write's requests are stored under. It is the write's own id, except for an idempotent write. Each call
 * of one has a new id, so its requests go by its scope, tool and parameters.
 */
export const requestsIdOf = (
  { writeId, scope, tool, paramsHash }: Pick<Intent, "writeId" | "scope" | "tool" | "paramsHash">,
  idempotent = false
): string => (idempotent ? digest(JSON.stringify(["effect-triage/approval/1", scope, tool, paramsHash]), 32) : writeId)

/** The write that a request is about. */
export const writeOf = (record: ApprovalRecord, request: Request = record.current): Intent => {
  const { scope, tool, occurrence } = record
  const { writeId, key } = request.boundTo ?? record
  const params = (request === record.current ? record.params : undefined) ?? "null"
  return { writeId, scope, tool, key, occurrence, params, paramsHash: request.paramsHash }
}

export const writeIdOfApproval = (approvalId: string): string => approvalId.split("-", 1)[0] ?? ""

export const requestsOf = (record: ApprovalRecord | undefined): ReadonlyArray<Request> =>
  record ? [...record.earlier, record.current] : []

export const findRequest = (record: ApprovalRecord | undefined, approvalId: string): Request | undefined =>
  requestsOf(record).find((request) => request.approvalId === approvalId)

export const isLive = (request: Request, now: number): boolean => now < request.expiresAt

export const isOpen = (request: Request, now: number): boolean => request.state === "open" && isLive(request, now)

export const isStandingDenial = (request: Request, now: number): boolean =>
  request.state === "denied" && isLive(request, now)

export const denialOf = (record: ApprovalRecord | undefined, paramsHash: string, now: number): Request | undefined =>
  requestsOf(record).find((request) => request.paramsHash === paramsHash && isStandingDenial(request, now))

/** After this time nothing in the record has any force, and it may be pruned. */
export const lastExpiryOf = (record: ApprovalRecord): number =>
  Math.max(...requestsOf(record).map(({ expiresAt }) => expiresAt))

/** Whether it is a grant that has not been ended. It may be past its time. */
export const isGrant = ({ state }: Request): boolean => state === "granted" || state === "taken"

/** Whether a call has gone on to claim the write under this grant. */
export const isTaken = ({ state, claim }: Request): boolean => state === "taken" || claim !== undefined

/** Whether it is open or granted, even if past its time. */
export const isUnended = (request: Request): boolean => request.state === "open" || isGrant(request)

/** Whether the latest request could still lead to a send. */
export const isActive = ({ current }: ApprovalRecord, now: number): boolean =>
  isUnended(current) && isLive(current, now) && current.refusal === undefined
