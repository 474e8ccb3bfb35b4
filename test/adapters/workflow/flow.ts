/** A workflow with no payload, whose code each test supplies. */
import { Effect, Layer, Option, Schema } from "effect"
import { DurableClock, DurableDeferred, Workflow } from "effect/workflow"
import { Confirmations, PermanentError, Tool } from "effect-triage"
import type { ToolError } from "effect-triage"
import { begin } from "./memory.ts"
import { Failure, stepOptions } from "./program.ts"
import type { Fault } from "./shop.ts"
import { makeShop } from "./shop.ts"

export const Flow = Workflow.make("Flow", {
  payload: {},
  success: Schema.Any,
  error: Failure,
  idempotencyKey: () => ""
})

export type Body<R> = Effect.Effect<unknown, ToolError.Classified, R>

export const serve = <R>(body: Body<R>) => Layer.build(Flow.toLayer(() => body))

/** Starts it under `TestClock`, and lets 10 seconds pass. */
export const run = <R>(body: Body<R>) => Effect.andThen(serve(body), begin(Flow, {}))

/** Starts it on the real clock. */
export const start = <R>(body: Body<R>) => Effect.andThen(serve(body), Flow.execute({}, { discard: true }))

/** Waits on the real clock for its value, or for the code of its failure. */
export const ending = Effect.flatMap(Flow.executionId({}), Flow.poll.bind(Flow)).pipe(
  Effect.map(Option.getOrUndefined),
  Effect.delay(20),
  Effect.repeat({ until: (result) => result?._tag === "Complete" }),
  Effect.flatMap((result) => (result?._tag === "Complete" ? result.exit : Effect.void)),
  Effect.catch(({ code }) => Effect.succeed(code))
)

/** Suspends the workflow for a moment, so that all before it is replayed. */
export const nap = (name = "nap") => DurableClock.sleep({ name, duration: "50 millis", inMemoryThreshold: 0 })

const Signal = DurableDeferred.make("signal")

/** Suspends the workflow until `signal`. */
export const awaitSignal = DurableDeferred.await(Signal)

export const signal = Effect.flatMap(
  DurableDeferred.tokenFromPayload(Signal, { workflow: Flow, payload: {} }),
  (token) => DurableDeferred.succeed(Signal, { token, value: undefined })
)

export const A = { orderId: "A" }

export const refusal = new PermanentError({ code: "business_reject", message: "No." })

export const thenFail = Effect.andThen(Effect.fail(refusal))

/** `faults` has a step's name, for all its requests, or its name and a count from 1, for one. */
export const shopWith = (faults: Record<string, Fault> = {}) => {
  const shop = makeShop(({ step }, nth) => faults[`${step} ${nth}`] ?? faults[step])
  const options = (name: string) => stepOptions(shop.remote, name)
  return { shop, options, write: (name: string) => Tool.write(options(name)) }
}

export const listedTools = Effect.map(Confirmations.pending(), (writes) => writes.map(({ tool }) => tool))

/** What a person reads about the first write on the list. */
export const firstNote = Effect.gen(function* () {
  const [write] = yield* Confirmations.pending()
  const last = (yield* Confirmations.history(write!.writeId)).at(-1)
  return last?.note ?? write?.error?.message
})
