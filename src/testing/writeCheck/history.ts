/** What happened in one trial: lines for a person to read, and facts for the diagnosis. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import { isToolError } from "../../errors/colours.ts"
import { maskText } from "../../redaction/secrets.ts"
import { escapeControls, safeText } from "../../redaction/text.ts"

/** One line of a timeline. `at` is in simulated milliseconds since its trial began. */
export interface Moment {
  readonly at: number
  readonly text: string
}

/** Facts are put in order by `line`, their place in the timeline. */
export interface Request {
  readonly line: number
  readonly call: number
  /** Set once the user's `run` has been started for it. */
  delivered: boolean
  /** How `run` itself ended, whatever its caller was shown. */
  ending?:
    | { readonly _tag: "Succeeded"; readonly accepted: boolean }
    | { readonly _tag: "Failed"; readonly why: string; readonly sure: boolean }
  effects: number
}

/** What a caller was told. */
export interface CallResult {
  readonly line: number
  readonly status: "done" | "failed" | "in doubt"
  readonly reason: string
}

export interface History {
  readonly trial: string
  /** Which deliberate repeat is on trial. Those before it were made with no fault. */
  readonly occurrence: number
  readonly timeline: Array<Moment>
  /** What `key` gave, over all the calls. For an idempotent write, these are the hashes of its parameters. */
  readonly keys: Set<string>
  readonly requests: Array<Request>
  /** What `verify` gave: a verdict's name, or why it failed. */
  readonly answers: Array<string>
  /** The times that an answer of `verify` settled the write as not applied. */
  readonly ruledOut: Array<{ readonly line: number; readonly by: "NotApplied" | "Absent" }>
  readonly results: Array<CallResult>
  /** `verify` gave `applied` for an accepted job that had yet to take effect. */
  appliedEarly: boolean
  /** The points at which the first call could have crashed. */
  readonly steps: Array<string>
  effects: number
}

export const emptyHistory = (trial: string, occurrence = 1): History => ({
  trial,
  occurrence,
  timeline: [],
  keys: new Set(),
  requests: [],
  answers: [],
  ruledOut: [],
  results: [],
  appliedEarly: false,
  steps: [],
  effects: 0
})

export const wasAccepted = ({ requests }: History): boolean =>
  requests.some(({ ending }) => ending?._tag === "Succeeded" && ending.accepted)

export const span = (millis: number): string =>
  millis < 0.5 ? "0s" : Duration.format(Duration.millis(Math.round(millis)))

const QUOTE_LIMIT = 200

/** The user's text, fit for a test's output. */
export const quote = (text: string, secrets: ReadonlyArray<string>): string =>
  escapeControls(safeText(maskText(text, secrets), QUOTE_LIMIT))

/** An `internal_error` hides its reason from the model, but here it is what the reader needs. */
export const reasonOf = (cause: Cause.Cause<unknown>): string => {
  const error = Cause.squash(cause)
  if (!isToolError(error)) return String(error)
  const { message } = error.code === "internal_error" && error.cause instanceof Error ? error.cause : error
  return `${error.code}: ${message}`
}
