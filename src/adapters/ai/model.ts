/** One turn of the model: retry → breaker → timeout → request. No tool runs in here, so a retry cannot rerun one. */
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Toolkit from "effect/ai/Toolkit"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Classify from "../../errors/Classify.ts"
import type { Classified, TransientError } from "../../errors/colours.ts"
import { transient } from "../../errors/construct.ts"
import * as Check from "../../internal/options.ts"
import { makeBackoff } from "../../policies/backoff.ts"
import * as Breaker from "../../policies/Breaker.ts"
import type * as Retry from "../../policies/Retry.ts"
import { retryLoop } from "../../policies/retryLoop.ts"
import type { Definition } from "../../toolbox/Toolbox.ts"
import { withTransform } from "./chat/transformClient.ts"
import { declare } from "./declare.ts"
import type { Emit } from "./events.ts"
import type { Messages } from "./history.ts"
import type { Replied, Reply } from "./reply.ts"
import { readFailure, readReply } from "./reply.ts"
import { toPrompt } from "./prompt.ts"
import type { OnDelta } from "./streamed.ts"
import { gather } from "./streamed.ts"

/** How the model's own calls are protected. */
export interface ModelOptions {
  /** For each attempt. 5 minutes by default. */
  readonly timeout?: Duration.Input | undefined
  readonly retry?: Retry.Options | undefined
  /** The name of the circuit, `"language-model"` by default. Give each provider its own. */
  readonly dependency?: string | undefined
  /** Tried on each failure of the model, ahead of the built-in rules. */
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
}

/** With `onDelta`, the reply is streamed. */
export type Ask = (
  messages: Messages,
  emit: Emit,
  onDelta: OnDelta | undefined
) => Effect.Effect<Reply, Classified, LanguageModel.LanguageModel | Breaker.Breaker>

/** Checks the options at once. `owner` goes before the error for a bad one. */
export const makeAsk = (owner: string, definitions: ReadonlyArray<Definition>, options: ModelOptions = {}): Ask => {
  const timeout = Check.positiveMillis(`${owner}: model.timeout`, options.timeout ?? "5 minutes")
  const dependency = Check.text(`${owner}: model.dependency`, options.dependency ?? "language-model")
  const backoff = makeBackoff(`${owner}: model.retry.`, options.retry ?? {})
  const { rules = [] } = options
  if (!Array.isArray(rules) || rules.some((rule) => typeof rule !== "function")) {
    Check.reject(`${owner}: model.rules`, "an array of functions", rules)
  }
  const toolkit = Toolkit.make(...definitions.map((definition) => declare(definition)))
  const reading = { names: new Set(definitions.map(({ name }) => name)), rules }

  const request = (messages: Messages, onDelta: OnDelta | undefined) => {
    const prompt = toPrompt(messages, { names: reading.names, replacesEveryId: false })
    const asked = { prompt, toolkit, disableToolCallResolution: true, toolCallValidation: "deferred" } as const
    if (onDelta) return gather(LanguageModel.streamText(asked), onDelta)
    return Effect.map(LanguageModel.generateText(asked), ({ content, text, finishReason, usage }): Replied => ({
      _tag: "Replied",
      content,
      text,
      finishReason,
      usage
    }))
  }

  return (messages, emit, onDelta) => {
    const beforeWait = (error: TransientError, attempt: number, wait: number) =>
      emit(() => ({ _tag: "ModelRetried", attempt, error, wait: Duration.millis(wait) }))
    const attempt = withTransform(request(messages, onDelta)).pipe(
      Effect.matchEffect({
        onFailure: (error) => readFailure(reading, error),
        onSuccess: (reply) => readReply(reading, reply)
      }),
      Effect.catchDefect((defect) => readFailure(reading, defect)),
      Effect.timeoutOrElse({
        duration: timeout,
        orElse: () => Effect.fail(transient({ code: "timeout", message: `The model timed out after ${timeout} ms.` }))
      }),
      Breaker.protect(dependency)
    )
    return Effect.tap(retryLoop(attempt, { backoff, dependency, beforeWait }), (reply) =>
      // This tells the reader of a stream that the text so far is void.
      reply._tag === "Rejected" && onDelta
        ? beforeWait(transient({ code: "server_error", message: reply.error.message }), 1, 0)
        : Effect.void
    )
  }
}
