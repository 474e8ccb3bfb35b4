/** Checks the options that every kind of write has, and puts the tool together. */
import * as Effect from "effect/Effect"
import { constant } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type { Classified, ToolError } from "../errors/colours.ts"
import * as Check from "../internal/options.ts"
import type { JsonCodec, RunContext } from "../writes/definition.ts"
import type { WhenOver } from "../writes/spending/limit.ts"
import { checkSpendingLimits } from "../writes/spending/limit.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Call } from "./call.ts"
import { jsonCodec } from "./codec.ts"
import { assemble, describe, policyOf } from "./define.ts"
import { withOccurrence } from "./invoke.ts"
import type { ApprovalRuling, CommonOptions, CommonSpec, GateOptions } from "./options.ts"
import { storedResultSchemaOf } from "./resultSchema.ts"
import type { Any } from "./types.ts"
import { effectful } from "./userCode.ts"
import { intentOf } from "./writeIntent.ts"
import { callWrite } from "./writePipeline.ts"
import type { Write } from "./writing.ts"

/** A replay reads each later occurrence to find the next one. */
const MOST_OCCURRENCES = 1000

interface Options<P, A, R>
  extends
    Omit<CommonOptions<string, P, A>, keyof CommonSpec<P, A>>,
    CommonSpec<P, A, boolean>,
    GateOptions<P, R, ApprovalRuling, WhenOver> {
  readonly storedAs?: string | undefined
  readonly maxOccurrences?: number | undefined
}

/** What makes one kind of write differ from the others. */
export interface WriteKind<P, A, R> {
  /** The function that defines it, such as `Tool.write`. */
  readonly maker: string
  /** Whether it sends requests through its `run`, so that `WriteCheck` can put faults between them. */
  readonly isRemote: boolean
  readonly defaultConcurrency: number
  /** The options that it has, beside those that every write has. */
  readonly ownOptions: ReadonlyArray<string>
  /** `owner` goes before an option's name in the error for a bad one. */
  readonly define: (owner: string, result: JsonCodec<A>) => OwnParts<P, A, R>
}

type Shared =
  | "params"
  | "result"
  | "timeout"
  | "maxOccurrences"
  | "check"
  | "needsApproval"
  | "spendingLimits"
  | "summary"
  | "resultSchema"

export interface OwnParts<P, A, R> extends Omit<Write<P, A, R>, Shared> {
  readonly keyOf: (params: P, call: Call, paramsHash: string) => string
}

const WRITE_OPTIONS = ["run", "storedAs", "check", "needsApproval", "summary", "spendingLimits"]

/** Options that guard a write. If a kind of write lacks one, ignoring it would be worse than refusing it. */
const GUARDS = ["key", "verify", "maxOccurrences"]

const checkOf =
  <P, R>(check: (params: P, context: RunContext) => boolean | Effect.Effect<unknown, Classified, R>) =>
  (params: P, context: RunContext): Effect.Effect<unknown, Classified, R> => {
    const answer = check(params, context)
    return typeof answer === "boolean" ? Effect.succeed(answer) : answer
  }

const approvalRuleOf = <P, R>(option: string, given: unknown): Write<P, unknown, R>["needsApproval"] => {
  if (given === undefined || given === false) return undefined
  if (given === true) return constant(Effect.succeed(true))
  if (typeof given !== "function") return Check.reject(option, "a boolean or a function", given)
  const rule = effectful(option, given)
  return (params, context) => {
    const ruling: unknown = rule(params, context)
    const isDeferred = Effect.isEffect(ruling) || Predicate.isPromiseLike(ruling)
    return isDeferred ? (ruling as Effect.Effect<unknown, Classified, R>) : Effect.succeed(ruling)
  }
}

export const refuseOptions = (owner: string, options: object, names: ReadonlyArray<string>): void => {
  for (const name of names) {
    const given: unknown = Reflect.get(options, name)
    if (given !== undefined) Check.reject(owner + name, "left out, since this kind of write does not have it", given)
  }
}

export const defineWrite = <P, A, R>(kind: WriteKind<P, A, R>, options: Options<P, A, R>): Any => {
  const owner = `${kind.maker}(${JSON.stringify(options.name)}): `
  const described = describe(owner, options, true, [...WRITE_OPTIONS, ...kind.ownOptions])
  const policy = policyOf(owner, options, kind.defaultConcurrency)
  refuseOptions(
    owner,
    options,
    GUARDS.filter((name) => !kind.ownOptions.includes(name))
  )
  const storedAs = Check.text(`${owner}storedAs`, options.storedAs ?? policy.name)
  const maxOccurrences = Check.count(`${owner}maxOccurrences`, options.maxOccurrences ?? 1, 1)
  if (maxOccurrences > MOST_OCCURRENCES) {
    Check.reject(`${owner}maxOccurrences`, `at most ${MOST_OCCURRENCES}`, maxOccurrences)
  }

  const result = jsonCodec(described.success)
  const { keyOf, ...own } = kind.define(owner, result)
  const definition: Write<P, A, R> = {
    ...own,
    params: jsonCodec(described.parameters),
    result,
    resultSchema: storedResultSchemaOf(result),
    timeout: policy.timeout,
    maxOccurrences,
    check: options.check && checkOf(effectful(`${owner}check`, options.check)),
    needsApproval: approvalRuleOf<P, R>(`${owner}needsApproval`, options.needsApproval),
    spendingLimits: checkSpendingLimits(`${owner}spendingLimits`, options.spendingLimits),
    summary: options.summary && Check.callback(`${owner}summary`, options.summary)
  }

  const identify = (params: P, call: Call) => intentOf(storedAs, definition.params, keyOf, params, call)
  const copyWith = (write: Write<P, A, R>) =>
    assemble<"write", string, P, A, ToolError, R | IdempotencyStore>("write", described, {
      write: write as Write<P, A, R | IdempotencyStore>,
      ...(kind.isRemote && { copyWith: copyWith as never }),
      storedAs,
      identify,
      invoke: (params, call) =>
        Effect.flatMap(identify(params, call), (intent) => callWrite(policy, write, { intent, params }, call))
    })
  const tool = copyWith(definition)
  if (options.maxOccurrences === undefined) return tool
  return Object.assign(tool, {
    // It is a method, so that on a copy with a user's own `call`, that `call` still runs.
    occurrence(this: Any | undefined, n: number) {
      return withOccurrence(this ?? tool, n)
    }
  })
}
