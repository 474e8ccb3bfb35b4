/** Gives whatever a client throws its colour. */
import * as Effect from "effect/Effect"
import type { Classified } from "./colours.ts"
import { isClassified } from "./colours.ts"
import { permanent } from "./construct.ts"

/** What is not recognised is an `internal_error` that may have been applied. */
export const error = (thrown: unknown): Classified =>
  isClassified(thrown) ? thrown : permanent({ code: "internal_error", message: "Unrecognised error.", cause: thrown })

/** Runs a promise, and classifies its rejection. */
export const tryPromise = <A>(run: (signal: AbortSignal) => PromiseLike<A>): Effect.Effect<A, Classified> =>
  Effect.tryPromise({ try: run, catch: error })
