/** Tool calls and agents that finish after a crash, on Effect's workflow engine. */
import type * as LanguageModel from "effect/ai/LanguageModel"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Workflow from "effect/workflow/Workflow"
import type { WorkflowEngine, WorkflowInstance } from "effect/workflow/WorkflowEngine"
import type { PermanentError, ToolError, TransientError } from "../../errors/ToolError.ts"
import * as Check from "../../internal/options.ts"
import type { Breaker } from "../../policies/Breaker.ts"
import * as Tool from "../../tools/Tool.ts"
import * as Agent from "../ai/Agent.ts"
import type { Start } from "./agent.ts"
import { jsonText, runDurably } from "./agent.ts"
import { callStep } from "./call.ts"
import { Failure } from "./failure.ts"

/** The options of `Durable.call`, for a tool of the kind `K` that gives `A`. */
export interface CallOptions<K extends Tool.Kind, A, R = never> {
  /** The scope of the call and of its undo. Take it from the workflow's payload, so that a resume finds the same. */
  readonly scope?: string | undefined
  /**
   * The name under which the engine stores the step, of at most 100 characters. By default it is made from a write's key,
   * or else from the parameters. Give one if a replay may compute other parameters for a read or a `Tool.idempotent`.
   * Two different calls cannot share a name.
   */
  readonly name?: string | undefined
  /** Gives the call that takes this step back, such as a refund. That call is made if the workflow later fails or is interrupted. */
  readonly undo?: (K extends "write" ? (result: A) => Effect.Effect<unknown, ToolError, R> : never) | undefined
}

/**
 * Makes a tool's call one step of a `Workflow`. The workflow parks while the write is in doubt, waits for approval, is
 * frozen or cannot reach its store. It goes on by itself afterwards.
 *
 * The scope is an option, and a `scoped` tool does not compile without it. A scope that is set with `Tool.withScope` may be gone
 * after a resume, so a step that finds such a scope and has no option dies before it runs anything.
 *
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Workflow } from "effect/workflow"
 * import { PermanentError, type Tool, TransientError } from "effect-triage"
 * import { Durable } from "effect-triage/workflow"
 *
 * declare const charge: Tool.Write<"charge", { orderId: string }, { chargeId: string }>
 * declare const refund: Tool.Write<"refund", { chargeId: string }, void>
 *
 * const Order = Workflow.make("Order", {
 *   payload: { shop: Schema.String, orderId: Schema.String },
 *   error: Schema.Union([TransientError, PermanentError]),
 *   idempotencyKey: ({ shop, orderId }) => JSON.stringify([shop, orderId])
 * })
 *
 * const orders = Order.toLayer(({ shop, orderId }) =>
 *   Effect.asVoid(Durable.call(charge, { orderId }, { scope: shop, undo: refund.call }))
 * )
 * ```
 */
export const call: {
  <K extends Tool.Kind, P, A, R, R2 = never>(
    tool: Tool.Tool<K, string, P, A, ToolError, R>,
    params: NoInfer<P>,
    options: CallOptions<K, NoInfer<A>, R2> & { readonly scope: string }
  ): Effect.Effect<A, TransientError | PermanentError, Exclude<R | R2, Tool.Scope> | WorkflowEngine | WorkflowInstance>
  <K extends Tool.Kind, P, A, R, R2 = never>(
    tool: Tool.Tool<K, string, P, A, ToolError, R> &
      (Tool.Scope extends R ? { readonly "This tool needs the option scope": never } : unknown),
    params: NoInfer<P>,
    options?: CallOptions<K, NoInfer<A>, R2>
  ): Effect.Effect<A, TransientError | PermanentError, R | R2 | WorkflowEngine | WorkflowInstance>
} = callStep

/** The options of `Durable.agent`. `limits` count from zero again after each wait and each crash. */
export interface AgentOptions<Name extends string, R, R2 = never> extends Pick<
  Agent.Options<R, R2>,
  "toolbox" | "limits" | "model" | "onEvent"
> {
  /** The workflow's name. The engine finds its runs by it, so it must not change while any is unfinished. */
  readonly name: Name
}

