/**
 * Gathers the operations that begin in one tick of the event loop into a batch, so that they share one statement and
 * one commit.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"

/** A batch is kept small, so that it does not hold the event loop or the database's locks for long. */
const MAX_MEMBERS = 256
const MAX_BYTES = 2 * 1024 * 1024

/**
 * If more than one lane is free, a batch starts as soon as it has this many members. The database then works on it
 * while this process gathers the next one.
 */
const ENOUGH_MEMBERS = 16

/** A batch that failed is split into this many parts, to find the member that made it fail. */
const PARTS = 8

export interface Batching<Input, Output, E> {
  /** How many batches may run at once. While all lanes are busy, new operations wait and join the next batch. */
  readonly lanes: number
  /** Gives one output for each input, in order. */
  readonly run: (inputs: ReadonlyArray<Input>) => Effect.Effect<ReadonlyArray<Output>, E>
  /** Whether the failed batch certainly changed nothing, and a single member may have caused the failure. */
  readonly mayBlameOne: (error: E) => boolean
  readonly idOf: (input: Input) => string
  readonly sizeOf: (input: Input) => number
}

interface Member<Input, Output, E> {
  readonly input: Input
  readonly caller: Fiber.Fiber<unknown, unknown>
  /** Becomes `undefined` when the caller is interrupted. */
  resume: ((exit: Exit.Exit<Output, E>) => void) | undefined
  batch: Batch | undefined
}

interface Batch {
  readonly fiber: Fiber.Fiber<unknown, unknown>
  waiting: number
}

/**
 * A caller that is interrupted returns at once. If its operation has not begun, it is dropped. If it has begun, later
 * operations with the same id wait for it to end. Otherwise a claim could reach the database after the change that was
 * meant to release it.
 */
export const makeBatcher = <Input, Output, E>(
  options: Batching<Input, Output, E>
): ((input: Input) => Effect.Effect<Output, E>) => {
  type Waiter = Member<Input, Output, E>
  const { lanes, run, mayBlameOne, idOf, sizeOf } = options
  const queue = new Set<Waiter>()
  const abandoned = new Map<string, Batch>()
  let busyLanes = 0
  let gathering = false
  let wasAlone = false

  const take = (): Array<Waiter> => {
    const members: Array<Waiter> = []
    let bytes = 0
    for (const member of queue) {
      bytes += sizeOf(member.input)
      if (members.length === MAX_MEMBERS || (members.length > 0 && bytes > MAX_BYTES)) break
      members.push(member)
      queue.delete(member)
    }
    return members
  }

  const finish = (members: ReadonlyArray<Waiter>, exit: Exit.Exit<ReadonlyArray<Output>, E>): void => {
    for (const member of members) member.batch = undefined
    if (Exit.isSuccess(exit)) return members.forEach((member, n) => member.resume?.(Exit.succeed(exit.value[n]!)))
    if (members.length === 1 || !Option.exists(Cause.findErrorOption(exit.cause), mayBlameOne)) {
      return members.forEach((member) => member.resume?.(Exit.failCause(exit.cause)))
    }
    // The parts run outside the lanes, so that unrelated operations do not have to wait for them.
    const size = Math.ceil(members.length / PARTS)
    for (let from = 0; from < members.length; from += size) start(members.slice(from, from + size), () => {})
  }

  const start = (candidates: ReadonlyArray<Waiter>, onEnd: () => void): void => {
    const members = candidates.filter(({ resume }) => resume !== undefined)
    if (members[0] === undefined) return onEnd()
    const fiber = Effect.runForkWith(members[0].caller.context)(
      Effect.suspend(() => run(members.map(({ input }) => input)))
    )
    const batch = { fiber, waiting: members.length }
    for (const member of members) member.batch = batch
    fiber.addObserver((exit) => {
      onEnd()
      finish(members, exit)
    })
  }

  const freeLane = (): void => {
    busyLanes--
    gather()
  }

  const useLane = (): void => {
    const members = take()
    wasAlone = members.length === 1 && busyLanes === 0
    busyLanes++
    start(members, freeLane)
  }

  const gather = (): void => {
    if (gathering || busyLanes >= lanes) return
    const [first] = queue
    if (first === undefined) return
    gathering = true
    // Waiting for a tick also lets other work run between the commits of a synchronous driver.
    first.caller.currentDispatcher.scheduleTask(() => {
      gathering = false
      useLane()
      gather()
    }, 0)
  }

  const giveUp = (member: Waiter): void => {
    const { batch, input } = member
    member.resume = undefined
    queue.delete(member)
    if (batch === undefined) return
    const id = idOf(input)
    abandoned.set(id, batch)
    batch.fiber.addObserver(() => abandoned.get(id) === batch && abandoned.delete(id))
    if (--batch.waiting === 0) batch.fiber.interruptUnsafe()
  }

  const submit = (input: Input): Effect.Effect<Output, E> =>
    Effect.withFiber((caller) => {
      const earlier = abandoned.get(idOf(input))?.fiber
      if (earlier && !earlier.pollUnsafe()) return Effect.andThen(Fiber.await(earlier), submit(input))
      return Effect.callback<Output, E>((resume) => {
        const member: Waiter = { input, caller, resume, batch: undefined }
        queue.add(member)
        const expectsNoOthers = wasAlone && busyLanes === 0
        if (busyLanes < lanes - 1 && (expectsNoOthers || queue.size >= ENOUGH_MEMBERS)) useLane()
        gather()
        return Effect.sync(() => giveUp(member))
      })
    })

  return submit
}
