/** What a call of any kind of write does with the record that it finds. */
import * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../errors/colours.ts"
import { amend, permanent, transient } from "../errors/construct.ts"
import { currentTime, withNow } from "../internal/now.ts"
import type { Limit } from "../policies/concurrency.ts"
import { hasFreeSlot, inSlot } from "../policies/concurrency.ts"
import { withTimeout } from "../policies/timeout.ts"
import type { Committed, Free, Permit, WriteCall } from "./definition.ts"
import { dangerous, fromFailure, recordGone } from "./failures.ts"
import { requireEarlierOccurrence } from "./occurrences.ts"
import { doubtOf, isIn, isLeased } from "./reading.ts"
import type { RecordIn, WriteRecord } from "./record.ts"
import { awaitConfirmation, confirmRefusal } from "./refusal.ts"
import type { Written } from "./replay.ts"
import { replay } from "./replay.ts"
import { noteRecord } from "./status.ts"
import { storeUnavailable, withStoreTimeout } from "./store/access.ts"
import { nextKeyOf } from "./transitions.ts"
import type { Settlement } from "./waiting.ts"
import { awaitOwner, awaitVerdict } from "./waiting.ts"

/** What a call passes, in this order, each time that it finds its write free. */
export interface Gates<A, R> {
  /** Fails if the call's run or sequence allows no new write. */
  readonly admit: Effect.Effect<void, Classified> | undefined
  /** There is none for a call whose caller has the slot. */
  readonly slot: Limit | undefined
  /**
   * `check`, approval, and all else that must agree just before the claim. Until `hasRead`, the call only guesses that
   * the write is new. If a gate fails then, the call reads the record and passes the gates again.
   */
  readonly permit: (previous: Free, hasRead: boolean) => Effect.Effect<Permit, Classified, R>
  /** Claims the write and makes it. This is all that differs between the kinds of write. */
  readonly commit: (previous: Free, permit: Permit) => Effect.Effect<Committed<A>, ToolError, R>
  /** For an inquiry: fails if the earlier call can be shown to have stopped at `permit`. */
  readonly reportPermit: ((previous: Free) => Effect.Effect<void, Classified>) | undefined
  /** Whether the gates need the record. If not, the call claims at once, since most writes are new. */
  readonly readsFirst: boolean
}

/** A call goes round again only when another has changed the record, so this bounds contention and nothing else. */
const MAX_ROUNDS = 64

/** Limits how many calls read their record at once. Otherwise a burst of reads delays the claims until they time out. */
const FIRST_READS_AT_ONCE = 256

const EARLIER_CALL = "This call sent nothing. An earlier one may have made the write, and its record cannot be read."

const didNotHappen = ({ tool, state }: RecordIn<"NotApplied">): Classified => {
  const verdict = `The write ${tool} has been checked and did not happen. It is safe to ask for it again.`
  const earlier = state.failure ?? { code: "timeout", message: "It got no answer." }
  return fromFailure({ ...earlier, message: `${verdict} What went wrong: ${earlier.message}` })
}

/** A `timeout` says that the write has not happened, and a call that has not heard from the store cannot know that. */
const tooLate = (hasRead: boolean): Classified =>
  hasRead
    ? transient({ code: "timeout", message: "The deadline passed. Nothing was sent.", applied: "no" })
    : storeUnavailable("The deadline passed before the write store was reached.")

const byDeadline = (deadlineAt: number, hasRead: boolean) => (wait: Effect.Effect<void>) =>
  deadlineAt === Infinity ? wait : withNow((now) => withTimeout(wait, deadlineAt - now, () => tooLate(hasRead)))

const unrecorded = <P, A, R>({ intent }: WriteCall<P, A, R>) => ({
  ...intent,
  idempotencyKey: nextKeyOf(undefined, intent)
})

/** What an inquiry says when it cannot read the store. The write may have been made, so the error is red. */
export const cannotInquire = <P, A, R>(call: WriteCall<P, A, R>, error: Classified): ToolError =>
  dangerous(unrecorded(call), "its store cannot be reached", error)

export const readRecord = <P, A, R>(call: WriteCall<P, A, R>): Effect.Effect<WriteRecord | undefined, ToolError> =>
  Effect.mapError(
    withStoreTimeout(() => call.store.read(call.intent.writeId), call.deadlineAt),
    (error) =>
      call.maySend
        ? amend(error, { applied: "no", message: `${EARLIER_CALL} ${error.message}` })
        : cannotInquire(call, error)
  )

/** What an inquiry says of a write that is free. */
const reportFree = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  gates: Gates<A, R>,
  previous: Free
): Effect.fn.Return<never, ToolError> {
  if (gates.reportPermit) yield* gates.reportPermit(previous)
  if (call.write.isIdempotent && (previous === undefined || previous.state.mayHaveLanded)) {
    call.status.mayHaveLanded = true
    return yield* permanent({ code: "cancelled", message: `${call.intent.tool} was cut short before it had a result.` })
  }
  if (previous) return yield* didNotHappen(previous)
  call.status.state = "unrecorded"
  return yield* recordGone(unrecorded(call))
})

