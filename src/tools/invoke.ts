/** Runs a tool for other code in this library, which passes a `Call` with options that users cannot set. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { ToolError } from "../errors/colours.ts"
import { isToolError } from "../errors/colours.ts"
import type { Call, CallOptions, Enclosing, Outcome, Steps } from "./call.ts"
import { beginCall, EnclosingCall } from "./call.ts"
import { internalsOf } from "./internals.ts"
import { concludeSteps, forcedError, openSteps, runSteps, withStepsMade } from "./steps.ts"
import type { Any, Kind, Tool } from "./types.ts"
import { reportBug } from "./userCode.ts"

/** Whether a user has put their own `call` on a copy of the tool, as in `{ ...refund, call: gate }`. */
export const hasOwnCall = (tool: Any): boolean => tool.call !== internalsOf("A call", tool).call

/**
 * A wrapper can fail after its write has landed, or can interrupt that write. Its error alone would say that nothing
 * changed, so this adds what is known of the write.
 */
const withWrites = (
  tool: Any,
  params: unknown,
  { call, marks }: Enclosing,
  steps: Steps,
  cause: Cause.Cause<ToolError>
): Effect.Effect<never, ToolError> => {
  const { writes } = call
  const errors = cause.reasons.filter(Cause.isFailReason).map(({ error }) => error)
  const [error] = errors
  // If the tool itself failed with `key_conflict`, that error already describes the write.
  const isTold =
    errors.some((each) => isToolError(each) && each._tag === "DangerousError") ||
    (marks === undefined && isToolError(error) && error.code === "key_conflict")
  if (isTold || Cause.hasInterruptsOnly(cause)) return Effect.failCause(cause)
  const forced = forcedError(call, steps)
  if (!forced && !writes.some(({ state }) => state === "applied")) return Effect.failCause(cause)
  const failure =
    isToolError(error) && !Cause.hasDies(cause) ? Effect.fail(error) : reportBug(tool.name, cause, "maybe", params)
  return Effect.mapError(failure, (own) => withStepsMade(forced ?? own, writes))
}

/**
 * Runs whatever `tool.call` is now. Once that reaches the original tool, `call` goes on. If a write inside waits for a
 * person, the call fails with that write's error, even if the user's code has caught it.
 */
export const throughOwnCall = <R>(
  tool: Any<R>,
  params: unknown,
  call: Call,
  isObserved: boolean
): Effect.Effect<Outcome<unknown>, ToolError, R> =>
  Effect.flatMap(Effect.fiberId, (fiberId) => {
    const enclosing: Enclosing = { call, handedTo: internalsOf("A call", tool), isObserved }
    const isWrapper = tool.kind === "write" && hasOwnCall(tool)
    const steps = isWrapper
      ? openSteps(call, fiberId, { kind: "wrapper", tool, params }, call.rerun && [call.rerun])
      : openSteps(call, fiberId)
    const own = Effect.suspend(() => tool.call(params as never)).pipe(
      Effect.provideService(EnclosingCall, enclosing),
      Effect.map((value) => ({ ...enclosing.marks, value })),
      Effect.ensuring(Effect.sync(() => void (steps.isOpen = false)))
    )
    if (!isWrapper) return own
    return Effect.flatMap(
      runSteps(call, steps, own),
      Effect.matchCauseEffect({
        onFailure: (cause) => withWrites(tool, params, enclosing, steps, cause),
        onSuccess: (outcome) =>
          Effect.mapBoth(concludeSteps(call, steps), {
            onFailure: (error) => withStepsMade(error, call.writes),
            onSuccess: () => outcome
          })
      })
    )
  })

const OccurrenceKey = Symbol.for("effect-triage/occurrence")

/** The occurrence that a copy from `withOccurrence` is for. A tool that is no such copy has none. */
export const occurrenceOf = (tool: Any): number | undefined => Reflect.get(tool, OccurrenceKey)

/** A copy of a tool whose calls are for this occurrence. A user's own `call` on the tool still runs. */
export const withOccurrence = <T extends Any>(tool: T, occurrence: number): T => ({
  // In a copy of a copy, the inner occurrence is the one that reaches the tool.
  [OccurrenceKey]: occurrence,
  ...tool,
  call: (params: unknown) =>
    Effect.withFiber((fiber) => {
      const enclosing = fiber.getRef(EnclosingCall)
      const handed = enclosing?.handedTo === internalsOf("occurrence", tool) ? enclosing : undefined
      const call = beginCall(fiber, { ...handed?.call, occurrence })
      return Effect.map(throughOwnCall(tool, params, call, handed?.isObserved ?? false), (outcome) => {
        if (handed) handed.marks = outcome
        return outcome.value
      })
    })
})

/** Turns every write inside `self` into an inquiry, which reports what became of an earlier call and sends nothing. */
export const asInquiry = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) =>
    Effect.provideService(self, EnclosingCall, { call: beginCall(fiber, { maySend: false }) })
  )

/** `tool.call(params)`, with options that no user's code can give. `onBegin` gets the call, to read its writes later. */
export const callWith = <P, A, E extends ToolError, R>(
  tool: Tool<Kind, string, P, A, E, R>,
  params: P,
  options: CallOptions,
  onBegin?: (call: Call) => void
): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    const call = beginCall(fiber, options)
    onBegin?.(call)
    return Effect.map(throughOwnCall(tool, params, call, false), ({ value }) => value) as Effect.Effect<A, E, R>
  })
