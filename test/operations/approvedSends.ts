import { Effect, Layer } from "effect"
import { Reconciler } from "effect-triage"
import type { Approvals, Tool } from "effect-triage"
import type { Services } from "../writes/approvals/support.ts"
import { large } from "../writes/approvals/support.ts"

export type Heard = Array<readonly [Approvals.PendingApproval, Reconciler.ApprovalChange]>

export type Options = Partial<Reconciler.Options<ReadonlyArray<Tool.Any<Services>>, never>>

/** Runs a reconciler until the scope closes, and gives what its `onApprovalChanged` hears. */
export const reconcile = (tools: ReadonlyArray<Tool.Any<Services>>, options: Options = {}, heard: Heard = []) => {
  const onApprovalChanged = (...news: Heard[number]) => Effect.sync(() => heard.push(news))
  return Effect.as(Layer.build(Reconciler.layer({ tools, onApprovalChanged, sendApproved: true, ...options })), heard)
}

export const outcomesOf = (heard: Heard, key = large.orderId) =>
  heard.flatMap(([asked, { outcome }]) => (asked.key === key ? [outcome] : []))
