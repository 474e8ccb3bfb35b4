/** Where a person finds the writes in doubt, sees what happened to them, and settles them. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/ToolError.ts"
import { recordInDoubt } from "../telemetry/metrics.ts"
import { isLeased } from "../writes/reading.ts"
import type { AuditEntry } from "../writes/record.ts"
import { scanUnsettled } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type * as Verdict from "../writes/Verdict.ts"
import type { Decision } from "./decisions.ts"
import { reopenWrite, resolveWrite } from "./decisions.ts"
import type { HistoryEntry } from "./history.ts"
import { historyOf } from "./history.ts"
import { listPending } from "./lists.ts"
import type { PendingWrite } from "./pendingWrite.ts"
import { toPendingWrite } from "./pendingWrite.ts"
import type { ReportOutcome } from "./report.ts"
import { reportVerdict } from "./report.ts"
import { readApprovals, readRecord } from "./stored.ts"

export type { AuditEntry } from "../writes/record.ts"
export type { Decision } from "./decisions.ts"
export type { HistoryEntry } from "./history.ts"
export type { PendingWrite } from "./pendingWrite.ts"
export type { ReportOutcome } from "./report.ts"

/** Which page of `pending` to give. */
export interface Page {
  /** 100 by default. */
  readonly limit?: number | undefined
  /** The last entry of the page before. */
  readonly after?: Pick<PendingWrite, "claimedAt" | "writeId"> | undefined
  /** Only this scope's writes. `""` is those made with no scope. */
  readonly scope?: string | undefined
  /** Only the writes stored under this tool's name. */
  readonly tool?: string | undefined
}

/** A count of the writes in doubt. */
export interface Summary {
  readonly pending: number
  readonly byTool: Readonly<Record<string, number>>
  /** When the oldest was claimed, in epoch milliseconds. */
  readonly oldestClaimedAt: number | undefined
}

/**
 * The writes in doubt, oldest first, with those whose sender has died and those that are accepted and still under way.
 * Their `params` are in the clear.
 *
 * ```ts
 * import { Confirmations } from "effect-triage"
 *
 * const refundsOfOneShop = Confirmations.pending({ scope: "shop-42", tool: "refund", limit: 20 })
 * ```
 */
export const pending = ({ limit = 100, after, scope, tool }: Page = {}): Effect.Effect<
  Array<PendingWrite>,
  Classified,
  IdempotencyStore
> => listPending({ limit, after, tool, scopes: scope === undefined ? undefined : [scope] })

/**
 * The write that a `DangerousError` names, if it is in doubt now. It also gives nothing while a call is sending it.
 *
 * ```ts
 * import { Confirmations, type DangerousError } from "effect-triage"
 *
 * const stillInDoubt = (error: DangerousError) => Confirmations.find(error.writeId)
 * ```
 */
export const find = (writeId: string): Effect.Effect<PendingWrite | undefined, Classified, IdempotencyStore> =>
  Effect.zipWith(readRecord(writeId), Clock.currentTimeMillis, toPendingWrite)

/**
 * The decisions that people have made about a write in doubt, oldest first. They are pruned with its record.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Confirmations } from "effect-triage"
 *
 * const lastDecidedBy = (writeId: string) => Effect.map(Confirmations.audit(writeId), (all) => all.at(-1)?.by)
 * ```
 */
export const audit = (writeId: string): Effect.Effect<ReadonlyArray<AuditEntry>, Classified, IdempotencyStore> =>
  Effect.map(readRecord(writeId), (record) => record?.audit ?? [])

/**
 * What happened to a write, oldest first; nothing, for an unknown id. Approval requests are in it only when `Approvals`
 * is provided. A record keeps 50 entries, the first and the latest, with a `gap` between them.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Confirmations } from "effect-triage"
 *
 * const tracesOf = (writeId: string) =>
 *   Effect.map(Confirmations.history(writeId), (entries) => entries.flatMap(({ traceId }) => traceId ?? []))
 * ```
 */
export const history = (writeId: string): Effect.Effect<ReadonlyArray<HistoryEntry>, Classified, IdempotencyStore> =>
  Effect.map(Effect.all([readRecord(writeId), readApprovals(writeId), Clock.currentTimeMillis]), (parts) =>
    historyOf(...parts)
  )

