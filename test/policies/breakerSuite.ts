/** What every implementation of the Breaker service must do. */
import { expect, it } from "@effect/vitest"
import { Deferred, Duration, Effect, Fiber, Stream } from "effect"
import type { Layer, Scope } from "effect"
import { Breaker, PermanentError, TransientError } from "effect-triage"
import { TestClock } from "effect/testing"
import { start } from "../support/time.ts"

const yellow = Effect.fail(new TransientError({ code: "server_error", message: "down" }))
const orange = Effect.fail(new PermanentError({ code: "not_found", message: "no" }))

/** Makes a call, and names how it ended. */
export const call = (self: Effect.Effect<unknown, TransientError | PermanentError> = Effect.void, name = "a") =>
  Effect.match(Breaker.protect(self, name), { onSuccess: () => "ok", onFailure: (error) => error.code })

export const failTimes = (times: number) => Effect.replicateEffect(call(yellow), times)

/** A call that has been admitted, and ends when it is told how. */
const pendingCall = Effect.gen(function* () {
  const admitted = yield* Deferred.make<void>()
  const ending = yield* Deferred.make<Effect.Effect<unknown, TransientError | PermanentError>>()
  const fiber = yield* Effect.forkChild(
    call(Effect.andThen(Deferred.succeed(admitted, undefined), Effect.flatten(Deferred.await(ending))))
  )
  yield* Deferred.await(admitted)
  const end = (how: Effect.Effect<unknown, TransientError | PermanentError>) =>
    Effect.andThen(Deferred.succeed(ending, how), Fiber.await(fiber))
  return { end, interrupt: Fiber.interrupt(fiber) }
})

export interface Subject {
  readonly layer: (options?: Breaker.Options) => Layer.Layer<Breaker.Breaker, unknown>
  /** Moves on the clock of a store that has its own. */
  readonly advanceStore?: (millis: number) => Effect.Effect<unknown>
}