const stopped = (error: Classified) => Effect.succeed({ _tag: "Stopped", error } as const)

const passGates = <P, A, R>(call: WriteCall<P, A, R>, gates: Gates<A, R>, previous: Free, hasRead: boolean) => {
  const { admit, slot, permit } = gates
  const commit = (permitted: Permit): Effect.Effect<Committed<A>, ToolError, R> =>
    call.deadlineAt === Infinity
      ? gates.commit(previous, permitted)
      : withNow((now) => (now >= call.deadlineAt ? tooLate(hasRead) : gates.commit(previous, permitted)))
  const permitted: Effect.Effect<Committed<A>, ToolError, R> = Effect.matchEffect(
    Effect.suspend(() => permit(previous, hasRead)),
    { onFailure: stopped, onSuccess: commit }
  )
  const queued = slot ? inSlot(slot, permitted, byDeadline(call.deadlineAt, hasRead)) : permitted
  return admit ? Effect.matchEffect(admit, { onFailure: stopped, onSuccess: () => queued }) : queued
}

export const performWrite = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  gates: Gates<A, R>
): Effect.fn.Return<Written<A>, ToolError, R> {
  const { write, store, intent, deadlineAt, status } = call

  // A replay must not wait for a slot, so a call that would have to wait reads first.
  const mustWait = gates.slot !== undefined && !hasFreeSlot(gates.slot)
  let hasRead = !call.maySend || mustWait || gates.readsFirst || intent.occurrence > 1
  const firstReads = { owner: store, name: "", limit: FIRST_READS_AT_ONCE }
  let record: WriteRecord | undefined
  if (!call.maySend) record = yield* readRecord(call)
  else if (hasRead) record = yield* inSlot(firstReads, readRecord(call), byDeadline(deadlineAt, false))

  /** Set once this call has sent and is in doubt. From then on it never sends. */
  let sent: { readonly error: Classified; readonly own: WriteRecord } | undefined
  /** Set once this call has waited for another. */
  let giveUpAt: number | undefined
  /** The value that this call's own query found. */
  let found: { readonly value: A } | undefined

  for (let round = 0; round < MAX_ROUNDS; round++, hasRead = true) {
    const now = yield* currentTime
    const doubt = doubtOf(record, now)
    noteRecord(status, record)

    if (record !== undefined && isLeased(record, now)) {
      giveUpAt ??= Math.min(now + write.timeout + write.verifyFor, deadlineAt)
      record = yield* awaitOwner(call, record, giveUpAt)
      continue
    }
    if (record !== undefined && doubt !== undefined) {
      const settlement: Settlement<A> = yield* awaitVerdict(call, record, doubt, sent?.error)
      record = settlement.record
      found = settlement.landed
      continue
    }
    if (isIn(record, "Applied")) return yield* replay(call, record, record.claim === sent?.own.claim, found)

    let previous: Free = isIn(record, "NotApplied") ? record : undefined
    if (sent) return yield* previous ? amend(sent.error, { applied: "no" }) : recordGone(sent.own)
    const shared = giveUpAt !== undefined && previous?.paramsHash === intent.paramsHash && previous.state.failure
    if (shared && call.maySend) return yield* fromFailure(shared)

    if (previous?.state.unconfirmedParams !== undefined) {
      // A service that honours the key makes one change, whether or not a hidden send has arrived.
      const isSameKey = write.resend === "same-key" && nextKeyOf(previous, intent) === previous.idempotencyKey
      const confirm = isSameKey && call.maySend ? confirmRefusal : awaitConfirmation
      const confirmation = yield* confirm(write, store, previous, deadlineAt)
      if (confirmation._tag === "Overturned") {
        record = confirmation.record ?? (yield* readRecord(call))
        continue
      }
      if (confirmation._tag === "Stands") noteRecord(status, (previous = confirmation.previous))
    }
    if (!call.maySend) return yield* reportFree(call, gates, previous)
    if (intent.occurrence > 1) yield* requireEarlierOccurrence(call)

    const result: Committed<A> = yield* passGates(call, gates, previous, hasRead)
    if (result._tag === "Landed") return { value: result.value, replayed: false }
    if (result._tag === "InDoubt") sent = result
    record = result._tag === "InDoubt" ? result.record : yield* readRecord(call)
    // A replay or a doubt that has appeared meanwhile says more than a gate's refusal.
    if (result._tag === "Stopped" && hasRead && (!record || isIn(record, "NotApplied"))) return yield* result.error
  }
  const why = "other calls kept changing its record"
  const last = record ?? sent?.own
  return yield* last ? dangerous(last, why, sent?.error) : storeUnavailable(`The write was not sent: ${why}.`)
})
