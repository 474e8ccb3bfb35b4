import * as NodeRedis from "@effect/platform-node/NodeRedis"
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Schedule } from "effect"
import { Breaker } from "effect-triage"
import { SharedBreaker } from "effect-triage/fleet"
import { CircuitBreaker } from "effect/persistence"
import { createClient } from "redis"
import { breakerSuite, call, failTimes } from "../policies/breakerSuite.ts"
import { startRedis } from "../support/redis.ts"
import { describeWith, freePort } from "../support/servers.ts"

describe("SharedBreaker on Effect's memory store", () => {
  breakerSuite({ layer: (options) => Layer.provide(SharedBreaker.layer(options), CircuitBreaker.layerStoreMemory()) })
})

const onRedis = (port: number, options?: SharedBreaker.Options) =>
  SharedBreaker.layer(options).pipe(
    Layer.provide(CircuitBreaker.layerStoreRedis()),
    Layer.provide(NodeRedis.layer({ url: `redis://127.0.0.1:${port}` }))
  )

/** A process of the fleet: its own breaker, on its own connection. */
const member = (port: number, options: SharedBreaker.Options = { storeTimeout: "30 seconds" }) =>
  Effect.map(Layer.build(Layer.fresh(onRedis(port, options))), (context) => Effect.provideContext(context))

describeWith("redis-server", "SharedBreaker on Redis", (program) => {
  let port: number
  let stop: () => Promise<unknown>
  let admin: ReturnType<typeof connect>
  const connect = () => createClient({ url: `redis://127.0.0.1:${port}` })

  beforeAll(async () => {
    port = await freePort()
    stop = await startRedis(program, port)
    admin = connect()
    await admin.connect()
  })
  beforeEach(async () => {
    await admin.flushAll()
  })
  afterAll(async () => {
    admin.destroy()
    await stop()
  })

  breakerSuite({
    layer: (options) => onRedis(port, options),
    // The store tells the time by Redis's clock, which cannot be set, so its deadlines are moved back instead.
    advanceStore: (millis) =>
      Effect.promise(async () => {
        for (const key of await admin.keys("*")) await admin.hIncrBy(key, "openUntil", -millis)
      })
  })

  it.live("shares failures, holds and resets between processes", () =>
    Effect.gen(function* () {
      const [one, two] = [yield* member(port), yield* member(port)]
      yield* Effect.all([one(failTimes(3)), two(failTimes(2))])
      expect([yield* one(call()), yield* two(call())]).toEqual(["circuit_open", "circuit_open"])
      yield* one(Breaker.reset("a"))
      expect(yield* two(call())).toBe("ok")
      yield* Effect.all([one(Breaker.reset("a")), two(Breaker.reset("a"))], { concurrency: 2 })
      yield* two(Breaker.holdOpen("a"))
      const newcomer = yield* member(port)
      expect([yield* one(call()), yield* newcomer(call())]).toEqual(["circuit_open", "circuit_open"])
    })
  )

  it.live("lets calls through while Redis is stopped, keeps a known hold, and shares again once it is back", () =>
    Effect.gen(function* () {
      const ownPort = yield* Effect.promise(freePort)
      const redis = Effect.acquireRelease(
        Effect.promise(() => startRedis(program, ownPort)),
        (halt) => Effect.promise(halt)
      )
      const halt = yield* redis
      const one = yield* member(ownPort, { storeTimeout: "2 seconds" })
      yield* one(Effect.andThen(failTimes(5), Breaker.holdOpen("held")))
      yield* Effect.promise(halt)

      expect(yield* one(Effect.all([call(), call(), Breaker.state("a")]))).toEqual(["ok", "ok", "closed"])
      expect(yield* one(Effect.all([call(Effect.void, "held"), Breaker.state("held")]))).toEqual([
        "circuit_open",
        "open"
      ])
      expect(yield* one(Effect.flip(Breaker.holdOpen("a")))).toMatchObject({ code: "store_unavailable" })

      yield* redis
      const two = yield* member(ownPort)
      yield* two(failTimes(5))
      const until = (ending: string) => ending === "circuit_open"
      expect(yield* one(Effect.repeat(call(), { until, schedule: Schedule.spaced(100), times: 300 }))).toBe(
        "circuit_open"
      )
      expect(yield* one(call(Effect.void, "held"))).toBe("ok")
    }).pipe(Effect.provide(Logger.layer([])))
  )
})
