/**
 * Effect offers no way to ask whether code runs inside a race, or to complete a deferred without waking its workflow.
 * Both can be worked out from the moments at which Effect uses a replay's `awaitedDeferreds`, so this file listens for
 * those. If an engine uses that map differently, no listener is called, and workflows run without those two things.
 */
import * as Effect from "effect/Effect"
import type { WorkflowInstance } from "effect/workflow/WorkflowEngine"
import { currentReplay } from "./replay.ts"

/**
 * Calls `listener` once, when `name` is next looked up or deleted in that map. The engine looks a deferred up just after
 * it has stored the deferred's value. A race deletes the deferreds that were awaited inside it once it has a result.
 */
export const listenFor = Effect.fnUntraced(function* (
  name: string,
  listener: () => void
): Effect.fn.Return<void, never, WorkflowInstance> {
  const replay = yield* currentReplay
  if (replay.listeners === undefined) {
    const listeners = (replay.listeners = new Map<string, () => void>())
    const { awaitedDeferreds } = replay
    for (const method of ["has", "delete"] as const) {
      const original = awaitedDeferreds[method].bind(awaitedDeferreds)
      awaitedDeferreds[method] = (key) => {
        const heard = listeners.get(key)
        listeners.delete(key)
        heard?.()
        return original(key)
      }
    }
  }
  replay.listeners.set(name, listener)
})
