/** What a suite needs to run a real server of its own. */
import { randomInt } from "node:crypto"
import { once } from "node:events"
import { existsSync, readdirSync } from "node:fs"
import { createServer } from "node:net"
import { homedir } from "node:os"
import { delimiter, join } from "node:path"

const DEBIAN_POSTGRES = "/usr/lib/postgresql"

/** Where `.ci/run` installs Gitea and Mailpit. */
const SERVICES = join(process.env["XDG_CACHE_HOME"] || join(homedir(), ".cache"), "effect-triage", "services", "bin")

const folders = (): ReadonlyArray<string> => {
  if (process.env["HIDE_SERVERS"] === "1") return []
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : []
  const newestFirst = versions.toSorted((a, b) => Number(b) - Number(a))
  return [
    ...(process.env["PATH"] ?? "").split(delimiter).filter((folder) => folder !== ""),
    ...newestFirst.map((version) => join(DEBIAN_POSTGRES, version, "bin")),
    SERVICES
  ]
}

/** A program's path, from PATH, from where Debian keeps PostgreSQL, or from the project's cache. HIDE_SERVERS=1 acts as a machine that has none. */
export const findProgram = (name: string): string | undefined =>
  folders()
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path))

/**
 * A loopback port that was free a moment ago. It is below the range from which the system hands out ports, so that
 * another test's connection cannot take it before the server starts, or while a crashed server is down.
 */
export const freePort = async (): Promise<number> => {
  for (let tries = 1; ; tries++) {
    const port = randomInt(11_000, 32_000)
    const server = createServer()
    try {
      await once(server.listen({ port, host: "127.0.0.1" }), "listening")
    } catch (error) {
      if (tries === 20) throw error
      continue
    }
    await once(server.close(), "close")
    return port
  }
}

// Benchmarks use this file too, and run outside vitest.
const runner = process.env["VITEST"] ? await import("vitest") : undefined

/**
 * `describe` for a suite that needs `program`, whose path `body` gets. Without the program it says that the suite is
 * skipped, or fails when REQUIRE_SERVERS=1.
 */
export const describeWith = (program: string, name: string, body: (path: string) => void): void => {
  if (runner === undefined) throw new Error("describeWith works only under vitest.")
  const { describe, it } = runner
  const path = findProgram(program)
  const missing = `${program} is not installed`
  if (path !== undefined) describe(name, () => body(path))
  else if (process.env["REQUIRE_SERVERS"] === "1") {
    it(name, () => {
      throw new Error(`${missing}, and REQUIRE_SERVERS=1 forbids skipping this suite.`)
    })
  } else {
    // Vitest shows neither the names of skipped tests nor what a skipped file sends to the console.
    process.stderr.write(`Skipped "${name}": ${missing}.\n`)
    it.skip(`${name} (${missing})`, () => {})
  }
}
