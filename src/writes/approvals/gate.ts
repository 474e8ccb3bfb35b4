/** What a call does about approval, just before it claims its write. It applies even if the tool asks for none. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { amend } from "../../errors/construct.ts"
import { logProblem } from "../../telemetry/logs.ts"
import { isIn } from "../reading.ts"
import type { WriteRecord } from "../record.ts"
import type { WriteStatus } from "../status.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../store/access.ts"
import type { Applicant } from "./binding.ts"
import { awaitedBy } from "./binding.ts"
import { endRequest, isAppliedUnder, readWrite } from "./ending.ts"
import { denied, deniedAsEnded, deniedByPerson, required } from "./refusals.ts"
import type { ApprovalRecord } from "./request.ts"
import { denialOf, findRequest, isActive, isTaken, isUnended, MAX_EARLIER, requestsIdOf, writeOf } from "./request.ts"
import type { ApprovalDesk } from "./service.ts"
import { ask, earlierOf, take } from "./transitions.ts"

export interface Gate extends Applicant {
  /** Its intent is the one that `bindToRequest` gave. */
  readonly status: WriteStatus
}

/** The spending limits with `whenOver: "ask"` that the write would exceed, and the figures for a person. */
export interface Over {
  readonly names: ReadonlyArray<string>
  readonly reason: string
}

export interface Permit {
  /** Who approved the write, if anyone had to. */
  readonly approvedBy: string | undefined
  /** The spending limits that the write may exceed. */
  readonly overLimits: ReadonlyArray<string>
  /**
   * Run it before each claim. The claim must then replace exactly `previous`, or insert a record if there is none. It
   * fails with `approval_denied` if the grant has ended, which it also has if another call has just applied the write.
   */
  readonly take: (previous: WriteRecord | undefined) => Effect.Effect<void, Classified>
}

const NOT_NEEDED: Permit = { approvedBy: undefined, overLimits: [], take: () => Effect.void }

const REPLACED = { outcome: "withdrawn", note: "A later call of the same write took its place." }

const MAX_TRIES = 16

const unsent = Effect.mapError((error: Classified) =>
  error.applied === "no" ? error : amend(error, { applied: "no" })
)

const contended = ({ status }: Gate) =>
  storeUnavailable(`${status.intent.tool} was not sent, because other calls kept changing its approval.`)

const storesOf = ({ store, deadlineAt }: Gate, desk: ApprovalDesk) => ({
  approvals: desk.store,
  writes: store,
  deadlineAt
})

const read = ({ status, idempotent, deadlineAt }: Gate, { store }: ApprovalDesk) =>
  withStoreTimeout(() => store.read(requestsIdOf(status.intent, idempotent)), deadlineAt)

const save = (gate: Gate, { store }: ApprovalDesk, previous: ApprovalRecord | undefined, next: ApprovalRecord) =>
  withStoreTimeout(() => (previous ? store.compareAndSet(previous.version, next) : store.insert(next)), gate.deadlineAt)

const isAboutThisCall = (gate: Gate, record: ApprovalRecord, reopenings: number, now: number): boolean =>
  isActive(record, now) &&
  record.current.paramsHash === gate.status.intent.paramsHash &&
  record.current.reopenings === reopenings

const isAboutThisRecord = (gate: Gate, record: ApprovalRecord): boolean =>
  writeOf(record).writeId === gate.status.intent.writeId

const takeGrant = /* @__PURE__ */ Effect.fnUntraced(function* (
  gate: Gate,
  desk: ApprovalDesk,
  approvalId: string,
  over: string
): Effect.fn.Return<void, Classified> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const record = yield* read(gate, desk)
    const at = yield* stamp
    if (record?.current.approvalId !== approvalId || !isActive(record, at.now)) {
      return yield* deniedAsEnded(gate.status, approvalId, findRequest(record, approvalId))
    }
    // Callers that race for the same version of the record share one note, since one fence stops them all.
    if (record.current.claim?.over === over || (yield* save(gate, desk, record, take(record, over, at)))) return
  }
  return yield* contended(gate)
}, unsent)

/**
 * Succeeds if the call may claim its write. `rule` gives the reason why approval is needed, or nothing. `reopenings` is
 * the count on the write's record.
 */
