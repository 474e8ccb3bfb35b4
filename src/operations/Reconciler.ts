/**
 * Settles writes in doubt in the background, and tells the application what needs a person. It sends no write, except
 * for the approved ones with `sendApproved`.
 */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Check from "../internal/options.ts"
import { internalsOf } from "../tools/internals.ts"
import type * as Tool from "../tools/Tool.ts"
import type { ApprovalChange } from "../writes/approvals/news.ts"
import type { PendingApproval } from "../writes/approvals/pendingApproval.ts"
import type { Approvals } from "../writes/approvals/service.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { PendingWrite } from "./pendingWrite.ts"
import type { Settings } from "./reconciler/settings.ts"
import { startSweeping } from "./reconciler/sweep.ts"
import type { Outcome, SettledWrite } from "./settledWrite.ts"

export type { ApprovalChange } from "../writes/approvals/news.ts"
export type { Outcome, SettledWrite } from "./settledWrite.ts"

/**
 * What to reconcile, how often, and whom to tell. A callback that fails or takes over 30 seconds is called again later,
 * and so may one whose process dies.
 */
export interface Options<Tools extends ReadonlyArray<Tool.Any>, R> {
  /** The tools to look after, such as `toolbox.tools`. Reads are passed over. */
  readonly tools: Tools
  /** The time between looks at the store, and a record's first backoff. 10 seconds by default. */
  readonly interval?: Duration.Input | undefined
  /** The longest time between two queries about one record. 10 minutes by default. */
  readonly maxBackoff?: Duration.Input | undefined
  /**
   * Called when a write cannot be verified at all, is still in doubt after `notifyAfter`, or was accepted and is
   * overdue. Deduplicate on `writeId` and `version`.
   */
  readonly onNeedsPerson?: ((write: PendingWrite) => Effect.Effect<unknown, unknown, R>) | undefined
  /** How long after its send ended a write that might yet be verified is reported. 1 minute by default. */
  readonly notifyAfter?: Duration.Input | undefined
  /**
   * Called when a write of one of `tools` was in doubt and anyone has settled it, or was refused and turns out to have
   * landed. Deduplicate on `outcome.id`.
   */
  readonly onSettled?: ((write: SettledWrite, outcome: Outcome) => Effect.Effect<unknown, unknown, R>) | undefined
  /** Called when a write of one of `tools` waits for approval. It needs `Approvals`. Deduplicate on `approvalId`. */
  readonly onNeedsApproval?: ((request: PendingApproval) => Effect.Effect<unknown, unknown, R>) | undefined
  /**
   * Called when a request about one of `tools` is granted, denied, withdrawn or expires, and when its grant ends. It
   * needs `Approvals`. Deduplicate on `change.id`.
   */
  readonly onApprovalChanged?:
    | ((request: PendingApproval, change: ApprovalChange) => Effect.Effect<unknown, unknown, R>)
    | undefined
  /**
   * Makes each granted call of `tools`, in the scope and with the labels that it was asked with, and tries again while
   * it fails yellow. A step of a sequence or a workflow is left to its owner. It needs `Approvals`. `false` by default.
   */
  readonly sendApproved?: boolean | undefined
}

/** A query or a send takes its scope from the record. Only some options need `Approvals`. */
type ToVerify<Tools extends ReadonlyArray<Tool.Any>> = Exclude<Tool.Services<Tools[number]>, Approvals | Tool.Scope>

const OWNER = "Reconciler.layer"

const writesOf = <R>(tools: ReadonlyArray<Tool.Any<R>>): Settings<R>["writes"] => {
  const names = new Map<string, string>()
  return new Map(
    tools.flatMap((tool) => {
      const { write, storedAs = tool.name } = internalsOf<R>(OWNER, tool)
      if (write === undefined) return []
      // One tool's `verify` would be asked about the other's writes, and could rule them out.
      const other = names.get(storedAs) ?? tool.name
      if (other !== tool.name) Check.reject(`${OWNER}: tools`, "stored under different names", [other, tool.name])
      names.set(storedAs, tool.name)
      return [[storedAs, write] as const]
    })
  )
}

