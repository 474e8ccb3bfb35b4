/** Effect's own rate limiter, semaphore and ExecutionPlan around a tool. */
import { Context, Effect, ExecutionPlan, Layer, Schema, Semaphore } from "effect"
import { Breaker, Classify, Tool, TransientError } from "effect-triage"
import { RateLimiter } from "effect/persistence"

class Rates extends Context.Service<Rates, { readonly euro: Effect.Effect<number, TransientError> }>()("Rates") {}

const primary = Layer.succeed(Rates, {
  euro: Effect.fail(new TransientError({ code: "server_error", message: "The primary is down" }))
})
const mirror = Layer.succeed(Rates, { euro: Effect.succeed(1.08) })

const rate = Tool.read({
  name: "rate",
  description: "Dollars to the euro",
  parameters: Schema.Struct({}),
  success: Schema.Finite,
  run: () => Rates.use((rates) => rates.euro)
})

const paced = Effect.gen(function* () {
  const limiter = yield* RateLimiter.RateLimiter
  const turn = RateLimiter.sleep(limiter, { key: "rates", algorithm: "token-bucket", limit: 2, window: "200 millis" })
  return yield* Effect.andThen(Classify.failures(turn), rate.call({}))
})
const limiterLayer = Layer.provide(RateLimiter.layer, RateLimiter.layerStoreMemory)

const slots = Semaphore.makeUnsafe(2)
const twoAtOnce = slots.withPermit(rate.call({}))

const failover = ExecutionPlan.make({ provide: primary }, { provide: mirror })
const rateWithFailover = Tool.read({
  name: "rate_with_failover",
  description: "Dollars to the euro, from whichever source is up",
  parameters: Schema.Struct({}),
  success: Schema.Finite,
  run: () => Rates.use((rates) => rates.euro).pipe(Effect.withExecutionPlan(failover))
})

const program = Effect.gen(function* () {
  const four = { concurrency: 4 }
  console.log("rate limiter:", yield* Effect.replicateEffect(paced, 4, four))
  console.log("semaphore:", yield* Effect.replicateEffect(twoAtOnce, 4, four))
  console.log("execution plan:", yield* rateWithFailover.call({}))
})

await Effect.runPromise(Effect.provide(program, Layer.mergeAll(Breaker.layer(), limiterLayer, mirror)))
