/** Sends requests through an official MCP client, and says what each failure means for the request. */
import * as Effect from "effect/Effect"
import * as Classify from "../../errors/Classify.ts"
import type { Classified } from "../../errors/colours.ts"
import { amend, transient } from "../../errors/construct.ts"

/**
 * A connected `Client` from `@modelcontextprotocol/client` 2, or from `@modelcontextprotocol/sdk` 1. Only its shape is
 * named here, so that this library depends on neither package.
 */
export interface Client {
  readonly transport: unknown
  request(request: never, resultSchema: never, options: never): Promise<unknown>
}

interface RequestOptions {
  readonly signal: AbortSignal
  readonly timeout?: number
}

/** How the client is used. Only version 2 has `getProtocolEra`, and version 1's `callTool` takes other arguments. */
interface OfficialClient {
  request(request: { method: string; params: object }, resultSchema: object, options: RequestOptions): Promise<unknown>
  callTool(params: object, options: RequestOptions & { toolDefinition: object }): Promise<unknown>
  getProtocolEra?(): string | undefined
}

/** Accepts every result, in the form that each version of the client expects of a schema. */
const ANY_RESULT = {
  "~standard": { version: 1, vendor: "effect-triage", validate: (value: unknown) => ({ value }) },
  safeParse: (data: unknown) => ({ success: true, data })
}

/** The longest wait that a timer allows. It replaces the client's 60 seconds, so that the tool's `timeout` decides. */
const NO_TIMEOUT = 2 ** 31 - 1

/** The connection is checked here, because a server can also answer with the words "Not connected". */
const send = (
  client: Client,
  request: (client: OfficialClient, signal: AbortSignal) => Promise<unknown>
): Effect.Effect<unknown, Classified> =>
  Effect.suspend(() =>
    client.transport === undefined
      ? Effect.fail(transient({ code: "network", applied: "no", message: "The MCP server is not connected." }))
      : Classify.tryPromise((signal) => request(client as Client & OfficialClient, signal))
  )

export const requestPage = (client: Client, cursor: string | undefined): Effect.Effect<unknown, Classified> => {
  const params = cursor === undefined ? {} : { cursor }
  return send(client, (official, signal) => official.request({ method: "tools/list", params }, ANY_RESULT, { signal }))
}

/**
 * Calls a tool. The client must not check the result against the tool's `outputSchema`: it would throw away the result
 * of a change that was made.
 */
export const requestCall = (
  client: Client,
  tool: { readonly name: string; readonly inputSchema: object },
  args: object
): Effect.Effect<unknown, Classified> =>
  send(client, (official, signal) => {
    const { name, inputSchema } = tool
    const params = { name, arguments: args }
    const options = { signal, timeout: NO_TIMEOUT }
    // Since revision 2026-07-28 some arguments must be repeated in HTTP headers, and only `callTool` does that.
    return official.getProtocolEra?.() === "modern"
      ? official.callTool(params, { ...options, toolDefinition: { name, inputSchema } })
      : official.request({ method: "tools/call", params }, ANY_RESULT, options)
  })

/** An error from the server is never a `TypeError`. That is how `fetch` reports a connection that it could not open. */
const wasNeverSent = ({ code, cause }: Classified): boolean =>
  code === "network" && (cause === undefined || cause instanceof TypeError)

/**
 * For a request that changes something. Servers use the same codes for a request that they refused and for a failure
 * after the change was made, so no reply rules the change out.
 */
export const inDoubtOnceSent = (error: Classified): Classified =>
  wasNeverSent(error) ? error : amend(error, { applied: "maybe" })
