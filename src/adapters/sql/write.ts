/** `SqlStore.write`: checks its options, and puts the tool together. */
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { isSqlError } from "effect/sql/SqlError"
import { toError } from "../../errors/classify/toError.ts"
import type { DangerousError, PermanentError, TransientError } from "../../errors/ToolError.ts"
import * as Check from "../../internal/options.ts"
import type { OwnParts } from "../../tools/defineWrite.ts"
import { defineWrite } from "../../tools/defineWrite.ts"
import type {
  ApprovalRuling,
  CommonOptions,
  CommonSpec,
  GateOptions,
  WriteOptions as RemoteOptions
} from "../../tools/options.ts"
import type { Any, Tool } from "../../tools/types.ts"
import { effectful, guarded } from "../../tools/userCode.ts"
import type { WriteNeeds } from "../../tools/write.ts"
import type { RunContext } from "../../writes/definition.ts"
import type { WhenOver } from "../../writes/spending/limit.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { unusable } from "./failures.ts"
import { commitLocally } from "./localWrite.ts"
import { ownDatabaseOf } from "./operations.ts"

/** What the `run` of `SqlStore.write` gets beside the parameters. */
export interface WriteContext extends RunContext {
  /** The store's client. Its statements are in the write's transaction. */
  readonly sql: SqlClient
}

/** All that `run` may fail with. The compiler prints this name when it fails with anything else. */
type UseClassifyForEachErrorButSqlError = TransientError | PermanentError | SqlError

/** The options of `SqlStore.write`. `concurrency` is 8 by default, since each call holds a connection. */
export interface WriteOptions<
  Name extends string,
  P,
  A,
  R = never,
  Scoped extends boolean = false,
  R2 = never,
  Ruling extends ApprovalRuling = never,
  Max extends number = never,
  Over extends WhenOver = "refuse"
>
  extends
    Omit<CommonOptions<Name, P, A>, keyof CommonSpec<P, A>>,
    CommonSpec<P, A, Scoped>,
    GateOptions<P, R2, Ruling, Over>,
    Pick<RemoteOptions<Name, P, A, R, R>, "key" | "storedAs"> {
  /** Runs statements on `sql`. If it fails they are rolled back, and after a transient failure it runs again. */
  readonly run: (
    params: NoInfer<P>,
    context: WriteContext
  ) => Effect.Effect<NoInfer<A>, UseClassifyForEachErrorButSqlError, R>
  /** How many times one key may be written on purpose, up to 1,000. 1 by default. */
  readonly maxOccurrences?: Max | undefined
}

type Write<Name extends string, P, A, R> = Tool<
  "write",
  Name,
  P,
  A,
  TransientError | PermanentError | DangerousError,
  R | IdempotencyStore
>

type Options<P, A, R> = WriteOptions<string, P, A, R, boolean, R, ApprovalRuling, number, WhenOver>

/** Fewer than the ten connections of a default pool, so that other writes can still be claimed. */
const TRANSACTIONS_AT_ONCE = 8

const ownPartsOf = <P, A, R>(owner: string, options: Options<P, A, R>): OwnParts<P, A, R> => {
  const { name } = options
  const key = Check.callback(`${owner}key`, options.key)
  const code = effectful(`${owner}run`, options.run)
  return {
    keyOf: (params) => key(params),
    // The user's `run` needs a transaction, which only the commit below has.
    run: () => unusable(`${name} can be run only by calling the tool.`),
    isIdempotent: false,
    resend: "not-applied",
    verify: undefined,
    verifyFor: 0,
    settleAfter: undefined,
    committerFor: (writing) => {
      const { store, params } = writing
      const own = ownDatabaseOf(store)
      if (own === undefined) {
        return unusable(`${name} was not run. It writes to the store's own database, so it needs SqlStore.layer().`)
      }
      const run = (context: RunContext) =>
        guarded(name, params, () =>
          Effect.mapError(code(params, { ...context, sql: own.sql }), (error) =>
            isSqlError(error) ? toError(error, {}) : error
          )
        )
      const local = { writing, own, run }
      return {
        slotOwner: store,
        readsFirst: true,
        commit: (previous, permit) => commitLocally(local, previous, permit)
      }
    }
  }
}

/**
 * Defines a write to the store's own database. Its statements commit in one transaction with its record, so it happens
 * exactly once and needs no `verify`. Keep `run` to statements on `sql`: a rollback undoes nothing else, and on SQLite
 * other writes wait while it runs. With any store but `SqlStore.layer()`, a call fails and runs nothing.
 *
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { SqlStore } from "effect-triage/sql"
 *
 * const giveCredit = SqlStore.write({
 *   name: "give_credit",
 *   description: "Give store credit for a ticket",
 *   parameters: Schema.Struct({ ticketId: Schema.String, customerId: Schema.String, cents: Schema.Int }),
 *   success: Schema.Void,
 *   key: ({ ticketId }) => ticketId,
 *   run: ({ customerId, cents }, { sql }) =>
 *     Effect.asVoid(sql`UPDATE customers SET credit = credit + ${cents} WHERE id = ${customerId}`)
 * })
 * ```
 */
export function write<
  const Name extends string,
  P,
  A,
  R = never,
  Scoped extends boolean = false,
  R2 = never,
  Ruling extends ApprovalRuling = never,
  Max extends number = never,
  Over extends WhenOver = "refuse"
>(
  options: WriteOptions<Name, P, A, R, Scoped, R2, Ruling, Max, Over>
): [Max] extends [never]
  ? Write<Name, P, A, R | R2 | WriteNeeds<Scoped, Ruling, Over>>
  : Write<Name, P, A, R | R2 | WriteNeeds<Scoped, Ruling, Over>> & {
      /** The same write, made on purpose for the nth time. It is claimed only when occurrence n − 1 is applied. */
      readonly occurrence: (n: number) => Write<Name, P, A, R | R2 | WriteNeeds<Scoped, Ruling, Over>>
    }
export function write<P, A, R>(options: Options<P, A, R>): Any {
  const define = (owner: string) => ownPartsOf(owner, options)
  const ownOptions = ["key", "maxOccurrences"]
  return defineWrite(
    { maker: "SqlStore.write", isRemote: false, defaultConcurrency: TRANSACTIONS_AT_ONCE, ownOptions, define },
    options
  )
}
