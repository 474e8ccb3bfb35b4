/**
 * What an HTTP client or another transport can see of the write that it is sending. It travels in the context, because
 * the user's `run` stands between the two.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"

/** One attempt of a write. */
export interface Send {
  readonly tool: string
  readonly idempotencyKey: string
  /**
   * How many requests of this attempt may have changed something. A transport subtracts a request that it saw refused.
   * If the count is above zero when the attempt fails, the write is in doubt, whatever the error says.
   */
  changes: number
}

/** The attempt whose `run` this fiber is in. It is unset in `verify`, in `check` and in any tool called from `run`. */
export const CurrentSend: Context.Reference<Send | undefined> = Context.Reference<Send | undefined>(
  "effect-triage/CurrentSend",
  { defaultValue: () => undefined }
)

/**
 * Runs one attempt of a write and watches the requests of other clients. It may only turn a failure into
 * `applied: "maybe"`. Without a `send`, it runs a nested tool, whose requests are not the attempt's.
 */
export type WatchSends = <A, E, R>(
  send: Send | undefined,
  self: Effect.Effect<A, E | Classified, R>
) => Effect.Effect<A, E | Classified, R>

/** Set by `SendWatch.layer`. */
export const SendWatcher: Context.Reference<WatchSends | undefined> = Context.Reference<WatchSends | undefined>(
  "effect-triage/SendWatcher",
  { defaultValue: () => undefined }
)

/**
 * Runs code that is not part of the attempt around it. Its requests carry no idempotency key, and do not count in
 * `changes`.
 */
export const outsideSend = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    if (fiber.getRef(CurrentSend) === undefined) return self
    const outside = Effect.provideService(self, CurrentSend, undefined)
    // With no send to put in doubt, a watcher adds no error of its own.
    return (fiber.getRef(SendWatcher)?.(undefined, outside) ?? outside) as Effect.Effect<A, E, R>
  })
