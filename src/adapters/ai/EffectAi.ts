/** Safe tools for those who drive Effect's `LanguageModel` or `Chat` themselves. */
import type * as AiTool from "effect/ai/Tool"
import type * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Check from "../../internal/options.ts"
import type { Breaker } from "../../policies/Breaker.ts"
import { isStuck } from "../../toolbox/loopGuard/stop.ts"
import { awaitsApproval, isRed } from "../../toolbox/results/inspect.ts"
import type * as Toolbox from "../../toolbox/Toolbox.ts"
import type { PolicyServices } from "../../tools/byPolicy.ts"
import { CurrentSend } from "../../writes/currentSend.ts"
import type { ToolboxTool } from "./declare.ts"
import type { Policy } from "./handlers.ts"
import { adoptAll } from "./handlers.ts"
import { serve } from "./serve.ts"

export type { ToolboxTool } from "./declare.ts"
export type { Policy } from "./handlers.ts"

/** A `Policy` for every tool of a Toolkit that has a handler. */
export type Policies<Tools extends Record<string, AiTool.Any>> = {
  readonly [Name in keyof Toolkit.HandlersFrom<Tools> & keyof Tools]: Policy<Tools[Name]>
}

/** What a guarded Toolkit needs: its handlers, a breaker, a store if it has a write, and what its policies use. */
export type Services<Tools extends Record<string, AiTool.Any>, P> =
  | Breaker
  | AiTool.HandlersFor<Tools>
  | AiTool.HandlerServices<Tools[keyof Tools]>
  | PolicyServices<P>

/** A Toolkit's tools after `guard`. Each tool that has a handler now answers with a toolbox's results. */
export type Guarded<Tools extends Record<string, AiTool.Any>> = {
  readonly [Name in keyof Tools]: AiTool.RequiresHandler<Tools[Name]> extends true ? ToolboxTool : Tools[Name]
}

/**
 * A toolbox as the `toolkit` option of `generateText`, `streamText` or a `Chat`. Every call gets the toolbox's result,
 * marked `isFailure` if it is an error. Provide `LoopGuard.layer()` around each run. A turn's writes run one at a
 * time, and those after one that is in doubt or waits for `Approvals` get `cancelled`.
 *
 * ```ts
 * import { LanguageModel } from "effect/ai"
 * import type { Toolbox } from "effect-triage"
 * import { EffectAi } from "effect-triage/ai"
 *
 * declare const toolbox: Toolbox.Toolbox
 *
 * const reply = LanguageModel.generateText({ prompt: "Refund order A-17.", toolkit: EffectAi.toolkit(toolbox) })
 * ```
 */
export const toolkit = <R>(
  toolbox: Toolbox.Toolbox<R>
): Effect.Effect<Toolkit.WithHandler<Record<string, ToolboxTool>>, never, R> => serve(toolbox, {})

/**
 * Guards the handlers of a Toolkit that you already have, and gives a `toolkit` option. The handlers still come from
 * your Layer, and their failures and defects go through `Classify.error`. It throws if a tool with a handler has no
 * policy.
 *
 * ```ts
 * import { Schema } from "effect"
 * import { Tool as AiTool, Toolkit } from "effect/ai"
 * import { EffectAi } from "effect-triage/ai"
 *
 * const Shop = Toolkit.make(AiTool.make("refund", { parameters: Schema.Struct({ orderId: Schema.String }) }))
 *
 * const toolkit = EffectAi.guard(Shop, { refund: { kind: "write", key: ({ orderId }) => orderId } })
 * ```
 */
export function guard<Tools extends Record<string, AiTool.Any>, const P extends Policies<Tools>>(
  original: Toolkit.Toolkit<Tools>,
  policies: P
): Effect.Effect<Toolkit.WithHandler<Guarded<Tools>>, never, Services<Tools, P>>
export function guard(original: Toolkit.Any, policies: Record<string, Policy<AiTool.Any>>): unknown {
  return serve(adoptAll("EffectAi.guard", original.tools, policies), original.tools)
}

/**
 * The same guarded handlers as a toolbox, for `Agent.run` or the `Reconciler`. It throws if a tool has Effect AI's
 * `toModelOutput` or `needsApproval`, which a toolbox cannot honour; put `needsApproval` in the policy instead.
 *
 * ```ts
 * import { Schema } from "effect"
 * import { Tool as AiTool, Toolkit } from "effect/ai"
 * import { EffectAi } from "effect-triage/ai"
 *
 * const Shop = Toolkit.make(AiTool.make("refund", { parameters: Schema.Struct({ orderId: Schema.String }) }))
 *
 * const toolbox = EffectAi.toolbox(Shop, { refund: { kind: "write", key: (p) => p.orderId, needsApproval: true } })
 * ```
 */
export function toolbox<Tools extends Record<string, AiTool.Any>, const P extends Policies<Tools>>(
  original: Toolkit.Toolkit<Tools>,
  policies: P
): Toolbox.Toolbox<Services<Tools, P>>
export function toolbox(original: Toolkit.Any, policies: Record<string, Policy<AiTool.Any>>): Toolbox.Toolbox<unknown> {
  for (const { name, needsApproval, toModelOutput } of Object.values(original.tools)) {
    if (needsApproval || toModelOutput)
      Check.reject("EffectAi.toolbox: each tool", "one without needsApproval or toModelOutput", name)
  }
  return adoptAll("EffectAi.toolbox", original.tools, policies)
}

/**
 * The idempotency key to send with a request. Use it in the handler of a guarded write. Anywhere else it is a defect.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { EffectAi } from "effect-triage/ai"
 *
 * const headers = Effect.map(EffectAi.idempotencyKey, (key) => ({ "idempotency-key": key }))
 * ```
 */
export const idempotencyKey: Effect.Effect<string> = /* @__PURE__ */ Effect.flatMap(CurrentSend, (send) =>
  send === undefined
    ? Effect.die(new Error("EffectAi.idempotencyKey is only for a guarded write."))
    : Effect.succeed(send.idempotencyKey)
)

/**
 * Whether a write of this response is in doubt or waits for approval, or the model is in a loop that it was warned of.
 * If so, your loop should not ask the model again. With `streamText`, pass the `tool-result` parts as `{ toolResults
 * }`.
 *
 * ```ts
 * import { Effect } from "effect"
 * import type { Chat } from "effect/ai"
 * import type { Toolbox } from "effect-triage"
 * import { EffectAi } from "effect-triage/ai"
 *
 * declare const chat: Chat.Chat
 * declare const toolbox: Toolbox.Toolbox
 *
 * const run = Effect.repeat(chat.generateText({ prompt: [], toolkit: EffectAi.toolkit(toolbox) }), {
 *   until: (response) => response.toolCalls.length === 0 || EffectAi.shouldStop(response)
 * })
 * ```
 */
export const shouldStop = (response: {
  readonly toolResults: ReadonlyArray<{ readonly result: unknown }>
}): boolean => {
  const results = response.toolResults.map(({ result }) => result)
  return results.some((result) => isRed(result) || awaitsApproval(result)) || isStuck(results)
}