/** What starts a durable run. `scope` is required when `R`, the toolbox's services, has `Tool.Scope`. */
export type AgentPayload<R> = Schema.Struct<{
  /** The same id in the same scope is the same run, whatever its prompt. */
  readonly id: Schema.String
  readonly prompt: Schema.Codec<string | Agent.History, string>
  readonly scope: Tool.Scope extends R ? Schema.String : Schema.optional<Schema.String>
  readonly labels: Schema.optional<Schema.Codec<Readonly<Record<string, string>>>>
}>

/** What `Durable.agent` gives: a workflow to execute, and the Layer that lets a runner serve it. */
export interface DurableAgent<Name extends string, R, R2 = never> {
  readonly workflow: Workflow.Workflow<
    Name,
    AgentPayload<R>,
    Schema.Codec<Agent.Answered | Agent.Stopped, string>,
    Schema.Codec<TransientError | PermanentError, unknown>
  >
  readonly layer: Layer.Layer<
    never,
    never,
    Exclude<R | R2, Tool.Scope> | LanguageModel.LanguageModel | Breaker | WorkflowEngine
  >
}

const Payload = Schema.Struct({
  id: Schema.NonEmptyString,
  prompt: jsonText<string | Agent.History>(),
  scope: Schema.optional(Schema.String),
  labels: Schema.optional(Schema.Record(Schema.String, Schema.String))
})

type Payload = typeof Payload.Type

/** The caller's scope and labels would not reach another runner, so they go into the payload. */
const withAmbient = (payload: Payload): Effect.Effect<Payload> =>
  Effect.map(Tool.current, ({ scope, labels }) => ({
    ...payload,
    scope: payload.scope ?? scope,
    labels: { ...labels, ...payload.labels }
  }))

/**
 * Makes `Agent.run` a `Workflow`. After a crash, another runner goes on from its last checkpoint. It parks while a
 * write is in doubt or waits for approval, so it never ends in `NeedsConfirmation`.
 *
 * `execute` stores the caller's scope and labels, unless the payload has its own. It throws, naming the option, if one
 * makes no sense.
 *
 * ```ts
 * import type { Toolbox } from "effect-triage"
 * import { Durable } from "effect-triage/workflow"
 *
 * declare const toolbox: Toolbox.Toolbox
 *
 * const { workflow, layer } = Durable.agent({ name: "Support", toolbox })
 * const answer = workflow.execute({ id: "ticket-81", prompt: "Refund order A-17.", scope: "shop-42" })
 * ```
 */
export const agent = <const Name extends string, R, R2 = never>(
  options: AgentOptions<Name, R, R2>
): DurableAgent<Name, R, R2> => {
  const { name, toolbox, limits, model, onEvent } = options
  Check.text("Durable.agent: name", name)
  const startFrom =
    (prompt: Payload["prompt"]): Start<R | R2 | LanguageModel.LanguageModel | Breaker> =>
    (stored, checkpoint) => {
      // Unsent calls are sent only from this run's own checkpoints. A call in the caller's prompt may be so old that its
      // record has been pruned.
      const from = stored ? ({ prompt: stored, onUnsent: "send" } as const) : { prompt }
      return Agent.run({ toolbox, limits, model, onEvent, checkpoint, ...from })
    }
  // This builds a run without starting it, so that a bad option throws now.
  void startFrom(name)(undefined, () => Effect.void)

  const workflow = Workflow.make(name, {
    payload: Payload,
    success: jsonText<Agent.Answered | Agent.Stopped>(),
    error: Failure,
    idempotencyKey: ({ scope = "", id }) => JSON.stringify([scope, id])
  })
  const layer = workflow.toLayer(({ prompt, scope = "", labels = {} }) =>
    runDurably(startFrom(prompt)).pipe(Tool.withScope(scope), Tool.withLabels(labels))
  )
  const execute = workflow.execute.bind(workflow)
  const executionId = workflow.executionId.bind(workflow)
  Object.assign(workflow, {
    execute: (payload: Payload, how?: Parameters<typeof execute>[1]) =>
      Effect.flatMap(withAmbient(payload), (whole) => execute(whole, how)),
    executionId: (payload: Payload) => Effect.flatMap(withAmbient(payload), executionId)
  })
  // The payload's type requires a scope for a scoped tool. Its schema need not, since such a tool refuses to run without.
  return { workflow, layer } as unknown as DurableAgent<Name, R, R2>
}
