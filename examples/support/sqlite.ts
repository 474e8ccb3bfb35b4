/** Effect's SQLite driver, on any Node. Before 22 there is no `node:sqlite`, so a compatible package stands in. */
import { isBuiltin, register } from "node:module"

if (!isBuiltin("node:sqlite")) {
  const standIn = JSON.stringify(import.meta.resolve("@photostructure/sqlite"))
  const hook = `export const resolve = (name, context, next) => next(name === "node:sqlite" ? ${standIn} : name, context)`
  register(`data:text/javascript,${encodeURIComponent(hook)}`)
}

// A static import would be resolved before the hook is in place.
export const { SqliteClient } = await import("@effect/sql-sqlite-node")
