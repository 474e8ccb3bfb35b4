/**
 * Small values that the engine keeps for one execution. Each is a `DurableDeferred`, because a deferred can be read
 * without being made, and can be read while an interrupt is pending. Neither is true of an Activity.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import * as DurableDeferred from "effect/workflow/DurableDeferred"
import { WorkflowEngine, WorkflowInstance } from "effect/workflow/WorkflowEngine"
import { listenFor } from "./listeners.ts"

export type Engine = WorkflowEngine | WorkflowInstance

export interface Memo<A> {
  readonly name: string
  readonly read: Effect.Effect<A | undefined, never, Engine>
  /** The first value that is saved stays. `onLookUp` is called when the engine looks for code that awaits it. */
  readonly save: (value: A, onLookUp?: () => void) => Effect.Effect<void, never, Engine>
}

export const memo = <A>(key: string, success: Schema.Codec<A, unknown>): Memo<A> => {
  const name = `effect-triage/${key}`
  const deferred = DurableDeferred.make(name, { success })
  return {
    name,
    read: WorkflowEngine.use((engine) =>
      Effect.flatMap(engine.deferredResult(deferred), (saved) =>
        Option.isSome(saved) ? saved.value : Effect.undefined
      )
    ),
    save: Effect.fnUntraced(function* (value, onLookUp) {
      const { workflow, executionId, completedDeferreds } = yield* WorkflowInstance
      const where = { workflowName: workflow._tag, executionId, deferredName: name }
      const done = (yield* WorkflowEngine).deferredDone(deferred, { ...where, exit: Exit.succeed(value) })
      // Nothing awaits a memo, so saving one must not cause a replay. A cluster leaves a run alone if the name is in this
      // set. The memory engine would wake the run just after its lookup, in the saving fiber, so that fiber stops there.
      completedDeferreds.add(name)
      let wasLookedUp = false
      const saving = yield* Effect.withFiber((fiber) =>
        Effect.andThen(
          listenFor(name, () => {
            wasLookedUp = true
            onLookUp?.()
            fiber.interruptUnsafe()
          }),
          Effect.updateContext(done, (context: Context.Context<never>) => Context.omit(WorkflowInstance)(context))
        )
      ).pipe(Effect.forkChild({ startImmediately: true }))
      const exit = yield* Fiber.await(saving)
      if (!wasLookedUp) yield* exit
    })
  }
}
