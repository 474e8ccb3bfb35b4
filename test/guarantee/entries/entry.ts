/** What the table asks of an entry point. */
import { Context, Effect } from "effect"
import type { Scope } from "effect"
import type { WorkflowEngine } from "effect/workflow"
import { Approvals } from "effect-triage"
import type { Toolbox, ToolResult } from "effect-triage"
import type { Order } from "../bank.ts"
import type { Needs } from "../kinds.ts"
import type { Lacks } from "../traits.ts"

export const SCOPE = "shop-1"

export type Services = Needs | WorkflowEngine.WorkflowEngine | Scope.Scope

export interface Call {
  readonly name: string
  readonly arguments: Order & { readonly occurrence?: number }
}

/** The application's tools. A deploy replaces them, so an entry point reads them anew each time that it runs. */
export interface App {
  toolbox: Toolbox.Toolbox<Needs>
}

export interface Answer {
  /** For each call, "ok" or an error's code. A workflow that has not ended gives only "parked". */
  readonly heard: ReadonlyArray<string>
  /** Whether the entry point says that its run must stop and wait for a person. */
  readonly stops?: boolean
  /** Goes on with a run that waits. Without it, the application can only ask again. */
  readonly resume?: Effect.Effect<Answer, never, Services> | undefined
}

export interface Entry {
  readonly name: string
  /** Makes the calls in order, as one run if the entry point has runs. */
  readonly ask: (app: App, calls: ReadonlyArray<Call>) => Effect.Effect<Answer, never, Services>
  readonly lacks: Lacks
  /** It waits by itself for a doubt, an approval, a freeze or the store, where others give an error. */
  readonly parks?: ReadonlyArray<string>
}

export const codeOf = (result: unknown): string => {
  const known = result as ToolResult.ToolResult
  return known.status === "error" ? known.error_type : known.status
}

/** Runs an effect as after a deploy that has taken the `Approvals` Layer out. */
export const withoutApprovals = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.updateContext(
    self,
    (context: Context.Context<R>) => Context.omit(Approvals.Approvals)(context) as typeof context
  )

const FORGETS = "It keeps nothing of a call that has ended. The application asks again."

export const hasNoSteps = { steps: "Only Durable.call makes the steps of a workflow." }

export const cannotResume = { ...hasNoSteps, resume: FORGETS, keepsTrying: FORGETS }

export const hasNoRuns = {
  ...cannotResume,
  run: "Each call stands alone.",
  stopSignal: "It has no run to stop."
}
