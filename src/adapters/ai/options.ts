/** The options of `Agent.run` and `Agent.stream`, and the run that they describe. */
import type * as LanguageModel from "effect/ai/LanguageModel"
import type * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import * as Check from "../../internal/options.ts"
import type { Breaker } from "../../policies/Breaker.ts"
import { guardFactory } from "../../toolbox/loopGuard/guard.ts"
import type * as LoopGuard from "../../toolbox/loopGuard/LoopGuard.ts"
import type { Toolbox } from "../../toolbox/Toolbox.ts"
import type { Run } from "../../tools/run.ts"
import type { Emit } from "./events.ts"
import { makeEmit } from "./events.ts"
import { readPrompt } from "./history.ts"
import { holdsOf } from "./holds.ts"
import { drive } from "./loop.ts"
import type { ModelOptions } from "./model.ts"
import { prepareModel } from "./model.ts"
import type { Event, History, Outcome, StreamEvent } from "./outcome.ts"
import { makeMeter } from "./usage.ts"

/** The limits of one run. A run that continues from a history counts from zero. */
export interface Limits extends LoopGuard.Options {
  /** How many replies the model may give, empty ones included. `maxToolCalls` + 5 by default. */
  readonly maxTurns?: number | undefined
  /**
   * The input and output tokens of the run, discarded replies included. Once they are spent the model is not asked
   * again, so the last request can take the run above them. No limit by default.
   */
  readonly maxTokens?: number | undefined
}

/** The options of `Agent.run` and `Agent.stream`. */
export interface Options<R, R2 = never, E = never, R3 = never> {
  readonly toolbox: Toolbox<R>
  /** What the user says, or messages: your own, or the `history` of an earlier run. Text is never parsed as JSON. */
  readonly prompt: string | History | Prompt.Prompt
  readonly limits?: Limits | undefined
  readonly model?: ModelOptions | undefined
  /** Called for each event. The run waits up to 10 seconds for it. If it fails, that is logged and the run goes on. */
  readonly onEvent?: ((event: Event) => Effect.Effect<unknown, unknown, R2>) | undefined
  /**
   * Stores the history. It is called before a reply's calls run, and again after their results. The run waits for it
   * with no timeout. If it fails, the run fails with that error and sends nothing more. It is not called for the final
   * answer, so store the outcome's history too.
   */
  readonly checkpoint?: ((history: History) => Effect.Effect<unknown, E, R3>) | undefined
  /**
   * What the run does while a write is in doubt or waits for approval. With `"pause"`, the default, it ends at once.
   * With `"read-only"`, the model goes on, and new writes get `cancelled`. Either way it ends in `NeedsConfirmation`.
   */
  readonly onDoubt?: "pause" | "read-only" | undefined
  /**
   * What to do with a write that a checkpoint holds and that was never sent. `"tell"`, the default, tells the model so.
   * `"send"` sends it, which suits a job with no user who could have changed their mind. Use `"send"` only with a store
   * that outlives the process: for a day after the checkpoint, it takes a missing record as proof that nothing was
   * sent.
   */
  readonly onUnsent?: "tell" | "send" | undefined
}

export type Services<R> = R | LanguageModel.LanguageModel | Breaker

/** Checks the options at once, and gives a way to start a run. With `publish`, the run streams its replies. */
export const prepareRun = <R, R2, E, R3>(
  owner: string,
  options: Options<R, R2, E, R3>
): ((
  run: Run,
  publish?: (event: StreamEvent) => Effect.Effect<void>
) => Effect.Effect<Outcome, Classified | E, Services<R | R2 | R3>>) => {
  const { toolbox, limits } = options
  const newGuard = guardFactory(owner, limits)
  const maxTurns = limits?.maxTurns ?? Math.min((limits?.maxToolCalls ?? 25) + 5, Number.MAX_SAFE_INTEGER)
  const maxTokens = limits?.maxTokens === undefined ? Infinity : Check.count(`${owner}: maxTokens`, limits.maxTokens, 1)
  const startModel = prepareModel(owner, toolbox.definitions, options.model)
  const listener = options.onEvent && Check.callback(`${owner}: onEvent`, options.onEvent)
  const settings = {
    toolbox,
    maxTurns: Check.count(`${owner}: maxTurns`, maxTurns, 1),
    checkpoint: options.checkpoint && Check.callback(`${owner}: checkpoint`, options.checkpoint),
    answersWhileHeld: Check.oneOf(`${owner}: onDoubt`, options.onDoubt ?? "pause", ["pause", "read-only"]) !== "pause",
    sendsUnsent: Check.oneOf(`${owner}: onUnsent`, options.onUnsent ?? "tell", ["tell", "send"]) === "send"
  }
  return (run, publish) =>
    Effect.gen(function* () {
      const prompt = yield* readPrompt(options.prompt)
      const tell = yield* makeEmit(listener)
      const emit: Emit = publish ? (event) => Effect.andThen(publish(event()), tell(event)) : tell
      const meter = makeMeter(maxTokens)
      const ask = startModel({ emit, onDelta: publish, meter })
      const outcome = yield* drive<R | R3, E>(
        { ...settings, guard: newGuard(), holds: holdsOf(run), emit, ask },
        prompt
      )
      return { ...outcome, ...meter.read() }
    }).pipe(Effect.withSpan(owner, {}, { captureStackTrace: false }))
}
