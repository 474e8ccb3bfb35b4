/**
 * PostgreSQL silently skips a schema that the role may not use. An existing store can then look as if it did not exist.
 */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import { safeText } from "../../redaction/text.ts"
import type { Database } from "./database.ts"

const schemasOf = (searchPath: string, role: string): ReadonlyArray<string> =>
  (searchPath.match(/"(?:[^"]|"")*"|[^,\s]+/g) ?? [])
    .map((name) => (name.startsWith('"') ? name.slice(1, -1).replaceAll('""', '"') : name.toLowerCase()))
    .map((name) => (name === "$user" ? role : name))

/**
 * If the table is in a schema of the `search_path` that this role may not use, gives a message that names the missing
 * grant.
 */
export const findHiddenTable = (
  { sql, dialect }: Database,
  table: string
): Effect.Effect<string | undefined, SqlError> => {
  if (dialect !== "pg") return Effect.undefined
  const hidden = sql`SELECT nspname::text, current_setting('search_path'), current_user::text,
      format('GRANT USAGE ON SCHEMA %I TO %I', nspname, current_user)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname::text = ${table} AND NOT has_schema_privilege(relnamespace, 'USAGE')`
  return Effect.map(hidden.values, (rows) => {
    const row = rows.find(([schema, path, role]) => schemasOf(String(path), String(role)).includes(String(schema)))
    if (row === undefined) return undefined
    const [schema, , , grant] = row.map(String)
    return safeText(`The table ${table} is in the schema ${schema}, which this role may not use. Run: ${grant}`)
  })
}
