import type * as Effect from "effect/Effect"
import type { Classified } from "../../errors/ToolError.ts"
import type { Freezes } from "../freezes/freeze.ts"
import type { WriteRecord } from "../record.ts"
import type { Spending } from "../spending/ledger.ts"
import type { Cursor, Selection } from "./selection.ts"

export type { Cursor, Selection } from "./selection.ts"

/**
 * What a store provides. Each change is atomic, and durable before it returns. An operation fails with a
 * `store_unavailable` error when it may work later, and with an `internal_error` when it will not. A change that failed
 * may still have been stored; callers allow for that.
 */
export interface Service {
  /** The latest version of a record. Never serve it from a replica or a cache. */
  readonly read: (writeId: string) => Effect.Effect<WriteRecord | undefined, Classified>
  /** Stores a record unless one with its `writeId` exists, and says whether it did. */
  readonly insert: (record: WriteRecord) => Effect.Effect<boolean, Classified>
  /** Replaces the record with this `writeId` if it is at `expectedVersion`, and says whether it did. */
  readonly compareAndSet: (expectedVersion: string, record: WriteRecord) => Effect.Effect<boolean, Classified>
  /** Up to `limit` `InFlight` and `Unknown` records, ordered by `claimedAt` and then `writeId`. */
  readonly list: (page: {
    readonly limit: number
    readonly after?: Cursor | undefined
  }) => Effect.Effect<ReadonlyArray<WriteRecord>, Classified>
  /**
   * Deletes the `Applied` and `NotApplied` records whose `updatedAt` is before this time (epoch milliseconds), and
   * counts them. A pruned write can be made again.
   */
  readonly prune: (settledBefore: number) => Effect.Effect<number, Classified>
  /** Optional. The totals of spending limits. Without it, a tool that has `spendingLimits` sends nothing. */
  readonly spending?: Spending | undefined
  /** Optional. Without it, `Writes.freeze` fails. */
  readonly freezes?: Freezes | undefined
  /** Optional. The `version` of each of up to 1,000 records that exist. Without it, parked workflows read one by one. */
  readonly readVersions?:
    | ((writeIds: ReadonlyArray<string>) => Effect.Effect<ReadonlyMap<string, string>, Classified>)
    | undefined
  /** Optional. As `list`, but it may stop early to bound its memory. It gives at least one record if any is left. */
  readonly listBounded?:
    | ((page: {
        readonly limit: number
        readonly after?: Cursor | undefined
      }) => Effect.Effect<{ readonly records: ReadonlyArray<WriteRecord>; readonly hasMore: boolean }, Classified>)
    | undefined
  /**
   * Optional. Up to `limit` settled records whose `unannounced` is not empty, ordered by `updatedAt` and then `writeId`.
   * Without it, `onSettled` hears only of writes that its own process saw in doubt.
   */
  readonly listUnannounced?:
    | ((page: {
        readonly limit: number
        readonly after?: Pick<WriteRecord, "updatedAt" | "writeId"> | undefined
      }) => Effect.Effect<ReadonlyArray<WriteRecord>, Classified>)
    | undefined
  /**
   * Optional. Up to `limit` `NotApplied` records whose state has a `confirmAt`, ordered by `updatedAt` and then
   * `writeId`. A store that has this member must not prune such a record before its `confirmAt`. Without it, the
   * reconciler does not look again at a refusal that may hide a send.
   */
  readonly listUnconfirmed?:
    | ((page: {
        readonly limit: number
        readonly after?: Pick<WriteRecord, "updatedAt" | "writeId"> | undefined
      }) => Effect.Effect<ReadonlyArray<WriteRecord>, Classified>)
    | undefined
  /**
   * Optional, for `Writes.list`. Up to `limit` records in any state, in descending order of `claimedAt` and then
   * `writeId`, that come after `after` in that order. It must give every record that meets `where`. It may give others
   * too, so it may ignore any part of `where`. It may stop early, even with no record: `next` is the place that it
   * reached, and is `undefined` only when no record is left.
   */
  readonly listLatest?:
    | ((page: {
        readonly where: Selection
        readonly limit: number
        readonly after?: Cursor | undefined
      }) => Effect.Effect<
        { readonly records: ReadonlyArray<WriteRecord>; readonly next: Cursor | undefined },
        Classified
      >)
    | undefined
  /**
   * Optional. A time such that every write claimed since still has its record, if the store can show one. It lets an
   * agent that resumes tell a write that was never sent from one that has been forgotten.
   */
  readonly remembersSince?: (() => Effect.Effect<number | undefined, Classified>) | undefined
}
