/** Brings a stored history up to date before the model sees it. */
import * as Effect from "effect/Effect"
import type { PermanentError } from "../../../errors/colours.ts"
import { permanent } from "../../../errors/construct.ts"
import { canonical } from "../../../internal/canonical.ts"
import { answerOne } from "../../../toolbox/answer.ts"
import { isFailure } from "../../../toolbox/results/inspect.ts"
import type { Toolbox } from "../../../toolbox/Toolbox.ts"
import type { Turn as Options } from "../../../toolbox/turn.ts"
import { currentScope } from "../../../tools/call.ts"
import { holdOf } from "../../../tools/run.ts"
import type { Emit } from "../events.ts"
import { announceRetries } from "../events.ts"
import type { CallEntry, Messages, Turn } from "../history.ts"
import { hasBeenRead, turnsOf, withResults } from "../history.ts"
import type { Holds } from "../holds.ts"
import { waitingIn } from "../holds.ts"
import { markOf } from "../mark.ts"
import type { Note, NotedResult } from "../note.ts"
import type { Call } from "../outcome.ts"
import { rerunOf } from "../reruns.ts"
import type { OpenCall } from "./comparedCall.ts"
import type { Settled } from "./openCall.ts"
import { isSend, settleCall } from "./openCall.ts"
import { OTHER_SCOPE } from "./storedResult.ts"

export interface Resuming<R> {
  readonly toolbox: Toolbox<R>
  readonly emit: Emit
  /** The writes that still wait for a person are added to this. */
  readonly holds: Holds
  readonly sendsUnsent: boolean
}

export interface Resumed {
  readonly messages: Messages
  /** Whether any result differs from the stored one. */
  readonly hasChanged: boolean
}

/** The call's latest result in the history. News that closes a call holds none. */
const storedResultOf = ({ part, news }: CallEntry): unknown => (news ? news.result : part?.result)

/** Doubts come first, since a doubt that remains holds back every send. */
const ORDER = ["in_doubt", "approval", "unanswered"] as const

const stateOf = (entry: CallEntry): (typeof ORDER)[number] | undefined => {
  if (entry.part === undefined) return "unanswered"
  const reason = waitingIn(entry.call, storedResultOf(entry))?.reason
  return reason && entry.note.unchecked ? "unanswered" : reason
}

/** What a call waits for. If only the words of its result have changed, a model that has read it needs no news. */
const awaitedBy = (call: Call, result: unknown): unknown => ({ ...waitingIn(call, result), call: null, message: null })

export const resume = Effect.fnUntraced(function* <R>(
  { toolbox, emit, holds, sendsUnsent }: Resuming<R>,
  stored: Messages
): Effect.fn.Return<Resumed, PermanentError, R> {
  const { run } = holds
  const scope = yield* currentScope
  const turns = turnsOf(stored)
  const calls = turns.flatMap((turn) => turn.entries.map((entry) => ({ turn, entry, state: stateOf(entry) })))
  if (calls.some(({ turn, state }) => state === "unanswered" && (markOf(turn.head).scope ?? scope) !== scope)) {
    return yield* permanent({ code: "invalid_param", message: `Agent.run: ${OTHER_SCOPE}` })
  }

  const changed = new Map<CallEntry, NotedResult>()
  const workOn = (turn: Turn, entry: CallEntry) => {
    const { call } = entry
    const rerun = rerunOf(scope, turns, turn, entry)
    const answer = (renamed: Call, options: Omit<Options, "guard">) =>
      Effect.suspend(() => {
        const path = rerun.begin()
        return answerOne(toolbox, renamed, { ...options, guard: undefined, rerunOf: () => path })
      })
    const onRetry = announceRetries(emit, [call])
    const open = (): OpenCall<R> => ({
      toolbox,
      scope,
      call,
      sendsUnsent,
      mark: markOf(turn.head),
      hold: holdOf(run),
      inquire: (renamed) => answer(renamed, { maySend: false }),
      send: (renamed, awaitedApproval) =>
        Effect.map(answer(renamed, { run, onRetry, awaitedApproval }), (a) => a.result)
    })
    const last = storedResultOf(entry)
    const settle = Effect.suspend(() => settleCall(open(), isFailure(last) && !entry.note.unchecked ? last : undefined))
    const finish = Effect.fnUntraced(function* ({ remedy, isUnchecked }: Settled<R>) {
      const result = isSend(remedy) ? yield* remedy : remedy
      yield* emit(() => ({ _tag: "ToolFinished", call, result }))
      holds.add(call, result)

      const note: Note = { ...rerun.noteFor(result, true), ...(isUnchecked && { unchecked: true }) }
      const gistOf = (given: unknown) => (hasBeenRead(turns, entry) ? awaitedBy(call, given) : given)
      const isSame = canonical([gistOf(result), note]) === canonical([gistOf(last), entry.note])
      if (last === undefined || !isSame) changed.set(entry, { result, note })
    })
    return { settle, finish }
  }

  // Any call with no result may turn out to be in doubt. So none of them is sent until all have been looked at.
  const postponed: Array<Effect.Effect<void, never, R>> = []
  for (const next of ORDER) {
    for (const { turn, entry } of calls.filter(({ state }) => state === next)) {
      const { settle, finish } = workOn(turn, entry)
      const settled = yield* settle
      if (next !== "unanswered" || !isSend(settled.remedy)) yield* finish(settled)
      else postponed.push(Effect.suspend(() => (holdOf(run) ? Effect.flatMap(settle, finish) : finish(settled))))
    }
  }
  yield* Effect.all(postponed, { discard: true })
  return { messages: withResults(turns, changed), hasChanged: changed.size > 0 }
})
