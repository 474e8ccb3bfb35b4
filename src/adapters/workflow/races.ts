/**
 * Steps inside `DurableDeferred.raceAll`. Once such a race has a result, every replay skips its code. So the names of
 * its steps must not go to later calls, and an undo that it registered would be lost.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as DurableDeferred from "effect/workflow/DurableDeferred"
import { WorkflowEngine, WorkflowInstance } from "effect/workflow/WorkflowEngine"
import { listenFor } from "./listeners.ts"
import type { Engine } from "./memos.ts"
import { memo } from "./memos.ts"
import { currentReplay } from "./replay.ts"

/** Effect's own engines answer at once, so this only bounds the wait on any other. */
const PROBE_TIMEOUT = "10 seconds"

/**
 * Whether this code runs inside a race, which Effect runs on a copy of the `WorkflowInstance`. When a deferred is
 * completed, the engine looks it up through the real instance. If that lookup does not come through ours, ours is a copy.
 */
export const isInRace: Effect.Effect<boolean, never, Engine> = Effect.gen(function* () {
  const instance = yield* WorkflowInstance
  const replay = yield* currentReplay
  // An Activity has an instance of its own, whose scope has no parent.
  if (replay.original === instance || instance.scope.parent === undefined) return false

  const { awaitedDeferreds } = instance
  const probe = memo(`probe/${crypto.randomUUID()}`, Schema.Boolean)
  const lookedUp = Deferred.makeUnsafe<void>()
  const ownView = new Proxy(awaitedDeferreds, {
    get: (map, member) => {
      const value: unknown = Reflect.get(map, member)
      if (typeof value !== "function") return value
      return (...args: ReadonlyArray<unknown>) => {
        if (args[0] === probe.name) replay.original = instance
        return value.apply(map, args)
      }
    }
  })
  Object.assign(instance, { awaitedDeferreds: ownView })
  yield* probe.save(true, () => Deferred.doneUnsafe(lookedUp, Exit.void))
  const answer = yield* Effect.timeoutOption(Deferred.await(lookedUp), PROBE_TIMEOUT)
  if (answer._tag === "None") replay.original = instance
  return replay.original !== instance
})

const skipped = (stepName: string) => memo(`skipped/${stepName}`, Schema.Boolean)

/** Whether this step was part of a race that has a result, so that no replay will ask for it again. */
export const isSkipped = (stepName: string): Effect.Effect<boolean, never, Engine> =>
  Effect.map(skipped(stepName).read, (saved) => saved === true)

/**
 * If this step is inside a race, saves that it is skipped as soon as the race has a result. At that moment Effect
 * deletes the names of all the deferreds that were awaited inside the race, so the step awaits one that is done already.
 */
export const noteIfSkipped = Effect.fnUntraced(function* (stepName: string): Effect.fn.Return<void, never, Engine> {
  const engine = yield* WorkflowEngine
  const runFork = Effect.runForkWith(yield* Effect.context<Engine>())
  const name = `effect-triage/step/${stepName}`
  yield* listenFor(name, () => runFork(skipped(stepName).save(true)))
  const deferredResult = () => Effect.succeedSome(Exit.void)
  const alreadyDone = { ...engine, deferredResult } as WorkflowEngine["Service"]
  yield* Effect.provideService(DurableDeferred.await(DurableDeferred.make(name)), WorkflowEngine, alreadyDone)
})
