/** The agent's loop: ask the model, answer its calls, and decide whether to go on. */
import type * as LanguageModel from "effect/ai/LanguageModel"
import * as Prompt from "effect/ai/Prompt"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { amend } from "../../errors/construct.ts"
import type { Breaker } from "../../policies/Breaker.ts"
import type { Guard } from "../../toolbox/loopGuard/guard.ts"
import { isStuck } from "../../toolbox/loopGuard/stop.ts"
import { isLoop } from "../../toolbox/results/inspect.ts"
import * as ToolResult from "../../toolbox/results/ToolResult.ts"
import type { Caller } from "./calls.ts"
import { runCalls, skipCalls } from "./calls.ts"
import type { Messages } from "./history.ts"
import { assistantMessage, callsIn, resultPart, toHistory, userMessage } from "./history.ts"
import { withMark } from "./mark.ts"
import type { Ask, Asked } from "./model.ts"
import type { History, Outcome, Stopped, StopReason } from "./outcome.ts"
import type { Rejected } from "./reply.ts"
import { resume } from "./resume/resume.ts"

export interface Settings<R, E> extends Caller<R> {
  readonly ask: Ask
  readonly maxTurns: number
  readonly checkpoint: ((history: History) => Effect.Effect<unknown, E, R>) | undefined
  /** Whether the model goes on, with reads, while a write holds the run. */
  readonly answersWhileHeld: boolean
  readonly sendsUnsent: boolean
}

const nudge = userMessage("Your last reply was empty. Call a tool, or give your answer.")

// Several providers refuse a request that ends in the assistant's own message.
const goOn = userMessage("Go on.")

const cutOffs: Partial<Record<string, StopReason>> = { length: "length", "content-filter": "content_filter" }

/**
 * A reply that was discarded has no call to answer. The guard still counts it as one, so that it cannot repeat for
 * ever.
 */
const countRejection = (guard: Guard, { tool, error }: Rejected): ToolResult.ToolResult => {
  const call = { fingerprint: `rejected ${tool}`, polling: false }
  const refusal = guard.admit(call)
  return refusal ? ToolResult.fromError(refusal) : guard.review(call, ToolResult.fromError(error))
}

const correction = (result: ToolResult.ToolResult) =>
  userMessage(
    "Your last reply had a tool call that could not be read, so none of its calls ran. " +
      `Make them all again, with each call's arguments as one JSON object. ${JSON.stringify(result)}`
  )

export const drive = Effect.fnUntraced(function* <R, E>(
  settings: Settings<R, E>,
  prompt: Messages
): Effect.fn.Return<Outcome, Classified | E, R | LanguageModel.LanguageModel | Breaker> {
  const { toolbox, ask, guard, emit, holds } = settings
  const resumed = yield* resume(settings, prompt)
  let messages = [...resumed.messages]
  const save = Effect.suspend(() => settings.checkpoint?.(toHistory(messages)) ?? Effect.void)
  const held = (text?: string): Outcome | undefined => {
    const writes = holds.list()
    if (!Arr.isArrayNonEmpty(writes)) return undefined
    return { _tag: "NeedsConfirmation", writes, history: toHistory(messages), ...(text !== undefined && { text }) }
  }
  const stopped = (reason: StopReason, detail?: Pick<Stopped, "limit">): Outcome =>
    held() ?? { _tag: "Stopped", reason, ...detail, history: toHistory(messages) }
  const refused = () => stopped(guard.exhausted() ? "max_tool_calls" : "loop_detected")

  if (resumed.hasChanged) yield* save
  const hasAnswered = messages.at(-1)?.role === "assistant"
  const stillHeld = settings.answersWhileHeld && !hasAnswered ? undefined : held()
  if (stillHeld) return stillHeld

  if (hasAnswered) messages.push(goOn)
  for (let turn = 0; turn < settings.maxTurns; turn++) {
    const asked: Asked = yield* Effect.mapError(ask(messages), (error) =>
      amend(error, { partialResult: toHistory(messages) })
    )
    const { reply } = asked
    if (reply === undefined) return stopped("length", { limit: "maxTokens" })
    messages = [...asked.messages]
    if (reply._tag === "Rejected") {
      const result = countRejection(guard, reply)
      if (isLoop(result)) return refused()
      messages.push(correction(result))
      continue
    }

    const { text, usage, finishReason } = reply
    const message = assistantMessage(reply.content, messages)
    const calls = callsIn(message)
    const cutOff = cutOffs[finishReason]
    const isFinal = calls.length === 0 && finishReason !== "pause"
    // Providers refuse a history with an empty message.
    const isEmpty = isFinal ? text.trim() === "" : message.content.length === 0
    if (!isEmpty) messages.push(calls.length > 0 ? yield* withMark(toolbox, message, cutOff ? [] : calls) : message)
    else if (!cutOff && messages.at(-1) !== nudge) messages.push(nudge)
    yield* emit(() => ({ _tag: "ModelReplied", text, usage, history: toHistory(messages) }))

    if (calls.length > 0) {
      if (!cutOff) yield* save
      for (const call of calls) yield* emit(() => ({ _tag: "ToolCalled", call }))
      const answers = yield* cutOff ? skipCalls(emit, calls) : runCalls(settings, calls, messages)
      const results = answers.map(({ result }) => result)
      messages.push(
        Prompt.toolMessage({ content: Arr.zipWith(calls, answers, (call, answer) => resultPart(call, answer)) })
      )
      yield* save
      const paused = settings.answersWhileHeld ? undefined : held()
      if (paused) return paused
      if (isStuck(results) || (guard.exhausted() && results.some(isLoop))) return refused()
    }
    if (cutOff) return stopped(cutOff)
    if (isFinal && !isEmpty) return held(text) ?? { _tag: "Answered", text, history: toHistory(messages) }
  }
  return stopped("max_turns")
})
