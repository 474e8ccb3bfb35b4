/** An agent loop over any Effect `LanguageModel`, which pauses for a person and can go on from stored JSON. */
import type * as LanguageModel from "effect/ai/LanguageModel"
import * as Prompt from "effect/ai/Prompt"
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import type { PermanentError, TransientError } from "../../errors/ToolError.ts"
import * as Check from "../../internal/options.ts"
import type { Breaker } from "../../policies/Breaker.ts"
import type { ToolResult } from "../../toolbox/results/ToolResult.ts"
import { finishAttempts, makeRun } from "../../tools/run.ts"
import { toHistory, turnsOf, withResults } from "./history.ts"
import type { Options } from "./options.ts"
import { prepareRun } from "./options.ts"
import type { History, Outcome, StreamEvent } from "./outcome.ts"

export { transformClient } from "./wire/transformClient.ts"
export type { ModelOptions } from "./model.ts"
export type { Limits, Options } from "./options.ts"
export type {
  Answered,
  Call,
  Event,
  History,
  NeedsConfirmation,
  Outcome,
  Stopped,
  StopReason,
  StreamEvent,
  Usage,
  WriteInDoubt
} from "./outcome.ts"

/**
 * Runs the model and its tool calls under a new loop guard. It fails if the prompt is not valid, if `checkpoint` fails,
 * or if the model still fails after its retries. In that last case, the error's `partialResult` is the history so far.
 * It throws if an option is not valid, and the message names the option.
 *
 * Given a history, it first finds out what became of each write that is in doubt or has no result, and sends each call
 * that a person has approved since.
 *
 * ```ts
 * import type { Toolbox } from "effect-triage"
 * import { Agent } from "effect-triage/ai"
 *
 * declare const toolbox: Toolbox.Toolbox
 *
 * const outcome = Agent.run({ toolbox, prompt: "Refund order A-17.", limits: { maxToolCalls: 10 } })
 * ```
 */
export const run = <R, R2 = never, E = never, R3 = never>(
  options: Options<R, R2, E, R3>
): Effect.Effect<Outcome, TransientError | PermanentError | E, R | R2 | R3 | LanguageModel.LanguageModel | Breaker> => {
  const start = prepareRun("Agent.run", options)
  return Effect.suspend(() => start(makeRun()))
}

/**
 * `Agent.run` as a stream. It gives the run's events, the text of each reply as it arrives, and last `Finished`. After
 * `ModelRetried`, discard the deltas of the reply that failed. A slow reader does not slow the run down.
 *
 * When the reader leaves, the run stops. A send that has begun is first finished and recorded, within its timeout, and
 * no other send begins. Pass a `checkpoint` if you want to continue such a run later.
 *
 * ```ts
 * import { Console, Effect, Stream } from "effect"
 * import type { Toolbox } from "effect-triage"
 * import { Agent } from "effect-triage/ai"
 *
 * declare const toolbox: Toolbox.Toolbox
 *
 * const printed = Stream.runForEach(Agent.stream({ toolbox, prompt: "Where is order A-17?" }), (event) =>
 *   event._tag === "TextDelta" ? Console.log(event.text) : Effect.void
 * )
 * ```
 */
export const stream = <R, R2 = never, E = never, R3 = never>(
  options: Options<R, R2, E, R3>
): Stream.Stream<
  StreamEvent,
  TransientError | PermanentError | E,
  R | R2 | R3 | LanguageModel.LanguageModel | Breaker
> => {
  const start = prepareRun("Agent.stream", options)
  // The queue is unbounded, so that a slow reader cannot stall a write between attempts. The run's limits bound its
  // size.
  return Stream.unwrap(
    Effect.gen(function* () {
      const queue = yield* Queue.unbounded<StreamEvent, TransientError | PermanentError | E | Cause.Done>()
      const publish = (event: StreamEvent) => Effect.asVoid(Queue.offer(queue, event))
      const run = makeRun()
      yield* start(run, publish).pipe(
        Effect.flatMap((outcome) => publish({ _tag: "Finished", outcome })),
        Queue.into(queue),
        Effect.forkScoped
      )
      // Finalizers run in reverse order, so this one ends before the fiber above is interrupted.
      yield* Effect.addFinalizer(() => finishAttempts(run))
      return Stream.fromQueue(queue)
    })
  )
}

/**
 * Gives a copy of the history in which one call has this result. If the model has already read the old result, the new
 * one is appended in a message of its own. The store is not changed, so a write that is listed for a person stays
 * listed. Prefer `Confirmations.resolve` where you can. It throws if the history has no call with this id.
 *
 * ```ts
 * import { Agent } from "effect-triage/ai"
 *
 * declare const paused: Agent.NeedsConfirmation
 *
 * const history = Agent.withResult(paused.history, paused.writes[0].call.id, { status: "ok", result: "Paid by hand" })
 * ```
 */
export const withResult = (history: History, callId: string, result: ToolResult): History => {
  const turns = turnsOf(Prompt.make(history).content)
  const target =
    turns.flatMap((turn) => turn.entries).findLast(({ call }) => call.id === callId) ??
    Check.reject("Agent.withResult: callId", "the id of a call in the history", callId)
  return toHistory(withResults(turns, new Map([[target, { result }]])))
}

/**
 * Explains a toolbox's results to a model, in any framework. It is sent only if you add it to your system prompt.
 *
 * ```ts
 * import { Agent } from "effect-triage/ai"
 *
 * const system = { role: "system", content: `You work for a tea shop.\n\n${Agent.systemPrompt}` }
 * ```
 */
export const systemPrompt: string = `Every tool result is a JSON object with a "status".
- "ok": use "result". "replayed": true means that the write was made earlier and nothing was sent now. Never report it as a new change.
- "empty": the call worked and found nothing. Do not ask again.
- "degraded": "result" is a fallback, and may be stale or partial. Say so.
- "error": read "message". Passing failures have already been retried, so follow "suggested_action":
  fix_params, correct_input: correct the call and make it again.
  change_params: ask for less.
  wait_or_degrade, degrade_or_stop: go on without this tool, or tell the user to try later.
  ask_user: ask the user for access or a decision.
  verify_or_stop: a write may have happened. Never repeat it or make it another way. Tell the user.
  stop_report: stop, and tell the user what happened.
  If the message says that it is safe to ask for a write again, you may.
  If a write was "cancelled" because an earlier one was waiting, you may ask for it again once that one is settled.
"approval_required" means that nothing was sent, and a person must approve the call. Tell the user. After that, or after "approval_denied", never split the call, change it or use another tool to avoid the approval.
"next_occurrence" is the "occurrence" to pass for one more write of the same kind. Pass it only if the user wants a further change, and never to retry.
A "warning" means that you are repeating yourself. Do something different, or answer.`
