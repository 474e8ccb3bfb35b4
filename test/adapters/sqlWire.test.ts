import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Layer, Logger, Schema } from "effect"
import { Breaker, Tool } from "effect-triage"
import { startRelay } from "../fixtures/relay.ts"
import { storeAt } from "../fixtures/sqlClient.ts"
import { describeOnPostgres } from "../support/postgresAndSqlite.ts"

const refundWithin = (
  deadline: number,
  sent: Array<string>,
  spendingLimits?: ReadonlyArray<{ name: string; max: number; window: "1 day" }>
) =>
  Tool.write({
    name: "refund",
    description: "Refund an order",
    parameters: Schema.Struct({ orderId: Schema.String }),
    success: Schema.Int,
    key: ({ orderId }) => orderId,
    deadline,
    spendingLimits,
    run: ({ orderId }) => Effect.sync(() => sent.push(orderId))
  })

describeOnPostgres("SqlStore's connection", (server) => {
  const relayed = Effect.flatMap(
    Effect.promise(() => server().createDatabase()),
    startRelay
  ).pipe(
    Effect.map(({ wire, url }) => ({ wire, services: Layer.mergeAll(storeAt(url), Breaker.layer(), Logger.layer([])) }))
  )

  // The test clock stands still, so only the first write finds the table of freezes and reads it.
  it.effect("makes two round trips for a write, and two for a replay", () =>
    Effect.gen(function* () {
      const { wire, services } = yield* relayed
      const tripsOf = Effect.fnUntraced(function* (orderId: string) {
        const before = wire.roundTrips
        yield* refundWithin(30_000, []).call({ orderId })
        return wire.roundTrips - before
      })
      expect(yield* Effect.provide(Effect.forEach(["a", "b", "c", "a"], tripsOf), services)).toEqual([2 + 2, 2, 2, 2])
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

  it.live("gives up on a limited claim whose commit gets no answer, and lets the next claim through", () =>
    Effect.gen(function* () {
      const { wire, services } = yield* relayed
      const sent: Array<string> = []
      const refund = refundWithin(30_000, sent, [{ name: "refunds", max: 10, window: "1 day" }])
      yield* Effect.gen(function* () {
        yield* refund.call({ orderId: "first" })
        const committing = yield* Deferred.make<void>()
        wire.onRequest = (bytes) =>
          bytes.includes("COMMIT") && Deferred.doneUnsafe(committing, Effect.void) ? "silence" : undefined
        yield* Effect.raceFirst(refund.call({ orderId: "unanswered" }), Deferred.await(committing))
        yield* refund.call({ orderId: "next" })
      }).pipe(Effect.ensuring(Effect.sync(wire.restore)), Effect.provide(services))
      expect(sent).toEqual(["first", "next"])
    })
  )
})
