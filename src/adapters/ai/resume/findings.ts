/**
 * Gathers the facts about an open call of a stored history. Nothing here sends a write. It fails if a store is down.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Classified } from "../../../errors/colours.ts"
import { parseArguments } from "../../../toolbox/arguments/parse.ts"
import { kindOf } from "../../../toolbox/inquiry.ts"
import { isFailure, isRed } from "../../../toolbox/results/inspect.ts"
import type { Failure } from "../../../toolbox/results/ToolResult.ts"
import type { Answer } from "../../../toolbox/turn.ts"
import type { Request } from "../../../writes/approvals/request.ts"
import { findRequest, isGrant, isOpen, writeIdOfApproval, writeOf } from "../../../writes/approvals/request.ts"
import { isIn } from "../../../writes/reading.ts"
import type { WriteRecord } from "../../../writes/record.ts"
import type { WriteStatus } from "../../../writes/status.ts"
import { storeUnavailable } from "../../../writes/store/access.ts"
import type { Intent } from "../../../writes/transitions.ts"
import type { Compared } from "./comparedCall.ts"
import { earlierWrites } from "./comparedCall.ts"
import { isKnownUnsent, readRecord, readRequests } from "./unrecorded.ts"

/** Whether an inquiry ended because a store could not be read, and so has learned nothing. */
const wasStoppedByStore = ({ result, writes }: Answer, isWrite: boolean): boolean => {
  if (isRed(result)) return !writes.some(({ state }) => state === "in_doubt" || state === "unrecorded")
  // A record that was read can hold this code too, as the failure of its last attempt.
  const last = writes.at(-1)
  const isFromRecord = last?.state === "unsent" && last.idempotencyKey !== undefined
  return isWrite && isFailure(result) && result.error_type === "store_unavailable" && !isFromRecord
}

const inquire = <R>(compared: Compared<R>): Effect.Effect<Answer, Classified, R> =>
  Effect.filterOrFail(
    compared.inquire(compared.renamed),
    (answer) => !wasStoppedByStore(answer, compared.today !== undefined),
    () => storeUnavailable("The store could not say what became of the call.")
  )

const missingIn = (answer: Answer | undefined): WriteStatus | undefined =>
  answer?.writes.find(({ state }) => state === "unrecorded")

/** The memory store keeps a record for this long by default. An older checkpoint may have outlived its records. */
const LONGEST_OUTAGE = 86_400_000

export interface AboutUnanswered {
  /** What an inquiry said. There is none if today's tools cannot be asked about the call. */
  readonly answer: Answer | undefined
  /** The first write of the inquiry that has no record. */
  readonly missing: WriteStatus | undefined
  /** The missing write is known not to have been sent. */
  readonly isUnsent: boolean
  /** Today the call is a write, and in its own run it was not one. */
  readonly hasBecomeWrite: boolean
  /** An idempotent write has no result, and the checkpoint is recent enough to set its state now. */
  readonly mayRepeat: boolean
}

export const findAboutUnanswered = Effect.fnUntraced(function* <R>(
  compared: Compared<R>
): Effect.fn.Return<AboutUnanswered, Classified, R> {
  const { toolbox, mark, planned, renamed, today, isUnchanged, canInquire } = compared
  const wasNotPlanned = planned === undefined && mark.writes !== undefined
  const cannotWrite = kindOf(toolbox, renamed.name) === "read" || Result.isFailure(parseArguments(renamed.arguments))
  const isHarmless = planned === undefined && today === undefined && (wasNotPlanned || cannotWrite)
  const mayInquire = isHarmless || (!wasNotPlanned && isUnchanged && canInquire)
  const answer = mayInquire ? yield* inquire(compared) : undefined
  const writes = answer?.writes ?? []
  const missing = missingIn(answer)

  const isRecent = (yield* Clock.currentTimeMillis) < (mark.at ?? -Infinity) + LONGEST_OUTAGE
  const stepsBefore = missing ? writes.slice(0, writes.indexOf(missing)).map(({ intent }) => intent.writeId) : []
  // A user's own code may have turned the call into another write than the one that is missing.
  const isExact = missing !== undefined && today?.isWrapped === false
  const isUnsent =
    (today !== undefined && compared.sendsUnsent && isRecent) ||
    (isExact && (yield* isKnownUnsent(missing.intent.writeId, [...earlierWrites(compared), ...stepsBefore], mark)))
  return {
    answer,
    missing,
    isUnsent,
    hasBecomeWrite: wasNotPlanned && today !== undefined,
    mayRepeat: isRecent && writes.some(({ mayHaveLanded }) => mayHaveLanded)
  }
})

export interface AboutDoubt extends Pick<AboutUnanswered, "answer" | "missing"> {
  /** The record of the write that the red result names. */
  readonly record: WriteRecord | undefined
  readonly isElsewhere: boolean
  readonly isUnsettled: boolean
  /** A sequence stops at a step in doubt, so a missing step after that one was never begun. */
  readonly isMissingLater: boolean
  /** A later occurrence gets a red error, and is not sent, while the one before it is in doubt. */
  readonly isEarlierOccurrence: boolean
}

