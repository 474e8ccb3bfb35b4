/**
 * The sends that are under way in this process, for each store. A call can wait for one of them, and a shutdown for
 * all.
 */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { Classified } from "../errors/colours.ts"
import { storeUnavailable } from "./store/access.ts"
import type { Service } from "./store/service.ts"

interface Owners {
  /** The keys are the claims. A latch is made only when a call waits for that claim. */
  readonly sending: Map<string, Latch.Latch | undefined>
  /** Set once the store is being drained. It is open while nothing is being sent. */
  idle: Latch.Latch | undefined
}

const ownersByStore = new WeakMap<Service, Owners>()

const ownersOf = (store: Service): Owners => {
  let owners = ownersByStore.get(store)
  if (owners === undefined) ownersByStore.set(store, (owners = { sending: new Map(), idle: undefined }))
  return owners
}

/**
 * Runs the send of one claim, or refuses it once the store is being drained. A write that is part of a send under way
 * still goes, since refusing it would put that send in doubt.
 */
export const runAsOwner = <A, E, R>(
  { store, isPartOfSend }: { readonly store: Service; readonly isPartOfSend: boolean },
  claim: string,
  self: Effect.Effect<A, E, R>
): Effect.Effect<A, E | Classified, R> =>
  Effect.suspend((): Effect.Effect<A, E | Classified, R> => {
    const owners = ownersOf(store)
    if (owners.idle && !isPartOfSend) return storeUnavailable("This process is shutting down. Nothing was sent.")
    owners.sending.set(claim, undefined)
    return Effect.onExitPrimitive(self, () => {
      const finished = owners.sending.get(claim)
      owners.sending.delete(claim)
      const idle = owners.sending.size === 0 ? owners.idle : undefined
      return finished || idle
        ? Effect.forEach([finished, idle], (latch) => latch?.open ?? Effect.void, { discard: true })
        : undefined
    })
  })

/**
 * Gives a pause that ends early if the claim's owner is in this process and finishes. Call this before you read the
 * record. Otherwise an owner that finishes between the read and the pause is missed.
 */
export const watchOwner = (store: Service, claim: string): ((millis: number) => Effect.Effect<unknown>) => {
  const { sending } = ownersOf(store)
  if (!sending.has(claim)) return (millis) => Effect.sleep(millis)
  const finished = sending.get(claim) ?? Latch.makeUnsafe()
  sending.set(claim, finished)
  return (millis) => Effect.timeoutOption(finished.await, millis)
}

/** Refuses new claims from now on, waits for the sends in progress, and counts those that are left. */
export const drainOwners = (store: Service, millis: number): Effect.Effect<number> =>
  Effect.suspend(() => {
    const owners = ownersOf(store)
    owners.idle ??= Latch.makeUnsafe(owners.sending.size === 0)
    return Effect.map(Effect.timeoutOption(owners.idle.await, millis), () => owners.sending.size)
  })
