/** The store's operations, put together. */
import * as Effect from "effect/Effect"
import type { WriteRecord } from "../../writes/record.ts"
import { mayChangeTotals } from "../../writes/spending/ledger.ts"
import type { Service } from "../../writes/store/service.ts"
import { makeStoreChange } from "./changes.ts"
import type { Database } from "./database.ts"
import { columnsOf } from "./format.ts"
import type { SqlFreezes } from "./freezes.ts"
import { makeFreezes } from "./freezes.ts"
import { makeListLatest } from "./latest.ts"
import { makeLists } from "./lists.ts"
import { makeReader } from "./reads.ts"
import { isOversizedClaim, parametersTooLarge, withinLimit } from "./sizes.ts"
import { makeSqlLedger } from "./spending/ledger.ts"
import { versionsIn } from "./statements.ts"
import type { Transact } from "./transaction.ts"
import { makeTransact } from "./transaction.ts"

/** What `SqlStore.write` needs of a store. */
export interface OwnDatabase {
  readonly sql: Database["sql"]
  readonly transact: Transact
  readonly freezesInTransaction: SqlFreezes["inTransaction"]
}

// The database is a member of the store, and not in a WeakMap, so that a copy such as `{ ...store, read }` still has
// it.
const OwnDatabaseKey = Symbol.for("effect-triage/SqlStore")

export const ownDatabaseOf = (store: Service): OwnDatabase | undefined => Reflect.get(store, OwnDatabaseKey)

export const makeSqlStore = (database: Database): Service => {
  const { run } = database
  const reader = makeReader(database)
  const storeChange = makeStoreChange(database)
  const ledger = makeSqlLedger(database)
  const lists = makeLists(database, reader)

  const put = (expected: string | undefined, record: WriteRecord) => {
    if (!isOversizedClaim(record)) return run(storeChange({ expected, row: columnsOf(withinLimit(record)) }))
    // The first 0.1.0 had no size limit, so this write may have been made already. If the claim would lose to an
    // existing record anyway, it loses in the usual way, and the caller gets that record's answer.
    return Effect.flatMap(run(reader.read(record.writeId)), (found) =>
      found?.version === expected ? Effect.fail(parametersTooLarge()) : Effect.succeed(false)
    )
  }

  const { freezes, inTransaction: freezesInTransaction } = makeFreezes(database)
  const own: OwnDatabase = { sql: database.sql, transact: makeTransact(database, ledger), freezesInTransaction }
  const store: Service = {
    read: (writeId) => run(reader.read(writeId)),
    insert: (record) => put(undefined, record),
    compareAndSet: (expected, record) =>
      mayChangeTotals(expected, record) ? ledger.compareAndSet(expected, record) : put(expected, record),
    ...versionsIn(database, database.named()),
    ...lists,
    listLatest: makeListLatest(database, reader),
    prune: (settledBefore) => Effect.tap(lists.prune(settledBefore), ledger.prune),
    spending: ledger.spending,
    freezes
  }
  return Object.assign(store, { [OwnDatabaseKey]: own })
}
