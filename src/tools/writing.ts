/** A write's checked options, and one call of it on its way through the gates. */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Classified, PermanentError, ToolError } from "../errors/colours.ts"
import { asUnsent } from "../errors/construct.ts"
import { maskText, secretsIn } from "../redaction/secrets.ts"
import { bound } from "../redaction/text.ts"
import type { Accepted } from "../writes/accepted.ts"
import type { Committed, Free, Permit, RunContext, WriteCall, WriteDefinition } from "../writes/definition.ts"
import type { CheckedLimit } from "../writes/spending/limit.ts"
import type { WriteStatus } from "../writes/status.ts"
import type { Call } from "./call.ts"
import type { Policy } from "./pipeline.ts"
import { withAttemptTimeout } from "./pipeline.ts"
import { guarded } from "./userCode.ts"

export interface Write<P, A, R> extends WriteDefinition<P, A, R> {
  readonly run: (params: P, context: RunContext) => Effect.Effect<A | Accepted, Classified, R>
  readonly check: ((params: P, context: RunContext) => Effect.Effect<unknown, Classified, R>) | undefined
  /** Gives a boolean or a reason, unless it has a bug. */
  readonly needsApproval: ((params: P, context: RunContext) => Effect.Effect<unknown, Classified, R>) | undefined
  readonly spendingLimits: ReadonlyArray<CheckedLimit<P>> | undefined
  readonly summary: ((params: P) => string) | undefined
  /** The JSON Schema of the result as JSON text, if there is one that is small enough to store. */
  readonly resultSchema: () => string | undefined
  /** Gives the way in which a call commits, or the reason why no call can. */
  readonly committerFor: (writing: Writing<P, A, R>) => Committer<A, R> | PermanentError
  /** The error that the caller gets, for a kind of write that words its failures in a way of its own. */
  readonly finalError?: ((error: ToolError, status: WriteStatus) => ToolError) | undefined
}

const MAX_SUMMARY = 200

/** A summary is only for people to read, so a write goes on without one that throws. */
export const summaryOf = <P, A, R>({ summary }: Write<P, A, R>, params: P): string | undefined => {
  const text = summary && Result.getOrUndefined(Result.try(() => summary(params)))
  return typeof text === "string" ? bound(maskText(text, secretsIn(params)), MAX_SUMMARY) : undefined
}

/** One call of a write, with all that its gates and its commit need. */
export interface Writing<P, A, R> extends WriteCall<P, A, R> {
  readonly write: Write<P, A, R>
  readonly policy: Policy
  readonly call: Call
  readonly params: P
  readonly dependency: string
  readonly services: Context.Context<never>
}

/** How one kind of write claims its record and makes its change. */
export interface Committer<A, R> {
  /** Calls that have the same owner and dependency share their slots. */
  readonly slotOwner: object
  /** Whether a claim is so costly that a call should first look for a record. */
  readonly readsFirst: boolean
  readonly commit: (previous: Free, permit: Permit) => Effect.Effect<Committed<A>, ToolError, R>
}

export const runContextOf = <P, A, R>({ intent, call }: Writing<P, A, R>, idempotencyKey: string): RunContext => {
  const { scope, writeId, occurrence } = intent
  return { idempotencyKey, scope, labels: call.labels, writeId, occurrence }
}

/** Runs a user's `check` or `needsApproval`. Whatever it fails with, nothing has been sent. */
export const beforeClaim = <P, A, R>(
  { policy, params, deadlineAt }: Writing<P, A, R>,
  code: () => Effect.Effect<unknown, Classified, R>
): Effect.Effect<unknown, Classified, R> =>
  Effect.mapError(withAttemptTimeout(policy, deadlineAt, guarded(policy.name, params, code)), asUnsent)