const settingsOf = <R>(options: Options<ReadonlyArray<Tool.Any<R>>, R>): Settings<R> => {
  const { tools, onNeedsPerson, onSettled, onNeedsApproval, onApprovalChanged, sendApproved = false } = options
  if (!Array.isArray(tools)) Check.reject(`${OWNER}: tools`, "an array of tools", tools)
  const writes = writesOf(options.tools)
  if (typeof sendApproved !== "boolean") Check.reject(`${OWNER}: sendApproved`, "a boolean", sendApproved)
  if (writes.size === 0 && (onSettled || onNeedsApproval)) {
    Check.reject(`${OWNER}: tools`, "the writes that onSettled and onNeedsApproval are to hear of", "no write")
  }
  if (writes.size === 0 && (onApprovalChanged || sendApproved)) {
    Check.reject(`${OWNER}: tools`, "the writes that onApprovalChanged and sendApproved are for", "no write")
  }
  return {
    tools: options.tools,
    sendApproved,
    onApprovalChanged: onApprovalChanged && Check.callback(`${OWNER}: onApprovalChanged`, onApprovalChanged),
    writes,
    interval: Check.positiveMillis(`${OWNER}: interval`, options.interval ?? "10 seconds"),
    maxBackoff: Check.positiveMillis(`${OWNER}: maxBackoff`, options.maxBackoff ?? "10 minutes"),
    notifyAfter: Check.millis(`${OWNER}: notifyAfter`, options.notifyAfter ?? "1 minute"),
    onNeedsPerson: onNeedsPerson && Check.callback(`${OWNER}: onNeedsPerson`, onNeedsPerson),
    onSettled: onSettled && Check.callback(`${OWNER}: onSettled`, onSettled),
    onNeedsApproval: onNeedsApproval && Check.callback(`${OWNER}: onNeedsApproval`, onNeedsApproval)
  }
}

/**
 * Runs the reconciler until the Layer is released. Any number of processes may run one on the same store, and they
 * share the work: so give the same callbacks to all that have the same tools, since only one of them makes each call.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Reconciler, type Tool } from "effect-triage"
 *
 * declare const refund: Tool.Write<"refund", { orderId: string }, { receipt: string }>
 *
 * const reconciler = Reconciler.layer({
 *   tools: [refund],
 *   onNeedsPerson: (write) => Effect.logWarning(`Run: effect-triage show ${write.writeId}`),
 *   onSettled: (write, outcome) => Effect.log(`The refund of ${write.key} is ${outcome.verdict}`)
 * })
 * ```
 */
export function layer<const Tools extends ReadonlyArray<Tool.Any>, R = never>(
  options: Options<Tools, R> & { readonly onNeedsApproval: NonNullable<Options<Tools, R>["onNeedsApproval"]> }
): Layer.Layer<never, never, IdempotencyStore | Approvals | ToVerify<Tools> | R>
export function layer<const Tools extends ReadonlyArray<Tool.Any>, R = never>(
  options: Options<Tools, R> & { readonly onApprovalChanged: NonNullable<Options<Tools, R>["onApprovalChanged"]> }
): Layer.Layer<never, never, IdempotencyStore | Approvals | ToVerify<Tools> | R>
export function layer<const Tools extends ReadonlyArray<Tool.Any>, R = never>(
  options: Options<Tools, R> & { readonly sendApproved: true }
): Layer.Layer<never, never, IdempotencyStore | Approvals | ToVerify<Tools> | R>
export function layer<const Tools extends ReadonlyArray<Tool.Any>, R = never>(
  options: Options<Tools, R>
): Layer.Layer<never, never, IdempotencyStore | ToVerify<Tools> | R>
export function layer<R>(
  options: Options<ReadonlyArray<Tool.Any<R>>, R>
): Layer.Layer<never, never, IdempotencyStore | R> {
  return Layer.effectDiscard(startSweeping(settingsOf(options)))
}
