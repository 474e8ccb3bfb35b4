/** How a workflow reaches the write store. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Classified } from "../../errors/colours.ts"
import type { WriteRecord } from "../../writes/record.ts"
import { storeUnavailable, updateRecord, withStoreTimeout } from "../../writes/store/access.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import type { Service } from "../../writes/store/service.ts"
import type { Stamp } from "../../writes/transitions.ts"

/** A workflow that only reads may have no store. */
export const optionalStore: Effect.Effect<Service | undefined> = Effect.map(
  Effect.serviceOption(IdempotencyStore),
  Option.getOrUndefined
)

export const withStore = <A>(use: (store: Service) => Effect.Effect<A, Classified>): Effect.Effect<A, Classified> =>
  Effect.flatMap(optionalStore, (store) => (store ? use(store) : storeUnavailable("There is no write store.")))

export const readRecord = (writeId: string): Effect.Effect<WriteRecord | undefined, Classified> =>
  withStore((store) => withStoreTimeout(() => store.read(writeId)))

const changedMeanwhile = () => storeUnavailable("Another caller has changed the write's record.")

/** Fails if another caller has changed the record first. The workflow then tries again, on what that caller stored. */
export const changeRecord = (
  seen: WriteRecord,
  change: (record: WriteRecord, stamp: Stamp) => WriteRecord | undefined
): Effect.Effect<WriteRecord, Classified> =>
  withStore((store) =>
    Effect.filterOrFail(updateRecord(store, seen, change), (stored) => stored !== undefined, changedMeanwhile)
  )

/** Fails if the write has a record already. */
export const insertRecord = (record: WriteRecord): Effect.Effect<WriteRecord, Classified> =>
  withStore((store) => withStoreTimeout(() => store.insert(record))).pipe(
    Effect.flatMap((isNew) => (isNew ? Effect.succeed(record) : Effect.fail(changedMeanwhile())))
  )
