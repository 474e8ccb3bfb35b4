import { spawn } from "node:child_process"
import { once } from "node:events"
import { tmpdir } from "node:os"
import { createInterface } from "node:readline"

/** Starts a Redis of the test's own that keeps nothing on disk, and gives the way to stop it. */
export const startRedis = async (program: string, port: number): Promise<() => Promise<unknown>> => {
  const args = ["--port", String(port), "--bind", "127.0.0.1", "--save", ""]
  const server = spawn(program, args, { cwd: tmpdir(), stdio: ["ignore", "pipe", "inherit"] })
  const exited = once(server, "exit")
  const log: Array<string> = []
  for await (const line of createInterface({ input: server.stdout })) {
    log.push(line)
    if (line.includes("Ready to accept connections")) return () => (server.kill("SIGKILL"), exited)
  }
  throw new Error(`Redis did not start:\n${log.join("\n")}`)
}
