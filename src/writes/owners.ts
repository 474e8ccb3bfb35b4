/** Lets a call that waits on an owner in the same process wake the moment it ends, and not at its next poll. */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"

// One entry for each send in progress, by claim.
const owners = new Map<string, Latch.Latch>()

export const asOwner = <A, E, R>(claim: string, self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const finished = Latch.makeUnsafe()
    owners.set(claim, finished)
    return Effect.onExit(self, () => {
      owners.delete(claim)
      return finished.open
    })
  })

/** Call it before reading the record, and wait with what it returns: an owner that ends in between is then not missed. */
export const watchOwner = (claim: string): ((millis: number) => Effect.Effect<unknown>) => {
  const finished = owners.get(claim)
  return (millis) => (finished === undefined ? Effect.sleep(millis) : Effect.timeoutOption(finished.await, millis))
}
