/**
 * A run is the calls that belong together: the calls of one turn, of one session, or the steps of one sequence. It puts
 * their writes in order, and holds later writes once one waits for a person. An entry point only chooses how long it lives.
 */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { PermanentError, ToolError } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import { requestsIdOf, writeIdOfApproval } from "../writes/approvals/request.ts"
import { dangerous } from "../writes/failures.ts"
import type { WriteStatus } from "../writes/status.ts"
import type { Intent } from "../writes/transitions.ts"

/** A write that waits for a person, and so stops the run's other writes. */
export interface Hold {
  readonly state: "in_doubt" | "awaiting_approval"
  /** The write may be asked for again with these parameters. They are unknown for a hold that is only reported. */
  readonly paramsHash?: string | undefined
  /** What the write's own call failed with. */
  readonly error?: ToolError | undefined
  /** With `awaiting_approval`: the id under which the write's requests are stored. */
  readonly requestsId?: string | undefined
}

export interface Run {
  /** By write id. A hold whose write is not known has any other key. */
  readonly holds: Map<string, Hold>
  /** The fingerprints of the model's calls that led to a hold. */
  readonly holdingCalls: Set<string>
  /** The writes that wait to begin, first to last. Only the first one's latch is open. */
  readonly places: Set<Latch.Latch>
  /** The attempts of writes that are being sent. Each latch opens when its attempt has ended. */
  readonly attempts: Set<Latch.Latch>
  /** Set by `finishAttempts`. */
  isEnding: boolean
}

export const makeRun = (): Run => ({
  holds: new Map(),
  holdingCalls: new Set(),
  places: new Set(),
  attempts: new Set(),
  isEnding: false
})

/** Why the run must stop, if it must. A doubt comes before an approval. `intent` is not held back by its own hold. */
export const holdOf = ({ holds }: Run, intent?: Intent): Hold | undefined => {
  let found: Hold | undefined
  for (const [writeId, hold] of holds) {
    if (writeId === intent?.writeId && (hold.paramsHash ?? intent.paramsHash) === intent.paramsHash) continue
    if (hold.state === "in_doubt") return hold
    found ??= hold
  }
  return found
}

export const heldBack = ({ state }: Hold): PermanentError => {
  const because = state === "in_doubt" ? "is in doubt" : "is waiting for approval"
  const message = `This write was not sent, because an earlier write ${because}.`
  return permanent({ code: "cancelled", applied: "no", message })
}

/** A red error for a write whose own call did not give one, because it was cut short. */
export const doubtAbout = ({ intent, idempotencyKey = "" }: WriteStatus, why: string): ToolError =>
  dangerous({ ...intent, idempotencyKey }, why, undefined)

/** Tells the run how a call of a write ended. It reads the write's state, which no code around the write can change. */
export const noteEnding = ({ holds }: Run, status: WriteStatus, error: ToolError | undefined): void => {
  const { state, intent } = status
  const { writeId, paramsHash } = intent
  const isRed = error?._tag === "DangerousError"
  if (isRed || state === "in_doubt") {
    const red = isRed ? error : doubtAbout(status, "it was cut short before it was settled")
    return void holds.set(writeId, { state: "in_doubt", paramsHash, error: red })
  }
  if (state === "awaiting_approval") {
    const approvalId = error?.code === "approval_required" ? error.approvalId : undefined
    const requestsId = approvalId && writeIdOfApproval(approvalId)
    return void holds.set(writeId, { state, paramsHash, error, requestsId })
  }

  // A call that could not read the record, or was itself held back, knows nothing that could lift a hold.
  const hold = holds.get(writeId)
  const hasReadRecord = status.idempotencyKey !== undefined
  const isOver = hold?.state === "in_doubt" ? hasReadRecord : state === "applied" || error?.code === "approval_denied"
  if (isOver) return void holds.delete(writeId)
  // A grant whose send failed is still unused, so the hold stays. But its caller must hear why the send failed.
  const isNews = hold?.state === "awaiting_approval" && hold.paramsHash === paramsHash && hasReadRecord
  if (isNews && error && error.code !== "cancelled") holds.set(writeId, { ...hold, error })
}

/** Each call of an idempotent write has its own id. One that asks for the same change takes over the wait for approval. */
export const takeOverHold = ({ holds }: Run, intent: Intent): void => {
  for (const [writeId, hold] of holds) {
    if (hold.requestsId !== requestsIdOf(intent, true)) continue
    holds.delete(writeId)
    return void holds.set(intent.writeId, hold)
  }
}

export interface Place {
  /** Succeeds when every write that took a place earlier has left. */
  readonly wait: Effect.Effect<void>
  readonly leave: () => void
}

/** For an entry point that is given its calls one at a time: a write takes its place when it is asked for. */
export const takePlace = ({ places }: Run): Place => {
  const latch = Latch.makeUnsafe(places.size === 0)
  places.add(latch)
  const leave = () => {
    places.delete(latch)
    places.values().next().value?.openUnsafe()
  }
  return { wait: latch.await, leave }
}

export const inOrder = <A, E, R>(run: Run, write: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(
    Effect.sync(() => takePlace(run)),
    ({ wait }) => Effect.andThen(wait, write),
    ({ leave }) => Effect.sync(leave)
  )

/** If one of these runs is ending, this gives the wait that a write makes in place of going on. An interruption ends it. */
export const waitIfEnding = (runs: ReadonlyArray<Run>): Effect.Effect<never> | undefined =>
  runs.some(({ isEnding }) => isEnding) ? Effect.interruptible(Effect.never) : undefined

/** Makes one attempt of a write of these runs, unless one of them is ending. */
export const asAttemptOf = <A, E, R>(
  runs: ReadonlyArray<Run>,
  attempt: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  runs.length === 0
    ? attempt
    : Effect.uninterruptibleMask((restore) => {
        const wait = waitIfEnding(runs)
        if (wait) return wait
        const ended = Latch.makeUnsafe()
        for (const { attempts } of runs) attempts.add(ended)
        return Effect.onExitPrimitive(restore(attempt), () => {
          for (const { attempts } of runs) attempts.delete(ended)
          return Effect.asVoid(ended.open)
        })
      })

/**
 * Lets no further attempt begin, and waits for those under way, each of which has a timeout. Interrupt the run's calls
 * afterwards. A call that is interrupted still records how its last attempt ended.
 */
export const finishAttempts = (run: Run): Effect.Effect<void> =>
  Effect.suspend(() => {
    run.isEnding = true
    return Effect.forEach([...run.attempts], (ended) => ended.await, { discard: true })
  })
