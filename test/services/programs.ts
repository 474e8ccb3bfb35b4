/** A Gitea and a Mailpit of the test's own, on free loopback ports. Neither is allowed to contact another host. */
import type { SpawnOptions } from "node:child_process"
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { chownSync, copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { vi } from "vitest"
import { freePort } from "../support/servers.ts"

const NOBODY = 65534

/** Waits until `readyAt` answers, and gives the way to stop the program and delete its folder. */
const launch = async (
  program: string,
  args: Array<string>,
  options: SpawnOptions & { cwd: string },
  readyAt: string
) => {
  const server = spawn(program, args, { ...options, stdio: "pipe" })
  let log = ""
  for (const output of [server.stdout, server.stderr]) output.on("data", (chunk) => (log = (log + chunk).slice(-4000)))
  const exited = once(server, "exit")
  const stop = async () => {
    server.kill("SIGKILL")
    await exited
    rmSync(options.cwd, { recursive: true, force: true })
  }
  const isReady = () =>
    fetch(readyAt).then(
      ({ ok }) => ok,
      () => false
    )
  await vi.waitUntil(isReady, { timeout: 45_000, interval: 100 }).catch(async () => {
    await stop()
    throw new Error(`${program} did not start:\n${log}`)
  })
  return stop
}

const giteaSettings = (folder: string, port: number) => `
WORK_PATH = ${folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

/** It has one user, `agent`, whose token this gives. */
export const startGitea = async (installed: string) => {
  const folder = mkdtempSync(join(tmpdir(), "effect-triage-gitea-"))
  const port = await freePort()
  const settings = join(folder, "app.ini")
  writeFileSync(settings, giteaSettings(folder, port))
  // Gitea refuses to run as root, and another user cannot read a program in root's home. So that user gets a copy.
  const isRoot = process.getuid?.() === 0
  const program = isRoot ? join(folder, "gitea") : installed
  if (isRoot) {
    copyFileSync(installed, program)
    for (const path of [folder, settings]) chownSync(path, NOBODY, NOBODY)
  }
  const env = { HOME: folder, PATH: process.env["PATH"] }
  const options = { cwd: folder, env, ...(isRoot && { uid: NOBODY, gid: NOBODY }) }
  const run = (command: string) => promisify(execFile)(program, ["-c", settings, ...command.split(" ")], options)

  await run("migrate")
  await run(
    "admin user create --username agent --email agent@shop.example --random-password --must-change-password=false"
  )
  const token = (await run("admin user generate-access-token --username agent --scopes all --raw")).stdout.trim()
  const stop = await launch(program, ["-c", settings, "web"], options, `http://127.0.0.1:${port}/api/v1/version`)
  return { port, token, stop }
}

export const startMailpit = async (program: string) => {
  const cwd = mkdtempSync(join(tmpdir(), "effect-triage-mailpit-"))
  const [smtpPort, httpPort] = [await freePort(), await freePort()]
  const url = `http://127.0.0.1:${httpPort}`
  const addresses = ["--smtp", `127.0.0.1:${smtpPort}`, "--listen", `127.0.0.1:${httpPort}`]
  const flags = ["--database", "mail.db", "--enable-chaos", "--disable-version-check", "--smtp-disable-rdns"]
  const stop = await launch(program, [...addresses, ...flags], { cwd }, `${url}/readyz`)
  return { smtpPort, url, stop }
}
