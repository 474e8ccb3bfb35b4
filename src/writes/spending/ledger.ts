/** What a store keeps about spending, and the rules that every store follows, as pure functions. */
import type * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { mayHaveLanded } from "../reading.ts"
import type { WriteRecord } from "../record.ts"

/** One total of a spending limit. */
export interface Total {
  /** The limit's name. */
  readonly name: string
  /** There is none for a limit with `acrossScopes`. */
  readonly scope: string | undefined
  /** What the limit's `by` gave, cut at 200 characters. */
  readonly by: string | undefined
  /** The sum of the writes that count now. It is above `max` if a person allowed that, or a write landed late. */
  readonly used: number
  /** As the latest claim gave it. */
  readonly max: number
  /** In milliseconds. */
  readonly window: number
}

/** What one claim adds to one total. */
export interface Charge extends Omit<Total, "used"> {
  /** Derived from the limit's name, the scope and `by`. Lower-case hexadecimal. */
  readonly totalId: string
  readonly amount: number
  /** A person has allowed this write to go over the limit. */
  readonly mayExceed: boolean
}

/** A claim of a write that has spending limits. */
export interface ChargedClaim {
  /** The record that the claim replaces, if there is one. Its charges stop counting. */
  readonly previous: Pick<WriteRecord, "version" | "claim"> | undefined
  readonly record: WriteRecord
  /** Each is for a different total. They count from the record's `claimedAt`. */
  readonly charges: ReadonlyArray<Charge>
}

/**
 * `used` has a figure for each charge: its total, without this claim. With `Lost`, the write's record was not as the
 * claim expected. Only `Claimed` changes anything.
 */
export type ClaimResult =
  | { readonly _tag: "Claimed" | "Over"; readonly used: ReadonlyArray<number> }
  | { readonly _tag: "Lost" }

/**
 * The totals of spending limits. A store that has them must also keep them in step with its records: in the same commit
 * as each `compareAndSet`, it makes the charges of the record's `claim` count or not, as `chargesCount` says. A charge
 * outlives its record, and is kept for at least an hour past its window, for processes whose clocks are behind.
 */
export interface Spending {
  /** Stores a record and all of its charges in one commit, unless that would take a total above its `max`. */
  readonly claim: (claim: ChargedClaim) => Effect.Effect<ClaimResult, Classified>
  /** For each total, the sum of the charges that count and were claimed after `now - window`, even after `now`. */
  readonly used: (
    totals: ReadonlyArray<Pick<Charge, "totalId" | "scope" | "window">>,
    now: number
  ) => Effect.Effect<ReadonlyArray<number>, Classified>
  /** The totals whose `used` is above zero, in any order. With a `scope`, only the totals of that scope. */
  readonly list: (filter: {
    readonly now: number
    readonly scope?: string | undefined
  }) => Effect.Effect<ReadonlyArray<Total>, Classified>
}

/**
 * Ends the name of a claim that has charges. A field of its own would not do: earlier releases erase the fields that
 * they do not know, and they keep a claim's name.
 */
const CHARGED = "-charged"

export const chargedVersion = (version: string): string => version + CHARGED

export const isCharged = (claim: string): boolean => claim.endsWith(CHARGED)

/**
 * For a store that has `spending`: whether the charges of this record's claim count. It gives nothing for a claim that
 * has no charges, so that such a write costs no more work.
 *
 * ```ts
 * import { IdempotencyStore } from "effect-triage"
 *
 * const freesItsRoom = (record: IdempotencyStore.WriteRecord) => IdempotencyStore.chargesCount(record) === false
 * ```
 */
export const chargesCount = (record: WriteRecord): boolean | undefined =>
  isCharged(record.claim) ? mayHaveLanded(record) : undefined

/** A claim's charges count from the start, so the usual ending of a write leaves its totals alone. */
export const mayChangeTotals = (expectedVersion: string, record: WriteRecord): boolean => {
  const counts = chargesCount(record)
  return counts !== undefined && !(counts && expectedVersion === record.claim)
}

/** A total is the sum of the charges that were claimed after this time. */
export const windowStart = (now: number, window: number): number => Math.floor(now) - window

/** The most by which clocks may differ. A process whose clock is behind still counts what others have seen expire. */
const KEPT_PAST_WINDOW = 3_600_000

/** `longestWindow` is the longest that any claim has given for the total. */
export const keepUntil = (claimedAt: number, longestWindow: number): number =>
  claimedAt + longestWindow + KEPT_PAST_WINDOW

/** A write that adds nothing takes no total over its limit. */
export const exceeds = ({ amount, max }: Pick<Charge, "amount" | "max">, used: number): boolean =>
  amount > 0 && amount > max - used

export const admit = (charges: ReadonlyArray<Charge>, used: ReadonlyArray<number>): ClaimResult => {
  const isOver = charges.some((charge, n) => !charge.mayExceed && exceeds(charge, used[n] ?? Infinity))
  return { _tag: isOver ? "Over" : "Claimed", used }
}
