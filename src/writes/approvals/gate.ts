/** What a call does about approval, just before it claims its write. It applies even if the tool asks for none. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { asUnsent } from "../../errors/construct.ts"
import { logProblem } from "../../telemetry/logs.ts"
import type { WriteRecord } from "../record.ts"
import { stamp } from "../store/access.ts"
import { askAnew, endLatest } from "./asking.ts"
import { awaitedBy } from "./binding.ts"
import { endRequest, isAppliedUnder, NEEDLESS, readWrite, REPLACED } from "./ending.ts"
import type { Gate } from "./gateAccess.ts"
import { contended, isAboutThisCall, isAboutThisRecord, read, save, storesOf } from "./gateAccess.ts"
import { denied, deniedAsEnded, deniedByPerson, deniedWithoutApprovals, required } from "./refusals.ts"
import { denialOf, findRequest, isActive, isTaken, isUnended } from "./request.ts"
import type { ApprovalDesk } from "./service.ts"
import { take } from "./transitions.ts"

export type { Gate } from "./gateAccess.ts"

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

const MAX_TRIES = 16

const unsent = Effect.mapError((error: Classified) => (error.applied === "no" ? error : asUnsent(error)))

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
    return yield* deniedWithoutApprovals(status, awaited)
  }
  const stores = storesOf(gate, desk)
  let ruling: { readonly reason: string | undefined } | undefined

  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const record = yield* read(gate, desk)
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
    if (reasons.length === 0) {
      if ((yield* endLatest(gate, desk, record)) === "beaten") continue
      return NOT_NEEDED
    }
    const asked = yield* askAnew(gate, desk, record, { reason: reasons.join(" "), reopenings, overLimits: over?.names })
    if (asked !== "beaten") return yield* required(status, asked)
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
