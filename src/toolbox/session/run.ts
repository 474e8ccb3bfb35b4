/** A session is a run that lasts as long as its caller keeps it, with a loop guard. */
import * as Effect from "effect/Effect"
import type * as ManagedRuntime from "effect/ManagedRuntime"
import * as Result from "effect/Result"
import * as Check from "../../internal/options.ts"
import { holdOf, makeRun, takePlace } from "../../tools/run.ts"
import { withLabels, withScope } from "../../tools/Tool.ts"
import { checkLabels } from "../../writes/labels.ts"
import { answerOne } from "../answer.ts"
import { plainNames } from "../catalog.ts"
import type { Guard, Options as Limits } from "../loopGuard/guard.ts"
import { guardFactory } from "../loopGuard/guard.ts"
import { isLoop, isRed } from "../results/inspect.ts"
import type { ToolResult } from "../results/ToolResult.ts"
import type { Answer } from "../turn.ts"
import type { Call, Definition, Toolbox } from "../types.ts"
import { answerAsPromise } from "./asPromise.ts"

/** The options of one run. */
export interface Options {
  /** Whose data the run is about, usually a tenant. `Tool.withScope` does not reach across a Promise. */
  readonly scope?: string | undefined
  /** Short strings, such as a conversation's id, for records, spans and notices. */
  readonly labels?: Readonly<Record<string, string>> | undefined
  readonly limits?: Limits | undefined
}

/** One run of an agent. */
export interface Session {
  /** What to tell the model about each tool. It is this session's own copy, so a framework may change it. */
  readonly definitions: ReadonlyArray<Definition>
  /**
   * Answers one call, and never rejects. Reads start at once; a write waits for those that were asked for before it.
   * `signal` interrupts the call, and the result then says where its write stands.
   */
  readonly execute: (call: Call, options?: { readonly signal?: AbortSignal | undefined }) => Promise<ToolResult>
  /** Whether a write is in doubt or waits for approval, or a loop was detected. If so, do not ask the model again. */
  readonly shouldStop: () => boolean
}

/** A session as the library's own adapters see it. */
export interface OpenSession extends Session {
  /**
   * `later` is for a call whose arguments are still being read. A write takes its place in the order at once. `later` then
   * gives the arguments, or a result that answers the call in place of the toolbox. It must not reject.
   */
  readonly execute: (
    call: Call,
    options?: {
      readonly signal?: AbortSignal | undefined
      readonly later?: Promise<Result.Result<unknown, ToolResult>>
    }
  ) => Promise<ToolResult>
}

/** Gives a call its scope and labels, or answers in its place. */
export type InContext = <R>(call: Effect.Effect<Answer, never, R>) => Effect.Effect<Answer, never, R>

/** The toolbox forgives some spellings of a name, and such a write must wait for the earlier ones too. */
const isWrite = (definitions: ReadonlyArray<Definition>, name: string): boolean => {
  const exact = definitions.find((known) => known.name === name)
  const meant = exact ? [exact] : definitions.filter((known) => plainNames(name).includes(known.name.toLowerCase()))
  return meant.some(({ kind }) => kind === "write")
}

export const openSession = <R, E>(
  toolbox: Toolbox<R>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  guard: Guard | undefined,
  inContext: InContext
): OpenSession => {
  let definitions: ReadonlyArray<Definition> | undefined
  const run = makeRun()
  let hasLooped = false

  const execute: OpenSession["execute"] = (call, options) => {
    // In JavaScript, a call can be any value at all.
    const name = typeof call?.name === "string" ? call.name : ""
    const kind = isWrite(toolbox.definitions, name) ? "write" : "read"
    const place = kind === "write" ? takePlace(run) : undefined
    let ready: Result.Result<Call, ToolResult> = Result.succeed(call)
    const reading = options?.later?.then(
      (read) => void (ready = Result.map(read, (args) => ({ ...call, arguments: args })))
    )
    return answerAsPromise(runtime, {
      name,
      kind,
      after: reading
        ? Effect.andThen(
            Effect.promise(() => reading),
            place?.wait ?? Effect.void
          )
        : place?.wait,
      signal: options?.signal,
      answer: (cancelled) =>
        Result.isSuccess(ready)
          ? inContext(answerOne(toolbox, ready.success, { guard, run, cancelled }))
          : Effect.succeed({ id: call.id, result: ready.failure, writes: [] })
    }).then(({ result }) => {
      // A call that was cut off with no answer has told the run nothing.
      if (isRed(result) && holdOf(run)?.state !== "in_doubt") run.holds.set(name, { state: "in_doubt" })
      place?.leave()
      hasLooped ||= isLoop(result)
      return result
    })
  }
  return {
    get definitions() {
      return (definitions ??= structuredClone(toolbox.definitions))
    },
    execute,
    shouldStop: () => holdOf(run) !== undefined || hasLooped
  }
}

/** Checks the options at once, and gives a way to start each run. */
export const sessionFactory = <R, E>(
  owner: string,
  toolbox: Toolbox<R>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  { scope, labels, limits }: Options
): (() => OpenSession) => {
  if (scope !== undefined && typeof scope !== "string") Check.reject(`${owner}: scope`, "a string", scope)
  const checked = labels === undefined ? undefined : checkLabels(`${owner}: labels`, labels)
  const makeGuard = guardFactory(owner, limits)
  const inContext: InContext = (call) => {
    const labelled = checked ? withLabels(call, checked) : call
    return scope === undefined ? labelled : withScope(labelled, scope)
  }
  return () => openSession(toolbox, runtime, makeGuard(), inContext)
}
