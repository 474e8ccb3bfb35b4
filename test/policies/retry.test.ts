import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Random, Schedule } from "effect"
import { Breaker, DangerousError, PermanentError, Retry, RetryBudget, TransientError } from "effect-triage"
import { Faults } from "effect-triage/testing"
import { failureOf, timed, timesOf, within } from "../support/time.ts"

const ok = Effect.succeed("ok")
const outage = () => Faults.random({ seed: 1, rates: { 503: 1 } })

const waitsOf = (options: Retry.Options, faults: Faults.Injector = outage()) =>
  Effect.map(within(Effect.ignore(Retry.transient(faults.inject(ok), options)), "1 day"), () => {
    const times = timesOf(faults.attempts)
    return times.slice(1).map((at, index) => at - (times[index] ?? NaN))
  })

const always = (draw: number) =>
  Effect.provideService(Random.Random, { nextIntUnsafe: () => 0, nextDoubleUnsafe: () => draw })

describe("the waits of Retry.transient", () => {
  it.effect.each<[string, Retry.Options, number, Array<number>]>([
    [
      "are exactly 0.5, 1 and 2 seconds with base 500 ms and no jitter",
      { base: "500 millis", jitter: "none" },
      0,
      [500, 1000, 2000]
    ],
    ["are three by default, from half of 1 second", {}, 0, [500, 1000, 2000]],
    ["are up to one and a half times the backoff", {}, 0.75, [1250, 2500, 5000]],
    ["start from zero with full jitter", { jitter: "full" }, 0.25, [250, 500, 1000]],
    ["are capped at 30 seconds after jitter", { base: "10 seconds" }, 0.75, [12_500, 25_000, 30_000]],
    ["are none with retries: 0", { retries: 0 }, 0, []],
    [
      "follow a Schedule of the user's own, under maxDelay",
      { schedule: Schedule.upTo(Schedule.exponential(7), { times: 4 }), maxDelay: 30 },
      0,
      [7, 14, 28, 30]
    ]
  ])("%s", ([, options, draw, waits]) =>
    Effect.gen(function* () {
      expect(yield* waitsOf(options).pipe(always(draw))).toEqual(waits)
    })
  )

  it.effect("stay at the cap after the backoff has overflowed", () =>
    Effect.gen(function* () {
      const waits = yield* waitsOf({ retries: 1100, maxDelay: 10 })
      expect([waits.length, new Set(waits)]).toEqual([1100, new Set([10])])
    })
  )

  it.effect("have retryAfter as a floor, which jitter never shortens", () =>
    Effect.gen(function* () {
      const faults = Faults.script({ status: 429, retryAfter: "7 seconds" }, 503, {
        status: 429,
        retryAfter: "1 second"
      })
      expect(yield* waitsOf({}, faults).pipe(always(0))).toEqual([7000, 1000, 2000])
    })
  )

  it.effect("end at once when retryAfter exceeds maxDelay", () =>
    Effect.gen(function* () {
      const faults = Faults.script({ status: 429, retryAfter: "31 seconds" })
      expect(yield* timed(faults.inject(ok).pipe(Retry.transient()))).toMatchObject({
        at: 0,
        outcome: { code: "rate_limited", retryAfter: Duration.seconds(31), attempts: 1 }
      })
    })
  )
})

