/** Deletes the charges that are too old for any window, and the totals that have no charges left. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { Database } from "../database.ts"
import { wholeBound } from "../statements.ts"
import { inTransaction } from "./commit.ts"
import { CHARGES, isAmong, TOTALS } from "./tables.ts"
import { adjustTotals, lockTotals, saveTotals } from "./totals.ts"

/** A batch is kept small, so that a claim never waits long for a total that the batch has locked. */
export const TIDY_BATCH = 500

/** Deletes one batch, and says whether there may be more. With nothing to delete, it costs one query. */
export const tidy = Effect.fnUntraced(function* (database: Database, now: number): Effect.fn.Return<boolean, SqlError> {
  const { sql, named } = database
  const oldest = yield* sql`SELECT claim, total_key FROM ${named(CHARGES)}
    WHERE keep_until < ${wholeBound(now)} ORDER BY keep_until LIMIT ${TIDY_BATCH}`.valuesUnprepared
  if (oldest.length === 0) return false
  const claims = oldest.map(([claim]) => String(claim))
  const keys = oldest.map(([, key]) => String(key))
  const pairs = claims.map((claim, n) => `${claim} ${keys[n]}`)
  const work = Effect.gen(function* () {
    const totals = yield* lockTotals(database, keys)
    const deleted = sql`DELETE FROM ${named(CHARGES)}
      WHERE ${isAmong(database, "claim", claims)} AND ${isAmong(database, "claim || ' ' || total_key", pairs)}
      RETURNING total_key, claimed_at, -counts * amount`
    adjustTotals(totals, yield* deleted.valuesUnprepared)
    yield* saveTotals(database, totals)
    yield* sql`DELETE FROM ${named(TOTALS)} AS total WHERE ${isAmong(database, "total_key", [...totals.keys()])}
      AND (SELECT MIN(claimed_at) FROM ${named(CHARGES)} AS charge WHERE charge.total_key = total.total_key) IS NULL`
      .valuesUnprepared
  })
  yield* inTransaction(database, work)
  return oldest.length === TIDY_BATCH
})
