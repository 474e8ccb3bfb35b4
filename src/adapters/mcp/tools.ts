/** `Mcp.tools`: makes this library's tools from those of someone else's server. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Classified, ToolError } from "../../errors/colours.ts"
import * as Check from "../../internal/options.ts"
import type { Breaker } from "../../policies/Breaker.ts"
import type { KindPolicy, PolicyServices } from "../../tools/byPolicy.ts"
import { defineByPolicy } from "../../tools/byPolicy.ts"
import type * as Tool from "../../tools/Tool.ts"
import type { Client } from "./client.ts"
import { inDoubtOnceSent, requestCall } from "./client.ts"
import type { ListedTool } from "./listing.ts"
import { listTools, missingTools, unusable } from "./listing.ts"
import { parametersOf } from "./parameters.ts"
import type { Result } from "./result.ts"
import { errorOf, readResult, valueOf } from "./result.ts"

type Classifier = (result: Result) => Classified | undefined

/** What one of a server's tools is: its `kind`, and any option of that kind. */
export type Policy<R = unknown> = KindPolicy<Schema.JsonObject, Schema.Json, R> & {
  /** Like the option `classify`, for this tool alone. It is asked first. */
  readonly classify?: Classifier | undefined
}

/** The options of `Mcp.tools`. */
export interface ToolsOptions<Policies extends Record<string, Policy> = Record<string, Policy>> {
  /** The tools to take, by the server's names for them. The server's annotations decide nothing. */
  readonly tools: Policies
  /**
   * Sees every result, successes too, and gives the error that it stands for, or `undefined`. Say `applied: "no"` only
   * if the server's words prove that nothing was changed.
   */
  readonly classify?: Classifier | undefined
}

/** A read would ignore these, and the compiler does not report an extra field in a policy. */
const ONLY_FOR_WRITES = ["check", "needsApproval", "spendingLimits", "verify"]

/** Checks only what is special to MCP. The tool's own constructor checks the rest. */
const checkPolicy = (name: string, policy: Policy | undefined): void => {
  if (policy?.classify !== undefined) Check.callback(`Mcp.tools: the classify of ${name}`, policy.classify)
  const ignored = policy?.kind === "read" && ONLY_FOR_WRITES.find((option) => Reflect.get(policy, option))
  if (ignored)
    Check.reject(`Mcp.tools: the kind of ${name}`, `"idempotent" or "write", since it has ${ignored}`, "read")
  if (policy?.kind === "write" && policy.resend === "same-key") {
    const expected = '"never" or "not-applied", since MCP cannot send an idempotency key'
    Check.reject(`Mcp.tools: the resend of ${name}`, expected, policy.resend)
  }
}

const adopt = (client: Client, listed: ListedTool, { tools, classify }: ToolsOptions) =>
  Effect.gen(function* () {
    const { name, description, inputSchema } = listed
    if (!Predicate.isObject(inputSchema)) return yield* unusable(`the server gives no inputSchema for ${name}.`)
    const parameters = yield* Effect.try({
      try: () => parametersOf(inputSchema),
      catch: (error) => unusable(`the inputSchema of ${name} cannot be used to check arguments. ${String(error)}`)
    })
    const policy = tools[name]
    checkPolicy(name, policy)

    const run = Effect.fnUntraced(function* (args: Schema.JsonObject) {
      const sent = requestCall(client, { name, inputSchema }, args)
      const result = yield* readResult(yield* policy?.kind === "read" ? sent : Effect.mapError(sent, inDoubtOnceSent))
      const error = policy?.classify?.(result) ?? classify?.(result)
      if (error !== undefined) return yield* Effect.fail(error)
      return result.isError ? yield* errorOf(result, policy?.kind === "write") : valueOf(result)
    })
    return defineByPolicy("Mcp.tools", policy, {
      name,
      description: typeof description === "string" ? description : "",
      parameters,
      success: Schema.Json,
      run
    })
  })

/**
 * Takes tools from a server, for `Toolbox.make`. They come in the order of `tools`. It fails if the server lacks one of
 * them, and dies if a policy makes no sense. On a write, any error that the server reports leaves the write in doubt,
 * unless `classify` rules the change out.
 *
 * ```ts
 * import type { Client } from "@modelcontextprotocol/client"
 * import { Effect } from "effect"
 * import { Toolbox } from "effect-triage"
 * import { Mcp } from "effect-triage/mcp"
 *
 * declare const client: Client
 *
 * const toolbox = Mcp.tools(client, {
 *   tools: { get_order: { kind: "read" }, refund: { kind: "write", key: ({ orderId }) => String(orderId) } }
 * }).pipe(Effect.map((tools) => Toolbox.make(...tools)))
 * ```
 */
export function tools<const Policies extends Record<string, Policy>>(
  client: Client,
  options: ToolsOptions<Policies>
): Effect.Effect<
  ReadonlyArray<
    Tool.Tool<Tool.Kind, string, Schema.JsonObject, Schema.Json, ToolError, Breaker | PolicyServices<Policies>>
  >,
  Classified
>
export function tools(client: Client, options: ToolsOptions): Effect.Effect<ReadonlyArray<Tool.Any>, Classified> {
  return Effect.gen(function* () {
    if (typeof client?.request !== "function") Check.reject("Mcp.tools: client", "an MCP client", typeof client)
    if (!Predicate.isObject(options?.tools)) Check.reject("Mcp.tools: tools", "a policy for each name", options?.tools)
    if (options.classify !== undefined) Check.callback("Mcp.tools: classify", options.classify)

    const listed = yield* listTools(client)
    const names = Object.keys(options.tools)
    const byName = new Map(listed.map((tool) => [tool.name, tool]))
    const missing = names.filter((name) => !byName.has(name))
    if (missing.length > 0) return yield* missingTools(missing, listed)
    const taken = names.flatMap((name) => byName.get(name) ?? [])
    return yield* Effect.forEach(taken, (tool) => adopt(client, tool, options))
  })
}
