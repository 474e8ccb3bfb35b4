/** Opens a store that exists. It creates and migrates nothing, and no message repeats what could be a password. */
import { statSync } from "node:fs"
import { resolve } from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { openApprovals } from "../adapters/sql/approvals.ts"
import type { Database } from "../adapters/sql/database.ts"
import { connect } from "../adapters/sql/database.ts"
import { fromSqlError } from "../adapters/sql/failures.ts"
import { writesLayout } from "../adapters/sql/writesLayout.ts"
import { currentFormat } from "../adapters/sql/migrations.ts"
import { findHiddenTable } from "../adapters/sql/searchPath.ts"
import type { Classified } from "../errors/colours.ts"
import { Approvals, limitsOf, makeService } from "../writes/approvals/service.ts"
import { withStoreTimeout } from "../writes/store/access.ts"
import type { Problem } from "./problems.ts"
import { problem, toProblem } from "./problems.ts"
import type { Tls } from "./tls.ts"
import { tlsOf } from "./tls.ts"

type Client = Layer.Layer<SqlClient, SqlError>

const load = <A>(driver: () => Promise<A>, remedies: Readonly<Record<string, string>>): Effect.Effect<A, Problem> =>
  Effect.tryPromise({
    try: driver,
    catch: (error) => {
      const remedy = Predicate.hasProperty(error, "code") ? remedies[String(error.code)] : undefined
      return remedy === undefined ? toProblem(error) : problem("failed", remedy)
    }
  })

/** The server has no TLS, the handshake failed, or pg_hba.conf wants the other kind of connection (SQLSTATE 28000). */
const mayBeAboutTls = ({ reason }: SqlError): boolean =>
  (reason._tag === "ConnectionError" && !/timed out/i.test(reason.message)) ||
  (Predicate.hasProperty(reason.cause, "code") && reason.cause.code === "28000")

const postgres = Effect.fnUntraced(function* (url: string): Effect.fn.Return<Client, Problem> {
  // An unescaped "/", "?" or "#" would turn part of a password into the name of a host, and errors print those.
  if (!URL.canParse(url) || /#|\/\/[^/?]*[/?].*@/s.test(url)) {
    const advice =
      "Write it as postgres://user:password@host:5432/database, and percent-encode any @ / ? # in its parts."
    return yield* problem("usage", `The PostgreSQL URL cannot be read. ${advice}`)
  }
  const PgClient = yield* load(() => import("@effect/sql-pg/PgClient"), {
    ERR_MODULE_NOT_FOUND: "PostgreSQL needs its driver. Install it beside effect-triage: npm install @effect/sql-pg"
  })
  const client = (ssl: Tls): Client =>
    PgClient.layer({ url: Redacted.make(url), ssl, maxConnections: 1, applicationName: "effect-triage" })
  const [first, second] = yield* tlsOf(new URL(url))
  if (second === undefined) return client(first)
  const tried = Layer.tap(client(first), (services) => Effect.scoped(Context.get(services, SqlClient).reserve))
  return Layer.catchTag(tried, "SqlError", (error) =>
    mayBeAboutTls(error) ? client(second) : Layer.unwrap<SqlClient, never, never, SqlError, never>(Effect.fail(error))
  )
})

const sqlite = Effect.fnUntraced(function* (location: string): Effect.fn.Return<Client, Problem> {
  const path = location.replace(/^(?:sqlite|file):(?:\/\/)?/i, "")
  const filename = resolve(path)
  const isFile = yield* Effect.orElseSucceed(
    Effect.try(() => statSync(filename).isFile()),
    () => false
  )
  if (!isFile) {
    return yield* /[@=:]/.test(path.replace(/^[a-z]:[\\/]/i, ""))
      ? problem("failed", "The database is neither a SQLite file that exists nor a postgres:// URL.")
      : problem("failed", `There is no readable SQLite file at ${filename}. Nothing was created.`)
  }
  const SqliteClient = yield* load(() => import("@effect/sql-sqlite-node/SqliteClient"), {
    ERR_MODULE_NOT_FOUND:
      "SQLite needs Node 22.19 or later, and its driver. Install it beside effect-triage: npm install @effect/sql-sqlite-node",
    ERR_UNKNOWN_BUILTIN_MODULE: `Node ${process.versions.node} is too old for SQLite. Install Node 22.19 or later.`
  })
  // A store's file is in WAL mode already, and any other file must be left as it is.
  return SqliteClient.layer({ filename, disableWAL: true })
})

const clientFor = (location: string): Effect.Effect<Client, Problem> => {
  if (location === "")
    return problem("usage", "Name the database with --db or DATABASE_URL: a SQLite file or a postgres:// URL.")
  return /^postgres(?:ql)?:\/\//i.test(location) ? postgres(location) : sqlite(location)
}

/** Connects, and checks nothing. It is for `migrate`; a SQLite file must exist. */
export const openDatabase = <A, E, R>(
  location: string,
  table: string,
  use: (database: Database) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | Problem | Classified, R> =>
  Effect.flatMap(clientFor(location.trim()), (client) =>
    Effect.provide(
      Effect.flatMap(connect(table), use),
      Layer.catchTag(client, "SqlError", (error) =>
        Layer.unwrap<SqlClient, never, never, Classified, never>(fromSqlError(error))
      )
    )
  )

const whyNoStore = Effect.fnUntraced(function* (database: Database) {
  const { sql, dialect, table } = database
  if ((yield* currentFormat(database, writesLayout)) === 0) {
    const advice = "Check --db and --table. The application creates it when it first starts."
    return (yield* findHiddenTable(database, table)) ?? `This database has no write store named ${table}. ${advice}`
  }
  if (dialect === "sqlite") yield* sql`PRAGMA synchronous = FULL`
  return undefined
})

/** Runs `use` on a store that exists. If the table of approvals exists too, `Effect.serviceOption` finds `Approvals`. */
export const open = <A, E, R>(
  location: string,
  table: string,
  use: (database: Database) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | Problem | Classified, R> =>
  openDatabase(
    location,
    table,
    Effect.fnUntraced(function* (database) {
      const missing = yield* withStoreTimeout(() => database.run(whyNoStore(database)))
      if (missing !== undefined) return yield* problem("failed", missing)
      const approvals = yield* withStoreTimeout(() => openApprovals(database))
      if (approvals === undefined) return yield* use(database)
      return yield* Effect.provideService(use(database), Approvals, makeService(approvals, limitsOf("open", {})))
    })
  )