describe("Retry.transient", () => {
  it.effect("hides the failures that it mends", () =>
    Effect.gen(function* () {
      expect(yield* within(Faults.script("timeout", "timeout", 429).inject(ok).pipe(Retry.transient()))).toBe("ok")
    })
  )

  it.effect.each([
    new PermanentError({ code: "not_found", message: "" }),
    new DangerousError({ message: "", writeId: "w", idempotencyKey: "k" }),
    new TransientError({ code: "circuit_open", message: "" }),
    new Error("unclassified")
  ])("passes on a $name untouched", (error) =>
    Effect.gen(function* () {
      const faults = Faults.script({ fail: error })
      expect(yield* failureOf(Retry.transient(faults.inject(ok)))).toBe(error)
      expect(faults.attempts).toHaveLength(1)
    })
  )

  it.effect("ends with the last error, which counts the attempts and is in doubt if any was", () =>
    Effect.gen(function* () {
      const lastOf = (...script: Array<Faults.Fault>) =>
        failureOf(Retry.transient(Faults.script(...script).inject(ok), { retries: 2 }))
      expect(yield* lastOf(429, 429, "refused")).toMatchObject({ code: "network", attempts: 3, applied: "no" })
      expect(yield* lastOf(500, 429, 429)).toMatchObject({ code: "rate_limited", attempts: 3, applied: "maybe" })
      expect(yield* lastOf(500, 404)).toMatchObject({ code: "not_found", applied: "maybe" })
      expect(yield* lastOf(429, 404)).toMatchObject({ code: "not_found", applied: "no" })
      expect(yield* failureOf(Retry.transient(Faults.script(500, { fail: "other" }).inject(ok)))).toBe("other")
    })
  )

  it.effect("copies that error with its class, cause and stack, and leaves the original alone", () =>
    Effect.gen(function* () {
      class Outage extends TransientError {}
      const error = new Outage({ code: "network", message: "down", cause: new Error("reset") })
      const last = yield* failureOf(Retry.transient(Effect.fail(error)))
      expect(last).toBeInstanceOf(Outage)
      expect([last.message, last.cause, last.stack, last.attempts]).toEqual(["down", error.cause, error.stack, 4])
      expect(error.attempts).toBeUndefined()
    })
  )

  it.effect("fails with the last real error when the circuit opens between attempts", () =>
    Effect.gen(function* () {
      const error = yield* failureOf(outage().inject(ok).pipe(Breaker.protect("a"), Retry.transient()))
      expect(error).toMatchObject({ code: "server_error", attempts: 2 })
    }).pipe(Effect.provide(Breaker.layer({ threshold: 2 })))
  )

  it.effect("starts afresh each time the effect is run", () =>
    Effect.gen(function* () {
      const retried = Retry.transient(outage().inject(ok))
      expect([yield* failureOf(retried), yield* failureOf(retried)]).toMatchObject([{ attempts: 4 }, { attempts: 4 }])
    })
  )

  it.each<[Retry.Options, string]>([
    [{ retries: -1 }, "retries"],
    [{ retries: 1.5 }, "retries"],
    [{ base: -5 }, "base"],
    [{ base: NaN }, "base"],
    [{ base: "soon" as never }, "base"],
    [{ maxDelay: Infinity }, "maxDelay"],
    [{ jitter: "some" as never }, "jitter"],
    [{ schedule: 3 as never }, "schedule"]
  ])("throws for %o when it is defined", (options, name) => {
    expect(() => Retry.transient(options)).toThrow(`Retry: ${name} must be`)
  })
})

describe("Retry.schedule", () => {
  it.effect("works with Effect.retry, and recurs only on transient errors", () =>
    Effect.gen(function* () {
      const faults = Faults.script(503, 503, 404)
      const error = yield* failureOf(Effect.retry(faults.inject(ok), Retry.schedule({ jitter: "none" })))
      expect([error.code, timesOf(faults.attempts)]).toEqual(["not_found", [0, 1000, 3000]])
    })
  )
})

describe("RetryBudget", () => {
  const requestsOf = (calls: number, faults: Faults.Injector, dependency = "a") =>
    Effect.map(
      within(Effect.replicateEffect(Effect.ignore(Retry.transient(faults.inject(ok), { dependency, base: 0 })), calls)),
      () => faults.attempts.length
    )

  it.effect("holds retries in an outage to a tenth of calls, above the reserve", () =>
    Effect.gen(function* () {
      expect(yield* requestsOf(1001, outage())).toBe(1001 + 100 + 10)
    }).pipe(Effect.provide(RetryBudget.layer()))
  )

  it.effect("keeps a bucket for each dependency, which good calls fill no higher than the reserve", () =>
    Effect.gen(function* () {
      expect(yield* requestsOf(1, outage())).toBe(3)
      expect(yield* requestsOf(1, outage())).toBe(1)
      expect(yield* requestsOf(1, outage(), "b")).toBe(3)
      yield* requestsOf(100, Faults.script())
      expect(yield* requestsOf(1, outage())).toBe(3)
    }).pipe(Effect.provide(RetryBudget.layer({ reserve: 2 })))
  )

  it("throws for options that make no sense", () => {
    expect(() => RetryBudget.layer({ ratio: 0 })).toThrow("ratio")
    expect(() => RetryBudget.layer({ reserve: -1 })).toThrow("reserve")
  })
})
