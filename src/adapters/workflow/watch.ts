/** Watches many records with one loop for each store, so that a parked workflow makes no query of its own. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"
import type { Classified } from "../../errors/colours.ts"
import { withStoreTimeout } from "../../writes/store/access.ts"

/** What the write store and the approval store have in common. */
export interface Source<Stored extends { readonly version: string }> {
  readonly read: (writeId: string) => Effect.Effect<Stored | undefined, Classified>
  readonly readVersions?:
    | ((writeIds: ReadonlyArray<string>) => Effect.Effect<ReadonlyMap<string, string>, Classified>)
    | undefined
}

type AnySource = Source<{ readonly version: string }>

interface Waiter {
  readonly writeId: string
  readonly version: string | undefined
  readonly wake: () => void
}

interface Watch {
  readonly waiters: Set<Waiter>
  readonly loop: Fiber<never>
}

export const WATCH_INTERVAL = 2000

const BATCH = 1000

/** A user may write a store of their own, so we cannot keep the watch in one of its members. */
const watches = new WeakMap<AnySource, Watch>()

const versionsOf = (source: AnySource, writeIds: ReadonlyArray<string>) =>
  source.readVersions?.(writeIds) ??
  Effect.map(
    Effect.forEach(writeIds, (writeId) => source.read(writeId), { concurrency: 8 }),
    (records) => new Map(writeIds.map((writeId, at) => [writeId, records[at]?.version]))
  )

const wakeChanged = Effect.fnUntraced(function* (source: AnySource, waiters: ReadonlyArray<Waiter>) {
  const writeIds = waiters.map(({ writeId }) => writeId)
  const versions = yield* withStoreTimeout<ReadonlyMap<string, string | undefined>>(() => versionsOf(source, writeIds))
  for (const { writeId, version, wake } of waiters) if (versions.get(writeId) !== version) wake()
})

/** If the store fails, nobody is woken, and the next round asks again. */
const keepWatching = (source: AnySource, waiters: ReadonlySet<Waiter>) =>
  Effect.suspend(() =>
    Effect.forEach(Arr.chunksOf(waiters, BATCH), (batch) => Effect.ignore(wakeChanged(source, batch)))
  ).pipe(Effect.delay(WATCH_INTERVAL), Effect.forever, Effect.withTracerEnabled(false))

/** The loop starts with a store's first waiter, and ends with its last. */
const awaitNewVersion = (source: AnySource, writeId: string, version: string | undefined): Effect.Effect<void> =>
  Effect.contextWith((context) => {
    let leave: (() => void) | undefined
    const join = Effect.callback<void>((resume) => {
      const waiters = watches.get(source)?.waiters ?? new Set()
      const loop = watches.get(source)?.loop ?? Effect.runForkWith(context)(keepWatching(source, waiters))
      const waiter = { writeId, version, wake: () => resume(Effect.void) }
      watches.set(source, { waiters: waiters.add(waiter), loop })
      leave = () => {
        waiters.delete(waiter)
        if (waiters.size > 0) return
        watches.delete(source)
        loop.interruptUnsafe()
      }
    })
    return Effect.ensuring(
      join,
      Effect.sync(() => leave?.())
    )
  })

/** Waits until `isOver` is true for the record. It goes on waiting while the store is down. */
export const watch = Effect.fnUntraced(function* <Stored extends { readonly version: string }>(
  source: Source<Stored>,
  writeId: string,
  isOver: (record: Stored | undefined) => boolean
): Effect.fn.Return<void> {
  while (true) {
    const read = yield* Effect.result(withStoreTimeout(() => source.read(writeId)))
    if (read._tag === "Success" && isOver(read.success)) return
    // No record has an empty version. So after a failed read, this wakes as soon as the store answers again.
    yield* awaitNewVersion(source, writeId, read._tag === "Success" ? read.success?.version : "")
  }
})