/**
 * Counts the writes in doubt, and sets the gauge `effect_triage_writes_in_doubt`. It reads every one of them.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Confirmations } from "effect-triage"
 *
 * const allClear = Effect.map(Confirmations.summary, ({ pending }) => pending === 0)
 * ```
 */
export const summary: Effect.Effect<Summary, Classified, IdempotencyStore> = /* @__PURE__ */ Effect.gen(function* () {
  const byTool = new Map<string, number>()
  let count = 0
  let oldestClaimedAt: number | undefined
  yield* scanUnsettled(yield* IdempotencyStore, undefined, (record, now) => {
    if (isLeased(record, now)) return true
    count++
    byTool.set(record.tool, (byTool.get(record.tool) ?? 0) + 1)
    oldestClaimedAt ??= record.claimedAt
    return true
  })
  recordInDoubt(byTool, yield* Effect.context())
  return { pending: count, byTool: Object.fromEntries(byTool), oldestClaimedAt }
})

/**
 * Settles the version of a write that the person saw, and leaves an audit entry. `Verdict.applied(json)`, of at most a
 * million characters, is decoded by the tool's `success` schema when the write is next asked for. After
 * `Verdict.notApplied` the next call sends it again, so be sure that it cannot still land.
 *
 * It fails with `not_found`, with `business_reject` while a call is sending the write, and with `key_conflict` if the
 * write has changed. After 100 decisions about one write, it takes only a last `applied`.
 *
 * ```ts
 * import { Confirmations, Verdict } from "effect-triage"
 *
 * const itHappened = (write: Confirmations.PendingWrite) =>
 *   Confirmations.resolve(write, Verdict.applied({ receipt: "R-1" }), { by: "on-call", note: "On the statement" })
 * ```
 */
export const resolve: (
  write: Pick<PendingWrite, "writeId" | "version">,
  verdict: Verdict.Applied<unknown> | Verdict.NotApplied,
  decision: Decision
) => Effect.Effect<void, Classified, IdempotencyStore> = resolveWrite

/**
 * Puts a settled write back in doubt, after a mistaken decision or a payment that bounced. Calls for it are red until a
 * person resolves it: no query or report does. A settled record has no parameters, so its `params` are mostly `null`.
 *
 * It fails with `not_found`, with `business_reject` unless the write is settled, and with `key_conflict` if `version`
 * is given and the write has changed.
 *
 * ```ts
 * import { Confirmations } from "effect-triage"
 *
 * const bounced = (writeId: string) => Confirmations.reopen({ writeId }, { by: "finance", note: "It bounced" })
 * ```
 */
export const reopen: (
  write: { readonly writeId: string; readonly version?: string | undefined },
  why: { readonly by: string; readonly note: string }
) => Effect.Effect<void, Classified, IdempotencyStore> = reopenWrite

/**
 * Settles a write on the other side's word, as from a webhook whose signature you have checked. The same verdict again
 * does nothing, and a contrary one reopens the write for a person.
 *
 * A report that comes while the write is being sent waits for that to end, and fails with `timeout` after 2 minutes. It
 * fails with `not_found`, or with `key_conflict` if the write never had `idempotencyKey`. A success under an earlier key
 * sends the write to a person, and a failure under an earlier key fails with `key_conflict`.
 *
 * Give `handle` if the write was a job. Two jobs can share one key, and a failure that may be about the other job is
 * left for a person.
 *
 * ```ts
 * import { Confirmations, Verdict } from "effect-triage"
 *
 * const onPayoutEvent = (event: { writeId: string; idempotencyKey: string; paid: boolean; receipt: string }) =>
 *   Confirmations.report(event, event.paid ? Verdict.applied({ receipt: event.receipt }) : Verdict.notApplied, {
 *     by: "the bank's webhook"
 *   })
 * ```
 */
export const report: (
  write: { readonly writeId: string; readonly idempotencyKey: string; readonly handle?: string | undefined },
  verdict: Verdict.Applied<unknown> | Verdict.NotApplied,
  source: { readonly by: string }
) => Effect.Effect<ReportOutcome, Classified, IdempotencyStore> = reportVerdict
