/** One status query about a write in doubt, and the change to the record that its answer allows. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { logProblem } from "../telemetry/logs.ts"
import type { WriteDefinition } from "./definition.ts"
import { storedResult } from "./definition.ts"
import type { Doubt } from "./reading.ts"
import { isIn } from "./reading.ts"
import type { WriteRecord } from "./record.ts"
import { askVerify } from "./statusQuery.ts"
import { stamp, storeUnavailable, updateRecord, withStoreTimeout } from "./store/access.ts"
import type { Service } from "./store/service.ts"
import type { Answer, Landing, Received, Stamp } from "./transitions.ts"
import { answerNames, applyVerdict, noteAnswer, receiveLanding } from "./transitions.ts"

export type QueryResult<A> =
  /** Asking again cannot help. `why` completes the sentence "It is in doubt because …". */
  | { readonly _tag: "Unverifiable"; readonly why: string }
  /** `record` is as this query left it. The status endpoint wants no query before `notBefore`. */
  | {
      readonly _tag: "Unsettled"
      readonly answered: boolean
      readonly record: WriteRecord
      readonly notBefore: number | undefined
    }
  /** The write has landed, even if `stored` is false because the store failed. */
  | { readonly _tag: "Landed"; readonly value: A; readonly record: WriteRecord; readonly stored: boolean }
  /**
   * A verdict against the write counts only once it is stored, because the owner may have renewed its lease and sent
   * meanwhile.
   */
  | { readonly _tag: "RuledOut"; readonly record: WriteRecord }
  | { readonly _tag: "Changed" }

const LANDING_TRIES = 8

/**
 * Stores a query's answer that the write `asked` about has landed, whatever its record has become since. That answer
 * stays true if it cannot be stored, so this never fails. It gives the record as it stands, or as it should.
 */
export const storeLanding = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  write: WriteDefinition<P, A, R>,
  store: Service,
  asked: WriteRecord,
  params: string,
  value: A,
  deadlineAt: number
): Effect.fn.Return<{ readonly record: WriteRecord; readonly stored: boolean }> {
  const { tool, writeId, idempotencyKey } = asked
  const result = yield* storedResult(write.result, value, asked)
  const happening = { event: "verified", outcome: "applied" } as const
  const landing: Landing = { source: "verify", happening, idempotencyKey, result, about: asked, params }
  let wanted = asked
  const storing = Effect.gen(function* () {
    let current: WriteRecord | undefined = asked
    for (let tries = 0; tries < LANDING_TRIES; tries++) {
      // If the record was settled and pruned meanwhile, the answer brings it back.
      const { next }: Received = receiveLanding(current ?? asked, landing, yield* stamp)
      wanted = next ?? current ?? asked
      const version: string | undefined = current?.version
      const save = () => (version === undefined ? store.insert(wanted) : store.compareAndSet(version, wanted))
      if (next === undefined || (yield* withStoreTimeout(save, deadlineAt))) return true
      current = yield* withStoreTimeout(() => store.read(writeId), deadlineAt)
    }
    return yield* storeUnavailable("The write's record kept changing.")
  })
  const stored = yield* Effect.catch(storing, (error) =>
    Effect.as(logProblem("Error", "A verified write could not be stored.", { tool, writeId }, Cause.fail(error)), false)
  )
  return { record: wanted, stored }
})

/** It fails only when the store does. No query runs past `deadlineAt`. */
export const verifyOnce = /* @__PURE__ */ Effect.fnUntraced(function* <P, A, R>(
  write: WriteDefinition<P, A, R>,
  store: Service,
  record: WriteRecord,
  doubt: Doubt,
  deadlineAt: number
): Effect.fn.Return<QueryResult<A>, Classified, R> {
  if (doubt.onlyPersonSettles) {
    return { _tag: "Unverifiable", why: record.damaged ? "its stored record is damaged" : "it has been reopened" }
  }
  // Notes the answer in the history. The history is only for people, so a failure to store the note is ignored.
  const unsettled = (outcome: string, notBefore?: number) =>
    updateRecord(store, record, (current, at) => noteAnswer(current, outcome, at), deadlineAt).pipe(
      Effect.orElseSucceed(() => undefined),
      Effect.map((noted): QueryResult<A> => {
        return { _tag: "Unsettled", answered: outcome !== "failed", record: noted ?? record, notBefore }
      })
    )

  const reply = yield* askVerify(write, store, record, doubt, deadlineAt)
  if (reply._tag === "Unverifiable") return reply
  if (reply._tag === "NoAnswer") {
    const { asked, notBefore } = reply
    return asked ? yield* unsettled("failed", notBefore) : { _tag: "Unsettled", answered: false, record, notBefore }
  }

  const { verdict, askedAt } = reply
  if (verdict._tag === "Applied") {
    const landing = yield* storeLanding(write, store, record, doubt.params, verdict.value, deadlineAt)
    const isApplied = isIn(landing.record, "Applied") || !landing.stored
    return isApplied ? { _tag: "Landed", value: verdict.value, ...landing } : { _tag: "Changed" }
  }
  const answer: Answer = { _tag: verdict._tag, askedAt }
  const settle = (current: WriteRecord, at: Stamp) => applyVerdict(current, doubt, answer, write.settleAfter, at)
  if (settle(record, yield* stamp) === undefined) return yield* unsettled(answerNames[verdict._tag])
  const stored = yield* updateRecord(store, record, settle, deadlineAt)
  return stored ? { _tag: "RuledOut", record: stored } : { _tag: "Changed" }
})
