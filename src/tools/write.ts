/** `Tool.write`: checks its options, and puts the tool together. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Classified } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import * as Check from "../internal/options.ts"
import { logProblem } from "../telemetry/logs.ts"
import type { Approvals } from "../writes/approvals/service.ts"
import type { JsonCodec, VerifyContext } from "../writes/definition.ts"
import { CurrentLabels } from "../writes/labels.ts"
import { NeedsToolWithScope as Scope } from "./call.ts"
import type { OwnParts } from "./defineWrite.ts"
import type { WhenOver } from "../writes/spending/limit.ts"
import { defineWrite } from "./defineWrite.ts"
import type { ApprovalRuling, WriteSpec } from "./options.ts"
import { remoteCommitter } from "./remoteCommit.ts"
import type { Any, RepeatableWrite, Write } from "./types.ts"
import { effectful, NOT_A_PROMISE } from "./userCode.ts"

export const WRITES_AT_ONCE = 256

/**
 * Runs `verify` in the scope and with the labels of the recorded write. The reconciler calls it too, and has no scope
 * of its own.
 */
const inRecordedScope =
  <P, A, R>(verify: (params: P, context: VerifyContext) => Effect.Effect<A, Classified, R>) =>
  (params: P, context: VerifyContext): Effect.Effect<A, Classified, R> =>
    Effect.suspend(() => verify(params, context)).pipe(
      Effect.provideService(Scope, context.scope),
      Effect.provideService(CurrentLabels, context.labels)
    )

/** If `run` gives a promise by mistake, its request has been sent already. So this call waits to hear how it ends. */
const awaitPromise = <A>(tool: string, promise: PromiseLike<unknown>, result: JsonCodec<A>): Effect.Effect<A> => {
  const problem = new TypeError(`run must ${NOT_A_PROMISE}.`)
  const summary = "A write's run gave a promise. Its later calls are refused."
  return Effect.promise(() => promise).pipe(
    Effect.flatMap((value) => (result.is(value) ? Effect.succeed(value) : Effect.die(problem))),
    Effect.ensuring(logProblem("Error", summary, { tool }, Cause.die(problem)))
  )
}

type Options<P, A, R> = WriteSpec<string, P, A, R, R, R, boolean, ApprovalRuling, number, WhenOver>

const ownPartsOf = <P, A, R>(owner: string, options: Options<P, A, R>, result: JsonCodec<A>): OwnParts<P, A, R> => {
  const { name, verify, settleAfter } = options
  const key = Check.callback(`${owner}key`, options.key)
  const run = effectful(`${owner}run`, options.run)
  let gavePromise = false
  const refuse = () =>
    permanent({
      code: "internal_error",
      applied: "no",
      message: `${name} was not sent. Its run must ${NOT_A_PROMISE}.`
    })
  return {
    keyOf: (params) => key(params),
    run: (params, context) => {
      const running = run(params, context)
      if (!Predicate.isPromiseLike(running)) return running
      gavePromise = true
      return awaitPromise(name, running, result)
    },
    isIdempotent: false,
    resend: Check.oneOf(`${owner}resend`, options.resend ?? "never", ["never", "not-applied", "same-key"]),
    verify: verify && inRecordedScope(effectful(`${owner}verify`, verify)),
    verifyFor: Check.millis(`${owner}verifyFor`, options.verifyFor ?? "10 seconds"),
    settleAfter: settleAfter === undefined ? undefined : Check.millis(`${owner}settleAfter`, settleAfter),
    committerFor: (writing) => {
      const committer = remoteCommitter(writing)
      // The call still reads its record, so a write that has been made is replayed.
      return gavePromise ? { ...committer, readsFirst: true, commit: refuse } : committer
    }
  }
}

/** The services that a write needs for its options. */
export type WriteNeeds<Scoped extends boolean, Ruling, Over = never> =
  | (Over extends "ask" ? Approvals : never)
  | (Scoped extends true ? Scope : never)
  | (Ruling extends false ? never : Approvals | (Ruling extends Effect.Effect<unknown, unknown, infer R> ? R : never))

/**
 * Defines a tool that changes something at most once for each key. Leave amounts and free text out of `key`: a model
 * that changes them would make a second write. It throws, naming the option, if one makes no sense.
 *
 * ```ts
 * import { Schema } from "effect"
 * import { Classify, Tool } from "effect-triage"
 *
 * declare const sendRefund: (orderId: string, cents: number, key: string, signal: AbortSignal) => Promise<string>
 *
 * const refund = Tool.write({
 *   name: "refund",
 *   description: "Refund an order",
 *   parameters: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
 *   success: Schema.String,
 *   key: ({ orderId }) => orderId,
 *   run: ({ orderId, cents }, { idempotencyKey }) =>
 *     Classify.tryPromise((signal) => sendRefund(orderId, cents, idempotencyKey, signal))
 * })
 * ```
 */
export function write<
  const Name extends string,
  P,
  A,
  R = never,
  R2 = never,
  R3 = never,
  Scoped extends boolean = false,
  Ruling extends ApprovalRuling = never,
  Max extends number = never,
  Over extends WhenOver = "refuse"
>(
  options: WriteSpec<Name, P, A, R, R2, R3, Scoped, Ruling, Max, Over>
): [Max] extends [never]
  ? Write<Name, P, A, R | R2 | R3 | WriteNeeds<Scoped, Ruling, Over>>
  : RepeatableWrite<Name, P, A, R | R2 | R3 | WriteNeeds<Scoped, Ruling, Over>>
export function write<P, A, R>(options: Options<P, A, R>): Any {
  const ownOptions = ["key", "verify", "verifyFor", "settleAfter", "resend", "maxOccurrences"]
  const define = (owner: string, result: JsonCodec<A>) => ownPartsOf(owner, options, result)
  return defineWrite(
    { maker: "Tool.write", isRemote: true, defaultConcurrency: WRITES_AT_ONCE, ownOptions, define },
    options
  )
}
