/** What keeps a workflow from going on. The engine stores each hold, and park.ts waits until it is over. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { isTransient } from "../../errors/colours.ts"
import { currentScope } from "../../tools/call.ts"
import type { ApprovalRecord } from "../../writes/approvals/request.ts"
import { writeIdOfApproval } from "../../writes/approvals/request.ts"
import type { ApprovalStore } from "../../writes/approvals/service.ts"
import { Approvals, deskOf } from "../../writes/approvals/service.ts"
import { targetKey } from "../../writes/freezes/freeze.ts"
import { readFreezes } from "../../writes/freezes/watch.ts"
import { isIn, isUnsettled, shownVersionOf } from "../../writes/reading.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { withStoreTimeout } from "../../writes/store/access.ts"
import { readRecord, withStore } from "./records.ts"

/**
 * A hold is over as soon as any one of its parts is. Every replay passes the stored hold again, so a part that is over
 * must stay over. A new part must be optional.
 */
export const Hold = Schema.Struct({
  /** In epoch milliseconds. */
  until: Schema.optionalKey(Schema.Finite),
  /** A write in doubt. This part is over when the record is no longer at this version. */
  doubt: Schema.optionalKey(Schema.Struct({ writeId: Schema.String, version: Schema.String })),
  /** A request for approval. This part is over when the request is no longer open. */
  approvalId: Schema.optionalKey(Schema.String),
  /** The freezes that may have stopped a write. This part is over when any one of them has been lifted. */
  freezes: Schema.optionalKey(Schema.Array(Schema.String))
})

export type Hold = typeof Hold.Type

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000]

/** The store of approvals. There is none if a deploy has removed `Approvals`. */
export const approvalStore: Effect.Effect<ApprovalStore | undefined> = Effect.map(
  Effect.serviceOption(Approvals),
  (found) => (Option.isSome(found) ? deskOf(found.value).store : undefined)
)

export const readApproval = (approvalId: string): Effect.Effect<ApprovalRecord | undefined, Classified> =>
  Effect.flatMap(approvalStore, (store) =>
    store ? withStoreTimeout(() => store.read(writeIdOfApproval(approvalId))) : Effect.undefined
  )

export const isOpenRequest = (record: ApprovalRecord | undefined, approvalId: string): boolean =>
  record?.current.approvalId === approvalId && record.current.state === "open"

/** The hold for a failure that may pass. It lasts 1 second, doubling up to a minute. `waits` counts the holds before this one. */
export const holdBriefly = (waits: number, atLeast = 0): Effect.Effect<Hold> =>
  Effect.map(Clock.currentTimeMillis, (now) => ({
    until: now + Math.max(atLeast, Math.min(SECOND * 2 ** waits, MINUTE))
  }))

export const holdUntilChanged = (record: WriteRecord): Hold => ({
  doubt: { writeId: record.writeId, version: shownVersionOf(record) }
})

/**
 * Waits until the write's record changes. If the tool may have a `verify`, the hold also ends when it is time to ask that
 * again: after 5 seconds, doubling up to an hour.
 */
export const holdForDoubt = (writeId: string, waits: number, mayVerify: boolean): Effect.Effect<Hold> =>
  Effect.gen(function* () {
    const record = yield* readRecord(writeId)
    if (!isUnsettled(record)) return yield* holdBriefly(waits)
    const asksAgain = mayVerify && !(isIn(record, "Unknown") && record.state.onlyPersonSettles)
    const now = yield* Clock.currentTimeMillis
    // If the sender has died, the record does not change when its lease ends. That is the first moment to ask.
    const leaseEnd = isIn(record, "InFlight") && record.state.leaseUntil > now ? record.state.leaseUntil : undefined
    const timer = asksAgain && { until: leaseEnd ?? now + Math.min(5 * SECOND * 2 ** waits, HOUR) }
    return { ...holdUntilChanged(record), ...timer }
  }).pipe(Effect.catch(() => holdBriefly(waits)))

/** Waits for an open request to be decided or to expire. If it is not open, this gives nothing. */
export const holdWhileOpen = (approvalId: string): Effect.Effect<Hold | undefined> =>
  Effect.gen(function* () {
    const record = yield* Effect.orElseSucceed(readApproval(approvalId), () => undefined)
    if (record === undefined || !isOpenRequest(record, approvalId)) return undefined
    // Another runner's clock may not have reached the expiry yet, so there is always some wait.
    return { approvalId, until: Math.max(record.current.expiresAt, (yield* Clock.currentTimeMillis) + SECOND) }
  })

/** Names each freeze in force in this scope. A process shares one reading of them, so this seldom makes a query. */
export const freezesInForce: Effect.Effect<ReadonlyArray<string>, Classified> = Effect.gen(function* () {
  const inForce = yield* withStore(({ freezes }) => (freezes ? readFreezes(freezes, Infinity) : Effect.succeed([])))
  const scope = yield* currentScope
  const inScope = inForce.filter((freeze) => (freeze.scope ?? scope) === scope)
  return inScope.map((freeze) => `${targetKey(freeze)}@${freeze.frozenAt}`)
})

/**
 * Waits until a freeze is lifted. The hold also has a time limit, for two cases: a runner of an earlier release knows no
 * freezes, and a sequence's write may have been frozen in another scope.
 */
export const holdWhileFrozen = (waits: number): Effect.Effect<Hold> =>
  Effect.gen(function* () {
    const freezes = yield* Effect.orElseSucceed(freezesInForce, () => [])
    if (freezes.length === 0) return yield* holdBriefly(waits)
    return { freezes, ...(yield* holdBriefly(waits, Math.min(MINUTE * 2 ** waits, HOUR))) }
  })

/** The hold for a doubt, a request for approval or a yellow failure. Other failures have none. */
export const holdFor = (error: ToolError, waits: number, mayVerify: boolean): Effect.Effect<Hold> | undefined => {
  if (error._tag === "DangerousError") return holdForDoubt(error.writeId, waits, mayVerify)
  if (error.code === "frozen") return holdWhileFrozen(waits)
  if (isTransient(error)) return holdBriefly(waits, Math.min(Duration.toMillis(error.retryAfter ?? 0), DAY))
  const { code, approvalId } = error
  if (code !== "approval_required" || approvalId === undefined) return undefined
  // The hold names the request even if it has been decided already, so that the next attempt uses no other request.
  return Effect.flatMap(holdWhileOpen(approvalId), (hold) =>
    hold ? Effect.succeed(hold) : Effect.map(holdBriefly(waits), (brief) => ({ ...brief, approvalId }))
  )
}
