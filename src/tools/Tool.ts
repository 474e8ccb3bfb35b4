/** Tools that are safe to fail: reads, which are retried, and writes, which happen at most once. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Check from "../internal/options.ts"
import type { Labels } from "../writes/labels.ts"
import { checkLabels, CurrentLabels } from "../writes/labels.ts"
import { drainOwners } from "../writes/owners.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { currentScope, NeedsToolWithScope as Scope } from "./call.ts"

export { accepted } from "../writes/accepted.ts"
export type { Accepted } from "../writes/accepted.ts"
export type { RunContext, VerifyContext, WriteContext } from "../writes/definition.ts"
export type { Labels } from "../writes/labels.ts"
export type { SpendingLimit, WhenOver } from "../writes/spending/limit.ts"
export { NeedsToolWithScope as Scope } from "./call.ts"
export { idempotent } from "./idempotent.ts"
export type { CommonOptions, ReadOptions, ReadSpec, SequenceSpec, WriteOptions, WriteSpec } from "./options.ts"
export type { ApprovalRuling, CommonSpec, GateOptions, IdempotentSpec } from "./options.ts"
export { read } from "./read.ts"
export type { ToolSchema } from "./schemas.ts"
export { sequence } from "./sequence.ts"
export type { Any, Idempotent, Kind, Read, RepeatableWrite, Services, Tool, Write } from "./types.ts"
export { write } from "./write.ts"
export type { WriteNeeds } from "./write.ts"

/**
 * Sets the scope, usually a tenant, of the calls inside. The same key in two scopes is two writes, so never use a
 * conversation's id: that is a label. It does not reach a stream that the effect returns; with `scoped: true` on the
 * tool, that mistake does not compile.
 *
 * ```ts
 * import { Tool } from "effect-triage"
 *
 * declare const refund: Tool.Write<"refund", { orderId: string }, string, Tool.Scope>
 *
 * const forOneShop = refund.call({ orderId: "A-17" }).pipe(Tool.withScope("shop-42"))
 * ```
 */
export const withScope: {
  (id: string): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, Exclude<R, Scope>>
  <A, E, R>(self: Effect.Effect<A, E, R>, id: string): Effect.Effect<A, E, Exclude<R, Scope>>
} = /* @__PURE__ */ dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, id: string) =>
  // A tenant that is missing at run time must not fall into a scope shared with others.
  Effect.provideService(self, Scope, typeof id === "string" ? id : Check.reject("Tool.withScope: id", "a string", id))
)

/**
 * Adds labels to the calls inside. They go into records, spans and notices, so keep secrets out of them. It throws past
 * 16 labels, or for a name over 64 characters or a value over 256.
 *
 * ```ts
 * import { Tool } from "effect-triage"
 *
 * declare const refund: Tool.Write<"refund", { orderId: string }, string>
 *
 * const traceable = refund.call({ orderId: "A-17" }).pipe(Tool.withLabels({ conversation: "c-93" }))
 * ```
 */
export const withLabels: {
  (labels: Labels): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, labels: Labels): Effect.Effect<A, E, R>
} = /* @__PURE__ */ dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, labels: Labels) => {
  const option = "Tool.withLabels: labels"
  const added = checkLabels(option, labels)
  return Effect.updateService(self, CurrentLabels, (outer) => checkLabels(option, { ...outer, ...added }))
})

/**
 * The scope and labels of the call that is running, so that a read knows its tenant. The scope is `""` if nobody has
 * set one, which cannot happen in a `scoped` tool.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Tool } from "effect-triage"
 *
 * const ordersPath = Effect.map(Tool.current, ({ scope }) => `/shops/${encodeURIComponent(scope)}/orders`)
 * ```
 */
export const current: Effect.Effect<{ readonly scope: string; readonly labels: Labels }> =
  /* @__PURE__ */ Effect.zipWith(currentScope, CurrentLabels, (scope, labels) => ({ scope, labels }))

/**
 * For shutdown: from now on, new writes to this store fail unsent with `store_unavailable`. It returns when those under
 * way are recorded, or at the limit, with the number left. Run it before their fibers are interrupted, since an
 * interrupted send is in doubt.
 *
 * ```ts
 * import type { ManagedRuntime } from "effect"
 * import { type IdempotencyStore, Tool } from "effect-triage"
 *
 * declare const runtime: ManagedRuntime.ManagedRuntime<IdempotencyStore.IdempotencyStore, never>
 *
 * process.once("SIGTERM", () => runtime.runPromise(Tool.drain("20 seconds")).then(() => runtime.dispose()))
 * ```
 */
export const drain = (limit: Duration.Input): Effect.Effect<number, never, IdempotencyStore> => {
  const millis = Check.millis("Tool.drain: limit", limit)
  return IdempotencyStore.use((store) => drainOwners(store, millis))
}
