/** `Tool.idempotent`: a write that sets a state, and so is safe to repeat and wrong to replay. */
import * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../errors/colours.ts"
import { amend, transient } from "../errors/construct.ts"
import { canonical, digest } from "../internal/canonical.ts"
import { isAccepted } from "../writes/accepted.ts"
import type { WhenOver } from "../writes/spending/limit.ts"
import type { WriteStatus } from "../writes/status.ts"
import type { Call } from "./call.ts"
import { stepsAround } from "./call.ts"
import { defineWrite, refuseOptions } from "./defineWrite.ts"
import type { ApprovalRuling, IdempotentSpec } from "./options.ts"
import { countAsk } from "./path/path.ts"
import { remoteCommitter } from "./remoteCommit.ts"
import type { Any, Idempotent } from "./types.ts"
import { effectful } from "./userCode.ts"
import type { WriteNeeds } from "./write.ts"
import { WRITES_AT_ONCE } from "./write.ts"

/**
 * Every call has a key of its own. A call that the library runs again, or a step on a path, is still the same call. Its
 * key is stored, so that derivation can never change.
 */
const keyOfCall = (tool: string, call: Call, paramsHash: string): string => {
  const paths = stepsAround(call).flatMap((steps) => steps.paths)
  const path = paths.find(({ isRerun }) => !isRerun) ?? paths[0] ?? call.rerun
  if (path === undefined) return crypto.randomUUID()
  return digest(canonical([path.log.name, paramsHash, countAsk(path, `${tool}/${paramsHash}`)]), 32)
}

/** No failure is red. One that may have changed the state says so, and says that asking again is safe. */
const finalError = (error: ToolError, { intent, mayHaveLanded }: WriteStatus): Classified => {
  const advice = `The change may have been made. It is safe to ask for ${intent.tool} again.`
  if (error._tag === "DangerousError") {
    return transient({
      code: "timeout",
      applied: "maybe",
      message: `${intent.tool} got no answer. ${advice}`,
      cause: error
    })
  }
  return mayHaveLanded ? amend(error, { applied: "maybe", message: `${error.message} ${advice}` }) : error
}

const NOT_A_JOB = "Tool.accepted is only for Tool.write, since an idempotent write is never pending."

/**
 * Defines a write that sets a state, such as closing an issue or writing a file. Every call is sent, and every yellow
 * failure is retried, so close, reopen, close leaves the issue closed. It is never red. A change that must not happen
 * twice, such as a payment or a comment, belongs in `Tool.write`. It throws, naming the option, if one makes no sense.
 *
 * ```ts
 * import { Schema } from "effect"
 * import { Classify, Tool } from "effect-triage"
 *
 * declare const patchIssue: (issue: number, state: string, signal: AbortSignal) => Promise<void>
 *
 * const setState = Tool.idempotent({
 *   name: "set_issue_state",
 *   description: "Open or close an issue",
 *   parameters: Schema.Struct({ issue: Schema.Int, state: Schema.Literals(["open", "closed"]) }),
 *   success: Schema.Void,
 *   run: ({ issue, state }) => Classify.tryPromise((signal) => patchIssue(issue, state, signal))
 * })
 * ```
 */
export function idempotent<
  const Name extends string,
  P,
  A,
  R = never,
  R2 = never,
  Scoped extends boolean = false,
  Ruling extends ApprovalRuling = never,
  Over extends WhenOver = "refuse"
>(
  options: IdempotentSpec<Name, P, A, R, R2, Scoped, Ruling, Over>
): Idempotent<Name, P, A, R | R2 | WriteNeeds<Scoped, Ruling, Over>>
export function idempotent<P, A, R>(
  options: IdempotentSpec<string, P, A, R, R, boolean, ApprovalRuling, WhenOver>
): Any {
  return defineWrite<P, A, R>(
    {
      maker: "Tool.idempotent",
      isRemote: true,
      defaultConcurrency: WRITES_AT_ONCE,
      ownOptions: [],
      define: (owner) => {
        refuseOptions(owner, options, ["settleAfter", "resend", "verifyFor"])
        const run = effectful(`${owner}run`, options.run)
        return {
          keyOf: (_params, call, paramsHash) => keyOfCall(options.storedAs ?? options.name, call, paramsHash),
          run: (params, context) => {
            const running = run(params, context)
            if (!Effect.isEffect(running)) return running
            return Effect.tap(running, (value) =>
              isAccepted(value) ? Effect.die(new TypeError(NOT_A_JOB)) : Effect.void
            )
          },
          isIdempotent: true,
          resend: "same-key",
          verify: undefined,
          verifyFor: 0,
          settleAfter: undefined,
          committerFor: remoteCommitter,
          finalError
        }
      }
    },
    options
  )
}
