import * as Effect from "effect/Effect"
import type { Classified, TransientError } from "../../errors/colours.ts"
import { isTransient } from "../../errors/colours.ts"

/**
 * Runs a reading that a page can do without, and gives the message if the store refuses it for good. A role that was set
 * up before a table existed may have no rights on that table, and must still be able to settle writes.
 */
export const refusalOf = <R>(
  reading: Effect.Effect<unknown, Classified, R>
): Effect.Effect<string | undefined, TransientError, R> =>
  Effect.matchEffect(reading, {
    onSuccess: () => Effect.undefined,
    onFailure: (error) => (isTransient(error) ? Effect.fail(error) : Effect.succeed(error.message))
  })
