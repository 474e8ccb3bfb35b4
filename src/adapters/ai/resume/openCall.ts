/**
 * Gives today's result to a call of a stored history that has no result, is in doubt, or waits for approval. Each of
 * the three has a table of cases, and the first case that holds decides. The facts come from findings.ts.
 */
import * as Effect from "effect/Effect"
import type { Classified } from "../../../errors/colours.ts"
import { isFailure, isYellow } from "../../../toolbox/results/inspect.ts"
import type { Failure, ToolResult } from "../../../toolbox/results/ToolResult.ts"
import { approvalIdOf } from "../holds.ts"
import type { Compared, OpenCall } from "./comparedCall.ts"
import { compare } from "./comparedCall.ts"
import { findAboutApproval, findAboutDoubt, findAboutUnanswered } from "./findings.ts"
import { byStoredId, describe, listAndInquireAgain } from "./remedies.ts"
import * as Say from "./storedResult.ts"
import { standIn } from "./unrecorded.ts"

/** A case gives the call's result, or the send that will give it. resume.ts chooses when a send is made. */
type Remedy<R> = ToolResult | Effect.Effect<ToolResult, never, R>

export const isSend = <R>(remedy: Remedy<R>): remedy is Effect.Effect<ToolResult, never, R> => Effect.isEffect(remedy)

type Settling<R> = Effect.fn.Return<Remedy<R>, Classified, R>

const unanswered = Effect.fnUntraced(function* <R>(compared: Compared<R>): Settling<R> {
  const { planned, today, renamed, hold } = compared
  const { answer, missing, isUnsent, hasBecomeWrite, mayRepeat } = yield* findAboutUnanswered(compared)

  // Today's tools cannot be asked about the call.
  if (hasBecomeWrite) return Say.unsent(Say.CUT_SHORT)
  if (!answer && planned?.idempotent) return Say.mayHaveBeenMade(compared.call)
  if (!answer) return yield* byStoredId(compared, true)

  // They were asked.
  const { result, writes } = answer
  const approvalId = approvalIdOf(result)
  const maySend = compared.sendsUnsent && hold === undefined && !writes.some(({ state }) => state === "in_doubt")
  const isSequence = today?.kind === "sequence"
  if (isFailure(result) && approvalId) return yield* awaitingApproval(compared, result, approvalId)
  if (missing && !isUnsent) return yield* listAndInquireAgain(compared, missing)
  if (maySend && (missing || (mayRepeat && isFailure(result)))) return compared.send(renamed)
  if (missing && (isSequence || writes.length > 1)) return Say.unfinished(Say.whyUnsent(hold), writes)
  if (missing) return Say.unsent(Say.whyUnsent(hold))
  if (isFailure(result) && isSequence && writes.length === 0) return Say.mayHaveEarlierSteps(result)
  return result
})

const inDoubt = Effect.fnUntraced(function* <R>(compared: Compared<R>, red: Failure): Settling<R> {
  const found = yield* findAboutDoubt(compared, red)
  const { answer, missing, record } = found

  if (found.isElsewhere) return Say.inOtherScope(compared.call, red)
  if (answer && !missing) return answer.result
  if (found.isUnsettled) return red
  if (answer && found.isMissingLater) return Say.unfinished("one of its steps was in doubt", answer.writes)
  if (missing) return yield* listAndInquireAgain(compared, missing)
  if (!record) return yield* byStoredId(compared, false)
  if (found.isEarlierOccurrence) return Say.heldByEarlierOccurrence(record)
  return describe(compared, record)
})

const awaitingApproval = Effect.fnUntraced(function* <R>(
  compared: Compared<R>,
  waiting: Failure,
  approvalId: string
): Settling<R> {
  const { isElsewhere, isUndecided, canGoOn, sent, refused } = yield* findAboutApproval(compared, waiting, approvalId)

  if (isElsewhere) return Say.inOtherScope(compared.call, waiting)
  if (isUndecided) return waiting
  if (sent) return describe(compared, sent)
  if (!canGoOn && refused) return Say.withStepsOf(waiting, Say.refused(refused.intent, refused.request))
  if (!canGoOn) return Say.changedWhileWaiting(waiting)
  if (compared.hold) return waiting
  return Effect.map(compared.send(compared.renamed, approvalId), (result) =>
    isYellow(result) ? Say.stillToSend(waiting, result) : result
  )
})

export interface Settled<R> {
  readonly remedy: Remedy<R>
  /** The call had no result, and the store could not say what became of it. */
  readonly isUnchecked: boolean
}

const whileStoreIsDown = <R>(compared: Compared<R>, earlier: Failure | undefined): Settled<R> => {
  const { scope, call, mark, planned, today, isUnchanged } = compared
  if (earlier) return { remedy: approvalIdOf(earlier) ? Say.withCaveat(earlier) : earlier, isUnchecked: false }
  if (planned?.idempotent) return { remedy: Say.mayHaveBeenMade(call), isUnchecked: false }
  const intent = (isUnchanged ? today?.intent : undefined) ?? standIn(scope, call, mark, planned)
  return { remedy: Say.storeIsDown(intent), isUnchecked: true }
}

/** `stored` is the call's stored result, if it has one. While a store is down, the call stays as open as it was. */
export const settleCall = <R>(open: OpenCall<R>, stored: Failure | undefined): Effect.Effect<Settled<R>, never, R> =>
  Effect.flatMap(compare(open), (compared) => {
    const earlier = stored && Say.withoutCaveat(stored)
    const approvalId = approvalIdOf(earlier)
    const settling = !earlier
      ? unanswered(compared)
      : approvalId === undefined
        ? inDoubt(compared, earlier)
        : awaitingApproval(compared, earlier, approvalId)
    return Effect.match(settling, {
      onSuccess: (remedy) => ({ remedy, isUnchecked: false }),
      onFailure: () => whileStoreIsDown(compared, earlier)
    })
  })
