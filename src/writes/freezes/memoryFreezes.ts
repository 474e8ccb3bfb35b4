import * as Effect from "effect/Effect"
import type { Freeze, Freezes } from "./freeze.ts"
import { targetKey } from "./freeze.ts"

const MAX_LIFTED = 1000

export const makeMemoryFreezes = (): Freezes => {
  const inForce = new Map<string, Freeze>()
  let latestLifted: ReadonlyArray<Freeze> = []
  return {
    inForce: () => Effect.sync(() => [...inForce.values()]),
    lifted: (limit) => Effect.sync(() => latestLifted.slice(0, limit)),
    add: (freeze) =>
      Effect.sync(() => {
        const standing = inForce.get(targetKey(freeze)) ?? freeze
        inForce.set(targetKey(freeze), standing)
        return standing
      }),
    lift: (target, lifted) =>
      Effect.sync(() => {
        const standing = inForce.get(targetKey(target))
        if (standing === undefined) return undefined
        inForce.delete(targetKey(target))
        latestLifted = [{ ...standing, lifted }, ...latestLifted.slice(0, MAX_LIFTED - 1)]
        return latestLifted[0]
      })
  }
}
