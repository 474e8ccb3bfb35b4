/** The reconciler's options once they are checked. Times are in milliseconds. */
import type * as Effect from "effect/Effect"
import type { Any } from "../../tools/types.ts"
import type { ApprovalChange } from "../../writes/approvals/news.ts"
import type { PendingApproval } from "../../writes/approvals/pendingApproval.ts"
import type { WriteDefinition } from "../../writes/definition.ts"
import type { PendingWrite } from "../pendingWrite.ts"
import type { Outcome, SettledWrite } from "../settledWrite.ts"

type Callback<Args extends ReadonlyArray<unknown>, R> = (...args: Args) => Effect.Effect<unknown, unknown, R>

export interface Settings<R> {
  readonly tools: ReadonlyArray<Any<R>>
  /** By the name that their records are stored as. */
  readonly writes: ReadonlyMap<string, WriteDefinition<unknown, unknown, R>>
  readonly interval: number
  readonly maxBackoff: number
  readonly notifyAfter: number
  readonly onNeedsPerson: Callback<[PendingWrite], R> | undefined
  readonly onSettled: Callback<[SettledWrite, Outcome], R> | undefined
  readonly onNeedsApproval: Callback<[PendingApproval], R> | undefined
  readonly onApprovalChanged: Callback<[PendingApproval, ApprovalChange], R> | undefined
  readonly sendApproved: boolean
}

/** The most writes that a queue or a table in memory holds. The rest wait for a later sweep. */
export const MAX_TRACKED = 100_000
