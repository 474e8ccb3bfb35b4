/** How many requests a failing service gets for each call. The breaker is kept from opening, except where named. */
import { Effect, Layer, Random, Schema } from "effect"
import { Breaker, RetryBudget, Tool, TransientError } from "effect-triage"

const CALLS = 1000
const noBreaker = Breaker.layer({ threshold: Number.MAX_SAFE_INTEGER })

const setUps = {
  "plain retry": noBreaker,
  RetryBudget: Layer.mergeAll(noBreaker, RetryBudget.layer()),
  "RetryBudget and the breaker": Layer.mergeAll(Breaker.layer(), RetryBudget.layer())
}

const requestsPerCall = async (errorRate: number, layer: Layer.Layer<Breaker.Breaker>) => {
  let requests = 0
  const tool = Tool.read({
    name: "flaky",
    description: "Fails at a set rate",
    parameters: Schema.Struct({}),
    success: Schema.Void,
    retry: { base: "1 milli" },
    run: Effect.fnUntraced(function* () {
      requests++
      if ((yield* Random.next) < errorRate) yield* new TransientError({ code: "server_error", message: "down" })
    })
  })
  const calls = Array.from({ length: CALLS }, () => Effect.ignore(tool.call({})))
  await Effect.runPromise(Effect.all(calls, { concurrency: 20 }).pipe(Effect.provide(layer), Random.withSeed(1)))
  return (requests / CALLS).toFixed(3)
}

console.log(`Requests per call over ${CALLS} calls: at 50% errors, and in an outage`)
for (const [name, layer] of Object.entries(setUps)) {
  console.log(`  ${name.padEnd(30)} ${await requestsPerCall(0.5, layer)}  ${await requestsPerCall(1, layer)}`)
}
