import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { startPostgres } from "../../test/support/postgres.ts"
import { findProgram } from "../../test/support/servers.ts"

/** Runs `body` on SQLite and then on PostgreSQL. `fresh` gives the path or URL of an empty database. */
export const onEachDatabase = async (
  body: (name: "SQLite" | "PostgreSQL", fresh: () => Promise<string>) => Promise<void>
): Promise<void> => {
  const folder = mkdtempSync(join(tmpdir(), "effect-triage-bench-"))
  try {
    await body("SQLite", async () => join(folder, `${crypto.randomUUID()}.db`))
  } finally {
    rmSync(folder, { recursive: true })
  }

  if (findProgram("initdb") === undefined) return console.log("\nSkipped PostgreSQL: initdb is not installed.")
  const server = await startPostgres()
  try {
    await body("PostgreSQL", server.createDatabase)
  } finally {
    await server.remove()
  }
}

/** Each contender's milliseconds in each round. It is wall time, since most of it is spent waiting for the database. */
export const timeInRounds = async (contenders: ReadonlyArray<() => Promise<unknown>>, rounds: number) => {
  const entries = contenders.map((run) => ({ run, times: [] as Array<number> }))
  for (let warmUp = 0; warmUp < 5; warmUp++) for (const { run } of entries) await run()
  for (let round = 0; round < rounds; round++) {
    for (const { run, times } of round % 2 ? entries.toReversed() : entries) {
      const start = performance.now()
      await run()
      times.push(performance.now() - start)
    }
  }
  return entries.map(({ times }) => times)
}