export const findAboutDoubt = Effect.fnUntraced(function* <R>(
  compared: Compared<R>,
  { write_id: writeId }: Failure
): Effect.fn.Return<AboutDoubt, Classified, R> {
  const { scope, mark, planned, canInquire, isUnchanged } = compared
  const read = writeId === undefined ? Effect.undefined : readRecord(writeId)
  // A history of the first 0.1.0 may have no scope of its own.
  const isInScope = (mark.scope ?? (yield* read)?.scope ?? scope) === scope
  const inquired = isInScope && canInquire ? yield* inquire(compared) : undefined
  const record = yield* read
  const place = inquired?.writes.findIndex(({ intent }) => intent.writeId === writeId) ?? -1
  // An inquiry uses today's tools and keys. It counts only if it has found the write that the red result names.
  const answer = place >= 0 && isUnchanged ? inquired : undefined
  const missing = missingIn(answer)
  // A user's own code may give a write another scope than its run has.
  const isOwnRecord = place >= 0 || planned?.wrapped === true || (record?.scope ?? scope) === scope
  const own = planned?.write
  return {
    answer,
    missing,
    record,
    isElsewhere: !isInScope || !isOwnRecord,
    isUnsettled: record !== undefined && !isIn(record, "Applied") && !isIn(record, "NotApplied"),
    isMissingLater: missing !== undefined && (answer?.writes.indexOf(missing) ?? -1) > place,
    isEarlierOccurrence:
      own !== undefined &&
      record?.tool === own.tool &&
      record.key === own.key &&
      (record.occurrence ?? 1) < own.occurrence
  }
})

/**
 * Whether running the call again can lead to the write that waited. If its code then chooses another write,
 * writes/approvals/abandoned.ts decides whether that one may be made.
 */
const leadsTo = <R>(
  compared: Compared<R>,
  waiting: Failure,
  writeId: string
): Effect.Effect<boolean, Classified, R> => {
  const { mark, planned, today, hasSameId } = compared
  if (today === undefined) return Effect.succeed(false)
  if (today.kind === "sequence" && hasSameId) {
    return Effect.map(inquire(compared), ({ result, writes }) => {
      if (writes.some(({ intent, state }) => intent.writeId === writeId || state === "in_doubt")) return true
      // The earlier releases kept no path, so nothing would stop their sequences from taking a second one.
      if (mark.id === undefined) return false
      // If the code now fails sooner, the stored result is the one that lists all of the steps made.
      const hasNews = ({ state }: WriteStatus) => state !== "applied" || waiting.partial_result === undefined
      return !isFailure(result) || writes.some(hasNews)
    })
  }
  if (today.isWrapped || today.kind !== "write") return Effect.succeed(hasSameId)
  // A plain write that waited is sent with its request's key and parameters, even if today's would differ.
  return Effect.succeed(planned?.write?.tool === today.intent?.tool || today.intent?.writeId === writeId)
}

export interface AboutApproval {
  readonly isElsewhere: boolean
  readonly isUndecided: boolean
  /** The request is no longer open, and running the call again leads to it. */
  readonly canGoOn: boolean
  /** For a call that cannot go on, or is a plain write that is held: the record of its write, if that has been sent. */
  readonly sent: WriteRecord | undefined
  /** Set if the request was denied or withdrawn, or has expired undecided. */
  readonly refused: { readonly intent: Intent; readonly request: Request } | undefined
}

export const findAboutApproval = Effect.fnUntraced(function* <R>(
  compared: Compared<R>,
  waiting: Failure,
  approvalId: string
): Effect.fn.Return<AboutApproval, Classified, R> {
  const { scope, mark } = compared
  const isElsewhere = (mark.scope ?? scope) !== scope
  const requests = isElsewhere ? undefined : yield* readRequests(writeIdOfApproval(approvalId))
  const request = findRequest(requests, approvalId)
  const intent = requests && request && requests.scope === scope ? writeOf(requests, request) : undefined
  const writeId = intent?.writeId ?? writeIdOfApproval(approvalId)
  const now = yield* Clock.currentTimeMillis
  const isUndecided = request !== undefined && isOpen(request, now)
  const isGranted = request !== undefined && isGrant(request)
  const canGoOn = !isElsewhere && !isUndecided && (yield* leadsTo(compared, waiting, writeId))
  const isHeldWrite = compared.hold !== undefined && compared.today?.kind === "write" && !compared.today.isWrapped
  // A reconciler, another call or an earlier run that stored no result may have sent the write.
  const record = isElsewhere || isUndecided || (canGoOn && !isHeldWrite) ? undefined : yield* readRecord(writeId)
  return {
    isElsewhere,
    isUndecided,
    canGoOn,
    sent: record?.scope === scope && !isIn(record, "NotApplied") ? record : undefined,
    refused: intent && request && !isGranted && request.state !== "spent" ? { intent, request } : undefined
  }
})
