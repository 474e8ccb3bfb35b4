import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Shape } from "./shape.ts"

/** One tool's parameters, whichever library describes them. */
export interface Validator {
  readonly shape: Shape
  /** Normalizes the arguments and gives the parameters, or fails with a message for the model. */
  readonly validate: (json: Schema.JsonObject) => Effect.Effect<unknown, string>
}

/** A schema is never asked for more faults than this, because each one costs about a kilobyte. */
export const MOST_FAULTS = 25_000
