import * as Schema from "effect/Schema"

const TransientCode = Schema.Literals([
  "timeout",
  "rate_limited",
  "server_error",
  "network",
  "circuit_open",
  "store_unavailable",
  "frozen"
])

const PermanentCode = Schema.Literals([
  "invalid_param",
  "not_found",
  "permission_deny",
  "business_reject",
  "unknown_tool",
  "key_conflict",
  "loop_detected",
  "cancelled",
  "internal_error",
  "approval_required",
  "approval_denied",
  "limit_exceeded"
])

const SuggestedAction = Schema.Literals([
  "change_params",
  "wait_or_degrade",
  "degrade_or_stop",
  "fix_params",
  "correct_input",
  "ask_user",
  "verify_or_stop",
  "stop_report"
])

/** Why a call failed in a way that may pass. Later releases may add codes. */
export type TransientCode = typeof TransientCode.Type

export const isTransientCode = (code: string): boolean => TransientCode.literals.some((known) => known === code)

/** Why a call failed in a way that will recur. Later releases may add codes. */
export type PermanentCode = typeof PermanentCode.Type

/** What the model should do next. */
export type SuggestedAction = typeof SuggestedAction.Type

/** `"no"` when the request certainly had no effect; otherwise `"maybe"`. */
export type Applied = "no" | "maybe"

const common = {
  message: Schema.String,
  cause: Schema.optional(Schema.Defect()),
  partialResult: Schema.optional(Schema.Unknown),
  suggestedAction: Schema.optional(SuggestedAction)
}

const applied = Schema.optional(Schema.Literals(["no", "maybe"]))

const doubtful: ReadonlyArray<TransientCode | PermanentCode> = [
  "timeout",
  "server_error",
  "network",
  "cancelled",
  "internal_error"
]

const appliedByDefault = (code: TransientCode | PermanentCode): Applied => (doubtful.includes(code) ? "maybe" : "no")

const transientFields = {
  code: TransientCode,
  ...common,
  applied,
  retryAfter: Schema.optional(Schema.Duration),
  attempts: Schema.optional(Schema.Int)
}

const permanentFields = {
  code: PermanentCode,
  ...common,
  applied,
  /** With `approval_required` and `approval_denied`: the request that a person decides. */
  approvalId: Schema.optional(Schema.String),
  /** With `key_conflict`, for a write that may repeat: the first unused occurrence, if one is left. */
  nextOccurrence: Schema.optional(Schema.Int)
}

/** Yellow: the same call may work later. The library retries it, and the model sees only the last failure. */
export class TransientError extends Schema.TaggedError<TransientError>()("TransientError", transientFields) {
  /** Left out, it is `"maybe"` for `timeout`, `server_error` and `network`, and `"no"` for the rest. */
  declare readonly applied: Applied

  constructor(props: Schema.Struct.MakeIn<typeof transientFields>, options?: Schema.MakeOptions) {
    super(props, options)
    this.applied ??= appliedByDefault(this.code)
  }
}

/** Orange: the same call will fail again. The model changes something, asks the user or stops. */
export class PermanentError extends Schema.TaggedError<PermanentError>()("PermanentError", permanentFields) {
  /** Left out, it is `"maybe"` for `cancelled` and `internal_error`, and `"no"` for the rest. */
  declare readonly applied: Applied

  constructor(props: Schema.Struct.MakeIn<typeof permanentFields>, options?: Schema.MakeOptions) {
    super(props, options)
    this.applied ??= appliedByDefault(this.code)
  }
}

/** Red: a write may or may not have happened. Nobody resends it; a status query or a person settles it. */
export class DangerousError extends Schema.TaggedError<DangerousError>()("DangerousError", {
  code: Schema.tag("dangerous_write"),
  ...common,
  writeId: Schema.String,
  idempotencyKey: Schema.String,
  /** For a write that the other side has accepted and not finished: what `Tool.accepted` was given. */
  handle: Schema.optional(Schema.String)
}) {}

/** A failure of any colour. */
export type ToolError = TransientError | PermanentError | DangerousError

/** A yellow or orange failure: all that a tool's `run` may fail with. */
export type Classified = TransientError | PermanentError

// These test the tag, as `Effect.catchTag` does, so that two copies of the package understand each other.
const tagOf = (value: unknown): unknown => (value instanceof Error && "_tag" in value ? value._tag : undefined)

export const isTransient = (value: unknown): value is TransientError => tagOf(value) === "TransientError"

export const isClassified = (value: unknown): value is Classified =>
  isTransient(value) || tagOf(value) === "PermanentError"

export const isToolError = (value: unknown): value is ToolError =>
  isClassified(value) || tagOf(value) === "DangerousError"
