/**
 * Tables that only newer features need. They are outside the numbered formats, so earlier releases go on running beside
 * them, and a role that may not create them still starts and writes.
 */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import type { Statement } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import type { Database } from "./database.ts"
import { unusable } from "./failures.ts"
import { underMigrationLock } from "./migrations.ts"
import { hasAny, rowsOf } from "./statements.ts"

/** The tables of one feature. They are created together, and a released table is never changed: add another. */
export interface OptionalTables {
  /** The feature's name in the plural, such as "Spending limits". Error messages begin with it. */
  readonly feature: string
  readonly tables: ReadonlyArray<{
    /** Follows the store's `table` in the name. It has at most 15 characters, so that the name fits PostgreSQL's limit. */
    readonly suffix: string
    /** Creates the table and its indexes. Use no sequence, since a role would need a further grant for it. */
    readonly create: (database: Database) => ReadonlyArray<Statement<unknown>>
  }>
}

/** `forbidden` means that the tables exist, and that this role may not select, insert and update in all of them. */
export type Availability = "ready" | "missing" | "forbidden"

/** The availability of each table, by its suffix, from one query. */
const lookUp = ({ sql, dialect, table }: Database, { tables }: OptionalTables) => {
  const names = tables.map(({ suffix }) => table + suffix)
  const found =
    dialect === "pg"
      ? sql`SELECT name, (has_table_privilege(id, 'SELECT') AND has_table_privilege(id, 'INSERT')
            AND has_table_privilege(id, 'UPDATE'))::integer
          FROM unnest(${names}::text[]) AS name, to_regclass(name) AS id WHERE id IS NOT NULL`
      : sql`SELECT name, 1 FROM sqlite_master WHERE type = 'table' AND name IN ${sql.in(names)}`
  return Effect.map(rowsOf(found), (rows) =>
    names.map((name): Availability => {
      const row = rows.find(([existing]) => existing === name)
      return row === undefined ? "missing" : Number(row[1]) === 1 ? "ready" : "forbidden"
    })
  )
}

export const availabilityOf = (database: Database, optional: OptionalTables): Effect.Effect<Availability, SqlError> =>
  Effect.map(lookUp(database, optional), (each) =>
    each.includes("missing") ? "missing" : each.includes("forbidden") ? "forbidden" : "ready"
  )

export const whyUnavailable = (
  { table }: Database,
  { feature, tables }: OptionalTables,
  availability: Exclude<Availability, "ready">
): string => {
  const names = tables.map(({ suffix }) => table + suffix).join(", ")
  const problem = availability === "missing" ? "this database does not have yet" : "this role may not use"
  return `${feature} need tables that ${problem} (${names}). Have the database's owner run: effect-triage migrate`
}

export interface TablesWatch {
  /**
   * Asks the database each time until the tables are ready, so that a running process notices when they are created.
   * After that it costs no query.
   */
  readonly availability: Effect.Effect<Availability, Classified>
  /** Fails unless the tables are ready, with an error that names `effect-triage migrate`. */
  readonly require: Effect.Effect<void, Classified>
}

/**
 * Call this once for each store. Until the tables are ready its effects use `database.run`, and so fail inside a
 * transaction.
 */
export const watchTables = (database: Database, optional: OptionalTables): TablesWatch => {
  let isReady = false
  const lookAgain = Effect.tap(database.run(availabilityOf(database, optional)), (found) =>
    Effect.sync(() => (isReady ||= found === "ready"))
  )
  const availability = Effect.suspend(() => (isReady ? Effect.succeed<Availability>("ready") : lookAgain))
  return {
    availability,
    require: Effect.flatMap(availability, (found) =>
      found === "ready" ? Effect.void : unusable(whyUnavailable(database, optional, found))
    )
  }
}

/**
 * Copies every role's rights from the table of writes to another table, and says whether it had to grant any. It never
 * takes a right away. It does nothing unless this role has the rights of that table's owner.
 */
export const copyGrants = ({ sql, dialect, table }: Database, suffix: string): Effect.Effect<boolean, SqlError> => {
  if (dialect !== "pg") return Effect.succeed(false)
  const grantsOn = (name: string) => sql`SELECT grantee, privilege_type, is_grantable
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = to_regclass(${name})`
  const lacking = sql`SELECT format('GRANT %s ON %s TO %s%s', privilege_type, target.oid::regclass,
      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
    FROM pg_class AS target, (${grantsOn(table)} EXCEPT ${grantsOn(table + suffix)}) AS lacking
    WHERE target.oid = to_regclass(${table + suffix}) AND pg_has_role(relowner, 'USAGE') AND grantee <> relowner`
  return Effect.flatMap(lacking.valuesUnprepared, (grants) =>
    Effect.as(
      Effect.forEach(grants, ([grant]) => sql.unsafe(String(grant)).unprepared),
      hasAny(grants)
    )
  )
}

const schemaOfWrites = ({ sql, table }: Database) =>
  sql`(SELECT relnamespace FROM pg_class WHERE oid = to_regclass(${table}))`

export const mayCreateTables = (database: Database): Effect.Effect<boolean, SqlError> =>
  database.dialect === "pg"
    ? Effect.map(
        rowsOf(database.sql`SELECT 1 WHERE has_schema_privilege(${schemaOfWrites(database)}, 'CREATE')`),
        hasAny
      )
    : Effect.succeed(true)

/** What was done about one optional table or index. */
export interface Addition {
  readonly name: string
  readonly result: "up to date" | "created" | "granted" | "rebuilt"
}

/** Creates the tables that are missing, and gives all of them the grants that the table of writes has. */
export const createTables = (
  database: Database,
  optional: OptionalTables
): Effect.Effect<ReadonlyArray<Addition>, SqlError> =>
  Effect.gen(function* () {
    const { sql, dialect, table } = database
    // A role may have a schema of its own first in its `search_path`, where other roles would not find the new table.
    if (dialect === "pg") {
      yield* sql`SELECT set_config('search_path', ${schemaOfWrites(database)}::regnamespace::text, true)`.values
    }
    const found = yield* lookUp(database, optional)
    const additions: Array<Addition> = []
    for (const [index, { suffix, create }] of optional.tables.entries()) {
      const isMissing = found[index] === "missing"
      if (isMissing) for (const statement of create(database)) yield* statement.unprepared
      const wasGranted = yield* copyGrants(database, suffix)
      additions.push({ name: table + suffix, result: isMissing ? "created" : wasGranted ? "granted" : "up to date" })
    }
    return additions
  }).pipe((work) => underMigrationLock(database, work))
