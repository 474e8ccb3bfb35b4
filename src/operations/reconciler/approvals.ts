/** Starts the reconciler's duties about approvals, as its options ask. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Classified } from "../../errors/colours.ts"
import type { ApprovalRecord } from "../../writes/approvals/request.ts"
import type { ApprovalStore } from "../../writes/approvals/service.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { approvalStore } from "../lists.ts"
import { approvalChangeDuty, approvalNoticeDuty } from "./approvalNotices.ts"
import { sendDuty } from "./approvedSends.ts"
import { startDuty } from "./duty.ts"
import type { Handlers } from "./grants.ts"
import { reviewDuty } from "./grants.ts"
import type { Settings } from "./settings.ts"

/** `what` completes the sentence "The reconciler could not list …". */
export type Sweep = readonly [what: string, sweep: Effect.Effect<void, Classified>]

export const startApprovalDuties = Effect.fnUntraced(function* <R>(
  settings: Settings<R>
): Effect.fn.Return<Array<Sweep>, never, IdempotencyStore | R | Scope.Scope> {
  const option = (["onNeedsApproval", "onApprovalChanged", "sendApproved"] as const).find((name) => settings[name])
  if (option === undefined) return []
  const approvals = yield* approvalStore
  if (approvals === undefined) {
    const remedy = "Provide Approvals.layerMemory or SqlStore.layerApprovals()."
    return yield* Effect.die(new Error(`Reconciler.layer: ${option} needs the service Approvals. ${remedy}`))
  }
  const sweeps: Array<Sweep> = []
  if (settings.onNeedsApproval) {
    sweeps.push([
      "the requests for approval",
      (yield* startDuty(settings, approvalNoticeDuty(settings, approvals))).sweep
    ])
  }
  if (!settings.onApprovalChanged && !settings.sendApproved) return sweeps

  const stores = { approvals, writes: yield* IdempotencyStore }
  const changes = yield* startDuty(settings, approvalChangeDuty(settings, approvals))
  const announce = ({ tool, writeId }: ApprovalRecord) => {
    if (settings.onApprovalChanged) changes.enqueue(tool, writeId)
  }
  const sends = yield* startDuty(settings, sendDuty(settings, stores, announce))
  const handlers: Handlers = {
    isToSend: sends.isDue,
    onReviewed: (record, found) => {
      if (found === "ended") announce(record)
      if (found === "free" && settings.sendApproved) sends.enqueue(record.tool, record.writeId)
    }
  }
  const reviewing = (list: ApprovalStore["listOpen"]) =>
    startDuty(settings, reviewDuty(settings, stores, list, handlers))
  // A time before any expiry, so that the grants which have expired are listed too.
  const grants = yield* reviewing((page) => approvals.listGranted({ ...page, now: -1 }))
  sweeps.push(["the grants", Effect.andThen(grants.sweep, sends.sweep)])
  if (settings.onApprovalChanged) {
    sweeps.push(["the expired requests", (yield* reviewing(approvals.listExpired)).sweep])
    sweeps.push(["the changes to requests for approval", changes.sweep])
  }
  return sweeps
})
