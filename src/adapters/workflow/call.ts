/** A tool's call as a step of a workflow. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import * as Semaphore from "effect/Semaphore"
import { WorkflowInstance } from "effect/workflow/WorkflowEngine"
import type { Classified, ToolError } from "../../errors/colours.ts"
import * as Check from "../../internal/options.ts"
import { logProblem } from "../../telemetry/logs.ts"
import { currentScope, NeedsToolWithScope as Scope } from "../../tools/call.ts"
import { internalsOf } from "../../tools/internals.ts"
import type { Kind, Tool } from "../../tools/types.ts"
import type { Attempt, Ending, Past } from "./attempts.ts"
import { attemptUntilOver, noPast, nothingMade } from "./attempts.ts"
import { attemptStep, inquireStep } from "./attemptStep.ts"
import type { Engine } from "./memos.ts"
import { resultOf } from "./misfits.ts"
import { likeAnActivity } from "./park.ts"
import { noteIfSkipped } from "./races.ts"
import { currentReplay } from "./replay.ts"
import { prepareStep } from "./requests.ts"
import type { Asked, Step } from "./step.ts"
import type { Undo } from "./undo.ts"
import { onWorkflowFailure, undoStep } from "./undo.ts"

export interface StepOptions<A, R> {
  readonly scope?: string | undefined
  readonly name?: string | undefined
  readonly undo?: Undo<A, R> | undefined
}

const MAX_NAME = 100

const AMBIENT_SCOPE =
  "Durable.call: pass the scope as an option, from the workflow's payload. One that is set with Tool.withScope may be " +
  "gone when the workflow resumes, and the write would then be made again in another scope."

const UNDO_IN_RACE =
  "Durable.call: a step with an undo cannot be inside DurableDeferred.raceAll or DurableDeferred.into. A replay skips " +
  "a race that has ended, so the undo would be lost. Make the step before or after the race."

/** Logged as well as thrown, since a race ignores the failure of one of its branches. */
const refuseInRace = (tool: string): Effect.Effect<never> =>
  Effect.andThen(logProblem("Error", UNDO_IN_RACE, { tool }), Effect.die(new Error(UNDO_IN_RACE)))

/** How far a step has come. Its undo reads this, since the step may be cut short at any point. */
interface Progress {
  past: Past
  ending: Ending | undefined
}

/** Makes the step's attempts, and gives the result. */
const finish = Effect.fnUntraced(function* <P, A, R>(
  step: Step<P, A, R>,
  attempt: (past: Past) => Effect.Effect<Attempt, Classified, R>,
  progress: Progress = { past: noPast, ending: undefined }
): Effect.fn.Return<A, Classified, R | Engine> {
  yield* noteIfSkipped(step.name)
  let wasReplayed = true
  const ending = yield* attemptUntilOver(
    {
      name: step.name,
      maySuspend: true,
      paramsFit: Exit.isSuccess(step.params),
      onHeld: (past) => (progress.past = past)
    },
    (past) => Effect.suspend(() => ((wasReplayed = false), attempt(past)))
  )
  progress.ending = ending
  if (ending._tag === "Failed") return yield* ending.error
  return yield* resultOf(step, ending, { maySuspend: true, wasReplayed })
})

/** The undo is registered before anything else, since the failure of a parallel step can cut this one short at any point. */
const runUndoable = Effect.fnUntraced(function* <P, A, R, R2>(
  prepare: Effect.Effect<Step<P, A, R>, never, R | Engine>,
  undo: Undo<A, R2>
): Effect.fn.Return<A, Classified, R | R2 | Engine> {
  const progress: Progress = { past: noPast, ending: undefined }
  // On a cluster, an Activity goes on running after its caller is interrupted. It must end before we ask what it made.
  const stop = Latch.makeUnsafe()
  const running = Semaphore.makeUnsafe(1)
  const findEnding = (step: Step<P, A, R>) => {
    const series = { name: `${step.name}/inquiry`, maySuspend: false, paramsFit: true }
    const stopped = Effect.andThen(stop.open, running.withPermits(1)(Effect.void))
    return Effect.andThen(
      stopped,
      attemptUntilOver(series, ({ waits }) => inquireStep(step, progress.past, waits))
    )
  }

  // An earlier replay may have made the step, so it must get its name even if this fiber is interrupted.
  const preparing = yield* Effect.forkIn(prepare, (yield* WorkflowInstance).scope, { startImmediately: true })
  yield* onWorkflowFailure(
    Effect.gen(function* () {
      const prepared = yield* Fiber.await(preparing)
      if (Exit.isFailure(prepared)) return
      yield* undoStep(prepared.value, progress.ending ?? (yield* findEnding(prepared.value)), undo)
    })
  )
  const step = yield* likeAnActivity(Fiber.join(preparing))
  if (step.undoInRace) return yield* refuseInRace(step.tool.name)
  const attempt = (past: Past) =>
    Effect.raceFirst(Effect.as(stop.await, nothingMade), attemptStep(step, past)).pipe(running.withPermits(1))
  return yield* finish(step, attempt, progress)
})

export const callStep = <P, A, R, R2>(
  tool: Tool<Kind, string, P, A, ToolError, R>,
  params: P,
  { scope, name, undo }: StepOptions<A, R2> = {}
): Effect.Effect<A, Classified, R | R2 | Engine> => {
  internalsOf("Durable.call", tool)
  if (scope !== undefined && typeof scope !== "string") Check.reject("Durable.call: scope", "a string", scope)
  if (name !== undefined && Check.text("Durable.call: name", name).length > MAX_NAME) {
    Check.reject("Durable.call: name", `at most ${MAX_NAME} characters`, name)
  }
  if (undo !== undefined) Check.callback("Durable.call: undo", undo)
  if (undo !== undefined && tool.kind === "read") Check.reject("Durable.call: undo", "left out for a read", tool.name)

  const run = Effect.gen(function* () {
    if (scope === undefined && (yield* currentScope) !== "") return yield* Effect.die(new Error(AMBIENT_SCOPE))
    const { workflow, executionId } = yield* WorkflowInstance
    const asked: Asked<P, A, R> = {
      tool,
      computedParams: params,
      scope: scope ?? "",
      execution: `${workflow._tag}/${executionId}`,
      hasUndo: undo !== undefined,
      usedWrites: (yield* currentReplay).usedWrites
    }
    const prepare = prepareStep(asked, name, yield* Effect.fiberId)
    if (undo) return yield* runUndoable(prepare, undo)
    const step = yield* likeAnActivity(prepare)
    return yield* finish(step, (past) => attemptStep(step, past))
  })
  return scope === undefined ? run : Effect.provideService(run, Scope, scope)
}
