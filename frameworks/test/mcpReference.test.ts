/** `Mcp.tools` against the protocol's own filesystem and memory servers. */
import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { expect, it } from "@effect/vitest"
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/stdio.js"
import { Effect } from "effect"
import { Confirmations, Toolbox } from "effect-triage"
import { Mcp } from "effect-triage/mcp"
import { services } from "../../test/adapters/mcp/tools/scriptedServer.ts"
import { commandOf, connect, tempFolder } from "./mcpServers.ts"

type Command = ReturnType<typeof commandOf>

const connectV1 = (command: Command) => {
  const client = new ClientV1({ name: "test", version: "1.0.0" })
  return Effect.acquireRelease(
    Effect.as(
      Effect.promise(() => client.connect(new TransportV1(command))),
      { client }
    ),
    () => Effect.promise(() => client.close())
  )
}

it.live.each([
  ["2", connect],
  ["1", connectV1]
] as const)("reads and moves files through version %s of the client", ([, open]) =>
  Effect.gen(function* () {
    const folder = yield* tempFolder
    writeFileSync(join(folder, "a.txt"), "one\ntwo")
    writeFileSync(join(folder, "a.png"), "png")
    const { client } = yield* open(commandOf("filesystem", [folder]))
    const tools = yield* Mcp.tools(client, {
      tools: {
        read_text_file: { kind: "read" },
        read_media_file: { kind: "read" },
        move_file: { kind: "write", key: ({ source }) => source as string }
      }
    })
    const { execute } = Toolbox.make(...tools)
    const move = (source: string) => execute({ name: "move_file", arguments: { source, destination: "b.txt" } })

    expect(yield* execute({ name: "read_text_file", arguments: '{"path": "a.txt", "head": "1"}' })).toEqual({
      status: "ok",
      result: { content: "one" }
    })
    expect(yield* execute({ name: "read_media_file", arguments: { path: "a.png" } })).toMatchObject({
      result: { _left_out: ["image (image/png)"] }
    })
    expect([yield* move("a.txt"), yield* move("a.txt")]).toMatchObject([{ status: "ok" }, { replayed: true }])
    expect(readdirSync(folder).sort()).toEqual(["a.png", "b.txt"])
    expect(yield* execute({ name: "read_text_file", arguments: { path: "a.txt" } })).toMatchObject({
      message: expect.stringContaining("ENOENT"),
      retryable: true
    })

    expect(yield* move("missing.txt")).toMatchObject({ error_type: "dangerous_write" })
    expect(yield* Confirmations.pending()).toMatchObject([
      { key: "missing.txt", error: { message: expect.stringContaining("The MCP server reported an error") } }
    ])
  }).pipe(Effect.provide(services))
)

it.live("leaves a file with the last text that was asked for, though the same text was written before", () =>
  Effect.gen(function* () {
    const folder = yield* tempFolder
    const { client } = yield* connect(commandOf("filesystem", [folder]))
    const tools = yield* Mcp.tools(client, { tools: { write_file: { kind: "idempotent" } } })
    const calls = ["on", "off", "on"].map((content) => ({ name: "write_file", arguments: { path: "a.txt", content } }))
    const results = yield* Toolbox.make(...tools).executeAll(calls)
    expect(results).toEqual(calls.map(() => ({ status: "ok", result: expect.anything() })))
    expect(readFileSync(join(folder, "a.txt"), "utf8")).toBe("on")
  }).pipe(Effect.provide(services))
)

it.live("adds to the memory server's graph once, and records nothing for bad arguments", () =>
  Effect.gen(function* () {
    const file = join(yield* tempFolder, "memory.jsonl")
    const { client } = yield* connect(commandOf("memory", [], { MEMORY_FILE_PATH: file }))
    const tools = yield* Mcp.tools(client, {
      tools: { read_graph: { kind: "read" }, create_entities: { kind: "write", key: () => "first" } }
    })
    const { execute } = Toolbox.make(...tools)
    const create = (entities: unknown) => execute({ name: "create_entities", arguments: { entities } })
    const entities = [{ name: "order 4471", entityType: "order", observations: ["paid"] }]

    expect(yield* create([{ name: "order 4471" }])).toMatchObject({
      error_type: "invalid_param",
      message: expect.stringContaining("entities[0].entityType")
    })
    expect(yield* create(JSON.stringify(entities))).toEqual({ status: "ok", result: { entities } })
    expect(yield* create(entities)).toMatchObject({ result: { entities }, replayed: true })
    expect(yield* execute({ name: "read_graph" })).toMatchObject({ result: { entities } })
    expect(readFileSync(file, "utf8")).toContain("order 4471")
  }).pipe(Effect.provide(services))
)

it.live.each([
  ["filesystem", 14],
  ["memory", 9]
] as const)("shows a model each schema of the %s server as the server wrote it", ([name, count]) =>
  Effect.gen(function* () {
    const folder = yield* tempFolder
    const { client } = yield* connect(commandOf(name, [folder], { MEMORY_FILE_PATH: join(folder, "memory.jsonl") }))
    const { tools: listed } = yield* Effect.promise(() => client.listTools())
    const policies = Object.fromEntries(listed.map(({ name }) => [name, { kind: "write", key: () => "a" } as const]))
    const { definitions } = Toolbox.make(...(yield* Mcp.tools(client, { tools: policies })))
    expect(definitions).toHaveLength(count)
    expect(definitions.map(({ parameters }) => parameters)).toEqual(
      listed.map(({ inputSchema }) => ({ ...inputSchema, $schema: undefined }))
    )
  })
)

it.live("runs the example of the docs", () =>
  Effect.gen(function* () {
    const folder = yield* tempFolder
    writeFileSync(join(folder, "draft.txt"), "")
    const cwd = fileURLToPath(new URL("..", import.meta.url))
    const args = ["--import", "tsx", "mcpFiles.ts", folder]
    const output = execFileSync(process.execPath, args, { cwd, encoding: "utf8", stdio: "pipe", timeout: 50_000 })
    expect(output).toMatch(/Successfully moved[^]*Successfully moved/)
    expect(output).toMatch(/replayed: \S*true/)
    expect(readdirSync(folder)).toEqual(["final.txt"])
  })
)
