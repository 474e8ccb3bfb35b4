/** What a tool call reads from the fiber that makes it. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { TransientError } from "../errors/colours.ts"

export const CurrentScope: Context.Reference<string> = Context.Reference("effect-triage/Scope", {
  defaultValue: () => ""
})

export interface RetryNotice {
  readonly tool: string
  readonly callId: string | undefined
  /** The attempt that failed, from 1. */
  readonly attempt: number
  readonly error: TransientError
  /** In milliseconds. */
  readonly wait: number
}

type OnRetry = (retry: RetryNotice) => Effect.Effect<void>

/** Told of each retry before its wait. */
export const RetryListener: Context.Reference<OnRetry | undefined> = Context.Reference<OnRetry | undefined>(
  "effect-triage/RetryListener",
  { defaultValue: () => undefined }
)
