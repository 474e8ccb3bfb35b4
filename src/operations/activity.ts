/** The store's writes, latest claim first. `Writes.list`, the `writes` command and the dashboard all read them here. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import type { Labels } from "../writes/labels.ts"
import { standingOf } from "../writes/reading.ts"
import type { WriteRecord } from "../writes/record.ts"
import { withScanTimeout } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Cursor, Selection } from "../writes/store/selection.ts"
import { claimOrder, isSelected } from "../writes/store/selection.ts"
import type { Service } from "../writes/store/service.ts"
import { readRecord } from "./stored.ts"

/** A write in any state. Times are in epoch milliseconds. */
export interface ListedWrite {
  readonly writeId: string
  /** `""` for a write that was made with no scope. */
  readonly scope: string
  /** The name that the tool is stored as. */
  readonly tool: string
  readonly key: string
  /** Which deliberate repeat this is, from 1. */
  readonly occurrence: number
  /**
   * `"sending"`, `"in-doubt"`, `"applied"`, `"not-applied"`, or `"unconfirmed"` for an idempotent write that may have
   * landed. A later release may add others.
   */
  readonly status: string
  /** The tool's `summary` of the latest claim, if it gave one. */
  readonly summary?: string
  /** From `Tool.withLabels`, for the latest claim. */
  readonly labels: Labels
  /** The key of the latest claim. */
  readonly idempotencyKey: string
  /** Who approved the latest claim, if it needed approval. */
  readonly approvedBy?: string
  /** When the write was last claimed, just before it was sent. */
  readonly claimedAt: number
  readonly updatedAt: number
  /** Its record cannot be read in full, so other fields may be empty. It is in doubt until a person settles it. */
  readonly damaged?: boolean
}

export const toListedWrite = (record: WriteRecord, now: number): ListedWrite => {
  const { writeId, scope, tool, key, occurrence = 1, summary, labels, idempotencyKey, claimedAt, updatedAt } = record
  const approvedBy = record.approvedBy ?? record.history?.findLast(({ event }) => event === "claimed")?.by
  return {
    writeId,
    scope,
    tool,
    key,
    occurrence,
    status: standingOf(record, now),
    ...(summary !== undefined && { summary }),
    labels: { ...labels },
    idempotencyKey,
    ...(approvedBy !== undefined && { approvedBy }),
    claimedAt,
    updatedAt,
    ...(record.damaged && { damaged: true })
  }
}

export interface Query extends Omit<Selection, "now"> {
  readonly writeId?: string | undefined
  readonly limit?: number | undefined
  readonly after?: Cursor | undefined
}

export interface Found {
  readonly writes: Array<ListedWrite>
  /** The `after` of the next page. There is none at the end of the list. */
  readonly next: Cursor | undefined
  /** False when a search for `text` ran out of time before the page was full. `next` goes on from where it stopped. */
  readonly complete: boolean
}

export const DEFAULT_LIMIT = 100

/** The most records that one request to the store asks for. */
const LARGEST_READ = 1000

/** A search for text gives what it has found after this long, so that a person has an answer within 3 seconds. */
export const SEARCH_TIME = 2500

export const canListWrites = (store: Service): boolean => store.listLatest !== undefined

const refusal = (message: string) => permanent({ code: "internal_error", message, applied: "no" })

const CANNOT_LIST = "This IdempotencyStore cannot list its writes, since it lacks the optional member listLatest."

const isAfter = (place: Cursor, after: Cursor | undefined): boolean =>
  after === undefined || claimOrder(place, after) < 0

/** The query must be valid. `Writes.list` checks one that comes from a user. */
export const findWrites = Effect.fnUntraced(function* (
  query: Query
): Effect.fn.Return<Found, Classified, IdempotencyStore> {
  const { writeId, limit = DEFAULT_LIMIT, after: start, ...conditions } = query
  const store = yield* IdempotencyStore
  const began = yield* Clock.currentTimeMillis
  const where = { ...conditions, now: began }
  const listed = (records: ReadonlyArray<WriteRecord | undefined>) =>
    records.flatMap((record) =>
      record && isSelected(where, record) && isAfter(record, start) ? [toListedWrite(record, began)] : []
    )
  if (writeId !== undefined) return { writes: listed([yield* readRecord(writeId)]), next: undefined, complete: true }
  const listLatest = store.listLatest?.bind(store)
  if (listLatest === undefined) return yield* refusal(CANNOT_LIST)

  const writes: Array<ListedWrite> = []
  // One write more than the limit shows that there is another page.
  for (let after = start, size = limit + 1; ; size *= 2) {
    size = Math.min(size, LARGEST_READ)
    const { records, next } = yield* withScanTimeout(() => listLatest({ where, limit: size, after }))
    writes.push(...listed(records))
    const last = writes.length > limit ? writes[limit - 1] : undefined
    if (last !== undefined) {
      return {
        writes: writes.slice(0, limit),
        next: { claimedAt: last.claimedAt, writeId: last.writeId },
        complete: true
      }
    }
    if (next === undefined) return { writes, next, complete: true }
    if (!isAfter(next, after)) return yield* refusal("The store's listLatest gave a next page that does not move on.")
    const isOutOfTime = where.text !== undefined && (yield* Clock.currentTimeMillis) - began >= SEARCH_TIME
    if (isOutOfTime) return { writes, next, complete: false }
    after = next
    // SQLite's driver is synchronous, and would otherwise hold the event loop to the end of the scan.
    yield* Effect.yieldNow
  }
})
