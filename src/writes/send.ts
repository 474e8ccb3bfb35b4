/** The owner's part of a write to another service: claim it, send it, and record how that ended. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import type { Classified, ToolError } from "../errors/colours.ts"
import { amend, asUnsent, permanent } from "../errors/construct.ts"
import { withNow } from "../internal/now.ts"
import { logProblem } from "../telemetry/logs.ts"
import type { Accepted } from "./accepted.ts"
import { isAccepted } from "./accepted.ts"
import type { Committed, Free, Permit, WriteCall } from "./definition.ts"
import { originWith, storedResult } from "./definition.ts"
import { recordEnding, releaseClaim } from "./ending.ts"
import { dangerous, fromFailure, toFailure, underWay } from "./failures.ts"
import type { Lease, StopSending } from "./lease.ts"
import { makeLease } from "./lease.ts"
import { runAsOwner } from "./owners.ts"
import { isIn } from "./reading.ts"
import type { WriteRecord } from "./record.ts"
import type { Bill, Unclaimed } from "./spending/claims.ts"
import { claimStamp } from "./spending/claims.ts"
import { noteRecord } from "./status.ts"
import { stampAt, withStoreTimeout } from "./store/access.ts"
import type { Claimed } from "./transitions.ts"
import { asIdempotent, claim, JOB_FAILED } from "./transitions.ts"

/** Makes the attempts of one claim, each through `lease.attempt`. */
export type Deliver<A, R> = (
  lease: Lease<A, R>,
  claimed: WriteRecord
) => Effect.Effect<unknown, Classified | StopSending, R>

const recordSuccess = <P, A, R>(call: WriteCall<P, A, R>, own: Claimed, value: A, byQuery: boolean) => {
  call.status.state = "applied"
  call.status.landed = { value }
  const landed: Committed<A> = { _tag: "Landed", value }
  const { tool, writeId, idempotencyKey } = own
  const isOwn = (record: WriteRecord | undefined) => isIn(record, "Applied") && record.idempotencyKey === idempotencyKey
  const recording = Effect.flatMap(storedResult(call.write.result, value, own), (result) =>
    recordEnding(call, own, { _tag: "Landed", result, byQuery })
  )
  return Effect.flatMap(recording, (recorded) => {
    if (Result.isFailure(recorded) || isOwn(recorded.success)) return Effect.succeed(landed)
    const summary = "Conflict: a write succeeded, and another claim of it was made too. It may have happened twice."
    return Effect.as(logProblem("Error", summary, { tool, writeId, idempotencyKey }), landed)
  })
}

const recordAcceptance = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  own: Claimed,
  { handle, within }: Accepted
): Effect.fn.Return<Committed<A>, ToolError> {
  const recorded = yield* recordEnding(call, own, { _tag: "Accepted", handle, within })
  if (Result.isFailure(recorded)) return yield* underWay(own, handle)
  return { _tag: "InDoubt", error: fromFailure(JOB_FAILED), own, record: recorded.success }
})

const errorOf = (cause: Cause.Cause<Classified | StopSending>): Classified | undefined => {
  if (Cause.hasInterruptsOnly(cause)) return undefined
  return Option.match(Cause.findErrorOption(cause), {
    onSome: (error) => (error._tag === "StopSending" ? error.error : error),
    onNone: () =>
      permanent({ code: "internal_error", message: "The write failed unexpectedly.", cause: Cause.squash(cause) })
  })
}

/** Only the other side can reject a key. A store's refusal, or a bug between attempts, is no reason to change it. */
const wasRejected = (cause: Cause.Cause<Classified | StopSending>): boolean =>
  Option.exists(Cause.findErrorOption(cause), (error) => error._tag === "PermanentError")

const unlessStored = (isStored: boolean): Unclaimed | undefined => (isStored ? undefined : { _tag: "Beaten" })

