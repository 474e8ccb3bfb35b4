/** Limits how many calls run at once. The rest wait in the order in which they came. */
import * as Effect from "effect/Effect"
import type { TransientError } from "../errors/colours.ts"
import { transient } from "../errors/construct.ts"

export const MAX_WAITING = 100_000

/** Calls with the same `owner` and `name` share one count. A call runs when that count is below its `limit`. */
export interface Limit {
  readonly owner: object
  readonly name: string
  readonly limit: number
}

interface Waiter {
  readonly limit: number
  state: "waiting" | "admitted" | "gone"
  wake: (() => void) | undefined
  next: Waiter | undefined
}

/** The waiting calls are in a linked list. Effect's `Semaphore` would let a new call pass those that wait. */
interface Queue {
  running: number
  waiting: number
  first: Waiter | undefined
  last: Waiter | undefined
}

// Only a name with calls under way has a queue.
const queuesByOwner = new WeakMap<object, Map<string, Queue>>()

export const hasFreeSlot = ({ owner, name, limit }: Limit): boolean => {
  const queue = queuesByOwner.get(owner)?.get(name)
  return queue === undefined || (queue.waiting === 0 && queue.running < limit)
}

const admitWaiters = (queue: Queue): void => {
  for (let waiter = queue.first; waiter !== undefined; waiter = queue.first) {
    if (waiter.state === "waiting" && queue.running >= waiter.limit) return
    queue.first = waiter.next
    if (waiter.state === "gone") continue
    waiter.state = "admitted"
    queue.waiting--
    queue.running++
    waiter.wake?.()
  }
}

/** Runs `self` once a slot is free. If the call has to wait, `bounded` may put a time limit on that wait. */
export const inSlot = <A, E, R, E2 = never>(
  slot: Limit,
  self: Effect.Effect<A, E, R>,
  bounded: (wait: Effect.Effect<void>) => Effect.Effect<void, E2> = (wait) => wait
): Effect.Effect<A, E | E2 | TransientError, R> =>
  Effect.uninterruptibleMask((restore): Effect.Effect<A, E | E2 | TransientError, R> => {
    const { owner, name, limit } = slot
    const isFree = hasFreeSlot(slot)
    let queues = queuesByOwner.get(owner)
    if (queues === undefined) queuesByOwner.set(owner, (queues = new Map()))
    const queue: Queue = queues.get(name) ?? { running: 0, waiting: 0, first: undefined, last: undefined }
    if (queue.waiting >= MAX_WAITING) {
      const message = `${MAX_WAITING} calls are waiting for a slot already. Nothing was sent.`
      return Effect.fail(transient({ code: "rate_limited", message }))
    }
    queues.set(name, queue)

    const waiter: Waiter = { limit, state: isFree ? "admitted" : "waiting", wake: undefined, next: undefined }
    const leave = (): undefined => {
      if (waiter.state === "admitted") queue.running--
      else queue.waiting--
      waiter.state = "gone"
      admitWaiters(queue)
      if (queue.running === 0) queues.delete(name)
    }
    if (isFree) {
      queue.running++
      return Effect.onExitPrimitive(restore(self), leave)
    }

    queue.waiting++
    if (queue.first && queue.last) queue.last.next = waiter
    else queue.first = waiter
    queue.last = waiter
    const wait = Effect.callback<void>((resume) => {
      // The yield keeps this call off the stack of the one that has just left.
      waiter.wake = () => resume(Effect.yieldNow)
      if (waiter.state === "admitted") waiter.wake()
    })
    return Effect.onExitPrimitive(restore(Effect.andThen(bounded(wait), self)), leave)
  })
