/** The table of write records. */
import { SETTLED, UNSETTLED } from "./format.ts"
import { listIndexes } from "./latest.ts"
import type { Layout } from "./migrations.ts"
import { byteOrder } from "./migrations.ts"

/** Earlier releases refuse to start on any later format, so this table gains only optional indexes. */
export const writesLayout: Layout = {
  suffix: "",
  formatSuffix: "_format",
  migrations: [
    (database, { sql, named } = database) => [
      sql`CREATE TABLE ${named()} (
  write_id TEXT ${byteOrder(database)}NOT NULL PRIMARY KEY,
  version TEXT NOT NULL,
  state TEXT NOT NULL,
  claimed_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  record TEXT NOT NULL
)`,
      sql`CREATE INDEX ${named("_unsettled")} ON ${named()} (claimed_at, write_id) WHERE ${sql.literal(UNSETTLED)}`,
      sql`CREATE INDEX ${named("_settled")} ON ${named()} (updated_at) WHERE ${sql.literal(SETTLED)}`
    ]
  ],
  indexes: listIndexes
}