export const breakerSuite = ({ layer, advanceStore }: Subject) => {
  const test = (
    name: string,
    body: () => Effect.gen.Return<void, unknown, Breaker.Breaker | Scope.Scope>,
    options?: Breaker.Options
  ) => it.effect(name, () => Effect.provide(Effect.gen(body), layer(options)))
  const advance = (millis: number) => Effect.andThen(advanceStore?.(millis) ?? Effect.void, TestClock.adjust(millis))
  const coolDown = Effect.andThen(failTimes(5), advance(30_000))
  const state = Breaker.state("a")

  test("opens at the fifth transient failure in a row, for that dependency alone", function* () {
    yield* failTimes(4)
    expect(yield* state).toBe("closed")
    expect(yield* call(yellow)).toBe("server_error")
    expect([yield* state, yield* call(Effect.die("ran")), yield* call(Effect.void, "b")]).toEqual([
      "open",
      "circuit_open",
      "ok"
    ])
  })

  test("starts its count again after a success", function* () {
    yield* Effect.all([failTimes(4), call(), failTimes(4)])
    expect(yield* state).toBe("closed")
  })

  test("counts a permanent error, a defect and an interruption as neither", function* () {
    yield* Effect.all([failTimes(4), call(orange), Effect.exit(call(Effect.die("bug")))])
    yield* (yield* pendingCall).interrupt
    expect(yield* state).toBe("closed")
    yield* failTimes(1)
    expect(yield* state).toBe("open")
  })

  test("refuses with the time left, and with a new error each time", function* () {
    yield* failTimes(5)
    yield* advance(10_000)
    const [first, second] = yield* Effect.replicateEffect(Effect.flip(Breaker.protect(Effect.void, "a")), 2)
    expect(first).toMatchObject({ _tag: "TransientError", code: "circuit_open", applied: "no" })
    expect(first).not.toBe(second)
    const left = Duration.toMillis(first?.retryAfter ?? Duration.zero)
    expect(left).toBeLessThanOrEqual(20_000)
    // A store's own clock has also moved by the time that the test has taken.
    expect(left).toBeGreaterThanOrEqual(advanceStore ? 15_000 : 20_000)
  })

  test("lets exactly one probe through after the cooldown, and closes on its success", function* () {
    yield* coolDown
    expect(yield* state).toBe("half_open")
    const probe = yield* pendingCall
    expect([yield* call(), yield* call(), yield* state]).toEqual(["circuit_open", "circuit_open", "half_open"])
    yield* probe.end(Effect.void)
    yield* failTimes(4)
    expect(yield* state).toBe("closed")
  })

  test("opens again, for a whole cooldown, when the probe fails", function* () {
    yield* coolDown
    expect([yield* call(yellow), yield* state]).toEqual(["server_error", "open"])
    yield* advance(20_000)
    expect(yield* call()).toBe("circuit_open")
    yield* advance(10_000)
    expect(yield* call()).toBe("ok")
  })

  test("frees the slot of a probe that ends any other way", function* () {
    yield* coolDown
    yield* (yield* pendingCall).end(orange)
    yield* (yield* pendingCall).end(Effect.die("bug"))
    yield* (yield* pendingCall).interrupt
    expect([yield* state, yield* call(), yield* state]).toEqual(["half_open", "ok", "closed"])
  })

  test("frees the slot of a probe that hangs for a further cooldown, and ignores its outcome", function* () {
    yield* coolDown
    const hung = yield* pendingCall
    yield* advance(29_999)
    expect(yield* call()).toBe("circuit_open")
    yield* advance(1)
    const next = yield* pendingCall
    yield* hung.end(Effect.void)
    expect([yield* state, yield* call()]).toEqual(["half_open", "circuit_open"])
    yield* next.end(Effect.void)
    expect(yield* state).toBe("closed")
  })

  test(
    "ignores an outcome admitted before the latest transition",
    function* () {
      const [lateSuccess, lateFailure] = [yield* pendingCall, yield* pendingCall]
      yield* failTimes(1)
      yield* lateSuccess.end(Effect.void)
      expect(yield* state).toBe("open")
      yield* advance(60_000)
      yield* call()
      yield* lateFailure.end(yellow)
      expect(yield* state).toBe("closed")
    },
    { threshold: 1, cooldown: "1 minute" }
  )

  test("stays open while it is held, until it is reset", function* () {
    const before = yield* pendingCall
    yield* Effect.all([Breaker.holdOpen("a"), Breaker.holdOpen("a"), before.end(Effect.void), advance(86_400_000)])
    expect([yield* state, yield* call()]).toEqual(["open", "circuit_open"])
    yield* Breaker.reset("a")
    expect([yield* state, yield* call()]).toEqual(["closed", "ok"])
  })

  test("closes at once when it is reset, and forgets its failures", function* () {
    yield* Effect.all([failTimes(5), Breaker.reset("a"), failTimes(4), Breaker.reset("a"), failTimes(4)])
    expect(yield* state).toBe("closed")
  })

  test("lets a probe call its own dependency again, but not once it has ended", function* () {
    yield* coolDown
    const inner = Breaker.protect(Effect.context<Breaker.Breaker>(), "a")
    const probeContext = yield* Breaker.protect(inner, "a")
    expect(yield* state).toBe("closed")
    yield* coolDown
    const probe = yield* pendingCall
    expect(yield* Effect.provideContext(call(), probeContext)).toBe("circuit_open")
    yield* probe.interrupt
  })

  test("streams its transitions", function* () {
    const seen = yield* start(Stream.runCollect(Stream.take(Breaker.transitions, 7)))
    yield* Effect.all([coolDown, call(yellow), advance(30_000), call(), Breaker.holdOpen("a"), Breaker.reset("a")])
    expect((yield* Fiber.join(seen)).map(({ name, from, to, at }) => `${at} ${name}: ${from} > ${to}`)).toEqual([
      "0 a: closed > open",
      "30000 a: open > half_open",
      "30000 a: half_open > open",
      "60000 a: open > half_open",
      "60000 a: half_open > closed",
      "60000 a: closed > open",
      "60000 a: open > closed"
    ])
  })

  it("throws for options that make no sense", () => {
    expect(() => layer({ threshold: 0 })).toThrow("threshold must be")
    expect(() => layer({ cooldown: 0 })).toThrow("cooldown must be")
  })
}
