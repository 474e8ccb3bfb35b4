/**
 * Turns a driver's errors into the store's errors. The cause is left out, since it can quote a row or a connection
 * string.
 */
import * as Predicate from "effect/Predicate"
import type { SqlError } from "effect/sql/SqlError"
import { isSqlError } from "effect/sql/SqlError"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { safeText } from "../../redaction/text.ts"
import { storeUnavailable } from "../../writes/store/access.ts"

/** A failure that will still be there if the call is tried again later. */
export const unusable = (message: string): PermanentError =>
  permanent({ code: "internal_error", message, applied: "no" })

const lastingReasons: ReadonlyArray<SqlError["reason"]["_tag"]> = [
  "AuthenticationError",
  "AuthorizationError",
  "SqlSyntaxError",
  "UniqueViolation",
  "ConstraintError"
]

/** SQLSTATE classes: not supported, bad data, no such database, no such schema, over a limit. */
const LASTING_STATE = /^(?:0A|22|3D|3F|54)\w{3}$/

/** SQLite's ERROR (such as no such table), READONLY, CORRUPT, TOOBIG, MISMATCH and NOTADB. */
const lastingSqliteCodes: ReadonlyArray<number> = [1, 8, 11, 18, 20, 26]

/** SQLSTATE classes whose messages may quote a value: bad data, a broken constraint, a trigger's own error. */
const QUOTING_STATE = /^(?:22|23|P0)\w{3}$/

const field = (cause: unknown, name: string): unknown => (Predicate.hasProperty(cause, name) ? cause[name] : undefined)

const sqliteCodeOf = (cause: unknown): number => {
  const errno = field(cause, "errno")
  // A socket's errno is negative.
  return typeof errno === "number" && errno > 0 ? errno & 0xff : 0
}

/** Whether the server did not know a prepared statement (SQLSTATE 26000), and so did not run it. */
export const lostItsStatement = (error: unknown): boolean =>
  isSqlError(error) && field(error.reason.cause, "code") === "26000"

const BEHIND_PGBOUNCER = "Behind PgBouncer in transaction mode, give PgClient prepare: false."

export const fromSqlError = (error: SqlError): Classified => {
  if (lostItsStatement(error)) return storeUnavailable(`The database lost a prepared statement. ${BEHIND_PGBOUNCER}`)
  const { reason, message } = error
  const code = String(field(reason.cause, "code"))
  const lastingInSqlite = lastingSqliteCodes.includes(sqliteCodeOf(reason.cause))
  const said = field(reason.cause, "message")
  const detail = QUOTING_STATE.test(code) ? `SQLSTATE ${code}` : typeof said === "string" && said ? said : message
  return lastingInSqlite || LASTING_STATE.test(code) || lastingReasons.includes(reason._tag)
    ? unusable(safeText(`The write store's database refused: ${detail}`))
    : storeUnavailable(safeText(`The write store's database is unavailable: ${detail}`))
}

const rowReasons: ReadonlyArray<SqlError["reason"]["_tag"]> = [
  "UniqueViolation",
  "ConstraintError",
  "DeadlockError",
  "SerializationError"
]

/** SQLSTATE classes: bad data, over a limit, a trigger's own error; and a damaged page or index. */
const ROW_STATE = /^(?:(?:22|54|P0)\w{3}|XX00[12])$/

/** SQLite's CORRUPT and TOOBIG. */
const sqliteRowCodes: ReadonlyArray<number> = [11, 18]

/**
 * Whether the database refused a statement for a reason that may concern only one of its rows. Such a statement has
 * changed nothing.
 */
export const isAboutOneRow = ({ reason }: SqlError): boolean =>
  rowReasons.includes(reason._tag) ||
  ROW_STATE.test(String(field(reason.cause, "code"))) ||
  sqliteRowCodes.includes(sqliteCodeOf(reason.cause))

/**
 * Whether PostgreSQL refused a statement because an earlier one of its transaction had failed (SQLSTATE 25P02), or
 * answered `COMMIT` by rolling back for that reason. The driver gives the second case no code.
 */
export const isAborted = (error: unknown): boolean =>
  isSqlError(error) &&
  (field(error.reason.cause, "code") === "25P02" ||
    (error.reason._tag === "UnknownError" && error.reason.operation === "commit"))

const WENT_ON = "the tool's run went on after a statement failed: wrap that statement in sql.withTransaction."

export const abortedTransaction = (preparesStatements: boolean): PermanentError =>
  unusable(
    preparesStatements
      ? `The transaction was aborted. ${BEHIND_PGBOUNCER} Otherwise ${WENT_ON}`
      : `The transaction was aborted, since ${WENT_ON}`
  )
