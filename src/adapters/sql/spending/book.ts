/** Updates the totals of spending limits for the records that a transaction has stored. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { WriteRecord } from "../../../writes/record.ts"
import type { Charge, ChargedClaim, ClaimResult } from "../../../writes/spending/ledger.ts"
import { admit, chargesCount, isCharged, keepUntil, windowStart } from "../../../writes/spending/ledger.ts"
import type { Database } from "../database.ts"
import { toAsciiJson } from "../format.ts"
import { CHARGES, isAmong, totalKey } from "./tables.ts"
import type { LockedTotal, NewCharge } from "./totals.ts"
import { adjustTotals, lockTotals, readUsed, saveTotals } from "./totals.ts"

/** A record that this transaction has stored: a claim with its charges, or a later change, which has none. */
export interface Booking extends Omit<ChargedClaim, "previous"> {
  readonly previous?: ChargedClaim["previous"]
}

/** The claims whose charges must count, and those whose charges must not. */
const recountsOf = (bookings: ReadonlyArray<Booking>): ReadonlyArray<readonly [claim: string, counts: number]> =>
  bookings.flatMap(({ previous, record, charges }) => {
    if (charges.length === 0) return [[record.claim, chargesCount(record) ? 1 : 0] as const]
    return previous && isCharged(previous.claim) ? [[previous.claim, 0] as const] : []
  })

const describe = ({ name, scope, by, max }: Charge): string => toAsciiJson({ name, scope, by, max })

/**
 * Brings the totals into step with records that this transaction has stored, and gives a result for each. If any is
 * `Over`, the caller must roll the transaction back.
 */
export const book = Effect.fnUntraced(function* (
  database: Database,
  bookings: ReadonlyArray<Booking>
): Effect.fn.Return<ReadonlyArray<ClaimResult>, SqlError> {
  const { sql, named } = database
  const keyed = bookings.map(({ record, charges }) => ({ record, charges, keys: charges.map(totalKey) }))
  // All claims in one transaction use the earliest start of their windows. That may count too much, but never too
  // little.
  const starts = new Map<string, number>()
  for (const { record, charges, keys } of keyed) {
    for (const [n, key] of keys.entries()) {
      starts.set(key, Math.min(starts.get(key) ?? Infinity, windowStart(record.claimedAt, charges[n]!.window)))
    }
  }

  const recounts = recountsOf(bookings)
  const outOfStep = () => {
    const claims = recounts.map(([claim]) => claim)
    const wrongPairs = recounts.map(([claim, counts]) => `${claim} ${1 - counts}`)
    return sql`${isAmong(database, "claim", claims)} AND ${isAmong(database, "claim || ' ' || counts", wrongPairs)}`
  }
  const recounted =
    recounts.length === 0
      ? []
      : yield* sql`SELECT total_key FROM ${named(CHARGES)} WHERE ${outOfStep()}`.valuesUnprepared
  if (recounted.length === 0 && starts.size === 0) return bookings.map(() => admit([], []))

  const totals = yield* lockTotals(database, [...starts.keys(), ...recounted.map(([key]) => String(key))])
  if (recounted.length > 0) {
    const recount = sql`UPDATE ${named(CHARGES)} SET counts = 1 - counts WHERE ${outOfStep()}
      RETURNING total_key, claimed_at, (2 * counts - 1) * amount`
    adjustTotals(totals, yield* recount.valuesUnprepared)
    yield* saveTotals(database, totals)
  }
  if (starts.size === 0) return bookings.map(() => admit([], []))

  const figures = yield* readUsed(database, starts, { areLocked: true })
  for (const { key, start, used } of figures) Object.assign(totals.get(key)!, { used, since: start })
  const newCharges: Array<NewCharge> = []
  const latest = new Map<LockedTotal, Charge>()
  const add = ({ claim, claimedAt }: WriteRecord, charge: Charge, key: string): void => {
    const total = totals.get(key)!
    total.used += BigInt(charge.amount)
    total.longestWindow = Math.max(total.longestWindow, charge.window)
    latest.set(total, charge)
    newCharges.push([claim, key, claimedAt, charge.amount, keepUntil(claimedAt, total.longestWindow)])
  }
  const results = keyed.map(({ record, charges, keys }) => {
    const used = keys.map((key) => Number(totals.get(key)!.used))
    const result = admit(charges, used)
    if (result._tag === "Claimed") charges.forEach((charge, n) => add(record, charge, keys[n]!))
    return result
  })
  if (results.some(({ _tag }) => _tag === "Over")) return results
  for (const [total, charge] of latest)
    Object.assign(total, { latestWindow: charge.window, description: describe(charge) })
  yield* saveTotals(database, totals, newCharges)
  return results
})
