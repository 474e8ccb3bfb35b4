/** A call of `SqlStore.write`. Its record is never seen in flight: it commits with the change, or not at all. */
import * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { amend } from "../../errors/construct.ts"
import { inSlot } from "../../policies/concurrency.ts"
import { retryLoop } from "../../policies/retryLoop.ts"
import type { Call } from "../../tools/call.ts"
import type { Policy } from "../../tools/pipeline.ts"
import { announceRetry, slotOf, withAttemptTimeout, withDeadline } from "../../tools/pipeline.ts"
import type { RunContext, WriteCall } from "../../writes/definition.ts"
import { storedResult } from "../../writes/definition.ts"
import { runAsOwner } from "../../writes/owners.ts"
import { performWrite } from "../../writes/protocol.ts"
import { isIn } from "../../writes/reading.ts"
import type { RecordIn } from "../../writes/record.ts"
import type { Written } from "../../writes/replay.ts"
import { replay } from "../../writes/replay.ts"
import { noteRecord } from "../../writes/status.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../../writes/store/access.ts"
import { claim, finish } from "../../writes/transitions.ts"
import { isOversizedClaim, parametersTooLarge } from "./sizes.ts"
import type { Transact } from "./transaction.ts"

export interface LocalWrite<P, A, R> {
  readonly policy: Policy
  readonly call: Call
  readonly dependency: string
  readonly writeCall: WriteCall<P, A, R>
  readonly transact: Transact
  readonly run: (context: RunContext) => Effect.Effect<A, Classified, R>
}

/** A call goes round again only when another has changed the record. */
const MAX_ROUNDS = 8

const LOST = "The database did not confirm the change. It is safe to ask again with the same parameters."

const shuttingDown = () => Effect.fail(storeUnavailable("This process is shutting down. Nothing was sent."))

/** Reports a record that this call cannot claim, as an inquiry does. */
const inquire = <P, A, R>(writeCall: WriteCall<P, A, R>) =>
  performWrite(
    { ...writeCall, maySend: false },
    { slot: undefined, permit: undefined, reportPermit: undefined, deliver: () => Effect.void }
  )

export const performLocalWrite = Effect.fnUntraced(function* <P, A, R>(
  local: LocalWrite<P, A, R>
): Effect.fn.Return<Written<A>, ToolError, R> {
  const { policy, call, dependency, writeCall, transact, run } = local
  const { write, store, intent, status, origin, deadlineAt } = writeCall
  if (!writeCall.maySend) return yield* inquire(writeCall)

  /** The claim whose commit may have been made, and what its `run` gave. */
  let unconfirmed: { readonly claim: string; readonly value: A } | undefined
  const setUnconfirmed = (value: typeof unconfirmed): void => {
    unconfirmed = value
    status.state = value ? "in_doubt" : "unsent"
  }
  const truthfully = <E extends Classified>(error: E): E =>
    amend(error, unconfirmed ? { applied: "maybe", message: `${LOST} ${error.message}` } : { applied: "no" })

  const attempt = Effect.fnUntraced(function* (previous: RecordIn<"NotApplied"> | undefined) {
    const claimed = claim(previous, intent, write.timeout, yield* stamp, origin)
    if (isOversizedClaim(claimed)) return yield* parametersTooLarge()
    const { scope, writeId, occurrence } = intent
    const { idempotencyKey } = claimed
    let made: typeof unconfirmed
    const work = Effect.gen(function* () {
      // This claim waited for any earlier transaction, and won. So that one did not commit.
      setUnconfirmed(undefined)
      const value = yield* run({ idempotencyKey, scope, labels: call.labels, writeId, occurrence })
      made = { claim: claimed.claim, value }
      const result = yield* storedResult(write.result, value, intent)
      return finish(claimed, claimed, { _tag: "Landed", result }, yield* stamp) ?? claimed
    })
    status.idempotencyKey = idempotencyKey
    const mayHaveCommitted = (may: boolean): void => {
      // A late refusal of an attempt that was given up says nothing of the attempt after it.
      if (may || unconfirmed === made) setUnconfirmed(may ? made : undefined)
    }
    const committed = transact({ expected: previous?.version, claimed, work, mayHaveCommitted })
    return (yield* withAttemptTimeout(policy, deadlineAt, committed)) ? made : undefined
  })

  const send = (previous: RecordIn<"NotApplied"> | undefined) => {
    const once = Effect.catch(attempt(previous), (error) => (unconfirmed ? attempt(previous) : Effect.fail(error)))
    const { name, backoff } = policy
    const retried = retryLoop(once, { backoff, dependency, deadlineAt, beforeWait: announceRetry(name, call) })
    const owned = runAsOwner(store, crypto.randomUUID(), retried, writeCall.isPartOfSend ? undefined : shuttingDown)
    return withDeadline(policy, deadlineAt, slot ? inSlot(slot, owned) : owned)
  }

  const slot = slotOf(policy, call, store, dependency)
  const read = withStoreTimeout(() => store.read(intent.writeId), deadlineAt)
  const landed = (value: A): Written<A> => {
    status.state = "applied"
    status.landed = { value }
    return { value, replayed: false }
  }
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const record = yield* Effect.mapError(read, truthfully)
    if (unconfirmed && isIn(record, "Applied") && record.claim === unconfirmed.claim) return landed(unconfirmed.value)
    noteRecord(status, record)
    if (isIn(record, "Applied")) return yield* replay(writeCall, record, false)
    if (record !== undefined && !isIn(record, "NotApplied")) return yield* inquire(writeCall)
    const made = yield* Effect.mapError(send(record), truthfully)
    if (made) return landed(made.value)
  }
  return yield* truthfully(storeUnavailable("Other calls kept changing the write's record."))
})
