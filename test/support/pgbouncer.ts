/** PgBouncer in transaction mode, on a free loopback port, in front of one database of a test's own server. */
import { spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { freePort } from "./servers.ts"

const NOBODY = 65534

export const startPgbouncer = async (program: string, db: string) => {
  const url = new URL(db)
  const folder = mkdtempSync(join(tmpdir(), "effect-triage-pgbouncer-"))
  const port = await freePort()
  writeFileSync(join(folder, "users.txt"), `"${url.username}" "${url.password}"\n`)
  const settings = [
    "[databases]",
    `* = host=${url.hostname} port=${url.port}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = scram-sha-256",
    "auth_file = users.txt",
    "pool_mode = transaction",
    "default_pool_size = 3",
    "server_round_robin = 1"
  ]
  writeFileSync(join(folder, "pgbouncer.ini"), settings.join("\n"))
  chmodSync(folder, 0o755)
  // PgBouncer refuses to run as root.
  const user = process.getuid?.() === 0 && { uid: NOBODY, gid: NOBODY }
  const server = spawn(program, ["pgbouncer.ini"], { cwd: folder, ...user, stdio: ["ignore", "ignore", "pipe"] })
  await new Promise<void>((resolve, reject) => {
    let log = ""
    server.stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-4000)
      if (log.includes("process up")) resolve()
    })
    server.once("error", reject).once("exit", () => reject(new Error(`PgBouncer did not start:\n${log}`)))
  })
  url.port = String(port)
  const stop = async () => {
    if (server.kill("SIGKILL")) await once(server, "exit")
    rmSync(folder, { recursive: true, force: true })
  }
  return { url: url.href, stop }
}
