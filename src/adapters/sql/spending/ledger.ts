/** The SQL store's totals, put together. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Classified } from "../../../errors/colours.ts"
import { logProblem } from "../../../telemetry/logs.ts"
import type { WriteRecord } from "../../../writes/record.ts"
import type { ChargedClaim, Spending, Total } from "../../../writes/spending/ledger.ts"
import { windowStart } from "../../../writes/spending/ledger.ts"
import { withStoreTimeout } from "../../../writes/store/access.ts"
import type { Database } from "../database.ts"
import { columnsOf } from "../format.ts"
import { watchTables } from "../optionalTables.ts"
import { isOversizedClaim, parametersTooLarge, withinLimit } from "../sizes.ts"
import { awaitingLock } from "../sqliteLock.ts"
import { retryingLostRaces } from "../statements.ts"
import { makeCommit } from "./commit.ts"
import { scopePrefix, spendingTables, totalKey, TOTALS, usedAfter } from "./tables.ts"
import { tidy, TIDY_BATCH } from "./tidy.ts"
import { readUsed } from "./totals.ts"

export interface SqlLedger {
  readonly spending: Spending
  /** A compare-and-set that brings the record's charges into step in the same commit. */
  readonly compareAndSet: (expectedVersion: string, record: WriteRecord) => Effect.Effect<boolean, Classified>
  /** Call it before a claim with charges, outside its transaction. It fails if the tables cannot be used. */
  readonly prepare: (claim: ChargedClaim) => Effect.Effect<void, Classified>
  /** Deletes all the charges that are too old for any window. */
  readonly prune: Effect.Effect<void>
}

const PAGE = 1000

const decodeDescription = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({
      name: Schema.String,
      scope: Schema.optional(Schema.String),
      by: Schema.optional(Schema.String),
      max: Schema.Int
    })
  )
)

export const makeSqlLedger = (database: Database): SqlLedger => {
  const { sql, dialect, named, run } = database
  const tables = watchTables(database, spendingTables)
  const commit = makeCommit(database)

  // A role needs the right to delete only to prune, so a claim goes on if old charges cannot be deleted.
  let hasWarned = false
  const tidyOnce = (now: number): Effect.Effect<boolean> =>
    Effect.catch(
      withStoreTimeout(() => run(dialect === "pg" ? tidy(database, now) : awaitingLock(sql, tidy(database, now)))),
      (error) => {
        if (hasWarned || error._tag === "TransientError") return Effect.succeed(false)
        hasWarned = true
        const summary = `Expired charges of spending limits were not deleted. effect-triage prune deletes them. ${error.message}`
        return Effect.as(logProblem("Warn", summary, {}), false)
      }
    )

  // A process deletes one batch of old charges at its first charge, and another each time it has added half a batch. So
  // it deletes faster than it adds.
  let chargesUntilTidy = 0
  const prepare: SqlLedger["prepare"] = ({ record, charges }) =>
    Effect.flatMap(tables.require, () => {
      if ((chargesUntilTidy -= charges.length) > 0) return Effect.void
      chargesUntilTidy = TIDY_BATCH / 2
      return Effect.asVoid(tidyOnce(record.claimedAt))
    })

  const list: Spending["list"] = Effect.fnUntraced(function* ({ now, scope }) {
    const totals: Array<Total> = []
    if ((yield* tables.availability) === "missing") return totals
    yield* tables.require
    const prefix = scope === undefined ? "" : scopePrefix(scope)
    const used = usedAfter(database, sql`CAST(${String(Math.floor(now))} AS BIGINT) - total.latest_window`)
    for (let after = prefix; ;) {
      // Keys are hexadecimal, so every key that has this prefix sorts before the prefix followed by "g".
      const page = sql`SELECT total_key, description, latest_window, ${used} FROM ${named(TOTALS)} AS total
        WHERE total_key > ${after} AND total_key < ${`${prefix}g`} ORDER BY total_key LIMIT ${PAGE}`
      const rows = yield* run(retryingLostRaces(page.valuesUnprepared))
      for (const [key, description, window, sum] of rows) {
        after = String(key)
        const described = Option.getOrUndefined(decodeDescription(description))
        if (described === undefined || Number(sum) <= 0) continue
        const { name, by, max } = described
        totals.push({ name, scope: described.scope, by, used: Number(sum), max, window: Number(window) })
      }
      if (rows.length < PAGE) return totals
    }
  })

  return {
    spending: {
      claim: (claim) => {
        if (isOversizedClaim(claim.record)) return Effect.fail(parametersTooLarge())
        const change = { ...claim, expected: claim.previous?.version, row: columnsOf(claim.record) }
        return Effect.andThen(prepare(claim), run(commit(change)))
      },
      used: Effect.fnUntraced(function* (totals, now) {
        yield* tables.require
        const starts = totals.map((total) => [totalKey(total), windowStart(now, total.window)] as const)
        const found = yield* run(retryingLostRaces(readUsed(database, starts, { areLocked: false })))
        return starts.map(([key, start]) =>
          Number(found.find((row) => row.key === key && row.start === start)?.used ?? 0)
        )
      }),
      list
    },
    compareAndSet: (expected, record) => {
      const change = { expected, record, row: columnsOf(withinLimit(record)), charges: [] }
      return Effect.map(run(commit(change)), ({ _tag }) => _tag === "Claimed")
    },
    prepare,
    prune: Effect.gen(function* () {
      if ((yield* Effect.orElseSucceed(tables.availability, () => "missing")) !== "ready") return
      const now = yield* Clock.currentTimeMillis
      // SQLite's driver is synchronous, and would otherwise hold the event loop to the end.
      while (yield* tidyOnce(now)) yield* Effect.yieldNow
    })
  }
}
