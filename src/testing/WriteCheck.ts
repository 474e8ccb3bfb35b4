/** Tries a write tool against lost replies, late commits, crashes and repeats, and says how it could go wrong. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as References from "effect/References"
import type { ToolError } from "../errors/ToolError.ts"
import * as Check from "../internal/options.ts"
import type { Breaker } from "../policies/Breaker.ts"
import type * as Tool from "../tools/Tool.ts"
import type { Approvals } from "../writes/approvals/service.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { explore } from "./writeCheck/explore.ts"
import type { Report } from "./writeCheck/report.ts"
import { reportOf } from "./writeCheck/report.ts"
import { tapped } from "./writeCheck/tap.ts"

export type { Finding, Report } from "./writeCheck/report.ts"

/** What the check needs to know beside the tool. */
export interface Options<P, R = never> {
  /** The parameters of trial `n`, from 1. Each `n` must be a different write: ``(n) => ({ orderId: `A-${n}` })``. */
  readonly params: (n: number) => P
  /**
   * How many effects have really happened at the service, in all or for these parameters. A duplicate must count. For
   * a `Tool.idempotent`, count each time that the state really changed.
   */
  readonly count:
    | Effect.Effect<number, unknown, R>
    | ((params: P) => number | PromiseLike<number> | Effect.Effect<number, unknown, R>)
  /** The longest that your real service may take to commit a request, finish its job and show it. 1 minute by default. */
  readonly lateBy?: Duration.Input | undefined
  /** How much real time `run`, `verify` or `count` may take before the check gives up. 10 seconds by default. */
  readonly patience?: Duration.Input | undefined
}

const counterOf = <P, R>(owner: string, count: Options<P, R>["count"]) => {
  if (Effect.isEffect(count)) return () => count
  if (typeof count !== "function") Check.reject(`${owner}: count`, "an Effect or a function", count)
  return (params: P) =>
    Effect.suspend((): Effect.Effect<number, unknown, R> => {
      const counted = count(params)
      if (typeof counted === "number") return Effect.succeed(counted)
      return Effect.isEffect(counted) ? counted : Effect.promise(async () => counted)
    })
}

const check = <P, A, R, R2>(
  owner: string,
  tool: Tool.Tool<"write", string, P, A, ToolError, R>,
  options: Options<P, R2>
) => {
  const subject = {
    ...tapped(owner, tool),
    params: Check.callback(`${owner}: params`, options.params),
    count: counterOf(owner, options.count),
    lateBy: Check.positiveMillis(`${owner}: lateBy`, options.lateBy ?? "1 minute")
  }
  return explore(subject, Check.positiveMillis(`${owner}: patience`, options.patience ?? "10 seconds")).pipe(
    Effect.map((exploration) => reportOf(tool.name, subject.lateBy, exploration)),
    // Every fault would be logged, and the timelines say the same.
    Effect.provideService(References.MinimumLogLevel, "None")
  )
}

/**
 * Runs every trial and gives the report, whether or not the tool passed. It brings its own store, breaker, clock and
 * approvals, and grants every request. The tool's `run` really runs, many times: point it at a fake, never at a service
 * in use.
 *
 * ```ts
 * import { Effect } from "effect"
 * import type { Tool } from "effect-triage"
 * import { WriteCheck } from "effect-triage/testing"
 *
 * declare const refund: Tool.Write<"refund", { orderId: string }, string>
 * declare const payments: Array<unknown>
 *
 * const optionsToChange = WriteCheck.report(refund, {
 *   params: (n) => ({ orderId: `A-${n}` }),
 *   count: () => payments.length
 * }).pipe(Effect.map(({ findings }) => findings.map(({ option }) => option)))
 * ```
 */
export const report = <P, A, R, R2 = never>(
  tool: Tool.Tool<"write", string, P, A, ToolError, R>,
  options: Options<NoInfer<P>, R2>
): Effect.Effect<Report, never, Exclude<Exclude<Exclude<R, IdempotencyStore>, Breaker>, Approvals> | R2> =>
  check("WriteCheck.report", tool, options)

/**
 * `report` as an assertion, for any test runner: unless the tool passes, it dies with an `Error` that holds the text.
 * It is an Effect, so it checks nothing until it is run.
 *
 * ```ts
 * import { Effect } from "effect"
 * import type { Tool } from "effect-triage"
 * import { WriteCheck } from "effect-triage/testing"
 *
 * declare const refund: Tool.Write<"refund", { orderId: string }, string>
 * declare const payments: Array<unknown>
 *
 * await Effect.runPromise(
 *   WriteCheck.assert(refund, { params: (n) => ({ orderId: `A-${n}` }), count: () => payments.length })
 * )
 * ```
 */
export const assert = <P, A, R, R2 = never>(
  tool: Tool.Tool<"write", string, P, A, ToolError, R>,
  options: Options<NoInfer<P>, R2>
): Effect.Effect<Report, never, Exclude<Exclude<Exclude<R, IdempotencyStore>, Breaker>, Approvals> | R2> =>
  Effect.tap(check("WriteCheck.assert", tool, options), ({ passed, text }) =>
    passed ? Effect.void : Effect.die(new Error(text))
  )
