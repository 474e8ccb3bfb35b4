import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import type { Migrated } from "../adapters/sql/setup.ts"
import { migrateAll } from "../adapters/sql/setup.ts"
import { columns } from "./layout.ts"
import { openDatabase } from "./open.ts"
import { print, root } from "./root.ts"

const describe = ({ from, to }: Migrated): string =>
  from === to ? "up to date" : from === 0 ? "created" : `migrated from format ${from}`

export const migrate = Command.make(
  "migrate",
  {},
  Effect.fnUntraced(function* () {
    const { db, table } = yield* root
    const { tables, additions } = yield* openDatabase(db, table, migrateAll)
    const rows = tables.map((migrated) => [migrated.table, String(migrated.to), describe(migrated)])
    const added = additions.map(({ name, result }) => [name, "", result])
    yield* print({
      json: { tables, additions },
      lines: columns([["TABLE OR INDEX", "FORMAT", "RESULT"], ...rows, ...added])
    })
  })
).pipe(Command.withDescription("Create or upgrade this release's tables and indexes. Run it as their owner"))
