/** Changing a record of either store, whatever it has become since it was last read. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { Stamp } from "../transitions.ts"
import { stamp, storeUnavailable, withStoreTimeout } from "./access.ts"

export interface Versioned {
  readonly writeId: string
  readonly version: string
}

/** What the store of writes and the store of approvals have in common. */
export interface VersionedStore<Stored> {
  readonly read: (writeId: string) => Effect.Effect<Stored | undefined, Classified>
  readonly compareAndSet: (expectedVersion: string, record: Stored) => Effect.Effect<boolean, Classified>
}

const MAX_TRIES = 8

/**
 * Reads a record and stores `change(record)`, unless that is nothing. When another change comes first, it starts again.
 * It gives the record as it then stands, and whether it stored it.
 */
export const revise = /* @__PURE__ */ Effect.fnUntraced(function* <Stored extends Versioned>(
  store: VersionedStore<Stored>,
  writeId: string,
  change: (record: Stored, stamp: Stamp) => Stored | undefined
): Effect.fn.Return<{ readonly record: Stored | undefined; readonly isStored: boolean }, Classified> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const record = yield* withStoreTimeout(() => store.read(writeId))
    const next = record && change(record, yield* stamp)
    if (record === undefined || next === undefined) return { record, isStored: false }
    if (yield* withStoreTimeout(() => store.compareAndSet(record.version, next)))
      return { record: next, isStored: true }
  }
  return yield* storeUnavailable("Others kept changing the record. Nothing was changed.")
})
