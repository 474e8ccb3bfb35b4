/** How `SqlStore.write` commits. Its record is never seen in flight: it commits with the change, or not at all. */
import * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { amend } from "../../errors/construct.ts"
import { retryLoop } from "../../policies/retryLoop.ts"
import { runsAround } from "../../tools/call.ts"
import { announceRetry, withAttemptTimeout, withDeadline } from "../../tools/pipeline.ts"
import { asAttemptOf } from "../../tools/run.ts"
import type { Writing } from "../../tools/writing.ts"
import { runContextOf } from "../../tools/writing.ts"
import type { Committed, Free, Permit, RunContext } from "../../writes/definition.ts"
import { originWith, storedResult } from "../../writes/definition.ts"
import { passFreezesWithin } from "../../writes/freezes/gate.ts"
import { runAsOwner } from "../../writes/owners.ts"
import { isIn } from "../../writes/reading.ts"
import type { Unclaimed } from "../../writes/spending/claims.ts"
import { claimStamp } from "../../writes/spending/claims.ts"
import { stamp, withStoreTimeout } from "../../writes/store/access.ts"
import { claim, finish } from "../../writes/transitions.ts"
import type { OwnDatabase } from "./operations.ts"
import { isOversizedClaim, parametersTooLarge } from "./sizes.ts"

export interface LocalWrite<P, A, R> {
  readonly writing: Writing<P, A, R>
  readonly own: OwnDatabase
  readonly run: (context: RunContext) => Effect.Effect<A, Classified, R>
}

const LOST = "The database did not confirm the change. It is safe to ask again with the same parameters."

export const commitLocally = Effect.fnUntraced(function* <P, A, R>(
  { writing, own, run }: LocalWrite<P, A, R>,
  previous: Free,
  permit: Permit
): Effect.fn.Return<Committed<A>, ToolError, R> {
  const { write, store, intent, status, policy, call, dependency, deadlineAt } = writing

  /** The claim whose commit may have been made, and what its `run` gave. */
  let unconfirmed: { readonly claim: string; readonly value: A } | undefined
  const setUnconfirmed = (value: typeof unconfirmed): void => {
    unconfirmed = value
    status.state = value ? "in_doubt" : "unsent"
  }
  const truthfully = <E extends Classified>(error: E): E =>
    amend(error, unconfirmed ? { applied: "maybe", message: `${LOST} ${error.message}` } : { applied: "no" })

  const { bill } = permit
  let unclaimed: Unclaimed | undefined

  const attempt = Effect.gen(function* () {
    const claimed = claim(previous, intent, write.timeout, claimStamp(bill, yield* stamp), originWith(writing, permit))
    if (isOversizedClaim(claimed)) return yield* parametersTooLarge()
    let made: typeof unconfirmed
    const work = Effect.gen(function* () {
      // This claim waited for any earlier transaction and then won, so that transaction did not commit.
      setUnconfirmed(undefined)
      yield* passFreezesWithin(writing, own.freezesInTransaction)
      const value = yield* run(runContextOf(writing, claimed.idempotencyKey))
      made = { claim: claimed.claim, value }
      const result = yield* storedResult(write.result, value, intent)
      return finish(claimed, claimed, { _tag: "Landed", result }, yield* stamp) ?? claimed
    })
    status.idempotencyKey = claimed.idempotencyKey
    const mayHaveCommitted = (may: boolean): void => {
      // An attempt that was given up may be refused late. That says nothing about the attempt after it.
      if (may || unconfirmed === made) setUnconfirmed(may ? made : undefined)
    }
    const committed = own.transact({ previous, claimed, charges: bill?.charges ?? [], work, mayHaveCommitted })
    const result = yield* withAttemptTimeout(policy, deadlineAt, committed)
    unclaimed = bill?.receive(result)
    return result._tag === "Claimed" ? made : undefined
  })

  // If the reply to a commit is lost, another attempt finds out: it is beaten if that commit was made.
  const once = Effect.catch(attempt, (error) => (unconfirmed ? attempt : Effect.fail(error)))
  const { name, backoff } = policy
  const retried = retryLoop(asAttemptOf(runsAround(call), once), {
    backoff,
    dependency,
    deadlineAt,
    beforeWait: announceRetry(name, call)
  })
  const owned = withDeadline(policy, deadlineAt, runAsOwner(writing, crypto.randomUUID(), retried))
  let made = yield* Effect.mapError(owned, truthfully)
  if (made === undefined && unconfirmed !== undefined) {
    const record = yield* Effect.mapError(
      withStoreTimeout(() => store.read(intent.writeId), deadlineAt),
      truthfully
    )
    made = isIn(record, "Applied") && record.claim === unconfirmed.claim ? unconfirmed : undefined
    setUnconfirmed(undefined)
  }
  if (made === undefined) return unclaimed ?? { _tag: "Beaten" }
  status.state = "applied"
  status.landed = { value: made.value }
  return { _tag: "Landed", value: made.value }
})
