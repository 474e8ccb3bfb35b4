/** The two waits of a write: for another call that is sending it, and for a verdict. Either may end in red. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified, DangerousError } from "../errors/colours.ts"
import type { WriteCall } from "./definition.ts"
import { dangerous, recordGone, underWay } from "./failures.ts"
import { watchOwner } from "./owners.ts"
import type { WriteRecord } from "./record.ts"
import { withStoreTimeout } from "./store/access.ts"
import type { Doubt } from "./reading.ts"
import { isLeased, shownVersionOf } from "./reading.ts"
import { verifyOnce } from "./verification.ts"

const FIRST_POLL = 10
const LONGEST_POLL = 500
const FIRST_PAUSE = 100
const LONGEST_PAUSE = 2000

/** The deadline also cuts a store operation short. In that case the error must not blame the store. */
const storeDown = (record: WriteRecord, deadlineAt: number) => (error: Classified) =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    const why = now >= deadlineAt ? "the deadline passed before it was settled" : "its store cannot be reached"
    return Effect.fail(dangerous(record, why, error))
  })

/**
 * If the record is gone, it was settled and pruned during this call. Nothing then says whether the write happened, so
 * the call is red.
 */
const reread = <P, A, R>({ store, deadlineAt }: WriteCall<P, A, R>, record: WriteRecord) =>
  withStoreTimeout(() => store.read(record.writeId), deadlineAt).pipe(
    Effect.catch(storeDown(record, deadlineAt)),
    Effect.flatMap((found) => (found ? Effect.succeed(found) : Effect.fail(recordGone(record))))
  )

/** Waits until nobody holds a lease on the write, and gives its record then. */
export const awaitOwner = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  leased: WriteRecord,
  giveUpAt: number
): Effect.fn.Return<WriteRecord, DangerousError> {
  let record = leased
  for (let poll = FIRST_POLL; ; poll = Math.min(poll * 2, LONGEST_POLL)) {
    const pause = watchOwner(call.store, record.claim)
    record = yield* reread(call, record)
    const now = yield* Clock.currentTimeMillis
    if (!isLeased(record, now)) return record
    if (now >= giveUpAt) return yield* dangerous(record, "another call is still sending it", undefined)
    yield* pause(Math.min(poll, giveUpAt - now))
  }
})

/** The record once it has changed, and the write's value if this call's own query found it. */
export interface Settlement<A> {
  readonly record: WriteRecord
  /** False if `record` shows what a query found, and could not be stored. */
  readonly stored: boolean
  readonly landed?: { readonly value: A }
}

/** Asks at once, then with backoff, and once more as `verifyFor` ends. `cause` is this call's own failure, if any. */
export const awaitVerdict = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  call: WriteCall<P, A, R>,
  inDoubt: WriteRecord,
  doubt: Doubt,
  cause: Classified | undefined
): Effect.fn.Return<Settlement<A>, DangerousError, R> {
  const { write, store, deadlineAt } = call
  const giveUp = (why: string) =>
    doubt.accepted ? underWay(inDoubt, doubt.accepted.handle) : dangerous(inDoubt, why, cause)
  const lastAskAt = (yield* Clock.currentTimeMillis) + write.verifyFor
  const silenceCountsAt = doubt.endedAt + (write.settleAfter ?? Infinity) + 1
  let record = inDoubt
  for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
    const askedAt = yield* Clock.currentTimeMillis
    if (askedAt >= deadlineAt) return yield* giveUp("the deadline passed before it was verified")
    const result = yield* Effect.catch(
      verifyOnce(write, store, record, doubt, deadlineAt),
      storeDown(record, deadlineAt)
    )
    if (result._tag === "Unverifiable") return yield* giveUp(result.why)
    if (result._tag === "Landed") return { record: result.record, stored: result.stored, landed: result }
    if (result._tag === "RuledOut") return { record: result.record, stored: true }
    if (result._tag === "Changed") return { record: yield* reread(call, record), stored: true }

    const now = yield* Clock.currentTimeMillis
    const notBefore = result.notBefore ?? -Infinity
    // If a query hung until after the end of `verifyFor`, no last query is made, because that would most likely hang
    // too.
    const exhausted = askedAt >= lastAskAt || (now >= lastAskAt && !result.answered) || notBefore > lastAskAt
    if (!exhausted) {
      const wantedAt = Math.min(now + pause, lastAskAt, silenceCountsAt > askedAt ? silenceCountsAt : Infinity)
      yield* Effect.sleep(Math.min(Math.max(wantedAt, notBefore), deadlineAt) - now)
    }
    // A person, the reconciler or the owner's late success may have settled it meanwhile.
    record = yield* reread(call, record)
    if (shownVersionOf(record) !== shownVersionOf(inDoubt)) return { record, stored: true }
    if (exhausted) return yield* giveUp("it got no clear answer, and a status check did not settle it")
  }
})
