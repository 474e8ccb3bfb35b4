/** Answers one call of a known tool: decodes its arguments, runs it, and turns any ending into a result. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { PermanentError, ToolError } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import type { Call, Outcome } from "../tools/call.ts"
import { beginCall } from "../tools/call.ts"
import { hasOwnCall, throughOwnCall } from "../tools/invoke.ts"
import { doubtAmong, withStepsMade } from "../tools/steps.ts"
import { reportBug } from "../tools/userCode.ts"
import { outsideSend } from "../writes/currentSend.ts"
import type { Intent } from "../writes/transitions.ts"
import { parseArguments } from "./arguments/parse.ts"
import type { Entry } from "./catalog.ts"
import { presentError, presentSuccess, withinLimit } from "./results/present.ts"
import { fromError } from "./results/ToolResult.ts"
import type { Answer, Turn } from "./turn.ts"

export const decodeArguments = <R>(
  { tool, decode }: Entry<R>,
  raw: unknown
): Effect.Effect<{ readonly params: unknown; readonly occurrence?: number | undefined }, PermanentError> =>
  Effect.suspend(() => Effect.fromResult(parseArguments(raw))).pipe(
    Effect.flatMap(decode),
    Effect.mapError((why) => permanent({ code: "invalid_param", message: `${tool.name} was not run. ${why}` }))
  )

/** Which write a call would make. There is none if only running the call can tell. It fails for refused arguments. */
export const intentOf = <R>(entry: Entry<R>, raw: unknown): Effect.Effect<Intent | undefined, unknown> =>
  Effect.withFiber((fiber) =>
    Effect.flatMap(
      decodeArguments(entry, raw),
      ({ params, occurrence }) =>
        entry.internals.identify?.(params, beginCall(fiber, { occurrence })) ?? Effect.undefined
    )
  )

/** The answer for a call that was interrupted. It is decided by where the call's writes stand. */
const afterInterruption = <R>(
  { tool, internals }: Entry<R>,
  { writes }: Call
): Effect.Effect<Outcome<unknown>, ToolError> => {
  const landed = internals.storedAs !== undefined && !hasOwnCall(tool) && writes[0]?.landed
  if (landed) return Effect.succeed(landed)
  const mayHaveLanded = writes.some((write) => write.mayHaveLanded)
  const isUnsent = tool.kind === "write" && !writes.some(({ state }) => state === "applied")
  const sent = mayHaveLanded
    ? " The change may have been made. It is safe to ask for it again."
    : isUnsent
      ? " It sent nothing."
      : ""
  const message = `${tool.name} was cancelled before it finished.${sent}`
  const applied = mayHaveLanded ? "maybe" : "no"
  const error = doubtAmong(writes, "it was interrupted") ?? permanent({ code: "cancelled", message, applied })
  return Effect.fail(withStepsMade(error, writes))
}

export const runCall = <R>(
  entry: Entry<R>,
  id: string | undefined,
  raw: unknown,
  { maySend, awaitedApproval, run: itsRun, rerunOf, cancelled, onRetry }: Turn
): Effect.Effect<Answer, never, R> =>
  Effect.withFiber((fiber) => {
    const { tool, internals } = entry
    let call = beginCall(fiber, {
      id,
      maySend,
      awaitedApproval,
      run: itsRun,
      rerun: rerunOf?.(id),
      onRetry: onRetry && ((retry) => onRetry(id, retry))
    })
    let params: unknown

    const run = Effect.flatMap(decodeArguments(entry, raw), (decoded) => {
      params = decoded.params
      call = { ...call, occurrence: decoded.occurrence ?? 1 }
      // An inquiry must change nothing. A user's own `call` might change something, so an inquiry goes around it.
      const isInquiry = !call.maySend && internals.storedAs !== undefined
      if (isInquiry || !hasOwnCall(tool)) return internals.invoke(params, call)
      const own = throughOwnCall(tool, params, call, true)
      return tool.kind === "read" ? outsideSend(own) : own
    })
    // In a race, the effect that starts first wins a tie. So a call that has been cancelled already never begins.
    const raced = cancelled ? Effect.raceFirst(Effect.andThen(cancelled, Effect.interrupt), run) : run
    const presented = raced.pipe(
      // This does not run when the fiber itself is interrupted.
      Effect.catchCauseIf(Cause.hasInterruptsOnly, () => afterInterruption(entry, call)),
      Effect.flatMap((outcome) =>
        Effect.map(presentSuccess(tool, entry.resultCodec, outcome, params), (result) => ({
          ...outcome,
          result: withinLimit(result, internals.maxResultChars)
        }))
      ),
      Effect.catchCauseIf(Cause.hasDies, (cause) => reportBug(tool.name, cause, "maybe", params))
    )
    return internals.observe(presented, call).pipe(
      Effect.match({ onSuccess: ({ result }) => result, onFailure: (error) => presentError(error, params) }),
      // A user's own `call` can fail with an object that has the tag of a coloured error and lacks its fields.
      Effect.catchCause((cause) => Effect.map(Effect.flip(reportBug(tool.name, cause, "maybe", params)), fromError)),
      Effect.map((result) => ({ id, result, writes: call.writes }))
    )
  })
