/** Brings a stored history up to date before the model sees it. */
import * as Effect from "effect/Effect"
import type { PermanentError } from "../../../errors/colours.ts"
import { permanent } from "../../../errors/construct.ts"
import { canonical } from "../../../internal/canonical.ts"
import { answerOne } from "../../../toolbox/answer.ts"
import { isFailure, isRed } from "../../../toolbox/results/inspect.ts"
import type { ToolResult } from "../../../toolbox/results/ToolResult.ts"
import type { Toolbox } from "../../../toolbox/Toolbox.ts"
import { currentScope } from "../../../tools/call.ts"
import { writeIdOfApproval } from "../../../writes/approvals/request.ts"
import type { OpenCall } from "./comparedCall.ts"
import type { Emit } from "../events.ts"
import { announceRetries } from "../events.ts"
import type { Messages, CallEntry, Turn } from "../history.ts"
import { hasBeenRead, turnsOf, withResults } from "../history.ts"
import { markOf } from "../mark.ts"
import { approvalIdOf, OTHER_SCOPE, settleCall } from "./openCall.ts"
import type { Call, WriteInDoubt } from "../outcome.ts"

/** The write that holds a run, if this result means that one does. */
export const holdsOf = (call: Call, result: unknown): Array<WriteInDoubt> => {
  if (isRed(result)) return [{ call, writeId: result.write_id ?? "", message: result.message, reason: "in_doubt" }]
  const approvalId = approvalIdOf(result)
  if (approvalId === undefined || !isFailure(result)) return []
  return [{ call, writeId: writeIdOfApproval(approvalId), message: result.message, reason: "approval", approvalId }]
}

/** Completes the sentence "This write was not sent, because …". */
export const reasonToHold = (holds: ReadonlyArray<WriteInDoubt>): string | undefined => {
  if (holds.length === 0) return undefined
  return `an earlier write ${holds.some(({ reason }) => reason === "in_doubt") ? "is in doubt" : "waits for approval"}`
}

export interface Resuming<R> {
  readonly toolbox: Toolbox<R>
  readonly emit: Emit
  readonly sendsUnsent: boolean
}

export interface Resumed {
  readonly messages: Messages
  readonly holds: ReadonlyArray<WriteInDoubt>
  /** Whether any result is not as it was stored. */
  readonly hasChanged: boolean
}

/** The call's result as the history last gave it. News that closes a call keeps none. */
const storedResultOf = ({ part, news }: CallEntry): unknown => (news ? news.result : part?.result)

/** Doubts come first, since one that remains holds back every send. */
const passOf = (entry: CallEntry): number | undefined => {
  if (entry.part === undefined) return 2
  return { in_doubt: 0, approval: 1, none: undefined }[holdsOf(entry.call, storedResultOf(entry))[0]?.reason ?? "none"]
}

/** What a result waits for. If only its words have changed, a model that has read it needs no news. */
const awaitedBy = (call: Call, result: ToolResult): string =>
  canonical(holdsOf(call, result).map(({ reason, writeId, approvalId }) => [reason, writeId, approvalId ?? null]))

export const resume = Effect.fnUntraced(function* <R>(
  { toolbox, emit, sendsUnsent }: Resuming<R>,
  stored: Messages
): Effect.fn.Return<Resumed, PermanentError, R> {
  const scope = yield* currentScope
  const turns = turnsOf(stored)
  const open = turns.flatMap((turn) => turn.entries.map((entry) => ({ turn, entry, pass: passOf(entry) })))
  if (open.some(({ turn, entry }) => entry.part === undefined && (markOf(turn.head).scope ?? scope) !== scope)) {
    return yield* permanent({ code: "invalid_param", message: `Agent.run: ${OTHER_SCOPE}` })
  }

  const holds: Array<WriteInDoubt> = []
  const changed = new Map<CallEntry, ToolResult>()
  const update = Effect.fnUntraced(function* (turn: Turn, entry: CallEntry) {
    const { call } = entry
    const onRetry = announceRetries(emit, [call])
    const send: OpenCall<R>["send"] = (renamed, awaitedApproval) =>
      Effect.map(answerOne(toolbox, renamed, { guard: undefined, onRetry, awaitedApproval }), ({ result }) => result)
    const last = storedResultOf(entry)
    const earlier = isFailure(last) ? last : undefined
    const [mark, holdWrites] = [markOf(turn.head), reasonToHold(holds)]
    const result = yield* settleCall({ toolbox, scope, mark, call, holdWrites, sendsUnsent, send }, earlier)
    yield* emit(() => ({ _tag: "ToolFinished", call, result }))
    holds.push(...holdsOf(call, result))
    const gistOf = (given: ToolResult) => (hasBeenRead(turns, entry) ? awaitedBy(call, given) : canonical(given))
    if (!earlier || gistOf(result) !== gistOf(earlier)) changed.set(entry, result)
  })
  for (const now of [0, 1, 2]) {
    for (const { turn, entry, pass } of open) if (pass === now) yield* update(turn, entry)
  }
  return { messages: withResults(turns, changed), holds, hasChanged: changed.size > 0 }
})
