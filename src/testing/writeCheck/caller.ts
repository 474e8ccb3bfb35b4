/** One call of the tool, in a process of its own that can be stopped dead between any two steps. */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import * as Random from "effect/Random"
import type { ToolError } from "../../errors/colours.ts"
import * as Breaker from "../../policies/Breaker.ts"
import { Approvals } from "../../writes/approvals/service.ts"
import type { Service } from "../../writes/store/IdempotencyStore.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { asInquiry } from "../../tools/invoke.ts"
import type { WriteRecord } from "../../writes/record.ts"
import type { CallResult } from "./history.ts"
import { reasonOf, wasAccepted } from "./history.ts"
import type { Network, Stage } from "./network.ts"
import type { Tap } from "./tap.ts"
import { CurrentTap } from "./tap.ts"
import { withWallClockAhead } from "./wallClock.ts"

/** What a tool needs once the check has given it a breaker, a store and approvals. */
export type Unmet<R> = Exclude<Exclude<Exclude<R, IdempotencyStore>, Breaker.Breaker>, Approvals>

/** What the calls of one trial share. */
export interface Stores {
  readonly records: Service
  readonly approvals: Approvals["Service"]
}

export interface Call<R> {
  readonly number: number
  /** The whole call, from making its parameters on. */
  readonly effect: Effect.Effect<unknown, ToolError, R>
  readonly seed: string
  /** How long the trial has run. */
  readonly elapsed: number
  readonly crashAt?: number | undefined
  readonly onlyAsks?: boolean | undefined
}

// Past these a caller stops waiting, so a `verifyFor` or a `timeout` of hours costs no more than the defaults do.
const MAX_QUERIES = 12
const MAX_STORE_OPERATIONS = 100

const verdictNames = { Applied: "applied", NotApplied: "notApplied", Absent: "absent" }

const stateNames = { InFlight: "in flight", Unknown: "in doubt", Applied: "applied", NotApplied: "not applied" }

const statusOf = (exit: Exit.Exit<unknown, ToolError>): CallResult["status"] => {
  if (Exit.isSuccess(exit)) return "done"
  const error = exit.cause.reasons.find(Cause.isFailReason)?.error
  if (error?.code === "key_conflict") return "done"
  return error === undefined || error._tag === "DangerousError" || error.applied === "maybe" ? "in doubt" : "failed"
}

/** What tells one trial's write from another's. An idempotent write has a new key for each call, so its parameters do. */
const identityOf = ({ key, writeId, idempotent, paramsHash }: WriteRecord, quote: Stage["quote"]): string => {
  if (idempotent) return paramsHash
  // Two keys may differ only in a part that quoting hides.
  return quote(key) === key ? key : `${quote(key)} (${writeId})`
}

const statusNames = { done: "happened", failed: "did not happen", "in doubt": "is in doubt" }

