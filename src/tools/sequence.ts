/** `Tool.sequence`: several writes that a model asks for as one. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type { Classified } from "../errors/colours.ts"
import { isToolError } from "../errors/colours.ts"
import { amend, asUnsent } from "../errors/construct.ts"
import type { ToolError } from "../errors/ToolError.ts"
import * as Check from "../internal/options.ts"
import type { WriteStatus } from "../writes/status.ts"
import type { Call, Outcome, NeedsToolWithScope as Scope, Steps } from "./call.ts"
import { asEnclosing, assemble, describe } from "./define.ts"
import type { SequenceSpec } from "./options.ts"
import type { Path } from "./path/path.ts"
import { keyedPath } from "./path/path.ts"
import { concludeSteps, forcedError, openSteps, runSteps, withStepsMade } from "./steps.ts"
import type { Tool } from "./types.ts"
import { effectful, guarded } from "./userCode.ts"
import { checkedKey } from "./writeIntent.ts"

/** A step's advice to pass `occurrence` is about that tool. The caller of the sequence cannot follow it. */
const withoutStepAdvice = (error: ToolError): ToolError =>
  error._tag === "PermanentError" && error.nextOccurrence ? amend(error, { nextOccurrence: undefined }) : error

const outcomeOf = <A>(value: A, steps: ReadonlyArray<WriteStatus>): Outcome<A> => {
  const isReplay = steps.length > 0 && steps.every(({ replayOf }) => replayOf !== undefined)
  return isReplay ? { value, replayed: true, madeAt: steps.at(-1)?.replayOf } : { value }
}

const callSequence = <P, A, R>(
  name: string,
  run: (params: P) => Effect.Effect<A, ToolError, R>,
  params: P,
  call: Call,
  steps: Steps
) => {
  let red: ToolError | undefined
  // `guarded` takes a red error for a bug, since other user code may fail only yellow or orange. So a red error is set
  // aside here.
  const code = guarded(name, params, () => {
    const running = run(params)
    if (!Effect.isEffect(running)) return running
    return Effect.catchCause(running, (cause) => {
      const errors = cause.reasons.filter(Cause.isFailReason).map(({ error }) => error)
      red = errors.find((error) => isToolError(error) && error._tag === "DangerousError")
      return red ? Effect.interrupt : Effect.failCause(cause as Cause.Cause<never>)
    })
  })
  const conclude = (ending: Exit.Exit<A, ToolError>) =>
    ending.pipe(
      Effect.flatMap((value) => Effect.as(concludeSteps(call, steps), outcomeOf(value, call.writes))),
      Effect.catchCause((cause) => {
        // When one step fails, the steps beside it are interrupted and may be in doubt. That doubt matters more than the
        // failure.
        const error = red ?? forcedError(call, steps) ?? cause.reasons.find(Cause.isFailReason)?.error
        return error ? Effect.fail(withStepsMade(withoutStepAdvice(error), call.writes)) : Effect.failCause(cause)
      })
    )
  return Effect.flatMap(runSteps(call, steps, asEnclosing(call, code)), conclude)
}

/**
 * Defines a write that is made of other tools. It has no record of its own: its steps have theirs, so running it again
 * makes only those that are missing. Nothing is undone. A failure keeps its colour, and names the steps that were made.
 * A step in doubt or awaiting approval ends it, even if `run` catches that error, and no later write is sent.
 *
 * `run` starts from the beginning each time, also when an agent only asks what became of it, so it must change things
 * only through tools. If it falls back to another write, or branches on a read, give the sequence a `key`.
 *
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Tool } from "effect-triage"
 *
 * declare const refund: Tool.Write<"refund", { orderId: string }, string>
 * declare const restock: Tool.Write<"restock", { orderId: string }, void>
 *
 * const cancelOrder = Tool.sequence({
 *   name: "cancel_order",
 *   description: "Refund an order and put its goods back in stock",
 *   parameters: Schema.Struct({ orderId: Schema.String }),
 *   success: Schema.String,
 *   run: (order) => Effect.tap(refund.call(order), () => restock.call(order))
 * })
 * ```
 */
export const sequence = <const Name extends string, P, A, R = never, Scoped extends boolean = false>(
  options: SequenceSpec<Name, P, A, R, Scoped>
): Tool<"write", Name, P, A, ToolError, R | (Scoped extends true ? Scope : never)> => {
  const owner = `Tool.sequence(${JSON.stringify(options.name)}): `
  const described = describe(owner, options, false, ["run", "key"])
  const { name } = described
  const run = effectful(`${owner}run`, options.run)
  const key = options.key && Check.callback(`${owner}key`, options.key)
  const pathsOf = (params: P, { scope, rerun }: Call): Effect.Effect<Array<Path>, Classified> => {
    const reruns = rerun ? [rerun] : []
    if (key === undefined) return Effect.succeed(reruns)
    const given = guarded(name, params, () => checkedKey(name, key(params)))
    return Effect.mapBoth(given, {
      onFailure: asUnsent,
      onSuccess: (text) => [keyedPath(scope, name, text), ...reruns]
    })
  }
  return assemble("write", described, {
    invoke: (params, call) =>
      Effect.flatMap(Effect.zip(pathsOf(params, call), Effect.fiberId), ([paths, fiberId]) => {
        const steps = openSteps(
          call,
          fiberId,
          { kind: "sequence", tool: { kind: "write", ...described }, params },
          paths
        )
        return callSequence(name, run, params, call, steps)
      })
  })
}
