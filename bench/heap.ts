/** The heap that a call holds while it waits to be retried. Every contender's attempt fails with a new error. */
import { setImmediate } from "node:timers/promises"
import * as Cockatiel from "cockatiel"
import { Effect, Fiber, Layer, ManagedRuntime, Schedule } from "effect"
import { Breaker, Retry, TransientError } from "effect-triage"
import { CircuitBreaker } from "effect/persistence"
import { heapUsed } from "./support/measure.ts"

const CALLS = 100_000
const HOUR = 3_600_000
const NEVER = CALLS * 10

let attempts = 0
const failure = () => (attempts++, new TransientError({ code: "server_error", message: "down" }))
const attempt = Effect.suspend(() => Effect.fail(failure()))

const measure = async <A>(name: string, start: () => A, stop?: (calls: Array<A>) => Promise<void>) => {
  attempts = 0
  const before = heapUsed()
  const calls = Array.from({ length: CALLS }, start)
  await setImmediate()
  const perCall = (heapUsed() - before) / CALLS / 1000
  console.log(`  ${name.padEnd(16)} ${perCall.toFixed(2)} kB  (${attempts} attempts made)`)
  await stop?.(calls)
}

// No circuit may open, or calls would be refused and not wait.
const stockBreaker = CircuitBreaker.layer({ tripPolicy: CircuitBreaker.consecutive(NEVER), openDuration: HOUR })
const runtime = ManagedRuntime.make(
  Layer.mergeAll(Breaker.layer({ threshold: NEVER }), Layer.provide(stockBreaker, CircuitBreaker.layerStoreMemory()))
)
const stock = await runtime.runPromise(Effect.service(CircuitBreaker.CircuitBreaker))
const stop = (fibers: Array<Fiber.Fiber<unknown, unknown>>) => Effect.runPromise(Fiber.interruptAll(fibers))

console.log(`Heap per call, with ${CALLS} in backoff behind a retry and a breaker`)
const retry = Retry.transient({ base: HOUR, maxDelay: 2 * HOUR })
await measure("effect-triage", () => runtime.runFork(attempt.pipe(Breaker.protect("service"), retry)), stop)

const schedule = Schedule.exponential(HOUR).pipe(Schedule.jittered, Schedule.upTo({ times: 3 }))
await measure(
  "stock Effect",
  () => runtime.runFork(attempt.pipe(stock.execute({ key: "service" }), Effect.retry(schedule))),
  stop
)

const policy = Cockatiel.wrap(
  Cockatiel.retry(Cockatiel.handleAll, { maxAttempts: 3, backoff: new Cockatiel.ConstantBackoff(HOUR) }),
  Cockatiel.circuitBreaker(Cockatiel.handleAll, {
    halfOpenAfter: HOUR,
    breaker: new Cockatiel.ConsecutiveBreaker(NEVER)
  })
)
await measure("cockatiel", () => policy.execute(() => Promise.reject(failure())))

// Cockatiel's timers cannot be cancelled.
process.exit(0)
