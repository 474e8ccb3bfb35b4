import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, beforeAll, describe } from "vitest"
import type { Postgres } from "./postgres.ts"
import { startPostgres } from "./postgres.ts"
import { describeWith } from "./servers.ts"

export interface Databases {
  readonly dialect: "sqlite" | "pg"
  /** The path or URL of a new, empty database. */
  readonly fresh: () => Promise<string>
}

/** Gives paths in a folder that lasts as long as the suite. */
export const temporaryPaths = (): (() => string) => {
  let folder = ""
  let count = 0
  beforeAll(() => void (folder = mkdtempSync(join(tmpdir(), "effect-triage-"))))
  afterAll(() => rmSync(folder, { recursive: true, force: true }))
  return () => join(folder, `${++count}.db`)
}

/** A suite with a PostgreSQL server of its own. */
export const describeOnPostgres = (
  name: string,
  body: (server: () => Postgres) => void,
  settings?: Readonly<Record<string, string>>
): void =>
  describeWith("initdb", `${name} on PostgreSQL`, () => {
    let server: Postgres
    beforeAll(async () => void (server = await startPostgres(settings)))
    afterAll(() => server?.remove())
    body(() => server)
  })

/** The same suite on SQLite and on PostgreSQL. */
export const describeOnBoth = (name: string, body: (databases: Databases) => void): void => {
  describe(`${name} on SQLite`, () => {
    const nextPath = temporaryPaths()
    body({ dialect: "sqlite", fresh: async () => nextPath() })
  })
  describeOnPostgres(name, (server) => body({ dialect: "pg", fresh: () => server().createDatabase() }))
}