/** Gives nothing once the claim is stored, with all of its charges. */
const storeClaim = <P, A, R>(
  { store, deadlineAt }: WriteCall<P, A, R>,
  previous: Free,
  record: Claimed,
  bill: Bill | undefined
) =>
  withStoreTimeout(() => {
    if (bill) return Effect.map(bill.spending.claim({ previous, record, charges: bill.charges }), bill.receive)
    return Effect.map(previous ? store.compareAndSet(previous.version, record) : store.insert(record), unlessStored)
  }, deadlineAt)

type Restore = <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

const sendAsOwner = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  previous: Free,
  claimed: Claimed,
  bill: Bill | undefined,
  deliver: Deliver<A, R>,
  restore: Restore
): Effect.fn.Return<Committed<A>, ToolError, R> {
  const { write, status } = call
  const inherited = previous?.state.confirmAt
  const claiming = yield* Effect.result(storeClaim(call, previous, claimed, bill))
  if (Result.isFailure(claiming)) {
    const mayBeStored = claiming.failure._tag === "TransientError" && !previous?.state.mayHaveLanded
    if (mayBeStored) yield* releaseClaim(call, claimed, inherited)
    return yield* amend(claiming.failure, { applied: "no" })
  }
  if (claiming.success) return claiming.success

  noteRecord(status, claimed)
  const lease = makeLease(call, claimed, inherited)
  const exit = yield* Effect.exit(restore(deliver(lease, claimed)))
  if (lease.hadInferredRefusal()) yield* Effect.exit(restore(lease.askAboutRefusal))
  const landed = lease.landed()
  if (landed !== undefined) {
    return yield* isAccepted(landed.value)
      ? recordAcceptance(call, lease.held(), landed.value)
      : recordSuccess(call, lease.held(), landed.value, landed.byQuery)
  }

  const known = exit._tag === "Failure" ? errorOf(exit.cause) : undefined
  const failure = known && toFailure(known)
  // If this fiber was interrupted, that takes over as the mask ends. What is left is a `run` that interrupted itself.
  const error = known ?? permanent({ code: "cancelled", message: "The write was interrupted." })
  if (lease.inDoubt() || previous?.state.mayHaveLanded) {
    const recorded = yield* recordEnding(call, lease.held(), { _tag: "InDoubt", failure })
    if (write.isIdempotent) return yield* restore(Effect.fail(error))
    if (Result.isSuccess(recorded)) return { _tag: "InDoubt", error, own: claimed, record: recorded.success }
    return yield* restore(Effect.fail(dangerous(claimed, "it got no clear answer, and its store is down", error)))
  }

  const [confirmAt, unconfirmed] = [lease.confirmAt(), lease.hadInferredRefusal()]
  const rejected = exit._tag === "Failure" && wasRejected(exit.cause)
  Object.assign(status, { state: "unsent", mayHaveLanded: false, confirmAt })
  const recorded = yield* recordEnding(call, lease.held(), {
    _tag: "NoEffect",
    failure,
    rejected,
    unconfirmed,
    confirmAt
  })
  // Word of an earlier landing may have come meanwhile. A caller who heard only the refusal might pay another way.
  const record = Result.getOrUndefined(recorded)
  if (isIn(record, "Unknown") || (isIn(record, "Applied") && record.claim === claimed.claim)) {
    return { _tag: "InDoubt", error, own: claimed, record }
  }
  return yield* restore(Effect.fail(error.applied === "no" ? error : asUnsent(error)))
})

/** Only the sending can be interrupted, so a claim is always followed by an attempt to record its ending. */
export const claimAndSend = <P, A, R>(
  call: WriteCall<P, A, R>,
  previous: Free,
  permit: Permit,
  deliver: Deliver<A, R>
): Effect.Effect<Committed<A>, ToolError, R> =>
  Effect.uninterruptibleMask((restore) =>
    withNow((now) => {
      const at = claimStamp(permit.bill, stampAt(now))
      const inFlight = claim(previous, call.intent, call.write.timeout, at, originWith(call, permit))
      const claimed = call.write.isIdempotent ? asIdempotent(inFlight) : inFlight
      return runAsOwner(call, at.version, sendAsOwner(call, previous, claimed, permit.bill, deliver, restore))
    })
  )
