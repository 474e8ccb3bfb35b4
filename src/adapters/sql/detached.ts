import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"

/** How long a transaction that is cut short waits for its commit or its rollback. */
const ENDING_GRACE = 1000

/**
 * Runs a transaction in a fiber of its own. The driver cannot interrupt `BEGIN`, `COMMIT` or `ROLLBACK`, so a server
 * that does not answer would otherwise hold the caller for ever.
 */
export const detached = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(Effect.forkDetach(self), Fiber.join, (fiber) =>
    Effect.suspend(() => {
      if (fiber.pollUnsafe()) return Effect.void
      fiber.interruptUnsafe()
      return Effect.timeoutOption(Effect.interruptible(Fiber.await(fiber)), ENDING_GRACE)
    })
  )
