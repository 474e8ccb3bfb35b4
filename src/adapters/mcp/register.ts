/** Serves a toolbox over the Model Context Protocol. */
import type {
  CallToolResult,
  McpServer,
  ServerContext,
  StandardSchemaWithJSON,
  ToolAnnotations
} from "@modelcontextprotocol/server"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as ManagedRuntime from "effect/ManagedRuntime"
import type { PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import * as Check from "../../internal/options.ts"
import { logProblem } from "../../telemetry/logs.ts"
import * as ToolResult from "../../toolbox/results/ToolResult.ts"
import type { InContext } from "../../toolbox/session/run.ts"
import { openSession } from "../../toolbox/session/run.ts"
import type { Definition, Toolbox } from "../../toolbox/Toolbox.ts"
import { internalsOf } from "../../tools/internals.ts"
import { hasOwnCall } from "../../tools/invoke.ts"
import * as Tool from "../../tools/Tool.ts"
import { reportBug } from "../../tools/userCode.ts"
import type { Labels } from "../../writes/labels.ts"
import { checkLabels } from "../../writes/labels.ts"

/** The options of `Mcp.register`. */
export interface Options {
  /**
   * Whose request this is: the user or tenant that your token verifier put in `request.http?.authInfo?.extra`. Never
   * `authInfo.clientId`, which names the OAuth application, so that all its users would share their receipts. If this
   * throws, or gives anything but non-blank text, the call gets `permission_deny` and does not run.
   */
  readonly scope?: ((request: ServerContext) => string | undefined) | undefined
  /** Short strings for records, spans and notices. If a function throws or passes a limit, the call does not run. */
  readonly labels?: Labels | ((request: ServerContext) => Labels) | undefined
}

/** Clients are shown the real schema. The server accepts any arguments, so that the toolbox can repair and check them. */
const inputSchemaOf = ({ parameters }: Definition): StandardSchemaWithJSON => ({
  "~standard": {
    version: 1,
    vendor: "effect-triage",
    validate: (value) => ({ value }),
    jsonSchema: { input: () => parameters, output: () => parameters }
  }
})

/** A client may repeat a call that has `idempotentHint`. A user's own `call` may do more than set a state, so it gets none. */
const annotationsOf = ({ name, kind }: Definition, tools: ReadonlyArray<Tool.Any>): ToolAnnotations => {
  const tool = tools.find((each) => each.name === name)
  const isIdempotent = tool && !hasOwnCall(tool) && internalsOf("Mcp.register", tool).write?.isIdempotent
  return {
    readOnlyHint: kind === "read",
    destructiveHint: kind === "write",
    ...(isIdempotent && { idempotentHint: true })
  }
}

/** Some clients check an error's `structuredContent` against the schema of a success, so an error has only text. */
const toMcp = (result: ToolResult.ToolResult): CallToolResult => ({
  content: [{ type: "text", text: JSON.stringify(result) }],
  ...(result.status === "error" ? { isError: true } : { structuredContent: result })
})

const refuseUnscoped = (tool: string, cause: Cause.Cause<unknown>): Effect.Effect<never, PermanentError> => {
  const message = `${tool} was not run, because the server cannot tell whose request this is.`
  return Effect.andThen(
    logProblem("Warn", "A request has no scope, and was refused.", { tool }, cause),
    Effect.fail(permanent({ code: "permission_deny", message }))
  )
}

const contextOf =
  ({ scope, labels = {} }: Options, tool: string, request: ServerContext): InContext =>
  (call) =>
    Effect.gen(function* () {
      const id = yield* Effect.try({
        try: () => scope && Check.text("Mcp.register: the result of scope", scope(request) as string),
        catch: Cause.die
      }).pipe(Effect.catch((cause) => refuseUnscoped(tool, cause)))
      const labelled = yield* Effect.try({
        try: () => Tool.withLabels(call, typeof labels === "function" ? labels(request) : labels),
        catch: Cause.die
      }).pipe(Effect.catch((cause) => reportBug(tool, cause, "no")))
      return yield* id === undefined ? labelled : Tool.withScope(labelled, id)
    }).pipe(Effect.catch((error) => Effect.succeed({ id: undefined, result: ToolResult.fromError(error), writes: [] })))

/**
 * Adds a toolbox's tools to a server. Each call gets the toolbox's result as JSON text, with `isError` on an error, and
 * cancelling a request interrupts its tool. A server does not know where a run ends, so there is no loop guard, and one
 * write never holds back another. A toolbox with a `scoped` tool compiles only with a `scope`.
 *
 * ```ts
 * import { McpServer } from "@modelcontextprotocol/server"
 * import type { ManagedRuntime } from "effect"
 * import type { Breaker, Toolbox } from "effect-triage"
 * import { Mcp } from "effect-triage/mcp"
 *
 * declare const toolbox: Toolbox.Toolbox<Breaker.Breaker>
 * declare const runtime: ManagedRuntime.ManagedRuntime<Breaker.Breaker, never>
 *
 * const server = new McpServer({ name: "shop", version: "1.0.0" })
 * Mcp.register(server, toolbox, runtime, { scope: ({ http }) => http?.authInfo?.extra?.userId as string | undefined })
 * ```
 */
export function register<R, E>(
  server: McpServer,
  toolbox: Toolbox<NoInfer<R> | Tool.Scope>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options: Options & { readonly scope: NonNullable<Options["scope"]> }
): void
export function register<R, E>(
  server: McpServer,
  toolbox: Toolbox<NoInfer<R>>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options?: Options
): void
export function register<R, E>(
  server: McpServer,
  toolbox: Toolbox<R>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  { scope, labels }: Options = {}
): void {
  if (scope !== undefined) Check.callback("Mcp.register: scope", scope)
  if (labels !== undefined && typeof labels !== "function") checkLabels("Mcp.register: labels", labels)
  for (const definition of toolbox.definitions) {
    const { name, description } = definition
    const annotations = annotationsOf(definition, toolbox.tools)
    const config = { description, inputSchema: inputSchemaOf(definition), annotations }
    server.registerTool(name, config, async (input, request) => {
      const { id, signal } = request.mcpReq
      const session = openSession(toolbox, runtime, undefined, contextOf({ scope, labels }, name, request))
      return toMcp(await session.execute({ id: String(id), name, arguments: input }, { signal }))
    })
  }
}
