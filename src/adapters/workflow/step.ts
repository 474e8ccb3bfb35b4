/** What a step is, and how its tool is called so that a later attempt goes on where an earlier one stopped. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Result from "effect/Result"
import type { Classified, ToolError } from "../../errors/colours.ts"
import type { CallOptions } from "../../tools/call.ts"
import { internalsOf } from "../../tools/internals.ts"
import { callWith } from "../../tools/invoke.ts"
import type { Path } from "../../tools/path/path.ts"
import { keptOf, rerunPath } from "../../tools/path/path.ts"
import type { Any, Kind, Tool } from "../../tools/types.ts"
import { endingOf } from "../../writes/approvals/news.ts"
import { findRequest } from "../../writes/approvals/request.ts"
import type { WriteStatus } from "../../writes/status.ts"
import type { Attempt, Past } from "./attempts.ts"
import { approvalStore, readApproval } from "./hold.ts"

/** What `Durable.call` was asked to do in this replay. */
export interface Asked<P, A, R> {
  readonly tool: Tool<Kind, string, P, A, ToolError, R>
  readonly computedParams: P
  readonly scope: string
  /** The workflow's name and the execution's id. It is stored as the `madeBy` of each write. */
  readonly execution: string
  readonly hasUndo: boolean
  /** The writes that the workflow's finished steps and undos have used. */
  readonly usedWrites: ReadonlySet<string>
}

export interface Step<P, A, R> extends Asked<P, A, R> {
  readonly name: string
  /** The step's write, if its tool has a key. */
  readonly writeId: string | undefined
  /** The parameters that the step was first asked with. It is a failure if they no longer fit the tool's schema. */
  readonly params: Exit.Exit<P, unknown>
  readonly undoInRace?: boolean | undefined
}

export type Writes = ReadonlyArray<WriteStatus>

export interface Called<A> {
  readonly result: Result.Result<A, ToolError>
  readonly writes: Writes
  /** When the call began, in epoch milliseconds. */
  readonly beganAt: number
}

export interface Rerun extends CallOptions {
  readonly rerun: Path
}

/** Whether a person has denied or withdrawn this request, or it can no longer be looked up because `Approvals` has gone. */
const isRefusedOrUnknown = Effect.fnUntraced(function* (approvalId: string): Effect.fn.Return<boolean, Classified> {
  if ((yield* approvalStore) === undefined) return true
  const request = findRequest(yield* readApproval(approvalId), approvalId)
  return request?.state === "denied" || (request?.state === "withdrawn" && endingOf(request) === "withdrawn")
})

/**
 * The options with which an attempt goes on from those before it. `name` is that of the step or the undo. A write in doubt
 * may be ruled out long after its grant has expired. So after a doubt, the write may ask for a new grant.
 */
export const rerunOf = Effect.fnUntraced(function* (
  { scope, execution }: { readonly scope: string; readonly execution: string },
  name: string,
  { awaitedApproval, wasInDoubt, kept }: Past
): Effect.fn.Return<Rerun, Classified> {
  const stillAwaited = (ids: ReadonlyArray<string>) =>
    wasInDoubt ? Effect.filter(ids, isRefusedOrUnknown) : Effect.succeed(ids)
  const [awaited] = yield* stillAwaited(awaitedApproval === undefined ? [] : [awaitedApproval])
  const steps = kept && { ...kept, awaited: yield* stillAwaited(kept.awaited) }
  return { execution, awaitedApproval: awaited, rerun: rerunPath(scope, `${execution}/${name}`, steps) }
})

/** If the attempt is held, this adds the steps that its call has finished. */
export const keepingSteps = (attempt: Attempt, { rerun }: Rerun): Attempt => {
  const kept = attempt._tag === "Held" ? keptOf(rerun) : undefined
  return attempt._tag === "Held" && kept ? { ...attempt, kept } : attempt
}

export const callTool = Effect.fnUntraced(function* <P, A, R>(
  { tool }: Asked<P, A, R>,
  params: P,
  options: Rerun
): Effect.fn.Return<Called<A>, never, R> {
  const beganAt = yield* Clock.currentTimeMillis
  let writes: Writes = []
  const result = yield* Effect.result(callWith(tool, params, options, (call) => (writes = call.writes)))
  return { result, writes, beganAt }
})

/** Calls the step's tool without letting it send. That asks `verify` about any write that is not settled. */
export const inquire = <P, A, R>(
  step: Asked<P, A, R> & { readonly name: string },
  params: P,
  past: Past
): Effect.Effect<Called<A>, Classified, R> =>
  Effect.flatMap(rerunOf(step, step.name, past), (rerun) => callTool(step, params, { ...rerun, maySend: false }))

export const setsState = (tool: Any): boolean => internalsOf("Durable.call", tool).write?.isIdempotent === true

/** Only a write that is known to have no `verify` gives false. A sequence may have a step with one. */
export const mayVerify = <P, A, R>({ tool }: Step<P, A, R>): boolean => {
  const { write } = internalsOf("Durable.call", tool)
  return write === undefined || write.verify !== undefined
}

export const appliedAmong = (writes: Writes): ReadonlyArray<string> => [
  ...new Set(writes.flatMap(({ state, intent }) => (state === "applied" ? [intent.writeId] : [])))
]