export const passApproval = /* @__PURE__ */ Effect.fnUntraced(function* <R>(
  gate: Gate,
  reopenings: number,
  rule: Effect.Effect<string | undefined, Classified, R>,
  over?: Over
): Effect.fn.Return<Permit, Classified, R> {
  const { desk, status } = gate
  const { intent } = status
  const awaited = awaitedBy(gate, intent)
  if (desk === undefined) {
    if (awaited === undefined) return NOT_NEEDED
    return yield* denied(status, awaited, "it waited for approval, and this process no longer has Approvals.")
  }
  const stores = storesOf(gate, desk)
  let ruling: { readonly reason: string | undefined } | undefined

  for (let tries = 0; tries < MAX_TRIES; tries++) {
    let record = yield* read(gate, desk)
    const now = yield* Clock.currentTimeMillis
    const denial = denialOf(record, intent.paramsHash, now)
    if (denial) {
      // The caller wants these parameters now, so a person must not be left to approve other ones. But a caller that
      // has only come back for its answer has not changed its mind.
      const isStale = record && awaited === undefined && isActive(record, now) && !isTaken(record.current)
      if (record && isStale && (yield* endRequest(stores, record, REPLACED))._tag === "Beaten") continue
      return yield* deniedByPerson(status, denial)
    }

    const own = record && isAboutThisCall(gate, record, reopenings, now) ? record.current : undefined
    if (awaited !== undefined && own?.approvalId !== awaited) {
      const isUnfit = record?.current.approvalId === awaited && isActive(record, now)
      if (isUnfit) return yield* denied(status, awaited, "the write or its tool has changed since approval was asked.")
      return yield* deniedAsEnded(status, awaited, findRequest(record, awaited))
    }
    if (own?.state === "open") return yield* required(status, own)
    const allowed = own?.overLimits ?? []
    if (record && own && !isAboutThisRecord(gate, record)) {
      // An idempotent write was granted for another record. Unless that one is applied, the call must come again for it.
      if (!isAppliedUnder(own, yield* readWrite(stores, record))) return yield* required(status, own)
    } else if (own && (over?.names ?? []).every((name) => allowed.includes(name))) {
      const takeIt: Permit["take"] = (previous) => takeGrant(gate, desk, own.approvalId, previous?.version ?? "")
      return { approvedBy: own.decision?.by, overLimits: allowed, take: takeIt }
    }

    ruling ??= { reason: yield* rule }
    const reasons = [ruling.reason, over?.reason].filter((reason) => reason !== undefined)
    if (reasons.length > 0) {
      // Another call may have made the write since this one read its record. Nobody must be asked about it again.
      const isSpent = record?.current.state === "spent" && isAboutThisRecord(gate, record)
      if (record && isSpent && isIn(yield* readWrite(stores, record), "Applied")) return yield* contended(gate)
      if (!earlierOf(record, now))
        return yield* denied(status, undefined, `over ${MAX_EARLIER} requests for it were denied.`)
      if (yield* withStoreTimeout(() => desk.store.hasOpen(desk.maxOpen, now), gate.deadlineAt)) {
        const full = `${desk.maxOpen} requests are waiting for approval already, which is the limit (maxOpen).`
        return yield* storeUnavailable(`${intent.tool} was not sent, and no approval was asked for. ${full}`)
      }
    }
    if (record && isUnended(record.current)) {
      const ended = yield* endRequest(stores, record, REPLACED)
      if (ended._tag === "Beaten") continue
      // Another call has claimed the write since this one read its record.
      const isOvertaken =
        ended._tag === "UnderWay" || (ended.record.current.state === "spent" && isAboutThisRecord(gate, record))
      if (isOvertaken) return yield* contended(gate)
      record = ended.record
    }
    if (reasons.length === 0) return NOT_NEEDED
    const { expiresAfter } = desk
    const asking = { ...gate, intent, reopenings, reason: reasons.join(" "), overLimits: over?.names, expiresAfter }
    const next = ask(record, asking, yield* stamp)
    if (next && (yield* save(gate, desk, record, next))) return yield* required(status, next.current)
  }
  return yield* contended(gate)
}, unsent)

/** For an inquiry: fails as the earlier call did, if a request shows that it stopped here. It changes nothing. */
export const reportApproval = /* @__PURE__ */ Effect.fnUntraced(function* (
  gate: Gate,
  reopenings: number
): Effect.fn.Return<void, PermanentError> {
  const { desk, status } = gate
  const record = desk && (yield* Effect.orElseSucceed(read(gate, desk), () => undefined))
  const now = yield* Clock.currentTimeMillis
  const denial = denialOf(record, status.intent.paramsHash, now)
  if (denial) return yield* deniedByPerson(status, denial)
  if (record && isAboutThisCall(gate, record, reopenings, now) && !isTaken(record.current)) {
    return yield* required(status, record.current)
  }
})

const NEEDLESS = { outcome: "withdrawn", note: "Another call has made the write." }

/** Ends whatever request an applied write still has. If this fails, the write's own record still keeps it to once. */
export const spendApproval = (gate: Gate): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { desk } = gate
    if (desk === undefined) return
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const record = yield* read(gate, desk)
      if (!record || !isUnended(record.current) || !isAboutThisRecord(gate, record)) return
      if ((yield* endRequest(storesOf(gate, desk), record, NEEDLESS))._tag !== "Beaten") return
    }
  }).pipe(
    Effect.catchCause((cause) => {
      const { tool, writeId } = gate.status.intent
      return logProblem("Warn", "The approval of an applied write could not be closed.", { tool, writeId }, cause)
    })
  )
