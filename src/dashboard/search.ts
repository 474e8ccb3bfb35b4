/** Finds the writes and the requests for approval that hold some text, a page at a time. */
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import type { Found, ListedWrite } from "../operations/activity.ts"
import { canListWrites, findWrites, toListedWrite } from "../operations/activity.ts"
import { readRecord } from "../operations/stored.ts"
import type { FoundRequests } from "../operations/views/requestSearch.ts"
import { findRequests } from "../operations/views/requestSearch.ts"
import type { WriteView } from "../operations/views/write.ts"
import { viewWrite } from "../operations/views/write.ts"
import { writeOf } from "../writes/approvals/request.ts"
import { writeIdOf } from "../writes/keys.ts"
import { scanUnsettled } from "../writes/store/access.ts"
import { isSelected } from "../writes/store/selection.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Place } from "./links.ts"
import { placeOfCursor } from "./links.ts"
import type { Visit } from "./visit.ts"

export interface Search {
  readonly text: string
  /** The person's own tenants at most. */
  readonly scopes: ReadonlyArray<string> | undefined
  readonly tool: string | undefined
  readonly limit: number
}

export interface Matches<A> {
  readonly found: ReadonlyArray<A>
  readonly next: Place | undefined
  /** Why there may be others that match, and that this page should have had. */
  readonly gap?: "out-of-time" | "cannot-list" | { readonly refused: string } | undefined
}

/** People write "#4471" for the order whose key is "order-4471". */
export const searchTextOf = (typed: string): string => typed.trim().replace(/^#\s*(?=\S)/, "")

/** How many pairs of a tool and a tenant are tried, in a store that cannot list its writes. */
const MOST_GUESSES = 100

/** Such a store can still give the writes that are in doubt, and any write whose tool, tenant and whole key are known. */
const withoutList = Effect.fnUntraced(function* ({ now, tools }: Visit, search: Search) {
  const { text, tool, scopes, limit } = search
  const found = new Map<string, ListedWrite>()
  const names = tool === undefined ? [...tools.keys()] : [tool]
  const pairs = (scopes ?? [""]).slice(0, MOST_GUESSES).flatMap((scope) => names.map((name) => [scope, name] as const))
  for (const [scope, name] of pairs.slice(0, MOST_GUESSES)) {
    for (let occurrence = 1; found.size < limit; occurrence++) {
      const record = yield* readRecord(writeIdOf(scope, name, text, occurrence))
      if (record === undefined) break
      found.set(record.writeId, toListedWrite(record, now))
    }
  }
  yield* scanUnsettled(yield* IdempotencyStore, undefined, (record) => {
    if (isSelected({ now, text, tool, scopes }, record)) found.set(record.writeId, toListedWrite(record, now))
    return found.size < limit
  })
  return [...found.values()].sort((a, b) => b.claimedAt - a.claimedAt)
})

export const matchingWrites = Effect.fnUntraced(function* (
  visit: Visit,
  search: Search
): Effect.fn.Return<Matches<ListedWrite>, Classified, IdempotencyStore> {
  if (!canListWrites(yield* IdempotencyStore)) {
    return { found: yield* withoutList(visit, search), next: undefined, gap: "cannot-list" }
  }
  const place = placeOfCursor(visit.query.get("writes"))
  const after = place && { claimedAt: place.at, writeId: place.writeId }
  const { writes, next, complete }: Found = yield* findWrites({ ...search, after })
  const gap = complete ? undefined : "out-of-time"
  return { found: writes, next: next && { at: next.claimedAt, writeId: next.writeId }, gap }
})

/** A request with which a call has gone on is left out, since its write says what came of it. */
export const matchingRequests = Effect.fnUntraced(
  function* (
    { now, query }: Visit,
    search: Search
  ): Effect.fn.Return<Matches<WriteView>, Classified, IdempotencyStore> {
    const place = placeOfCursor(query.get("requests"))
    const after = place && { requestedAt: place.at, writeId: place.writeId }
    const { records, next, complete }: FoundRequests = yield* findRequests({ ...search, after })
    const views = yield* Effect.forEach(
      records,
      (request) => Effect.map(readRecord(writeOf(request).writeId), (record) => viewWrite(record, request, now)),
      { concurrency: 4 }
    )
    return {
      found: views.flatMap((view) =>
        view && (view.approval?.state !== "used" || view.status === "not-sent") ? [view] : []
      ),
      next: next && { at: next.requestedAt, writeId: next.writeId },
      gap: complete ? undefined : "out-of-time"
    }
  },
  // A role with no rights on the table of approvals can still search the writes.
  Effect.catchTag("PermanentError", ({ message }) =>
    Effect.succeed<Matches<WriteView>>({ found: [], next: undefined, gap: { refused: message } })
  )
)
