import { Clock, Effect } from "effect"

/** Runs `effect` as if it were earlier, so that the demo's writes have ages. */
export const earlier = <A, E, R>(minutes: number, effect: Effect.Effect<A, E, R>) =>
  Clock.clockWith((clock) => {
    const now = () => clock.currentTimeMillisUnsafe() - minutes * 60_000
    const shifted = Object.assign(Object.create(clock), {
      currentTimeMillisUnsafe: now,
      currentTimeMillis: Effect.sync(now)
    })
    return Effect.provideService(effect, Clock.Clock, shifted)
  })
