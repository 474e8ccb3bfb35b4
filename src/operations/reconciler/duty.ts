/**
 * The one way in which the reconciler does something at least once: it takes a lease on a record, runs the task, and
 * marks the task as done. A task that fails is tried again after a backoff, and one whose process dies when its lease ends.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import type { Classified } from "../../errors/colours.ts"
import { withStoreTimeout } from "../../writes/store/access.ts"
import type { Versioned, VersionedStore } from "../../writes/store/revise.ts"
import { revise } from "../../writes/store/revise.ts"
import type { Stamp } from "../../writes/transitions.ts"
import type { Enqueue } from "./lanes.ts"
import { makeLanes } from "./lanes.ts"
import { later } from "./plan.ts"
import type { Settings } from "./settings.ts"
import { MAX_TRACKED } from "./settings.ts"

const CALLBACK_TIMEOUT = 30_000

/** How long other reconcilers leave a task to the one that began it. */
const LEASE = CALLBACK_TIMEOUT + 5000

/** Small, because each record holds its parameters or its result. */
const PAGE = 50

/** A task's state in its record, with the pure transitions that change it. */
interface Shared<Stored> {
  readonly leasedUntil: number | undefined
  readonly lease: (until: number, stamp: Stamp) => Stored
  /** Left out if the task's own work changes the record so that it asks for the task no longer. */
  readonly finish?: (stamp: Stamp) => Stored
}

/** What a task gives when nothing is wrong, but it is to be run again for as long as its record asks for it. */
export class NotYet {
  /** Gives the milliseconds to wait, from the task's present backoff. */
  readonly wait: (backoff: number) => number
  constructor(wait: NotYet["wait"]) {
    this.wait = wait
  }
}

export interface Task<Stored, R> {
  /** The same for as long as the record asks for this task. */
  readonly id: string
  readonly run: Effect.Effect<unknown, unknown, R>
  /** When the record cannot hold the task's state, each process does the task for itself. */
  readonly shared?: Shared<Stored>
}

type Page<Stored> = { readonly now: number; readonly limit: number; readonly after: Stored | undefined }

export interface Duty<Stored, R> {
  /** Completes the sentence "The reconciler could not …". */
  readonly purpose: string
  readonly store: VersionedStore<Stored>
  /** The next task that a record asks for. */
  readonly taskOf: (record: Stored, now: number) => Task<Stored, R> | undefined
  /** The records that may have a task, if the store can list them. */
  readonly list?: (page: Page<Stored>) => Effect.Effect<ReadonlyArray<Stored>, Classified> | undefined
  /** Other services' records may be many, so a sweep stops after this many pages. The next goes on from there. */
  readonly pagesPerSweep?: number
  /** Called when a queued write has no task left. */
  readonly onIdle?: (writeId: string, record: Stored | undefined) => void
}

interface Worker<Stored> {
  /** Whether the record has a task that nobody holds, and that is not waiting out a backoff. */
  readonly isDue: (record: Stored, now: number) => boolean
  readonly enqueue: Enqueue
  /** Queues the listed records that are due, and forgets the writes that `isDue` has not seen since the last sweep. */
  readonly sweep: Effect.Effect<void, Classified>
}

/** What this process knows of its latest task for one write. */
interface Memory {
  readonly id: string
  isDone: boolean
  retryAt: number
  backoff: number
  seen: boolean
}

/** Runs one of the application's callbacks, within the time that a lease allows. */
export const callBack = <R>(call: () => Effect.Effect<unknown, unknown, R>): Effect.Effect<unknown, unknown, R> =>
  Effect.timeout(Effect.suspend(call), CALLBACK_TIMEOUT)

export const startDuty = Effect.fnUntraced(function* <Stored extends Versioned & { readonly tool: string }, R>(
  { interval, maxBackoff }: Settings<R>,
  { purpose, store, taskOf, list, pagesPerSweep = 100, onIdle }: Duty<Stored, R>
): Effect.fn.Return<Worker<Stored>, never, R | Scope.Scope> {
  const memories = new Map<string, Memory>()

  const dueTaskOf = (record: Stored, now: number): Task<Stored, R> | undefined => {
    const task = taskOf(record, now)
    const memory = memories.get(record.writeId)
    if (task && memory?.id === task.id) {
      memory.seen = true
      // When a shared task is done and its record does not say so yet, the record still has to be marked.
      if (memory.retryAt > now || (memory.isDone && !task.shared)) return undefined
    }
    return (task?.shared?.leasedUntil ?? 0) <= now ? task : undefined
  }

  /** Does the next task of a write, and says whether there may be another. */
  const doNext = Effect.fnUntraced(function* (writeId: string) {
    const began = yield* Clock.currentTimeMillis
    let task = undefined as Task<Stored, R> | undefined
    const { record, isStored } = yield* revise(store, writeId, (current, stamp) => {
      task = dueTaskOf(current, stamp.now)
      return task?.shared?.lease(later(stamp.now, LEASE), stamp)
    })
    if (record === undefined || taskOf(record, began) === undefined) onIdle?.(writeId, record)
    if (task === undefined || (task.shared && !isStored)) return false

    const { id, shared } = task
    const known = memories.get(writeId)
    const memory = known?.id === id ? known : { id, isDone: false, retryAt: 0, backoff: interval, seen: true }
    if (known || memories.size < MAX_TRACKED) memories.set(writeId, memory)
    else if (!shared) return false

    const exit = memory.isDone ? Exit.void : yield* Effect.exit(task.run)
    const notYet = Exit.isSuccess(exit) && exit.value instanceof NotYet ? exit.value : undefined
    const wait = notYet?.wait(memory.backoff) ?? memory.backoff
    memory.isDone = Exit.isSuccess(exit) && !notYet
    if (!memory.isDone) memory.retryAt = later(notYet ? yield* Clock.currentTimeMillis : began, wait)
    if (wait > 0) memory.backoff = Math.min(memory.backoff * 2, maxBackoff)
    if (shared) {
      yield* revise(store, writeId, (current, stamp) => {
        const latest = taskOf(current, stamp.now)
        if (latest?.id !== id) return undefined
        return memory.isDone ? latest.shared?.finish?.(stamp) : latest.shared?.lease(memory.retryAt, stamp)
      })
    }
    yield* exit
    return memory.isDone
  })

  const enqueue = yield* makeLanes(purpose, (writeId) =>
    Effect.repeat(doNext(writeId), { while: (mayHaveMore) => mayHaveMore, times: 100 })
  )
  const isDue = (record: Stored, now: number): boolean => dueTaskOf(record, now) !== undefined

  let after: Stored | undefined
  const sweep = Effect.gen(function* () {
    for (let pages = 1; ; pages++) {
      const now = yield* Clock.currentTimeMillis
      const records = yield* withStoreTimeout(() => list?.({ now, limit: PAGE, after }) ?? Effect.succeed([]))
      for (const record of records) if (isDue(record, now)) enqueue(record.tool, record.writeId)
      after = records.length < PAGE ? undefined : records.at(-1)
      if (after === undefined) break
      if (pages === pagesPerSweep) return
    }
    for (const [writeId, memory] of memories) {
      if (memory.seen) memory.seen = false
      else memories.delete(writeId)
    }
  })
  return { isDue, enqueue, sweep }
})
