/** The boundary around a user's code: whatever goes wrong inside comes out yellow or orange, with a safe message. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Classified, PermanentError } from "../errors/colours.ts"
import { isClassified } from "../errors/colours.ts"
import { amend, permanent } from "../errors/construct.ts"
import { isInferred } from "../errors/marks.ts"
import { onAnyFailure } from "../internal/onAnyFailure.ts"
import * as Check from "../internal/options.ts"
import { maskText, secretsIn } from "../redaction/secrets.ts"
import { safeText } from "../redaction/text.ts"
import { logProblem } from "../telemetry/logs.ts"

/** Logs a bug in full, and fails with an error that says nothing of it. */
export const reportBug = (
  tool: string,
  cause: Cause.Cause<unknown>,
  applied: "no" | "maybe",
  params?: unknown
): Effect.Effect<never, PermanentError> =>
  Effect.andThen(
    logProblem("Error", "A tool failed unexpectedly.", { tool }, cause, secretsIn(params)),
    Effect.fail(
      permanent({
        code: "internal_error",
        message: `The tool ${tool} failed because of an internal error, which has been logged.`,
        applied,
        cause: cause.reasons.find(Cause.isDieReason)?.defect ?? Cause.squash(cause)
      })
    )
  )

export const NOT_A_PROMISE = "return an Effect, and not a promise. Wrap the promise in Classify.tryPromise"

/** Every call makes this test, and it is faster than Effect's own. */
export const isPromiseLike = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as { readonly then?: unknown } | null | undefined)?.then === "function"

const asEffect = <A, E, R>(given: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
  if (!isPromiseLike(given)) return given
  // If nothing handled the promise's rejection, it would end the process.
  given.then(undefined, () => undefined)
  return Effect.die(new TypeError(`A tool's functions must ${NOT_A_PROMISE}.`))
}

/** Checks a function that must give an Effect. An `async` one would start its request before anything could stop it. */
export const effectful = <F>(option: string, code: F): F => {
  if (Reflect.get(Object(Check.callback(option, code)), Symbol.toStringTag) !== "AsyncFunction") return code
  throw new RangeError(`${option} is an async function. It must ${NOT_A_PROMISE}.`)
}

export const guarded = <A, R>(
  tool: string,
  params: unknown,
  code: () => Effect.Effect<A, Classified, R>
): Effect.Effect<A, Classified, R> =>
  onAnyFailure(
    Effect.suspend(() => asEffect(code())),
    (cause) => {
      if (Cause.hasInterruptsOnly(cause)) return Effect.failCause(cause)
      const errors = cause.reasons.filter(Cause.isFailReason).map((reason): unknown => reason.error)
      // If there are several errors, an inferred refusal is kept, because `verify` must be asked about it.
      const first = errors.find((error) => isClassified(error) && isInferred(error)) ?? errors[0]
      if (!isClassified(first) || Cause.hasDies(cause)) return reportBug(tool, cause, "maybe", params)

      const certain =
        errors.length === cause.reasons.length && errors.every((e) => isClassified(e) && e.applied === "no")
      const applied = certain ? "no" : "maybe"
      const message = safeText(maskText(first.message, secretsIn(params)))
      return Effect.fail(
        message === first.message && applied === first.applied ? first : amend(first, { message, applied })
      )
    }
  )
