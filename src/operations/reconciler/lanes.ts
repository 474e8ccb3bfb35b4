/** Queues of work, one for each tool and duty, so that work which hangs delays only its own kind. */
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { logProblem } from "../../telemetry/logs.ts"
import { MAX_TRACKED } from "./settings.ts"

const AT_ONCE = 8

/** Queues a write, unless it is queued or under way. Only its id waits, since a record can be large. */
export type Enqueue = (tool: string, writeId: string) => void

interface Lane {
  readonly waiting: Set<string>
  readonly running: Set<string>
  /** Workers share one walk of `waiting`, because each new walk of a Set steps over its deleted entries. */
  walk: Iterator<string, undefined> | undefined
  workers: number
}

/** `work` runs in the background until the scope closes. `purpose` names it in the log if it fails. */
export const makeLanes = Effect.fnUntraced(function* <R>(
  purpose: string,
  work: (writeId: string) => Effect.Effect<unknown, unknown, R>
): Effect.fn.Return<Enqueue, never, R | Scope.Scope> {
  const fork = yield* FiberSet.makeRuntime<R, void, never>()
  const complaint = `The reconciler could not ${purpose}.`
  const lanes = new Map<string, Lane>()

  const runWorker = Effect.fnUntraced(function* (tool: string, lane: Lane) {
    for (;;) {
      lane.walk ??= lane.waiting.values()
      const writeId = lane.walk.next().value
      if (writeId === undefined) break
      lane.waiting.delete(writeId)
      lane.running.add(writeId)
      yield* Effect.catchCause(work(writeId), (cause) => logProblem("Warn", complaint, { tool, writeId }, cause))
      lane.running.delete(writeId)
    }
    lane.walk = undefined
    if (--lane.workers === 0) lanes.delete(tool)
  })

  return (tool, writeId) => {
    const lane = lanes.get(tool) ?? { waiting: new Set(), running: new Set(), walk: undefined, workers: 0 }
    if (lane.running.has(writeId) || lane.waiting.size >= MAX_TRACKED) return
    lanes.set(tool, lane)
    lane.waiting.add(writeId)
    if (lane.workers >= AT_ONCE) return
    lane.workers++
    fork(runWorker(tool, lane))
  }
})
