import { connect, createServer } from "node:net"
import type { AddressInfo, Socket } from "node:net"
import { once } from "node:events"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Schema } from "effect"
import { Breaker, Tool } from "effect-triage"
import { storeAt } from "../fixtures/sqlClient.ts"
import { describeOnPostgres } from "../support/postgresAndSqlite.ts"

/** Stands between the store and its server. A round trip is a reply that follows a request. */
const startRelay = Effect.fnUntraced(function* (db: string) {
  const url = new URL(db)
  const port = Number(url.port)
  const sockets: Array<Socket> = []
  const hangUp = () => sockets.forEach((socket) => socket.destroy())
  const wire = { roundTrips: 0, dropsReplies: false, restore: (): void => ((wire.dropsReplies = false), hangUp()) }
  const relay = createServer((client) => {
    const server = connect(port, "127.0.0.1")
    let asked = false
    client.on("data", () => (asked = true)).pipe(server)
    server.on("end", () => client.end())
    server.on("data", (reply) => {
      if (asked) wire.roundTrips++
      asked = false
      if (!wire.dropsReplies) client.write(reply)
    })
    for (const socket of [client, server]) sockets.push(socket.on("error", () => client.destroy()))
  })
  yield* Effect.addFinalizer(() => Effect.sync(() => (relay.close(), hangUp())))
  yield* Effect.promise(() => once(relay.listen(0, "127.0.0.1"), "listening"))
  url.port = String((relay.address() as AddressInfo).port)
  return { wire, services: Layer.mergeAll(storeAt(url.href), Breaker.layer(), Logger.layer([])) }
})

const refundWithin = (deadline: number, sent: Array<string>) =>
  Tool.write({
    name: "refund",
    description: "Refund an order",
    parameters: Schema.Struct({ orderId: Schema.String }),
    success: Schema.Int,
    key: ({ orderId }) => orderId,
    deadline,
    run: ({ orderId }) => Effect.sync(() => sent.push(orderId))
  })

describeOnPostgres("SqlStore's connection", (server) => {
  const relayed = Effect.flatMap(
    Effect.promise(() => server().createDatabase()),
    startRelay
  )

  it.live("makes two round trips for a write, and two for a replay", () =>
    Effect.gen(function* () {
      const { wire, services } = yield* relayed
      const tripsOf = Effect.fnUntraced(function* (orderId: string) {
        const before = wire.roundTrips
        yield* refundWithin(30_000, []).call({ orderId })
        return wire.roundTrips - before
      })
      expect(yield* Effect.provide(Effect.forEach(["a", "b", "c", "a"], tripsOf), services)).toEqual([2, 2, 2, 2])
    })
  )

  it.live("sends nothing when the server falls silent, and works when it answers again", () =>
    Effect.gen(function* () {
      const { wire, services } = yield* relayed
      const sent: Array<string> = []
      yield* Effect.gen(function* () {
        wire.dropsReplies = true
        const error = yield* Effect.flip(refundWithin(200, sent).call({ orderId: "unanswered" }))
        expect(error).toMatchObject({ code: "store_unavailable", applied: "no" })
        wire.restore()
        // The first try may get a connection that the silence has broken.
        yield* Effect.retry(refundWithin(30_000, sent).call({ orderId: "answered" }), { times: 2 })
      }).pipe(Effect.provide(services))
      expect(sent).toEqual(["answered"])
    })
  )
})
