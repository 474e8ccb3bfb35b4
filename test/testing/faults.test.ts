import { describe, expect, expectTypeOf, it } from "@effect/vitest"
import { Duration, Effect, Fiber, Schema } from "effect"
import { HttpClient, HttpClientResponse } from "effect/http"
import { TestClock } from "effect/testing"
import { Breaker, Classify, Retry, Tool } from "effect-triage"
import { Faults } from "effect-triage/testing"

const later = <A, E, R>(self: Effect.Effect<A, E, R>) =>
  Effect.flatMap(Effect.forkChild(self), (fiber) => Effect.andThen(TestClock.adjust("1 hour"), Fiber.join(fiber)))

const counted = () => {
  const counter = { runs: 0, effect: Effect.sync((): number => ++counter.runs) }
  return counter
}

describe("a script around an effect", () => {
  it.effect("times out twice, answers 429, then succeeds, and notes when", () =>
    Effect.gen(function* () {
      const faults = Faults.script("timeout", "timeout", { status: 429, retryAfter: "9 seconds" })
      const value = yield* later(Retry.transient(faults.inject(Effect.succeed("ok")), { jitter: "none" }))
      expect(value).toBe("ok")
      expect(faults.attempts.map(({ at }) => at)).toEqual([0, 1000, 3000, 12_000])
      expect(faults.attempts.at(-1)?.fault).toBe("none")
    })
  )

  it.effect.each([
    { fault: "timeout", code: "timeout", applied: "maybe", runs: 0 },
    { fault: "hang", code: "timeout", applied: "maybe", runs: 0 },
    { fault: "refused", code: "network", applied: "no", runs: 0 },
    { fault: "reset", code: "network", applied: "maybe", runs: 1 },
    { fault: "lose-reply", code: "timeout", applied: "maybe", runs: 1 },
    { fault: 503, code: "server_error", applied: "maybe", runs: 0 },
    { fault: 404, code: "not_found", applied: "no", runs: 0 }
  ] as const)("$fault gives a tool $code, after $runs real runs", ({ fault, code, applied, runs }) =>
    Effect.gen(function* () {
      const real = counted()
      const tool = Tool.read({
        name: "count",
        description: "Count",
        parameters: Schema.Struct({}),
        success: Schema.Int,
        retry: { retries: 0 },
        run: () => Faults.script(fault).inject(real.effect)
      })
      expect(yield* later(Effect.flip(tool.call({})))).toMatchObject({ code, applied })
      expect(real.runs).toBe(runs)
    }).pipe(Effect.provide(Breaker.layer()))
  )

  it.effect("delays the real thing, or fails with an error of the test's own", () =>
    Effect.gen(function* () {
      const faults = Faults.script({ delay: "5 seconds" }, { fail: "mine" })
      expectTypeOf(faults).toEqualTypeOf<Faults.Injector<"mine">>()
      const [took] = yield* later(Effect.timed(faults.inject(Effect.void)))
      expect(Duration.toMillis(took)).toBe(5000)
      expect(yield* Effect.flip(faults.inject(Effect.void))).toBe("mine")
    })
  )
})

describe("a script around an HttpClient", () => {
  const url = "http://127.0.0.1/orders"
  const stub = (real: Effect.Effect<unknown>) =>
    HttpClient.make((request) => Effect.as(real, HttpClientResponse.fromWeb(request, new Response("hello"))))

  it.effect("answers with a status and its Retry-After, then lets requests through", () =>
    Effect.gen(function* () {
      const real = counted()
      const client: HttpClient.HttpClient = Faults.script({ status: 429, retryAfter: 1500 }).client(stub(real.effect))
      const refused = yield* client.get(url)
      expect([refused.status, refused.headers["retry-after"], real.runs]).toEqual([429, "2", 0])
      expect(yield* (yield* client.get(url)).text).toBe("hello")
    })
  )

  it.effect.each(["timeout", "refused", "reset"] as const)("%s is classified as it is around an effect", (fault) =>
    Effect.gen(function* () {
      const thrown = yield* Effect.flip(Faults.script(fault).client(stub(Effect.void)).get(url))
      const { code, applied } = yield* Effect.flip(Faults.script(fault).inject(Effect.void))
      expect(thrown.reason._tag).toBe("TransportError")
      expect(Classify.error(thrown)).toMatchObject({ code, applied })
    })
  )
})

describe("random faults", () => {
  const draw = (seed: number) => {
    const faults = Faults.random({ seed, rates: { timeout: 0.1, 503: 0.3 } })
    const attempts = Effect.replicateEffect(Effect.ignore(faults.inject(Effect.void)), 2000)
    return Effect.map(attempts, () => faults.attempts.map(({ fault }) => fault))
  }

  it.effect("repeat for a seed, differ between seeds, and keep to their rates", () =>
    Effect.gen(function* () {
      const faults = yield* draw(1)
      expect(yield* draw(1)).toEqual(faults)
      expect(yield* draw(2)).not.toEqual(faults)
      const share = (fault: Faults.Fault) => faults.filter((other) => other === fault).length / faults.length
      expect(share("timeout")).toBeCloseTo(0.1, 1)
      expect(share(503)).toBeCloseTo(0.3, 1)
      expect(share("none")).toBeCloseTo(0.6, 1)
    })
  )
})

it.each<[() => unknown, string]>([
  [() => Faults.script("timeout", "timout" as never), "fault 2 must be one of"],
  [() => Faults.script(200), "fault 1 must be from 400 to 599"],
  [() => Faults.script({ delay: -1 }), "fault 1.delay"],
  [() => Faults.script({ status: 429 } as never), "fault 1.retryAfter"],
  [() => Faults.script(new Error("bare") as never), "such as { fail: error }"],
  [() => Faults.random({ seed: 0.5, rates: {} }), "seed must be a whole number"],
  [() => Faults.random({ seed: 1, rates: { hang: 0.6, reset: 0.6 } }), "at most 1 in all"],
  [() => Faults.random({ seed: 1, rates: { hang: NaN } }), "rates.hang"],
  [() => Faults.random({ seed: 1, rates: { hnag: 0.1 } as never }), "each key of rates"]
])("a fault that makes no sense throws, naming it (%#)", (make, message) => {
  expect(make).toThrow(message)
})
