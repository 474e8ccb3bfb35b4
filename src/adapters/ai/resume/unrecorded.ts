/** A write with no record was never sent, or its record was pruned. This finds out which, or lists it for a person. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Classified } from "../../../errors/colours.ts"
import { canonical, digest } from "../../../internal/canonical.ts"
import { isTaken } from "../../../writes/approvals/request.ts"
import type { ApprovalRecord } from "../../../writes/approvals/request.ts"
import { Approvals, deskOf } from "../../../writes/approvals/service.ts"
import { paramsHashOf, writeIdOf } from "../../../writes/keys.ts"
import { CurrentLabels } from "../../../writes/labels.ts"
import type { WriteRecord } from "../../../writes/record.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../../../writes/store/access.ts"
import type { Service } from "../../../writes/store/IdempotencyStore.ts"
import { IdempotencyStore } from "../../../writes/store/IdempotencyStore.ts"
import type { Intent } from "../../../writes/transitions.ts"
import { listUnrecorded } from "../../../writes/transitions.ts"
import type { Mark, PlannedCall } from "../mark.ts"
import type { Call } from "../outcome.ts"

/** A claim or a request that was made more than this long after a reply does not count as that reply's. */
const LONGEST_TURN = 3_600_000

/** If a deploy has removed a toolbox's last write, the program may no longer provide a store. */
const withStore = <A>(use: (store: Service) => Effect.Effect<A, Classified>): Effect.Effect<A, Classified> =>
  Effect.flatMap(Effect.serviceOption(IdempotencyStore), (store) =>
    Option.isSome(store)
      ? withStoreTimeout(() => use(store.value))
      : Effect.fail(storeUnavailable("The run has no IdempotencyStore."))
  )

export const readRecord = (writeId: string): Effect.Effect<WriteRecord | undefined, Classified> =>
  withStore((store) => store.read(writeId))

/**
 * Whether this record shows that the later writes of its reply, which have no records, were never sent. It does if it
 * is still as that reply left it, apart from a doubt that has been settled. Then either it held the later writes back,
 * or it is older than their records would be, so a prune that removed theirs would have removed it too.
 */
const isWitness = (record: WriteRecord | undefined, at: number): boolean => {
  if (record === undefined || record.reopenings || record.claimedAt > at + LONGEST_TURN) return false
  const events = (record.history ?? []).filter((entry) => entry.at >= at).map(({ event }) => event)
  const changedLater = events.includes("undone") || events.slice(0, -1).includes("refused")
  return events.filter((event) => event === "claimed").length === 1 && !changedLater
}

/** `id` is the one that a write's requests are stored under. There are none if the run has no `Approvals`. */
export const readRequests = (id: string): Effect.Effect<ApprovalRecord | undefined, Classified> =>
  Effect.flatMap(Effect.serviceOption(Approvals), (approvals) =>
    Option.isSome(approvals) ? withStoreTimeout(() => deskOf(approvals.value).store.read(id)) : Effect.undefined
  )

/** Whether the write has been waiting for its approval ever since the reply that was stored at `at`. */
const stoppedAtApproval = Effect.fnUntraced(function* (writeId: string, at: number) {
  const request = (yield* readRequests(writeId))?.current
  if (request === undefined || request.requestedAt < at || request.requestedAt > at + LONGEST_TURN) return false
  return request.state === "open" || (request.state === "granted" && !isTaken(request))
})

/** Whether the stores show that a write with no record was never sent. `earlier` are the turn's writes before it. */
export const isKnownUnsent = Effect.fnUntraced(function* (
  writeId: string,
  earlier: ReadonlyArray<string>,
  { at }: Mark
): Effect.fn.Return<boolean, Classified> {
  if (at === undefined) return false
  const since = yield* withStore((store) => store.remembersSince?.() ?? Effect.undefined)
  if (since !== undefined && since <= at) return true
  for (const id of earlier) {
    if (isWitness(yield* readRecord(id), at) || (yield* stoppedAtApproval(id, at))) return true
  }
  return yield* stoppedAtApproval(writeId, at)
})

/**
 * The write to look up or list for a call that today's tools cannot identify. It is the write that the history planned,
 * or else one that stands for the whole call. Its id is derived again, so a history cannot name another scope's record.
 */
export const standIn = (scope: string, call: Call, { at }: Mark, planned: PlannedCall | undefined): Intent => {
  const args = call.arguments ?? null
  const { tool, key, occurrence, paramsHash } = planned?.write ?? {
    tool: call.name,
    key: `agent call ${digest(canonical([call.id, at ?? null, args])).slice(0, 16)}`,
    occurrence: 1,
    paramsHash: paramsHashOf(args, args)
  }
  const writeId = writeIdOf(scope, tool, key, occurrence)
  return { writeId, scope, tool, key, occurrence, paramsHash, params: JSON.stringify(args) }
}

const WHY = "An agent's run may have sent this write, and the store had no record of it."

/** Puts the write in doubt, unless it has a record by now. `isExact` says that `verify` may be asked about it. */
export const listForPerson = Effect.fnUntraced(function* (
  intent: Intent,
  isExact: boolean
): Effect.fn.Return<void, Classified> {
  const record = listUnrecorded(intent, WHY, yield* stamp, {
    labels: yield* CurrentLabels,
    onlyPersonSettles: !isExact
  })
  yield* withStore((store) => store.insert(record))
})
