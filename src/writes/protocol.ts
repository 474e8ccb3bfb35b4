/** What a call of a write does with the record that it finds. */
import * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../errors/colours.ts"
import { amend, transient } from "../errors/construct.ts"
import { currentTime, withNow } from "../internal/now.ts"
import type { Limit } from "../policies/concurrency.ts"
import { hasFreeSlot, inSlot } from "../policies/concurrency.ts"
import { withTimeout } from "../policies/timeout.ts"
import type { WriteCall } from "./definition.ts"
import { dangerous, fromFailure, recordGone } from "./failures.ts"
import { requireEarlierOccurrence } from "./occurrences.ts"
import { doubtOf, isIn, isLeased } from "./reading.ts"
import type { RecordIn, WriteRecord } from "./record.ts"
import { confirmRefusal } from "./refusal.ts"
import type { Written } from "./replay.ts"
import { replay } from "./replay.ts"
import type { Deliver, SendResult } from "./send.ts"
import { claimAndSend } from "./send.ts"
import { noteRecord } from "./status.ts"
import { storeUnavailable, withStoreTimeout } from "./store/access.ts"
import { nextKeyOf } from "./transitions.ts"
import type { Settlement } from "./waiting.ts"
import { awaitOwner, awaitVerdict } from "./waiting.ts"

type Free = RecordIn<"NotApplied"> | undefined

/** The steps of the pipeline that the write rules run, in this order, each time that the write is free. */
export interface Steps<A, R> {
  /** Left out for a call whose caller has the slot. */
  readonly slot: Limit | undefined
  /** `check` and approval. It gives who approved the write, if anyone had to. */
  readonly permit: ((previous: Free) => Effect.Effect<string | undefined, Classified, R>) | undefined
  readonly deliver: Deliver<A, R>
  /** For an inquiry: fails if the earlier call can be shown to have stopped at `permit`. */
  readonly reportPermit: ((previous: Free) => Effect.Effect<void, Classified>) | undefined
}

/** A call goes round again only when another has changed the record, so this bounds contention and nothing else. */
const MAX_ROUNDS = 64

/** A burst must not fill the store's queue with first looks, behind which the claims would run out of time. */
const FIRST_LOOKS_AT_ONCE = 256

const EARLIER_CALL = "This call sent nothing. An earlier one may have made the write, and its record cannot be read."

const didNotHappen = ({ tool, state }: RecordIn<"NotApplied">): Classified => {
  const verdict = `The write ${tool} has been checked and did not happen. It is safe to ask for it again.`
  const earlier = state.failure ?? { code: "timeout", message: "It got no answer." }
  return fromFailure({ ...earlier, message: `${verdict} What went wrong: ${earlier.message}` })
}

/** A `timeout` says that the write has not happened, and a call that has yet to hear from the store cannot know. */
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

const readRecord = <P, A, R>(call: WriteCall<P, A, R>): Effect.Effect<WriteRecord | undefined, ToolError> =>
  Effect.mapError(
    withStoreTimeout(() => call.store.read(call.intent.writeId), call.deadlineAt),
    (error) =>
      call.maySend
        ? amend(error, { applied: "no", message: `${EARLIER_CALL} ${error.message}` })
        : dangerous(unrecorded(call), "its store cannot be reached", error)
  )

type Attempted<A> = SendResult<A> | { readonly _tag: "NotPermitted"; readonly error: Classified }

const permitAndSend = <P, A, R>(call: WriteCall<P, A, R>, steps: Steps<A, R>, previous: Free, hasRead: boolean) => {
  const { slot, permit, deliver } = steps
  const send = (approvedBy?: string): Effect.Effect<SendResult<A>, ToolError, R> => {
    const sending = claimAndSend(call, previous, approvedBy, deliver)
    if (call.deadlineAt === Infinity) return sending
    return withNow((now) => (now >= call.deadlineAt ? tooLate(hasRead) : sending))
  }
  const permitted: Effect.Effect<Attempted<A>, ToolError, R> = permit
    ? Effect.matchEffect(
        Effect.suspend(() => permit(previous)),
        { onFailure: (error) => Effect.succeed({ _tag: "NotPermitted", error } as const), onSuccess: send }
      )
    : send()
  return slot ? inSlot(slot, permitted, byDeadline(call.deadlineAt, hasRead)) : permitted
}

export const performWrite = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  steps: Steps<A, R>
): Effect.fn.Return<Written<A>, ToolError, R> {
  const { write, store, intent, deadlineAt, status } = call

  // Most writes are new, so a call claims at once, and reads only if that fails. But a replay never waits or is checked.
  const mustWait = steps.slot !== undefined && !hasFreeSlot(steps.slot)
  let hasRead = !call.maySend || mustWait || steps.permit !== undefined || intent.occurrence > 1
  const firstLooks = { owner: store, name: "", limit: FIRST_LOOKS_AT_ONCE }
  let record: WriteRecord | undefined
  if (!call.maySend) record = yield* readRecord(call)
  else if (hasRead) record = yield* inSlot(firstLooks, readRecord(call), byDeadline(deadlineAt, false))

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
      const confirmation = yield* confirmRefusal(call, previous)
      if (confirmation._tag === "Overturned") {
        record = confirmation.record ?? (yield* readRecord(call))
        continue
      }
      previous = confirmation.previous
    }
    if (!call.maySend) {
      if (steps.reportPermit) yield* steps.reportPermit(previous)
      if (previous) return yield* didNotHappen(previous)
      status.state = "unrecorded"
      return yield* recordGone(unrecorded(call))
    }
    if (intent.occurrence > 1) yield* requireEarlierOccurrence(call)

    const result: Attempted<A> = yield* permitAndSend(call, steps, previous, hasRead)
    if (result._tag === "Landed") return { value: result.value, replayed: false }
    if (result._tag === "InDoubt") sent = result
    record = result._tag === "InDoubt" ? result.record : yield* readRecord(call)
    // A replay or a doubt that has appeared meanwhile says more than a refusal.
    if (result._tag === "NotPermitted" && (!record || isIn(record, "NotApplied"))) return yield* result.error
  }
  const why = "other calls kept changing its record"
  const last = record ?? sent?.own
  return yield* last ? dangerous(last, why, sent?.error) : storeUnavailable(`The write was not sent: ${why}.`)
})
