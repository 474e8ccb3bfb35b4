/** Write records in SQLite or PostgreSQL, so that they outlive the process and a fleet can share them. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Classified } from "../../errors/ToolError.ts"
import * as Check from "../../internal/options.ts"
import type { Options as ApprovalLimits } from "../../writes/approvals/service.ts"
import { Approvals } from "../../writes/approvals/Approvals.ts"
import { limitsOf, makeService } from "../../writes/approvals/service.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { approvalsLayout, makeApprovalStore } from "./approvals.ts"
import { connect, DEFAULT_TABLE, isTableName, TABLE_NAME_RULE } from "./database.ts"
import { writesLayout } from "./writesLayout.ts"
import { makeSqlStore } from "./operations.ts"
import { setUp } from "./setup.ts"

export { write } from "./write.ts"
export type { WriteContext, WriteOptions } from "./write.ts"

/** Where the records go. */
export interface Options {
  /**
   * Up to 48 lower-case letters, digits and underscores; `effect_triage_writes` by default. Another name is another
   * store, which knows nothing of earlier writes.
   */
  readonly table?: string | undefined
}

/**
 * An `IdempotencyStore` on the `SqlClient` that you provide. It creates and migrates its table as it starts, and keeps
 * settled records until they are pruned. On SQLite it sets WAL and `synchronous = FULL`, and does not start without
 * WAL. On PostgreSQL the table goes in the first schema of the `search_path`, and any default isolation level works.
 *
 * It refuses to work inside a transaction of that client, where a rollback would erase a claim. If your tools are called
 * in transactions, give the store a client of its own and, on SQLite, a file of its own.
 *
 * ```ts
 * import { PgClient } from "@effect/sql-pg"
 * import { Config, Layer } from "effect"
 * import { SqlStore } from "effect-triage/sql"
 *
 * const Store = SqlStore.layer().pipe(Layer.provide(PgClient.layerConfig({ url: Config.Redacted("DATABASE_URL") })))
 * ```
 */
export const layer = ({ table = DEFAULT_TABLE }: Options = {}): Layer.Layer<
  IdempotencyStore,
  Classified,
  SqlClient
> => {
  if (!isTableName(table)) Check.reject("SqlStore.layer: table", TABLE_NAME_RULE, table)
  return Layer.effect(
    IdempotencyStore,
    connect(table).pipe(
      Effect.tap((database) => setUp(database, writesLayout)),
      Effect.map(makeSqlStore)
    )
  )
}

/** The store's `table`, after which the table of approvals is named, and the limits of approvals. */
export interface ApprovalOptions extends Options, ApprovalLimits {}

/**
 * `Approvals` on the `SqlClient` that you provide, so that requests outlive the process and any process can decide
 * them. It creates its table, `effect_triage_writes_approvals`, as it starts. If your role may not create tables, have
 * the owner run `effect-triage migrate` first.
 *
 * ```ts
 * import { SqliteClient } from "@effect/sql-sqlite-node"
 * import { Layer } from "effect"
 * import { SqlStore } from "effect-triage/sql"
 *
 * const Stores = Layer.merge(SqlStore.layer(), SqlStore.layerApprovals({ expiresAfter: "3 days" })).pipe(
 *   Layer.provide(SqliteClient.layer({ filename: "writes.db" }))
 * )
 * ```
 */
export const layerApprovals = (options: ApprovalOptions = {}): Layer.Layer<Approvals, Classified, SqlClient> => {
  const { table = DEFAULT_TABLE } = options
  if (!isTableName(table)) Check.reject("SqlStore.layerApprovals: table", TABLE_NAME_RULE, table)
  const limits = limitsOf("SqlStore.layerApprovals", options)
  return Layer.effect(
    Approvals,
    connect(table).pipe(
      Effect.tap((database) => setUp(database, approvalsLayout)),
      Effect.map((database) => makeService(makeApprovalStore(database), limits))
    )
  )
}
