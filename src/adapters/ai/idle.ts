/** The limit on how long a streamed reply may go without new content. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { TransientError } from "../../errors/colours.ts"
import { transient } from "../../errors/construct.ts"

/** Runs `use`, and fails it if `limit` milliseconds pass without a call of `onContent`. */
export const withIdleTimeout = <A, E, R>(
  limit: number | undefined,
  use: (onContent: () => void) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | TransientError, R> =>
  limit === undefined
    ? Effect.suspend(() => use(() => {}))
    : Clock.clockWith((clock) => {
        let lastAt = clock.currentTimeMillisUnsafe()
        const untilIdle: Effect.Effect<never, TransientError> = Effect.suspend(() => {
          const left = lastAt + limit - clock.currentTimeMillisUnsafe()
          if (left > 0) return Effect.andThen(Effect.sleep(left), untilIdle)
          return Effect.fail(transient({ code: "timeout", message: `The model sent nothing new for ${limit} ms.` }))
        })
        return Effect.raceFirst(
          use(() => void (lastAt = clock.currentTimeMillisUnsafe())),
          untilIdle
        )
      })
