/** The table of freezes. A lifted freeze keeps its row, which says who set it and who lifted it. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Statement } from "effect/sql/Statement"
import type { Classified } from "../../errors/colours.ts"
import { digest } from "../../internal/canonical.ts"
import type { Freeze, Freezes, FreezeTarget } from "../../writes/freezes/freeze.ts"
import { StoredFreeze, targetKey } from "../../writes/freezes/freeze.ts"
import { storeUnavailable } from "../../writes/store/access.ts"
import type { Database } from "./database.ts"
import { fromSqlError } from "./failures.ts"
import { toAsciiJson } from "./format.ts"
import type { OptionalTables } from "./optionalTables.ts"
import { availabilityOf, copyGrants, watchTables } from "./optionalTables.ts"
import { durably, hasAny, rowsOf, runChange } from "./statements.ts"

const SUFFIX = "_freezes"

export const freezeTables: OptionalTables = {
  feature: "Freezes",
  tables: [
    {
      suffix: SUFFIX,
      create: ({ sql, named }) => [
        sql`CREATE TABLE ${named(SUFFIX)} (
  freeze_id TEXT NOT NULL PRIMARY KEY,
  target_hash TEXT NOT NULL,
  lifted_at BIGINT,
  record TEXT NOT NULL
)`,
        sql`CREATE UNIQUE INDEX ${named("_freezes_held")} ON ${named(SUFFIX)} (target_hash) WHERE lifted_at IS NULL`
      ]
    }
  ]
}

/** A change is tried again only when another person has just frozen or unfrozen the same target. */
const MAX_TRIES = 8

/** The column holds a hash, because a scope may contain NUL or be too long for an index. */
const hashOf = (target: FreezeTarget): string => digest(targetKey(target), 32)

const decode = Schema.decodeUnknownOption(Schema.fromJsonString(StoredFreeze))

/** If a row cannot be read, its target is not known, so it has to stop every write. */
const DAMAGED: Freeze = {
  by: "effect-triage",
  note: "A row in the table of freezes is damaged, so it stops every write. Delete that row.",
  frozenAt: 0
}

const freezeOf = (text: unknown): Freeze => Option.getOrElse(decode(text), () => DAMAGED)

export interface SqlFreezes {
  readonly freezes: Freezes
  /** The freezes in force, read on the connection of the transaction that is open. */
  readonly inTransaction: Effect.Effect<ReadonlyArray<Freeze>, Classified>
}

export const makeFreezes = (database: Database): SqlFreezes => {
  const { sql, named, run } = database
  const table = named(SUFFIX)
  const tables = watchTables(database, freezeTables)
  const change = (statement: Statement<unknown>) => Effect.map(run(runChange(database, statement)), hasAny)

  // A role that cannot use the table must still be able to write, as it could before there were freezes.
  const select = (statement: Statement<unknown>): Effect.Effect<ReadonlyArray<Freeze>, Classified> =>
    Effect.flatMap(tables.availability, (availability) =>
      availability === "ready"
        ? Effect.map(run(rowsOf(statement)), (rows) => rows.map(([text]) => freezeOf(text)))
        : Effect.succeed([])
    )

  const findInForce = (target: FreezeTarget) => {
    const found = sql`SELECT freeze_id, record FROM ${table} WHERE target_hash = ${hashOf(target)} AND lifted_at IS NULL`
    return Effect.map(run(rowsOf(found)), ([row]) => row && { id: String(row[0]), freeze: freezeOf(row[1]) })
  }

  const inForce = sql`SELECT record FROM ${table} WHERE lifted_at IS NULL`

  const inTransaction = Effect.gen(function* () {
    // On PostgreSQL a statement that fails would end the transaction.
    if ((yield* availabilityOf(database, freezeTables)) !== "ready") return []
    return (yield* inForce.values).map(([text]) => freezeOf(text))
  }).pipe(Effect.mapError(fromSqlError))

  const freezes: Freezes = {
    inForce: () => select(inForce),
    lifted: (limit) =>
      select(sql`SELECT record FROM ${table} WHERE lifted_at IS NOT NULL ORDER BY lifted_at DESC LIMIT ${limit}`),
    add: Effect.fnUntraced(function* (freeze) {
      yield* tables.require
      // A role that got its grants after this table was made could not see the freeze, and would go on writing. So the
      // grants are copied again first.
      yield* run(copyGrants(database, SUFFIX))
      const insert = sql`INSERT INTO ${table} (freeze_id, target_hash, record)
        VALUES (${crypto.randomUUID()}, ${hashOf(freeze)}, ${toAsciiJson(freeze)})
        ON CONFLICT DO NOTHING RETURNING ${durably(database)}`
      for (let tries = 0; tries < MAX_TRIES; tries++) {
        if (yield* change(insert)) return freeze
        const standing = yield* findInForce(freeze)
        if (standing) return standing.freeze
      }
      return yield* storeUnavailable("Others kept freezing and unfreezing the same writes.")
    }),
    lift: Effect.fnUntraced(function* (target, lifted) {
      yield* tables.require
      const standing = yield* findInForce(target)
      if (standing === undefined) return undefined
      const freeze = { ...standing.freeze, lifted }
      const update = sql`UPDATE ${table} SET lifted_at = ${lifted.at}, record = ${toAsciiJson(freeze)}
        WHERE freeze_id = ${standing.id} AND lifted_at IS NULL RETURNING ${durably(database)}`
      return (yield* change(update)) ? freeze : undefined
    })
  }
  return { freezes, inTransaction }
}
