/** Takes two tools from the filesystem MCP server. Run it with a folder that holds `draft.txt`. */
import { fileURLToPath } from "node:url"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Effect } from "effect"
import { Breaker, IdempotencyStore, Toolbox } from "effect-triage"
import { Mcp } from "effect-triage/mcp"

const server = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"))
const folder = process.argv[2] ?? "."

const client = new Client({ name: "assistant", version: "1.0.0" })
await client.connect(new StdioClientTransport({ command: process.execPath, args: [server, folder] }))

const program = Effect.gen(function* () {
  const tools = yield* Mcp.tools(client, {
    tools: { list_directory: { kind: "read" }, move_file: { kind: "write", key: ({ source }) => source as string } }
  })
  const move = { name: "move_file", arguments: { source: "draft.txt", destination: "final.txt" } }
  const toolbox = Toolbox.make(...tools)
  console.log(yield* toolbox.execute(move))
  console.log(yield* toolbox.execute(move)) // The first result again. Nothing is sent.
})

await Effect.runPromise(Effect.provide(program, [Breaker.layer(), IdempotencyStore.layerMemory]))
await client.close()
