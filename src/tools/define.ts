/** Checks the options that all tools share, and puts a tool together. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import type { PermanentError, ToolError } from "../errors/colours.ts"
import { isClassified } from "../errors/colours.ts"
import { amend, permanent } from "../errors/construct.ts"
import * as Check from "../internal/options.ts"
import { makeBackoff } from "../policies/backoff.ts"
import { safeText } from "../redaction/text.ts"
import { makeObserver } from "../telemetry/calls.ts"
import { logProblem } from "../telemetry/logs.ts"
import { outsideSend } from "../writes/currentSend.ts"
import type { Call } from "./call.ts"
import { beginCall, EnclosingCall } from "./call.ts"
import type { Internals } from "./internals.ts"
import { InternalsKey } from "./internals.ts"
import { misspeltIn } from "./misspelt.ts"
import type { CommonOptions, CommonSpec } from "./options.ts"
import type { Policy } from "./pipeline.ts"
import { toEffectSchema } from "./schemas.ts"
import type { Kind, Tool } from "./types.ts"

type Given<Name extends string, P, A> = Omit<CommonOptions<Name, P, A>, keyof CommonSpec<P, A>> &
  CommonSpec<P, A, boolean>

/** What a tool says of itself. */
export interface Description<Name extends string, P, A> extends Pick<
  Tool<Kind, Name, P, A, never, never>,
  "name" | "description" | "parameters" | "success" | "polling"
> {
  readonly scoped: boolean
  readonly maxResultChars: number | undefined
  readonly misspelt: ReturnType<typeof misspeltIn>
}

const COMMON_OPTIONS = [
  "name",
  "description",
  "parameters",
  "success",
  "scoped",
  "maxResultChars",
  "polling",
  "timeout",
  "deadline",
  "retry",
  "dependency",
  "concurrency"
]

/**
 * `owner` goes before an option's name in the error for a bad one. `isStored` is true for a tool that has records.
 * `ownOptions` are the names of the options that only this kind of tool has.
 */
export const describe = <Name extends string, P, A>(
  owner: string,
  options: Given<Name, P, A>,
  isStored: boolean,
  ownOptions: ReadonlyArray<string>
): Description<Name, P, A> => {
  const { name, description, polling = false, scoped = false, maxResultChars } = options
  Check.text(`${owner}name`, name)
  if (typeof description !== "string") Check.reject(`${owner}description`, "a string", description)
  if (typeof scoped !== "boolean") Check.reject(`${owner}scoped`, "a boolean", scoped)
  if (maxResultChars !== undefined) Check.count(`${owner}maxResultChars`, maxResultChars, 1)
  const parameters = toEffectSchema(`${owner}parameters`, options.parameters, isStored)
  const success = toEffectSchema(`${owner}success`, options.success, isStored)
  const misspelt = misspeltIn(options, [...COMMON_OPTIONS, ...ownOptions])
  return { name, description, parameters, success, polling, scoped, maxResultChars, misspelt }
}

export const policyOf = <P, A>(owner: string, options: Given<string, P, A>, defaultConcurrency: number): Policy => {
  const { name, dependency = name, concurrency = defaultConcurrency } = options
  return {
    name,
    dependency: typeof dependency === "function" ? dependency : Check.text(`${owner}dependency`, dependency ?? name),
    timeout: Check.positiveMillis(`${owner}timeout`, options.timeout ?? "30 seconds"),
    deadline: options.deadline === undefined ? Infinity : Check.positiveMillis(`${owner}deadline`, options.deadline),
    concurrency: concurrency === Infinity ? Infinity : Check.count(`${owner}concurrency`, concurrency, 1),
    backoff: makeBackoff(`${owner}retry.`, options.retry ?? {})
  }
}

/**
 * Makes `call` the caller of the calls inside. If a fiber outlives the call, it no longer shares the call's slot or
 * adds writes to it.
 */
export const asEnclosing = <A, E, R>(call: Call, self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.onExitPrimitive(Effect.provideService(self, EnclosingCall, { call }), (): undefined => {
    call.slotAt = undefined
    if (call.steps) call.steps.isOpen = false
  })

const badParams = (tool: string, error: Schema.SchemaError): PermanentError =>
  permanent({
    code: "invalid_param",
    message: safeText(`Invalid parameters for ${tool}: ${error.message}`),
    cause: error
  })

const inDoubt = <E extends ToolError>(error: E): E => (isClassified(error) ? amend(error, { applied: "maybe" }) : error)

const refuseWithoutScope = (tool: string): Effect.Effect<never, PermanentError> => {
  const message = `${tool} was not run, because its call has no scope.`
  return Effect.andThen(
    logProblem("Error", "A scoped tool was called with a missing or blank scope. Use Tool.withScope.", { tool }),
    Effect.fail(permanent({ code: "internal_error", applied: "no", message }))
  )
}

const warnOfMisspelt = (tool: string, misspelt: ReturnType<typeof misspeltIn>) =>
  Effect.forEach(misspelt, ({ given, meant }) =>
    logProblem("Warn", `The option ${JSON.stringify(given)} does not exist, and is ignored. Did you mean "${meant}"?`, {
      tool
    })
  )

export const assemble = <K extends Kind, Name extends string, P, A, E extends ToolError, R>(
  kind: K,
  { scoped, maxResultChars, misspelt, ...shown }: Description<Name, P, A>,
  parts: Omit<Internals<P, A, E, R>, "observe" | "call" | "maxResultChars">
): Tool<K, Name, P, A, E | PermanentError, R> => {
  const { name } = shown
  const observe = makeObserver(name, kind)
  // The parameters are validated even in a typed call, because a type cannot express checks such as "a whole number".
  const validate = Schema.decodeUnknownEffect(Schema.toType(shown.parameters))

  let hasWarned = misspelt.length === 0

  const invoke: Internals<P, A, E | PermanentError, R>["invoke"] = (params, call) => {
    // A tool is defined outside any Effect, so its first call is the first moment at which the user's logger is known.
    if (!hasWarned) {
      hasWarned = true
      return Effect.andThen(warnOfMisspelt(name, misspelt), invoke(params, call))
    }
    if (scoped && (typeof call.scope !== "string" || call.scope.trim() === "")) return refuseWithoutScope(name)
    if (call.outerSend === undefined) return parts.invoke(params, call)
    if (kind === "write") call.outerSend.changes++
    return outsideSend(parts.invoke(params, call))
  }

  const call = (params: P) =>
    Effect.withFiber((fiber) => {
      const enclosing = fiber.getRef(EnclosingCall)
      const handed = enclosing?.handedTo === internals ? enclosing : undefined
      const value = beginCall(fiber, handed?.call ?? {}, handed !== undefined)
      const checked = Effect.suspend(() => {
        const validation = validate(params)
        // Most schemas validate synchronously, and this saves those calls a step.
        if (Exit.isExit(validation) && Exit.isSuccess(validation)) return invoke(params, value)
        return Effect.matchEffect(validation, {
          onFailure: (error): Effect.Effect<never, E | PermanentError> => Effect.fail(badParams(name, error)),
          onSuccess: () => invoke(params, value)
        })
      })
      const result = Effect.map(handed?.isObserved ? checked : observe(checked, value), (outcome) => {
        if (handed) handed.marks = outcome
        return outcome.value
      })
      // This call is inside another write's `run`. If it said "no effect", that would be believed of the outer write,
      // which may have made its change already.
      return value.outerSend ? Effect.mapError(result, inDoubt) : result
    })
  const internals = { ...parts, invoke, observe, call, maxResultChars }
  const tool = { kind, ...shown, call, [InternalsKey]: internals }
  return tool
}
