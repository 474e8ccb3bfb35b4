/** The CPU time of one call, beside the peers. */
import { wrap } from "cockatiel"
import { Effect, Layer, ManagedRuntime, Schema } from "effect"
import { Breaker, Classify, IdempotencyStore, Retry, Tool, TransientError } from "effect-triage"
import { CircuitBreaker } from "effect/persistence"
import Opossum from "opossum"
import pRetry from "p-retry"
import { compare, effectLoop, promiseLoop } from "./support/measure.ts"
import { cockatielBreaker, cockatielRetry, cockatielTimeout, stockBreaker, stockSchedule } from "./support/peers.ts"

const HOUR = 3_600_000
const work = async () => 1
const failing = async () => Promise.reject(new Error("down"))
const ignore = () => undefined

/** Many short rounds, so that a busy moment of the machine spoils few of them. */
const ROUNDS = 31

const reportTarget = (ratios: Map<string, number>, peer: string, most: number) => {
  const share = 1 / (ratios.get(peer) ?? NaN)
  console.log(`  ours is ${share.toFixed(2)} × ${peer}; the target is at most ${most.toFixed(2)}`)
}

const runtime = ManagedRuntime.make(Layer.mergeAll(Breaker.layer({ cooldown: HOUR }), stockBreaker(HOUR)))
const inFiber =
  <E>(call: () => Effect.Effect<unknown, E, Breaker.Breaker>) =>
  (calls: number) =>
    runtime.runPromise(effectLoop(calls, call))

const stock = await runtime.runPromise(Effect.service(CircuitBreaker.CircuitBreaker))
const schedule = stockSchedule()
const retry = Retry.transient()
const protect = Breaker.protect("service")

const twoPolicies = wrap(cockatielRetry(), cockatielBreaker())
const alone = await compare(
  "Retry and breaker around an async success",
  {
    "effect-triage": inFiber(() => Effect.promise(work).pipe(protect, retry)),
    "effect-triage, policies built for each call": inFiber(() =>
      Effect.promise(work).pipe(Breaker.protect("service"), Retry.transient())
    ),
    cockatiel: promiseLoop(() => twoPolicies.execute(work)),
    "stock Effect": inFiber(() => Effect.promise(work).pipe(stock.execute({ key: "service" }), Effect.retry(schedule)))
  },
  15_000,
  ROUNDS
)
reportTarget(alone, "cockatiel", 2)

const readOf = (run: (signal: AbortSignal) => Promise<number>) =>
  Tool.read({
    name: "weather",
    description: "The temperature in a city",
    parameters: Schema.Struct({ city: Schema.String }),
    success: Schema.Finite,
    run: () => Classify.tryPromise(run)
  })
const read = readOf(work)
const readWithSignal = readOf((_signal) => work())
const threePolicies = wrap(cockatielRetry(), cockatielBreaker(), cockatielTimeout())
const opossum = new Opossum(work, { timeout: 30_000 })
const reads = await compare(
  "A whole read: retry, breaker and timeout (ours adds validation, a span and metrics)",
  {
    "effect-triage": inFiber(() => read.call({ city: "Oslo" })),
    "effect-triage, in a scope": (calls) =>
      runtime.runPromise(Tool.withScope("tenant")(effectLoop(calls, () => read.call({ city: "Oslo" })))),
    "effect-triage, with an AbortSignal": inFiber(() => readWithSignal.call({ city: "Oslo" })),
    "effect-triage, a runPromise for each call": promiseLoop(() => runtime.runPromise(read.call({ city: "Oslo" }))),
    cockatiel: promiseLoop(() => threePolicies.execute(work)),
    "stock Effect, with a span": inFiber(() =>
      Effect.promise(work).pipe(
        Effect.timeout("30 seconds"),
        stock.execute({ key: "service" }),
        Effect.retry(schedule),
        Effect.withSpan("weather")
      )
    ),
    "opossum with p-retry": promiseLoop(() => pRetry(() => opossum.fire(), { retries: 3 }))
  },
  5000,
  ROUNDS
)
reportTarget(reads, "cockatiel", 0.7)

const write = Tool.write({
  name: "refund",
  description: "Refunds an order",
  parameters: Schema.Struct({ order: Schema.String, cents: Schema.Int }),
  success: Schema.Finite,
  key: ({ order }) => order,
  run: () => Classify.tryPromise(work)
})
const writes = await compare(
  "A write to the memory store, each with a new key, beside a whole call of cockatiel",
  {
    "effect-triage": (calls) =>
      runtime.runPromise(
        Effect.provide(
          effectLoop(calls, (n) => write.call({ order: `order-${n}`, cents: 500 })),
          IdempotencyStore.layerMemory
        )
      ),
    cockatiel: promiseLoop(() => threePolicies.execute(work))
  },
  5000,
  ROUNDS
)
reportTarget(writes, "cockatiel", 4)

const down = Effect.fail(new TransientError({ code: "server_error", message: "down" }))
const openCockatiel = cockatielBreaker(HOUR)
const openOpossum = new Opossum(failing, { resetTimeout: HOUR })
const refused = {
  "effect-triage": inFiber(() => Effect.ignore(Breaker.protect(down, "down"))),
  cockatiel: promiseLoop(() => openCockatiel.execute(failing).catch(ignore)),
  opossum: promiseLoop(() => openOpossum.fire().catch(ignore)),
  "stock Effect": inFiber(() => Effect.ignore(stock.execute(down, { key: "down" })))
}
// The warm-up round opens each circuit.
await compare("Refusal by an open circuit", refused, 20_000)

opossum.shutdown()
openOpossum.shutdown()
await runtime.dispose()
