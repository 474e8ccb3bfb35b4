import type * as Duration from "effect/Duration"
import type { Applied, SuggestedAction, ToolError } from "./colours.ts"
import { PermanentError, TransientError } from "./colours.ts"
import { copyMarks } from "./marks.ts"

/** Builds an error without a stack, which is most of an error's cost and would only point into this library. */
export const withoutStack = <E>(make: () => E): E => {
  const limit = Error.stackTraceLimit
  Reflect.set(Error, "stackTraceLimit", 0)
  try {
    return make()
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit)
  }
}

export const transient = (props: ConstructorParameters<typeof TransientError>[0]): TransientError =>
  withoutStack(() => new TransientError(props))

export const permanent = (props: ConstructorParameters<typeof PermanentError>[0]): PermanentError =>
  withoutStack(() => new PermanentError(props))

interface Changes {
  readonly applied?: Applied
  readonly attempts?: number
  readonly nextOccurrence?: number | undefined
  readonly message?: string
  readonly retryAfter?: Duration.Duration
  readonly partialResult?: unknown
  readonly suggestedAction?: SuggestedAction
}

/** A copy with some fields changed. The original may be shared between calls, so it is never touched. */
export const amend = <E extends ToolError>(error: E, changes: Changes): E => {
  const { message, cause, stack } = error
  const copy: E = Object.setPrototypeOf(
    withoutStack(() => new Error(message, cause === undefined ? undefined : { cause })),
    Object.getPrototypeOf(error)
  )
  Reflect.set(copy, "stack", stack)
  copyMarks(error, copy)
  return Object.assign(copy, error, changes)
}

/** A copy for a failure that came before the write was sent, whatever the failure itself says. */
export const asUnsent = <E extends ToolError>(error: E): E => amend(error, { applied: "no" })
