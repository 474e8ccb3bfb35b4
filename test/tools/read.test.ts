import { describe, expect, it } from "@effect/vitest"
import { Effect, Schedule, Schema } from "effect"
import { Breaker, PermanentError, Tool } from "effect-triage"
import { FakeRemote, Faults } from "effect-triage/testing"
import { failureOf, timed, timesOf, within } from "../support/time.ts"
import { refundOn, scenario } from "../support/writes.ts"

const Place = Schema.Struct({ city: Schema.NonEmptyString })
const oslo = { city: "Oslo" }
const outage = () => Faults.random({ seed: 1, rates: { 503: 1 } })

const weather = (
  faults: Faults.Injector,
  options: Partial<Tool.ReadOptions<"weather", typeof Place.Type, string, never, never>> = {}
) =>
  Tool.read({
    name: "weather",
    description: "The weather in a city",
    parameters: Place,
    success: Schema.String,
    retry: { jitter: "none" },
    run: ({ city }) => faults.inject(Effect.succeed(`rain in ${city}`)),
    ...options
  })

describe("a read", () => {
  scenario("gives each attempt 30 seconds, and retries unseen", function* () {
    const faults = Faults.script("hang", 503)
    expect(yield* within(weather(faults).call(oslo))).toBe("rain in Oslo")
    expect(timesOf(faults.attempts)).toEqual([0, 31_000, 33_000])
  })

  scenario("stops at once when a wait would pass its deadline", function* () {
    const call = weather(outage(), { deadline: 2500 }).call(oslo)
    expect(yield* timed(call)).toMatchObject({ at: 1000, outcome: { code: "server_error", attempts: 2 } })
  })

  scenario("is cut off at its deadline", function* () {
    const call = weather(Faults.script("hang"), { deadline: 2500 }).call(oslo)
    expect(yield* timed(call)).toMatchObject({ at: 2500, outcome: { code: "timeout" } })
  })

  scenario("opens the circuit of a hung dependency when its deadline is shorter than its timeout", function* () {
    const call = weather(Faults.random({ seed: 1, rates: { hang: 1 } }), { deadline: 2500 }).call(oslo)
    for (let n = 0; n < 5; n++) expect(yield* failureOf(call, 2500)).toMatchObject({ code: "timeout", attempts: 1 })
    expect(yield* Breaker.state("weather")).toBe("open")
  })

  scenario("is cut off just after its deadline when it is held up between attempts", function* () {
    const schedule = Schedule.modifyDelay(Schedule.forever, () => Effect.never)
    const call = weather(outage(), { deadline: 2500, retry: { schedule } }).call(oslo)
    expect(yield* timed(call)).toMatchObject({ at: 2510, outcome: { code: "timeout" } })
  })

  scenario("counts each attempt against its dependency's circuit, and probes with one request", function* () {
    const faults = outage()
    const call = weather(faults, { dependency: "met" }).call(oslo)
    yield* failureOf(call, 7000)
    expect(yield* failureOf(call, 1000)).toMatchObject({ code: "server_error", attempts: 1 })
    expect([yield* Breaker.state("met"), yield* Breaker.state("weather")]).toEqual(["open", "closed"])
    expect((yield* failureOf(call, 30_000)).code).toBe("circuit_open")
    yield* failureOf(call)
    expect(faults.attempts).toHaveLength(6)
  })

  scenario("refuses parameters that fail their schema's checks, and does not run", function* () {
    const faults = Faults.script()
    const error = yield* Effect.flip(weather(faults).call({ city: "" }))
    expect([error, faults.attempts]).toMatchObject([
      { code: "invalid_param", message: expect.stringContaining("city") },
      []
    ])
  })

  scenario("turns a defect into a plain internal_error, and logs it", function* (world) {
    const bug = new TypeError("bad index")
    const error = yield* Effect.flip(weather(outage(), { run: () => Effect.die(bug) }).call(oslo))
    expect([error.code, error.cause, error.message.includes("bad index")]).toEqual(["internal_error", bug, false])
    expect(world.logs).toEqual([expect.stringContaining("bad index")])
  })
})

describe("a read's fallback", () => {
  const fallback = ({ city }: typeof Place.Type, { code }: { code: string }) =>
    Effect.succeed(`cached ${city}: ${code}`)

  scenario("answers when the retries, the deadline or the circuit give out", function* () {
    expect(yield* within(weather(outage(), { fallback }).call(oslo))).toBe("cached Oslo: server_error")
    expect(yield* within(weather(Faults.script("hang"), { fallback, deadline: 10 }).call(oslo))).toBe(
      "cached Oslo: timeout"
    )
    yield* Breaker.holdOpen("weather")
    expect(yield* weather(outage(), { fallback }).call(oslo)).toBe("cached Oslo: circuit_open")
  })

  scenario("is not asked about a permanent error", function* () {
    expect((yield* Effect.flip(weather(Faults.script(404), { fallback }).call(oslo))).code).toBe("not_found")
  })

  scenario("fails with its own error, or with the read's when it hangs", function* () {
    const miss = new PermanentError({ code: "not_found", message: "Not cached." })
    const once = { retry: { retries: 0 } }
    expect(yield* Effect.flip(weather(outage(), { ...once, fallback: () => Effect.fail(miss) }).call(oslo))).toBe(miss)
    const hung = weather(outage(), { ...once, fallback: () => Effect.never }).call(oslo)
    expect(yield* timed(hung)).toMatchObject({ at: 30_000, outcome: { code: "server_error" } })
  })
})

describe("an option that makes no sense", () => {
  it.each([
    [{ name: "" }, "name"],
    [{ description: undefined }, "description"],
    [{ parameters: {} }, "parameters"],
    [{ timeout: 0 }, "timeout"],
    [{ deadline: -1 }, "deadline"],
    [{ dependency: "" }, "dependency"],
    [{ retry: { retries: -1 } }, "retry.retries"],
    [{ run: undefined }, "run"],
    [{ key: undefined }, "key"],
    [{ verify: true }, "verify"],
    [{ verifyFor: -1 }, "verifyFor"],
    [{ settleAfter: "soon" }, "settleAfter"],
    [{ settleAfter: { minute: 5 } }, "settleAfter"],
    [{ settleAfter: {} }, "settleAfter"],
    [{ settleAfter: { minutes: NaN } }, "settleAfter"],
    [{ settleAfter: [NaN, 0] }, "settleAfter"],
    [{ retry: false }, "retry.options"],
    [{ retry: Schedule.forever }, "retry.options"],
    [{ resend: "always" }, "resend"]
  ])("throws as the tool is defined: %o", (options, name) => {
    expect(() => refundOn(FakeRemote.make(), options as never)).toThrow(`: ${name} must be`)
  })

  it("includes a scope that is missing", () => {
    expect(() => Tool.withScope(Effect.void, undefined as never)).toThrow("Tool.withScope")
  })
})
