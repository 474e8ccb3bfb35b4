/** One turn of the model: retry → breaker → timeout → request. No tool runs here, so a retry cannot repeat one. */
import * as LanguageModel from "effect/ai/LanguageModel"
import type * as Prompt from "effect/ai/Prompt"
import * as Toolkit from "effect/ai/Toolkit"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import type * as Classify from "../../errors/Classify.ts"
import type { Classified, TransientError } from "../../errors/colours.ts"
import { isTransient } from "../../errors/colours.ts"
import { transient } from "../../errors/construct.ts"
import * as Check from "../../internal/options.ts"
import { makeBackoff } from "../../policies/backoff.ts"
import * as Breaker from "../../policies/Breaker.ts"
import type * as Retry from "../../policies/Retry.ts"
import { retryLoop } from "../../policies/retryLoop.ts"
import type { Definition } from "../../toolbox/Toolbox.ts"
import { declare } from "./declare.ts"
import type { Emit } from "./events.ts"
import type { Messages } from "./history.ts"
import { withIdleTimeout } from "./idle.ts"
import { toPrompt } from "./prompt.ts"
import { refusesIds, refusesReasoning, withoutSignedReasoning } from "./refusals.ts"
import type { Replied, Reply } from "./reply.ts"
import { readFailure, readReply } from "./reply.ts"
import type { OnDelta } from "./streamed.ts"
import { gather } from "./streamed.ts"
import type { Meter } from "./usage.ts"
import { withTransform } from "./wire/transformClient.ts"
import type { Watch } from "./wire/watch.ts"
import { CurrentWatch } from "./wire/watch.ts"

/** How the model's own calls are protected. */
export interface ModelOptions {
  /** The longest that one request may take. 5 minutes by default. */
  readonly timeout?: Duration.Input | undefined
  /**
   * For `Agent.stream`: the longest time with no new content, from the request on. Pings do not count. None by default.
   */
  readonly idleTimeout?: Duration.Input | undefined
  readonly retry?: Retry.Options | undefined
  /** The name of the circuit, `"language-model"` by default. Give each provider its own. */
  readonly dependency?: string | undefined
  /** Tried on each failure of the model, ahead of the built-in rules. */
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
}

/** What came of asking the model. */
export interface Asked {
  /** Missing if the run's tokens were spent before the model gave a reply. */
  readonly reply: Reply | undefined
  /** The history that the model answered. If the provider rejected its signed reasoning, that has been removed. */
  readonly messages: Messages
}

type Services = LanguageModel.LanguageModel | Breaker.Breaker

export type Ask = (messages: Messages) => Effect.Effect<Asked, Classified, Services>

/** What one run gives its model. With `onDelta`, replies are streamed. */
export interface Listeners {
  readonly emit: Emit
  readonly onDelta: OnDelta | undefined
  readonly meter: Meter
}

/** Checks the options at once, and gives a way to ask the model for each run. `owner` starts each error message. */
export const prepareModel = (
  owner: string,
  definitions: ReadonlyArray<Definition>,
  options: ModelOptions = {}
): ((listeners: Listeners) => Ask) => {
  const timeout = Check.positiveMillis(`${owner}: model.timeout`, options.timeout ?? "5 minutes")
  const idleTimeout =
    options.idleTimeout === undefined
      ? undefined
      : Check.positiveMillis(`${owner}: model.idleTimeout`, options.idleTimeout)
  const dependency = Check.text(`${owner}: model.dependency`, options.dependency ?? "language-model")
  const backoff = makeBackoff(`${owner}: model.retry.`, options.retry ?? {})
  const { rules = [] } = options
  if (!Array.isArray(rules) || rules.some((rule) => typeof rule !== "function")) {
    Check.reject(`${owner}: model.rules`, "an array of functions", rules)
  }
  const toolkit = Toolkit.make(...definitions.map((definition) => declare(definition)))
  const reading = { names: new Set(definitions.map(({ name }) => name)), rules }

  const request = (prompt: Prompt.Prompt, onDelta: OnDelta | undefined, onContent: () => void) => {
    const asked = { prompt, toolkit, disableToolCallResolution: true, toolCallValidation: "deferred" } as const
    if (onDelta) return gather(LanguageModel.streamText(asked), onDelta, onContent)
    return Effect.map(LanguageModel.generateText(asked), ({ content, text, finishReason, usage }): Replied => ({
      _tag: "Replied",
      content,
      text,
      finishReason,
      usage
    }))
  }

  /** Makes one request, and counts its tokens even if it fails. */
  const metered = (prompt: Prompt.Prompt, { onDelta, meter }: Listeners) =>
    withIdleTimeout(onDelta && idleTimeout, (onContent) => {
      const watch: Watch = { onContent, tokens: undefined, reachedLengthLimit: false }
      return withTransform(request(prompt, onDelta, onContent)).pipe(
        Effect.provideService(CurrentWatch, watch),
        Effect.onExit((exit) => meter.add(Exit.isSuccess(exit) ? exit.value.usage : undefined, watch.tokens)),
        Effect.map((reply): Replied => (watch.reachedLengthLimit ? { ...reply, finishReason: "length" } : reply))
      )
    })

  const attempt = (prompt: Prompt.Prompt, listeners: Listeners) =>
    metered(prompt, listeners).pipe(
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

  return (listeners) => {
    const { emit, onDelta, meter } = listeners
    let replacesEveryId = false
    const beforeWait = (error: TransientError, attempt: number, wait: number) =>
      emit(() => ({ _tag: "ModelRetried", attempt, error, wait: Duration.millis(wait) }))
    /** Tells a listener that the model is asked again, so that it discards the text so far. */
    const startOver = ({ message }: Classified) => beforeWait(transient({ code: "server_error", message }), 1, 0)
    const plan = { backoff, dependency, beforeWait, allows: () => !meter.isSpent() }

    const ask: Ask = Effect.fnUntraced(function* (messages) {
      if (meter.isSpent()) return { reply: undefined, messages }
      const prompt = toPrompt(messages, { names: reading.names, replacesEveryId })
      const result = yield* Effect.result(retryLoop(attempt(prompt, listeners), plan))
      if (Result.isSuccess(result)) {
        const reply = result.success
        if (reply._tag === "Rejected" && onDelta) yield* startOver(reply.error)
        return { reply, messages }
      }
      const error = result.failure
      if (isTransient(error) && meter.isSpent()) return { reply: undefined, messages }
      // Each of these two remedies can apply only once, so the model is asked at most twice more.
      if (refusesReasoning(error, messages))
        return yield* Effect.andThen(startOver(error), ask(withoutSignedReasoning(messages)))
      if (replacesEveryId || !refusesIds(error, messages)) return yield* error
      replacesEveryId = true
      return yield* Effect.andThen(startOver(error), ask(messages))
    })
    return ask
  }
}
