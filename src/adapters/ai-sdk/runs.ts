/**
 * Finds the run that a call belongs to. The SDK does not tell a tool which run it is in, and one agent may serve many
 * runs at once. Two facts identify a run. The calls of one step get the same array of messages. And the messages of a
 * later step hold the same objects that earlier calls had as inputs and results. The history that a run returns is a
 * copy, so the next run of the same conversation is seen as a new one.
 */
import type { ModelMessage } from "ai"
import type { OpenSession as Session } from "../../toolbox/session/run.ts"

type Part = Exclude<ModelMessage["content"], string>[number]

export const partsOf = (message: ModelMessage | undefined): ReadonlyArray<Part> =>
  Array.isArray(message?.content) ? message.content : []

const payloadOf = (part: Part): unknown => {
  if (part.type === "tool-call") return part.input
  return part.type === "tool-result" && "value" in part.output ? part.output.value : undefined
}

const isFinalAnswer = (message: ModelMessage): boolean =>
  message.role === "assistant" && !partsOf(message).some(({ type }) => type === "tool-call")

/** The results of each step at which `shouldStop` was true. */
export const stoppedAt: WeakSet<object> = new WeakSet()

interface Step {
  readonly session: Session
  readonly length: number
  readonly callIds: Set<string>
}

export interface Runs {
  readonly sessionOf: (messages: ReadonlyArray<ModelMessage>, callId: string) => Session
  /** Remembers an input or a result, so that a later step whose messages hold it gets the same session. */
  readonly note: (payload: object, session: Session) => void
}

export const makeRuns = (start: () => Session): Runs => {
  const steps = new WeakMap<object, Step>()
  const byPayload = new WeakMap<object, Session>()

  const earlierIn = (messages: ReadonlyArray<ModelMessage>): Session | undefined => {
    const isKnown = (payload: unknown): payload is object => byPayload.has(Object(payload))
    const at = messages.findLastIndex((message) => partsOf(message).map(payloadOf).some(isKnown))
    const known = partsOf(messages[at]).map(payloadOf).find(isKnown)
    if (known === undefined) return undefined
    // SDK 6's `streamText` returns its history uncopied, so a known object may be from a run that has ended. A user's
    // message alone does not show that, because `prepareStep` can add one in the middle of a run.
    const since = messages.slice(at + 1)
    const hasEnded = stoppedAt.has(known) || since.some(isFinalAnswer)
    return hasEnded && since.some(({ role }) => role === "user") ? undefined : byPayload.get(known)
  }

  /**
   * Approved calls get the caller's own array. The caller may pass it to a new run, unchanged or with more messages.
   */
  const isOver = (step: Step, messages: ReadonlyArray<ModelMessage>, callId: string): boolean =>
    step.length !== messages.length ||
    (step.callIds.has(callId) && partsOf(messages.at(-1)).some(({ type }) => type === "tool-approval-response"))

  return {
    note: (payload, session) => void byPayload.set(payload, session),
    sessionOf: (messages, callId) => {
      let step = steps.get(messages)
      if (step === undefined || isOver(step, messages, callId)) {
        step = { session: earlierIn(messages) ?? start(), length: messages.length, callIds: new Set() }
        steps.set(messages, step)
      }
      step.callIds.add(callId)
      return step.session
    }
  }
}
