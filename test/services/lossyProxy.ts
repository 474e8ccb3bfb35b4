/** A TCP proxy on loopback that cuts connections at the worst moment, whatever the protocol. */
import { once } from "node:events"
import type { AddressInfo, Socket } from "node:net"
import { connect, createServer } from "node:net"
import { Effect } from "effect"

/** With "reply", the server gets the request and answers it, and the client never hears that answer. */
export type Loss = "request" | "reply" | "nothing"

/** `isChange` matches the bytes with which a client asks for a change. Each of those meets the next of `losses`. */
export const startProxy = Effect.fnUntraced(function* (serverPort: number, isChange: RegExp) {
  const losses: Array<Loss> = []
  const sockets = new Set<Socket>()
  let changes = 0

  const proxy = createServer((client) => {
    const server = connect(serverPort, "127.0.0.1")
    const cut = () => {
      client.destroy()
      server.destroy()
    }
    let loss: Loss = "nothing"
    client.on("data", (bytes) => {
      if (isChange.test(bytes.toString("latin1"))) {
        changes++
        loss = losses.shift() ?? "nothing"
      }
      if (loss === "request") cut()
      else server.write(bytes)
    })
    server.on("data", (bytes) => (loss === "reply" ? cut() : client.write(bytes)))
    server.on("error", cut).on("end", () => client.end())
    sockets.add(client.on("error", cut).on("close", cut))
  })
  yield* Effect.acquireRelease(
    Effect.promise(() => once(proxy.listen(0, "127.0.0.1"), "listening")),
    () =>
      Effect.sync(() => {
        proxy.close()
        for (const socket of sockets) socket.destroy()
      })
  )
  return {
    port: (proxy.address() as AddressInfo).port,
    lose: (...next: Array<Loss>) => void losses.push(...next),
    /** How many changes clients have asked for, whether or not they arrived. */
    changes: () => changes
  }
})
