/**
 * A refusal is evidence about one request. A client may have hidden an earlier one, by a redirect or a retry of its own.
 * So a refusal that was only inferred is put to `verify` before anything more is sent. With `settleAfter`, the answer
 * `absent` confirms it only once that time has passed.
 */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { asUnsent, transient } from "../errors/construct.ts"
import type { WriteCall, WriteDefinition } from "./definition.ts"
import { awaitsConfirmation, isIn } from "./reading.ts"
import type { RecordIn, WriteRecord } from "./record.ts"
import { noteRecord } from "./status.ts"
import { askVerify } from "./statusQuery.ts"
import { storeUnavailable, updateRecord, withStoreTimeout } from "./store/access.ts"
import type { Service } from "./store/service.ts"
import type { Stamp } from "./transitions.ts"
import { confirmRefused, LIBRARY, reopen } from "./transitions.ts"
import { storeLanding } from "./verification.ts"

export type Confirmation =
  /** The write is free. Claim it from this record. */
  | { readonly _tag: "Stands"; readonly previous: RecordIn<"NotApplied"> }
  /** The write has landed, or its record has changed. Without a `record`, read it again. */
  | { readonly _tag: "Overturned"; readonly record: WriteRecord | undefined }
  /** `verify` has found nothing so far, but a hidden send could still show until this time. */
  | { readonly _tag: "TooEarly"; readonly confirmAt: number }

/** `wait` is how long to wait before asking again, in milliseconds, if that is known. */
export const unconfirmed = (tool: string, why: string, wait: number | undefined): Classified =>
  transient({
    code: wait === undefined ? "server_error" : "rate_limited",
    applied: "no",
    retryAfter: wait === undefined ? undefined : Duration.millis(Math.max(0, wait)),
    message:
      `Nothing was sent. An earlier request of ${tool} was refused, and a status check must confirm that first. ` +
      `${why} Ask again later.`
  })

/** Asks `verify` once about a refusal, and stores what that shows. It fails, yellow, if there is no answer. */
export const confirmRefusal = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  write: WriteDefinition<P, A, R>,
  store: Service,
  previous: RecordIn<"NotApplied">,
  deadlineAt: number
): Effect.fn.Return<Confirmation, Classified, R> {
  const { unconfirmedParams: params, confirmAt } = previous.state
  const hasNothingToAsk = params === undefined || (write.verify === undefined && confirmAt === undefined)
  if (hasNothingToAsk) return { _tag: "Stands", previous }
  const change = (next: (record: RecordIn<"NotApplied">, at: Stamp) => WriteRecord) =>
    Effect.mapError(
      updateRecord(store, previous, (seen, at) => (isIn(seen, "NotApplied") ? next(seen, at) : undefined), deadlineAt),
      asUnsent
    )

  const reply = yield* askVerify(write, store, previous, { params }, deadlineAt)
  if (reply._tag === "NoAnswer") {
    const wait = reply.notBefore === undefined ? undefined : reply.notBefore - (yield* Clock.currentTimeMillis)
    return yield* unconfirmed(previous.tool, "The check got no answer.", wait)
  }
  if (reply._tag === "Unverifiable") {
    // No query will ever answer, so without a person the key would be blocked for good.
    const why = { by: LIBRARY, note: `Its refusal cannot be confirmed, because ${reply.why}.` }
    return { _tag: "Overturned", record: yield* change((seen, at) => reopen(seen, why, at)) }
  }

  const { verdict, askedAt } = reply
  if (verdict._tag === "Applied") {
    const { record } = yield* storeLanding(write, store, previous, params, verdict.value, deadlineAt)
    return { _tag: "Overturned", record }
  }
  if (verdict._tag === "Absent") {
    if (confirmAt === undefined) return { _tag: "Stands", previous }
    if (askedAt < confirmAt) return { _tag: "TooEarly", confirmAt }
  }
  const record = yield* change((seen, at) => confirmRefused(seen, verdict._tag, at))
  return isIn(record, "NotApplied") ? { _tag: "Stands", previous: record } : { _tag: "Overturned", record }
})

/** Whether a call may wait until `confirmAt`. It waits for no longer than `verifyFor`, and not past its deadline. */
export const mayWaitFor = (confirmAt: number, now: number, verifyFor: number, deadlineAt: number): boolean =>
  confirmAt - now <= verifyFor && confirmAt < deadlineAt

/** As `confirmRefusal`, but if it is too early, this waits and asks again, or fails yellow with the time to wait. */
export const awaitConfirmation = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  write: WriteDefinition<P, A, R>,
  store: Service,
  previous: RecordIn<"NotApplied">,
  deadlineAt: number
): Effect.fn.Return<Exclude<Confirmation, { _tag: "TooEarly" }>, Classified, R> {
  const first = yield* confirmRefusal(write, store, previous, deadlineAt)
  if (first._tag !== "TooEarly") return first
  const now = yield* Clock.currentTimeMillis
  if (!mayWaitFor(first.confirmAt, now, write.verifyFor, deadlineAt)) {
    return yield* unconfirmed(previous.tool, "It is too early for the check to be sure.", first.confirmAt - now)
  }
  yield* Effect.sleep(first.confirmAt - now)
  // Others may have changed the record during the wait.
  return { _tag: "Overturned", record: undefined }
})

const MAX_ROUNDS = 4

/** For a later step of a sequence: waits until the refusal of this call is confirmed. It gives `false` if it was wrong. */
export const requireConfirmed = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  { write, store, intent, status }: WriteCall<P, A, R>,
  deadlineAt: number
): Effect.fn.Return<boolean, Classified, R> {
  let record: WriteRecord | undefined
  for (let round = 0; round < MAX_ROUNDS; round++) {
    record ??= yield* withStoreTimeout(() => store.read(intent.writeId), deadlineAt)
    noteRecord(status, record)
    if (!isIn(record, "NotApplied")) return record === undefined
    if (!awaitsConfirmation(record)) return true
    const confirmation: Confirmation = yield* awaitConfirmation(write, store, record, deadlineAt)
    record = confirmation._tag === "Overturned" ? confirmation.record : confirmation.previous
  }
  return yield* storeUnavailable("Nothing was sent, because other calls kept changing the record of an earlier step.")
}, Effect.mapError(asUnsent))
