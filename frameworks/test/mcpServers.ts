/** Other people's real MCP servers, as child processes. */
import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Effect } from "effect"

const programs = {
  filesystem: "@modelcontextprotocol/server-filesystem/dist/index.js",
  memory: "@modelcontextprotocol/server-memory/dist/index.js",
  notion: "@notionhq/notion-mcp-server/bin/cli.mjs"
}

export const commandOf = (name: keyof typeof programs, args: Array<string>, env: Record<string, string> = {}) => ({
  command: process.execPath,
  args: [fileURLToPath(new URL(`../node_modules/${programs[name]}`, import.meta.url)), ...args],
  env,
  stderr: "ignore" as const
})

/** After the server has died, `restart` connects the same client to a new one. */
export const connect = Effect.fnUntraced(function* (command: ReturnType<typeof commandOf>) {
  const client = new Client({ name: "test", version: "1.0.0" })
  const restart = Effect.promise(() => client.connect(new StdioClientTransport(command)))
  yield* Effect.acquireRelease(restart, () => Effect.promise(() => client.close()))
  const kill = () => process.kill((client.transport as StdioClientTransport).pid!, "SIGKILL")
  return { client, kill, restart }
})

export const tempFolder = Effect.acquireRelease(
  Effect.sync(() => realpathSync(mkdtempSync(join(tmpdir(), "effect-triage-mcp-")))),
  (folder) => Effect.sync(() => rmSync(folder, { recursive: true }))
)
