import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import { storeUnavailable } from "../store/access.ts"
import type { MemoryIndex } from "./memoryIndex.ts"
import { makeMemoryIndex } from "./memoryIndex.ts"
import { newsOf } from "./news.ts"
import type { ApprovalRecord, Request } from "./request.ts"
import { isGrant, isLive, lastExpiryOf } from "./request.ts"
import type { ApprovalStore, OpenPage } from "./service.ts"
import { placeOf } from "./service.ts"

const latestFirst = /* @__PURE__ */ Order.flip(
  /* @__PURE__ */ Order.Struct({ requestedAt: Order.Number, writeId: Order.String })
)

const listOf =
  (index: MemoryIndex, isWanted: (request: Request, now: number) => boolean) =>
  ({ now, limit, after, scope }: OpenPage) =>
    Effect.sync(() =>
      index.page(
        after && { at: after.requestedAt, writeId: after.writeId },
        limit,
        (record) => isWanted(record.current, now) && (scope ?? record.scope) === record.scope
      )
    )

/** At `capacity` records it forgets those that have expired, and refuses new ones while none has. */
export const makeMemoryApprovalStore = (capacity: number): ApprovalStore => {
  const records = new Map<string, ApprovalRecord>()
  const open = makeMemoryIndex(({ current }) => (current.state === "open" ? current.requestedAt : undefined))
  const openUntil = makeMemoryIndex(({ current }) => (current.state === "open" ? current.expiresAt : undefined))
  const granted = makeMemoryIndex(({ current }) => (isGrant(current) ? current.requestedAt : undefined))
  const unannounced = makeMemoryIndex((record) => (newsOf(record) ? record.current.requestedAt : undefined))
  const indexes = [open, openUntil, granted, unannounced]

  const put = (record: ApprovalRecord): true => {
    for (const index of indexes) index.replace(records.get(record.writeId), record)
    records.set(record.writeId, record)
    return true
  }

  const prune = (expiredBefore: number): number => {
    const before = records.size
    for (const record of records.values()) if (lastExpiryOf(record) < expiredBefore) records.delete(record.writeId)
    if (records.size < before) for (const index of indexes) index.retain(({ writeId }) => records.has(writeId))
    return before - records.size
  }

  return {
    read: (writeId) => Effect.sync(() => records.get(writeId)),
    insert: (record) =>
      Effect.suspend(() => {
        if (records.has(record.writeId)) return Effect.succeed(false)
        if (records.size < capacity || prune(record.updatedAt) > 0) return Effect.succeed(put(record))
        return Effect.fail(storeUnavailable(`The memory store of approvals is full (${capacity} writes).`))
      }),
    compareAndSet: (version, record) =>
      Effect.sync(() => records.get(record.writeId)?.version === version && put(record)),
    listOpen: listOf(open, isLive),
    listGranted: listOf(granted, isLive),
    listExpired: listOf(open, (request, now) => !isLive(request, now)),
    listUnannounced: listOf(unannounced, () => true),
    search: ({ limit, after, scope }) =>
      Effect.sync(() =>
        [...records.values()]
          .filter((record) => record.current.state !== "spent" && (scope ?? record.scope) === record.scope)
          .filter((record) => after === undefined || latestFirst(placeOf(record), after) > 0)
          .sort(Order.mapInput(latestFirst, placeOf))
          .slice(0, limit)
      ),
    hasOpen: (count, now) => Effect.sync(() => openUntil.countAfter({ at: now }) >= count),
    prune: (expiredBefore) => Effect.sync(() => prune(expiredBefore))
  }
}
