import { once } from "node:events"
import { createServer } from "node:http"
import type { IncomingMessage, ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { Effect } from "effect"
import type { Scope } from "effect"

export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown

/** Serves HTTP on a free loopback port until the scope closes, and gives its URL. */
export const serve = (handler: Handler): Effect.Effect<string, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const server = createServer((request, response) => {
        // A client that hangs up in mid-request makes reading its body fail.
        Promise.resolve(handler(request, response)).catch(() => response.destroy())
      })
      await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening")
      return server
    }),
    (server) => Effect.sync(() => server.close().closeAllConnections())
  ).pipe(Effect.map((server) => `http://127.0.0.1:${(server.address() as AddressInfo).port}`))

export const reply = (
  response: ServerResponse,
  status: number,
  body: unknown,
  headers: Record<string, string> = {}
) => {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))
}
