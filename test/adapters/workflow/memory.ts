/** The memory engine under `TestClock`. */
import { Effect, Layer, Logger, Option } from "effect"
import type { Cause, Schema } from "effect"
import { ShardingConfig } from "effect/cluster"
import { TestClock } from "effect/testing"
import type { Workflow } from "effect/workflow"
import { WorkflowEngine } from "effect/workflow"
import { Approvals, Breaker, Confirmations, IdempotencyStore } from "effect-triage"

export const inMemory = Layer.mergeAll(
  WorkflowEngine.layerMemory,
  IdempotencyStore.layerMemory,
  Approvals.layerMemoryWith({ expiresAfter: "20 minutes" }),
  Breaker.layer({ threshold: 1000 }),
  Logger.layer([])
)

/** As `inMemory`, with some of the store's members replaced. */
export const withStore = (change: (store: IdempotencyStore.Service) => Partial<IdempotencyStore.Service>) =>
  Layer.effect(
    IdempotencyStore.IdempotencyStore,
    IdempotencyStore.IdempotencyStore.useSync((store) => ({ ...store, ...change(store) }))
  ).pipe(Layer.provideMerge(inMemory))

export const withNoRoomToPark = Effect.provide(ShardingConfig.layer({ maxResidentEntities: 1 }))

/** Starts a workflow and lets 10 seconds pass. `ending` is its value or its failure, once it has one. */
export const begin = Effect.fnUntraced(function* <
  P extends Workflow.AnyStructSchema,
  A extends Schema.Top,
  E extends Schema.Top
>(workflow: Workflow.Workflow<string, P, A, E>, payload: P["~type.make.in"]) {
  const id = yield* workflow.execute(payload, { discard: true })
  yield* tenSeconds
  const ending = Effect.flatMap(Effect.map(workflow.poll(id), Option.getOrUndefined), (result) =>
    result?._tag === "Complete" ? Effect.catchCause(result.exit, (cause) => Effect.succeed(whatFailed(cause))) : waiting
  )
  return { id, ending }
})

const waiting: Effect.Effect<unknown> = Effect.succeed("waiting")

const whatFailed = ({ reasons: [reason] }: Cause.Cause<unknown>): unknown =>
  reason?._tag === "Fail" ? reason.error : reason?._tag === "Die" ? reason.defect : "interrupted"

export const tenSeconds = TestClock.adjust("10 seconds")

/** A person decides the one write that is listed, and 10 seconds pass. */
export const decide = Effect.fnUntraced(function* (verdict: Parameters<typeof Confirmations.resolve>[1]) {
  const [write, ...others] = yield* Confirmations.pending()
  if (write === undefined || others.length > 0) return yield* Effect.die("Exactly one write should be listed.")
  yield* Confirmations.resolve(write, verdict, { by: "on-call" })
  yield* tenSeconds
})
