/** Wraps the user's `SqlClient`. Every operation of the store goes through the `run` that is defined here. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type { Fragment } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import { fromSqlError, unusable } from "./failures.ts"

export const DEFAULT_TABLE = "effect_triage_writes"

// The limit leaves room for suffixes within PostgreSQL's 63 bytes.
export const TABLE_NAME_RULE = "1 to 48 lower-case letters, digits and underscores, not starting with a digit"

export const isTableName = (name: string): boolean => typeof name === "string" && /^[a-z_][a-z0-9_]{0,47}$/.test(name)

/** Always read rows with `.values`, by position, because the user's client may be set to rename columns. */
export interface Database {
  readonly sql: SqlClient
  readonly dialect: "sqlite" | "pg"
  readonly table: string
  /**
   * The quoted name of the table, with a suffix for a related table or index. The client's name transforms do not
   * change it.
   */
  readonly named: (suffix?: string) => Fragment
  /**
   * Runs statements with tracing off, and classifies their failure. It refuses to run inside the caller's transaction.
   */
  readonly run: <A>(statements: Effect.Effect<A, SqlError | Classified>) => Effect.Effect<A, Classified>
}

const IN_TRANSACTION =
  "The write store was used inside a transaction of its own SqlClient, where a rollback would erase its records. " +
  "Give the store its own client (on SQLite, its own file too). Nothing was sent."

export const connect = (table: string): Effect.Effect<Database, Classified, SqlClient> =>
  SqlClient.use((sql) => {
    const is =
      <const Name>(name: Name) =>
      () =>
        name
    const dialect = sql.onDialect({
      sqlite: is("sqlite"),
      pg: is("pg"),
      mysql: is("mysql"),
      mssql: is("mssql"),
      clickhouse: is("clickhouse")
    })
    if (dialect !== "sqlite" && dialect !== "pg") {
      return Effect.fail(unusable(`SqlStore works on SQLite and PostgreSQL, but this SqlClient speaks ${dialect}.`))
    }
    const run: Database["run"] = (statements) =>
      Effect.withFiber((fiber) =>
        Context.getOrUndefined(fiber.context, sql.transactionService) !== undefined
          ? Effect.fail(unusable(IN_TRANSACTION))
          : statements.pipe(
              Effect.mapError((error) => (error._tag === "SqlError" ? fromSqlError(error) : error)),
              Effect.withTracerEnabled(false)
            )
      )
    const named = (suffix = "") => sql.literal(`"${table}${suffix}"`)
    return Effect.succeed({ sql, dialect, table, named, run })
  })