/** Ends when the call has been answered, has stopped waiting, or has crashed. It gives any request for approval. */
export const makeCall = Effect.fnUntraced(function* <R>(
  { world, history, note, quote }: Stage,
  network: Network,
  { records: shared, approvals }: Stores,
  call: Call<R>
): Effect.fn.Return<string | undefined, never, Unmet<R>> {
  const who = `call ${call.number}`
  const process = world.spawn()
  const ended = Deferred.makeUnsafe<void>()
  const tired = Latch.makeUnsafe()
  let approvalId: string | undefined
  let queries = 0
  let operations = 0
  let lastVerdict: keyof typeof verdictNames | undefined

  const step = (name: string): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (call.number !== 1 || history.steps.push(name) !== call.crashAt) return Effect.void
      note(`the process of ${who} crashes`)
      Deferred.doneUnsafe(ended, Effect.void)
      process.crash()
      return Effect.never
    })

  /** The yield ends the call's first synchronous stretch, the only one that sees the wall clock moved on. */
  const beforeOperation = Effect.suspend(() => (++operations > MAX_STORE_OPERATIONS ? tired.open : Effect.yieldNow))

  const noteStored = ({ state, key, idempotent }: WriteRecord) =>
    Effect.suspend(() => {
      const as = state._tag === "NotApplied" && state.mayHaveLanded ? "unconfirmed" : stateNames[state._tag]
      const line = note(`${who} records ${idempotent ? "its write" : `the write "${quote(key)}"`} as ${as}`)
      if (state._tag === "NotApplied" && lastVerdict !== undefined && lastVerdict !== "Applied") {
        history.ruledOut.push({ line, by: lastVerdict })
      }
      lastVerdict = undefined
      return step(`the write is recorded as ${as}`)
    })

  const change = (record: WriteRecord, operation: ReturnType<Service["insert"]>) => {
    history.keys.add(identityOf(record, quote))
    return Effect.tap(Effect.andThen(beforeOperation, operation), (stored) =>
      stored ? noteStored(record) : Effect.void
    )
  }

  // A spending limit could refuse the very repeat that a trial is looking for, so here every claim has room.
  const spending: Service["spending"] = {
    claim: ({ previous, record }) =>
      Effect.map(previous ? store.compareAndSet(previous.version, record) : store.insert(record), (isStored) =>
        isStored ? { _tag: "Claimed", used: [] } : { _tag: "Lost" }
      ),
    used: () => Effect.succeed([]),
    list: () => Effect.succeed([])
  }

  const store: Service = {
    ...shared,
    spending,
    read: (writeId) => Effect.andThen(beforeOperation, shared.read(writeId)),
    insert: (record) => change(record, shared.insert(record)),
    compareAndSet: (version, record) => change(record, shared.compareAndSet(version, record))
  }

  const tap: Tap = {
    run: (real, key) => network.send({ call: call.number, step }, real, key),
    beforeClaim: world.outside,
    verify: Effect.fnUntraced(function* (real) {
      if (++queries > MAX_QUERIES) return yield* Effect.andThen(tired.open, Effect.never)
      const exit = yield* Effect.exit(world.outside("verify", real))
      lastVerdict = Exit.isSuccess(exit) && Object.hasOwn(verdictNames, exit.value?._tag) ? exit.value._tag : undefined
      const failure = Exit.isSuccess(exit) ? "something that is not a Verdict" : `an error (${reasonOf(exit.cause)})`
      const answer = lastVerdict ? verdictNames[lastVerdict] : quote(failure)
      history.answers.push(answer)
      if (lastVerdict === "Applied" && wasAccepted(history)) {
        yield* network.observe
        history.appliedEarly ||= history.effects === 0
      }
      note(`${who} asks verify, which gives ${answer}`)
      if (queries === 1) yield* step("verify has answered")
      return yield* exit
    })
  }

  const noteResult = (exit: Exit.Exit<unknown, ToolError>): void => {
    const error = Exit.isFailure(exit) ? exit.cause.reasons.find(Cause.isFailReason)?.error : undefined
    if (error?._tag === "PermanentError" && error.code === "approval_required" && error.approvalId !== undefined) {
      approvalId = error.approvalId
      return void note(`${who} is told to wait for approval`)
    }
    const status = statusOf(exit)
    const reason = Exit.isSuccess(exit) ? "" : quote(reasonOf(exit.cause))
    const detail = reason === "" || reason.startsWith("dangerous_write") ? "" : ` (${reason})`
    const line = note(`${who} is told that the write ${statusNames[status]}${detail}`)
    history.results.push({ line, status, reason })
  }

  const whole = Effect.map(Effect.exit(call.onlyAsks ? asInquiry(call.effect) : call.effect), noteResult).pipe(
    Effect.raceFirst(Effect.map(tired.await, () => void note(`${who} stops waiting`))),
    Effect.provideService(IdempotencyStore, store),
    Effect.provideService(CurrentTap, tap),
    Effect.provide(Breaker.layer(), { local: true }),
    Effect.provideService(Approvals, approvals),
    Random.withSeed(call.seed),
    Deferred.into(ended)
  )
  note(`${who} ${call.onlyAsks ? "asks what became of the write" : "begins"}`)
  const context = yield* Effect.context<Unmet<R>>()
  withWallClockAhead(call.elapsed, () => world.fork(process, context, whole))
  yield* Deferred.await(ended)
  return approvalId
})
