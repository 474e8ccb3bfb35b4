/** An owner's hold on a claim while it sends: keeps the lease ahead of each attempt, and notes what each one proved. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type { Classified } from "../errors/colours.ts"
import { isTransient } from "../errors/colours.ts"
import { amend } from "../errors/construct.ts"
import { isInferred } from "../errors/marks.ts"
import { currentTime, withNow } from "../internal/now.ts"
import type { Accepted } from "./accepted.ts"
import type { WriteCall } from "./definition.ts"
import { toFailure } from "./failures.ts"
import { passFreezes } from "./freezes/gate.ts"
import { mayWaitFor } from "./refusal.ts"
import { askVerify } from "./statusQuery.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "./store/access.ts"
import type { Claimed } from "./transitions.ts"
import { confirmAtOf, leaseEnd, renew } from "./transitions.ts"

/** Ends the attempts. It is not a `TransientError`, so it is neither retried nor counted against a circuit. */
export interface StopSending {
  readonly _tag: "StopSending"
  readonly error: Classified
}

export interface Lease<A, R> {
  /** Wraps one attempt, timeout included. A freeze stops it just before it is sent. */
  readonly attempt: (
    send: Effect.Effect<A | Accepted, Classified, R>
  ) => Effect.Effect<unknown, Classified | StopSending, R>
  /** Extends the lease over a wait and the attempt after it. `after` is the failure that the wait follows. */
  readonly cover: (wait: number, after?: Classified) => Effect.Effect<void, StopSending>
  /** If the last attempt's refusal was only inferred, this asks `verify` about it, once. */
  readonly askAboutRefusal: Effect.Effect<void, StopSending, R>
  /** Succeeds once the last attempt's refusal allows another attempt. */
  readonly beforeRetry: Effect.Effect<void, StopSending, R>
  /** The record as the owner last stored it. */
  readonly held: () => Claimed
  readonly landed: () => { readonly value: A | Accepted; readonly byQuery: boolean } | undefined
  readonly inDoubt: () => boolean
  /** Whether any attempt's refusal was only inferred, and the tool has a `verify`. */
  readonly hadInferredRefusal: () => boolean
  /** Set while a refusal may still hide a send: the time from which `absent` confirms it. */
  readonly confirmAt: () => number | undefined
}

const hadNoEffect = (cause: Cause.Cause<Classified>): boolean =>
  cause.reasons.every((reason) => Cause.isFailReason(reason) && reason.error.applied === "no")

const stopSending = (error: Classified): Effect.Effect<never, StopSending> =>
  Effect.fail({ _tag: "StopSending", error })

const withWait = (refusal: Classified, wait: number): Classified =>
  isTransient(refusal)
    ? amend(refusal, { retryAfter: Duration.max(refusal.retryAfter ?? Duration.zero, Duration.millis(wait)) })
    : refusal

/** `inherited` is the `confirmAt` of an earlier claim's refusal, when this claim resends under the same key. */
export const makeLease = <P, A, R>(
  call: WriteCall<P, A, R>,
  claimed: Claimed,
  inherited: number | undefined
): Lease<A, R> => {
  const { write, store, intent, deadlineAt } = call
  const { timeout } = write
  let held = claimed
  let sent = false
  let inDoubt = false
  let hadInferredRefusal = inherited !== undefined
  let confirmAt = inherited
  /** The last attempt's refusal, if it was only inferred and `verify` has not been asked about it. */
  let toAskAbout: Classified | undefined
  let landed: ReturnType<Lease<A, R>["landed"]>

  const cover = (wait: number, after?: Classified): Effect.Effect<void, StopSending> =>
    Effect.flatMap(stamp, (at) => {
      const renewed = renew(held, wait + timeout, at, after && toFailure(after))
      return Effect.matchEffect(
        withStoreTimeout(() => store.compareAndSet(held.version, renewed), deadlineAt),
        {
          onFailure: stopSending,
          onSuccess: (stored) =>
            stored
              ? Effect.sync(() => void (held = renewed))
              : stopSending(storeUnavailable("The claim on this write ran out before it could be sent."))
        }
      )
    })

  const note = (exit: Exit.Exit<A | Accepted, Classified>) => {
    if (exit._tag === "Success") return void (landed = { value: exit.value, byQuery: false })
    inDoubt ||= !hadNoEffect(exit.cause)
    if (inDoubt || write.verify === undefined) return undefined
    toAskAbout = exit.cause.reasons.filter(Cause.isFailReason).find(({ error }) => isInferred(error))?.error
    if (toAskAbout === undefined) return undefined
    hadInferredRefusal = true
    return Effect.map(currentTime, (now) => void (confirmAt = confirmAtOf(now, write.settleAfter)))
  }

  const ask = (refusal: Classified) =>
    Effect.flatMap(askVerify(write, store, held, intent, deadlineAt), (reply) => {
      if (reply._tag !== "Answered") return stopSending(refusal)
      const { verdict, askedAt } = reply
      if (verdict._tag === "Applied") {
        landed = { value: verdict.value, byQuery: true }
        return stopSending(refusal)
      }
      if (verdict._tag === "NotApplied" || askedAt >= (confirmAt ?? 0)) confirmAt = undefined
      return Effect.void
    })

  const askAboutRefusal = Effect.suspend(() => {
    const refusal = toAskAbout
    toAskAbout = undefined
    return refusal ? ask(refusal) : Effect.void
  })

  const beforeRetry = Effect.gen(function* () {
    const refusal = toAskAbout
    yield* askAboutRefusal
    // A service that honours the key makes one change, whether or not a hidden send has arrived.
    if (refusal === undefined || confirmAt === undefined || write.resend === "same-key") return
    const now = yield* currentTime
    const wait = Math.max(0, confirmAt - now)
    if (!mayWaitFor(confirmAt, now, write.verifyFor, deadlineAt)) return yield* stopSending(withWait(refusal, wait))
    yield* cover(wait + timeout)
    yield* Effect.sleep(wait)
    yield* ask(refusal)
    if (confirmAt !== undefined) return yield* stopSending(refusal)
  })

  const coversAttempt = (now: number): boolean => leaseEnd(now, timeout) <= held.state.leaseUntil

  return {
    attempt: (send) => {
      const sendIfCovered = (now: number): Effect.Effect<unknown, Classified | StopSending, R> => {
        if (!coversAttempt(now)) {
          return stopSending(storeUnavailable("The write store is too slow for a claim to outlast a send."))
        }
        sent = true
        return Effect.onExitPrimitive(send, note)
      }
      const sendUnlessFrozen = Effect.matchEffect(passFreezes(call), {
        onFailure: stopSending,
        onSuccess: () => withNow(sendIfCovered)
      })
      // A slow store or a stalled process can use up the claim's lease before the first send.
      return withNow((now) =>
        sent || !coversAttempt(now) ? Effect.andThen(cover(0), sendUnlessFrozen) : sendUnlessFrozen
      )
    },
    cover,
    askAboutRefusal,
    beforeRetry,
    held: () => held,
    landed: () => landed,
    inDoubt: () => inDoubt,
    hadInferredRefusal: () => hadInferredRefusal,
    confirmAt: () => confirmAt
  }
}
