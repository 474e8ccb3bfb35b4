/** How a call at the gate reads and stores its write's requests, and tells which of them are its own. */
import type * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { WriteStatus } from "../status.ts"
import { storeUnavailable, withStoreTimeout } from "../store/access.ts"
import type { Applicant } from "./binding.ts"
import type { Stores } from "./ending.ts"
import type { ApprovalRecord } from "./request.ts"
import { isActive, requestsIdOf, writeOf } from "./request.ts"
import type { ApprovalDesk } from "./service.ts"

export interface Gate extends Applicant {
  /** Its intent is the one that `bindToRequest` gave. */
  readonly status: WriteStatus
}

export const contended = ({ status }: Gate): Classified =>
  storeUnavailable(`${status.intent.tool} was not sent, because other calls kept changing its approval.`)

export const storesOf = ({ store, deadlineAt }: Gate, desk: ApprovalDesk): Stores => ({
  approvals: desk.store,
  writes: store,
  deadlineAt
})

export const read = (
  { status, idempotent, deadlineAt }: Gate,
  { store }: ApprovalDesk
): Effect.Effect<ApprovalRecord | undefined, Classified> =>
  withStoreTimeout(() => store.read(requestsIdOf(status.intent, idempotent)), deadlineAt)

export const save = (
  gate: Gate,
  { store }: ApprovalDesk,
  previous: ApprovalRecord | undefined,
  next: ApprovalRecord
): Effect.Effect<boolean, Classified> =>
  withStoreTimeout(() => (previous ? store.compareAndSet(previous.version, next) : store.insert(next)), gate.deadlineAt)

export const isAboutThisCall = (gate: Gate, record: ApprovalRecord, reopenings: number, now: number): boolean =>
  isActive(record, now) &&
  record.current.paramsHash === gate.status.intent.paramsHash &&
  record.current.reopenings === reopenings

export const isAboutThisRecord = (gate: Gate, record: ApprovalRecord): boolean =>
  writeOf(record).writeId === gate.status.intent.writeId
