/** A write with no record was either never sent or has been forgotten. This tells which, or lists it for a person. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Classified } from "../../../errors/colours.ts"
import { canonical, digest } from "../../../internal/canonical.ts"
import { isTaken } from "../../../writes/approvals/request.ts"
import { Approvals, deskOf } from "../../../writes/approvals/service.ts"
import { paramsHashOf, writeIdOf } from "../../../writes/keys.ts"
import { CurrentLabels } from "../../../writes/labels.ts"
import { isIn } from "../../../writes/reading.ts"
import type { WriteRecord } from "../../../writes/record.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "../../../writes/store/access.ts"
import type { Service } from "../../../writes/store/IdempotencyStore.ts"
import { IdempotencyStore } from "../../../writes/store/IdempotencyStore.ts"
import type { Intent } from "../../../writes/transitions.ts"
import { listUnrecorded } from "../../../writes/transitions.ts"
import type { Mark, PlannedCall } from "../mark.ts"
import type { Call } from "../outcome.ts"

/** A claim or a request this long after a reply is no longer taken for that reply's own. */
const LONGEST_TURN = 3_600_000

/** A toolbox that has lost its last write no longer asks for a store, so there may be none. */
const withStore = <A>(use: (store: Service) => Effect.Effect<A, Classified>): Effect.Effect<A, Classified> =>
  Effect.flatMap(Effect.serviceOption(IdempotencyStore), (store) =>
    Option.isSome(store)
      ? withStoreTimeout(() => use(store.value))
      : Effect.fail(storeUnavailable("The run has no IdempotencyStore."))
  )

export const readRecord = (writeId: string): Effect.Effect<WriteRecord | undefined, Classified> =>
  withStore((store) => store.read(writeId))

/**
 * Whether the record is as the turn that began at `at` left it, apart from the settling of a doubt. Either it held the
 * turn's later writes back, or it is older than their records would be, and pruning would have taken it first.
 */
const isWitness = (record: WriteRecord | undefined, at: number): boolean => {
  if (record === undefined || record.reopenings || record.claimedAt > at + LONGEST_TURN) return false
  const events = (record.history ?? []).filter((entry) => entry.at >= at).map(({ event }) => event)
  const changedLater = events.includes("undone") || events.slice(0, -1).includes("refused")
  return events.filter((event) => event === "claimed").length === 1 && !changedLater
}

/** Whether the write has been waiting for its approval ever since the turn. */
const stoppedAtApproval = Effect.fnUntraced(function* (writeId: string, at: number) {
  const approvals = yield* Effect.serviceOption(Approvals)
  if (Option.isNone(approvals)) return false
  const request = (yield* withStoreTimeout(() => deskOf(approvals.value).store.read(writeId)))?.current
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
 * What to list for a call that today's tools cannot identify: its planned write, or else one that stands for the call.
 * The id is derived afresh, so that a history can never name a record of another scope.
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
  const listed = listUnrecorded(intent, WHY, yield* stamp, { labels: yield* CurrentLabels })
  const record =
    isExact || !isIn(listed, "Unknown")
      ? listed
      : {
          ...listed,
          // As for a reopened write: the first release must not settle it either.
          state: { ...listed.state, params: "null", hiddenParams: intent.params, onlyPersonSettles: true }
        }
  yield* withStore((store) => store.insert(record))
})
