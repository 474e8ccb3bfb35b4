/** Gives whatever a client throws its colour, by reading its structure. No client is imported. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import { causeChain, holdsDangerous, isDangerous } from "./classify/causeChain.ts"
import { checkSuccess, isEventStream, readFailureBody } from "./classify/response.ts"
import type { Rule, Settings } from "./classify/toError.ts"
import { toError } from "./classify/toError.ts"
import { markInferred } from "./marks.ts"
import type { Classified, DangerousError } from "./ToolError.ts"

export type { Reply } from "./classify/reply.ts"
export type { Rule } from "./classify/toError.ts"

/** What every way of classifying takes. */
export interface Options {
  /** Tried on each failure, in order, ahead of the built-in rules. The first to give an error decides. */
  readonly rules?: ReadonlyArray<Rule> | undefined
  /**
   * Set this to `true` if the client never resends a request and never follows a redirect. A write then believes a
   * refusal at once. By default it asks `verify` first, because an earlier request that the client hid may have landed.
   */
  readonly sendsOnce?: boolean | undefined
}

/** What `Classify.response` and `Http.classified` take. */
export interface ResponseOptions extends Options {
  /**
   * Tried on each 2xx reply, for a service that reports failures in the body of a 200. They see the first 64 KiB, and
   * a reply that they pass can still be read whole. An event stream is not shown to them.
   */
  readonly successRules?: ReadonlyArray<Rule> | undefined
}

/** Marks an error that was read from a client's, because that client may have hidden an earlier request. */
const markUnlessSentOnce = (found: Classified, options: Options | undefined): Classified =>
  options?.sendsOnce === true ? found : markInferred(found)

/** An error that already has its colour comes back untouched. */
const infer = (evidence: unknown, options: Options & Settings, cause: unknown = evidence): Classified => {
  const found = toError(evidence, options, cause)
  return found === evidence ? found : markUnlessSentOnce(found, options)
}

/**
 * The colour, code, wait and `applied` of any thrown value. An error that is already yellow or orange comes back as it
 * is, and what is not recognised is an `internal_error` that may have been applied.
 *
 * `now`, in epoch milliseconds, is what a dated header counts from. Without it, the reply's `Date` header serves.
 *
 * ```ts
 * import { Classify } from "effect-triage"
 *
 * const error = Classify.error({ status: 429, headers: { "retry-after": "7" } })
 * console.log(error.code, error.applied) // rate_limited no
 * ```
 */
export const error = (thrown: unknown, options?: Options & { readonly now?: number | undefined }): Classified =>
  infer(thrown, options ?? {})

const classifyReason = (thrown: unknown, now: number, options: Options | undefined): Cause.Reason<Classified> =>
  holdsDangerous(causeChain(thrown))
    ? Cause.makeDieReason(thrown)
    : Cause.makeFailReason(error(thrown, { ...options, now }))

/**
 * Runs a promise and classifies its rejection. Pass the signal on, so that a timeout stops the request. A rejection that
 * is or wraps a `DangerousError` becomes a defect: it must not pass for an error that is safe to act on.
 *
 * ```ts
 * import { readFile } from "node:fs/promises"
 * import { Classify } from "effect-triage"
 *
 * const terms = Classify.tryPromise((signal) => readFile("terms.txt", { encoding: "utf8", signal }))
 * ```
 */
export const tryPromise = <A>(
  run: (signal: AbortSignal) => PromiseLike<A>,
  options?: Options
): Effect.Effect<A, Classified> =>
  Effect.catch(Effect.tryPromise({ try: run, catch: (thrown) => ({ thrown }) }), ({ thrown }) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      Effect.failCause(Cause.fromReasons([classifyReason(thrown, now, options)]))
    )
  )

/** An effect whose errors are classified. A `DangerousError` stays in its type. */
export type WithFailures<A, E, R> = Effect.Effect<A, Classified | Extract<E, DangerousError>, R>

/**
 * Classifies an effect's errors, and leaves its defects and interruptions alone. A `DangerousError` stays red; an error
 * that wraps one becomes a defect.
 *
 * ```ts
 * import { FileSystem } from "effect"
 * import { Classify } from "effect-triage"
 *
 * const terms = Classify.failures(FileSystem.FileSystem.use((files) => files.readFileString("terms.txt")))
 * ```
 */
export const failures: {
  (options?: Options): <A, E, R>(self: Effect.Effect<A, E, R>) => WithFailures<A, E, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, options?: Options): WithFailures<A, E, R>
} = dual(
  (args) => Effect.isEffect(args[0]),
  (self: Effect.Effect<unknown, unknown>, options?: Options) =>
    Effect.catchCause(self, (cause) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const reasons = cause.reasons.map((reason) =>
          Cause.isFailReason(reason) && !isDangerous(reason.error) ? classifyReason(reason.error, now, options) : reason
        )
        return Effect.failCause(Cause.fromReasons(reasons))
      })
    )
)

/**
 * Passes a 2xx `Response` on, unread, and fails with the classified error for any other. The message is the useful part
 * of the body, of which at most 64 KiB is read, for at most 2 seconds. Only `successRules` can fail a 2xx.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Classify } from "effect-triage"
 *
 * const page = (url: string) =>
 *   Classify.tryPromise((signal) => fetch(url, { signal })).pipe(Effect.flatMap(Classify.response))
 * ```
 */
export const response = (self: Response, options?: ResponseOptions): Effect.Effect<Response, Classified> => {
  if (self.ok) {
    const rules = options?.successRules
    if (rules === undefined || isEventStream(self.headers.get("content-type"))) return Effect.succeed(self)
    return checkSuccess(self, rules, { cause: self }).pipe(
      Effect.mapError((found) => markUnlessSentOnce(found, options)),
      Effect.as(self)
    )
  }
  return Effect.flatMap(
    readFailureBody(() => self.body),
    (body) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        Effect.fail(infer({ response: self, body }, { ...options, now }, self))
      )
  )
}
