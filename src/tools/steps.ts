/** A call that makes its writes by calling other tools: a sequence, or a user's own `call` around a tool. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import type { ToolError } from "../errors/colours.ts"
import { amend } from "../errors/construct.ts"
import { markPartlyDone, unlistedOf } from "../errors/marks.ts"
import { logProblem } from "../telemetry/logs.ts"
import type { WriteStatus } from "../writes/status.ts"
import type { Call, Steps } from "./call.ts"
import { closePath } from "./path/follow.ts"
import { noteLeftOut } from "./path/leftOut.ts"
import { doubtAbout, holdOf, makeRun } from "./run.ts"

/** From now on, the writes of the calls inside `call` are its steps. */
export const openSteps = (call: Call, fiberId: number, of?: Steps["of"], paths: Steps["paths"] = []): Steps =>
  (call.steps = {
    of,
    paths,
    fiberId,
    run: makeRun(),
    isOpen: true,
    unconfirmed: new Map(),
    underWay: 0,
    idle: Latch.makeUnsafe(true),
    cutShortBy: undefined
  })

/** The latest that is known of each write. A step that was asked for twice counts once. */
const latest = (steps: ReadonlyArray<WriteStatus>): ReadonlyArray<WriteStatus> => {
  const byId = new Map<string, WriteStatus>()
  for (const step of steps) if (byId.get(step.intent.writeId)?.state !== "applied") byId.set(step.intent.writeId, step)
  return [...byId.values()]
}

/** A red error for the first of these writes that is in doubt. */
export const doubtAmong = (steps: ReadonlyArray<WriteStatus>, why: string): ToolError | undefined => {
  const step = latest(steps).find(({ state }) => state === "in_doubt")
  return step && doubtAbout(step, why)
}

/** The error with which the call must end, even if its code has caught it: a step waits for a person, or was held back. */
export const forcedError = ({ writes }: Call, { run, cutShortBy }: Steps): ToolError | undefined => {
  const hold = holdOf(run)
  if (hold?.state === "in_doubt") return hold.error
  return doubtAmong(writes, "the code around it ended before it was settled") ?? hold?.error ?? cutShortBy
}

/** Adds to a failure the steps that were made before it. */
export const withStepsMade = (error: ToolError, steps: ReadonlyArray<WriteStatus>): ToolError => {
  const made = latest(steps).flatMap(({ state, intent }) => (state === "applied" ? [intent] : []))
  if (made.length === 0) return error
  // A sequence inside this one may have listed some of the same steps.
  const unlisted = unlistedOf(error) ?? { message: error.message, partialResult: error.partialResult }
  const names = [...new Set(made.map(({ tool }) => tool))].join(", ")
  const why = unlisted.message.replace(/Nothing was sent( this time)?\./, "That step sent nothing.")
  const changes = {
    message: `${why} These steps were made, and stand: ${names}.`,
    partialResult: {
      steps_made: made.map(({ tool, writeId }) => ({ tool, write_id: writeId })),
      ...(unlisted.partialResult !== undefined && { detail: unlisted.partialResult })
    }
  }
  const listed = amend(error, error._tag === "DangerousError" ? changes : { ...changes, applied: "maybe" })
  return markPartlyDone(listed, unlisted)
}

/** Runs the code of a sequence, a wrapper or an undo. It gives the ending once the steps left out are accounted for. */
export const runSteps = <A, R>(
  call: Call,
  steps: Steps,
  code: Effect.Effect<A, ToolError, R>
): Effect.Effect<Exit.Exit<A, ToolError>, ToolError, R> =>
  Effect.tap(Effect.exit(code), (exit) =>
    Effect.mapError(noteLeftOut(call, steps, exit), (error) => withStepsMade(error, call.writes))
  )

/** Ends a call whose code has succeeded. Its writes are made whether or not the end of its path can be saved. */
export const concludeSteps = (call: Call, steps: Steps): Effect.Effect<void, ToolError> => {
  const forced = forcedError(call, steps)
  if (forced) return Effect.fail(forced)
  // A refusal that may hide a send is not remembered, since it may turn out not to be one.
  if (steps.paths.length === 0 || steps.unconfirmed.size > 0) return Effect.void
  return Effect.catch(Effect.forEach(steps.paths, closePath, { discard: true }), (error) =>
    logProblem(
      "Warn",
      "The end of a sequence's path could not be saved.",
      { tool: steps.of?.tool.name ?? "" },
      Cause.fail(error)
    )
  )
}
