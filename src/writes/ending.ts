/** Stores how the attempts of a claim ended. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Classified } from "../errors/colours.ts"
import { withNow } from "../internal/now.ts"
import { logProblem } from "../telemetry/logs.ts"
import type { WriteCall } from "./definition.ts"
import type { WriteRecord } from "./record.ts"
import { stampAt, storeUnavailable, withStoreTimeout } from "./store/access.ts"
import type { Service } from "./store/service.ts"
import type { Claimed, Ending } from "./transitions.ts"
import { finish } from "./transitions.ts"

/** After a send, an ending that is lost needs a status query or a person, so it is worth waiting for the store. */
const PAUSES_AFTER_SEND = [0, 50, 100, 200, 400, 800, 1600]

/** A call that has been interrupted, or has sent nothing, does not keep its caller waiting for the store. */
const NO_PAUSES = [0, 0]

/** How far past its deadline a call goes on trying to store an ending. */
const GRACE = 1000

type Stored = Effect.Effect<WriteRecord | undefined, Classified>

/** Gives the record as it then stands. Reading it back also finds a change whose reply was lost. */
const storeEnding = (store: Service, own: Claimed, ending: Ending, pauses: ReadonlyArray<number>): Stored => {
  const tryOn = (current: WriteRecord | undefined, tries: number, problem?: Classified): Stored =>
    withNow((now): Stored => {
      const next = finish(current, own, ending, stampAt(now))
      if (current === undefined || next === undefined) return Effect.succeed(current)
      if (tries > pauses.length) return Effect.fail(problem ?? storeUnavailable("The write's record kept changing."))
      const readAndRetry = (latest = problem) =>
        Effect.flatMap(
          Effect.orElseSucceed(store.read(own.writeId), () => current),
          (read) => (read?.version === next.version ? Effect.succeed(read) : tryOn(read, tries + 1, latest))
        )
      return Effect.flatMap(Effect.result(store.compareAndSet(current.version, next)), (stored) => {
        if (Result.isSuccess(stored)) return stored.success ? Effect.succeed(next) : readAndRetry()
        const pause = stored.failure._tag === "TransientError" ? pauses[tries] : 0
        return pause ? Effect.delay(readAndRetry(stored.failure), pause) : readAndRetry(stored.failure)
      })
    })
  return tryOn(own, 0)
}

const record = <P, A, R>(
  { store, deadlineAt }: WriteCall<P, A, R>,
  own: Claimed,
  ending: Ending,
  pauses: ReadonlyArray<number>
) => {
  const by = (until: number) => withStoreTimeout(() => storeEnding(store, own, ending, pauses), until)
  const stored = deadlineAt === Infinity ? by(Infinity) : withNow((now) => by(Math.max(deadlineAt, now + GRACE)))
  return Effect.result(
    Effect.tapCause(stored, (cause) => {
      const summary = "How a write ended could not be stored. Its key stays blocked until it is verified or settled."
      return logProblem("Error", summary, { tool: own.tool, writeId: own.writeId, ending: ending._tag }, cause)
    })
  )
}

/** Stores an ending within the time allowed, and logs it if that fails. It gives the record as it then stands. */
export const recordEnding = <P, A, R>(
  call: WriteCall<P, A, R>,
  own: Claimed,
  ending: Ending
): Effect.Effect<Result.Result<WriteRecord | undefined, Classified>> => {
  const wasInterrupted = "failure" in ending && ending.failure === undefined
  return record(call, own, ending, wasInterrupted ? NO_PAUSES : PAUSES_AFTER_SEND)
}

/** Gives back a claim that the store may have kept though it failed. Left there, it would put an unsent write in doubt. */
export const releaseClaim = <P, A, R>(
  call: WriteCall<P, A, R>,
  own: Claimed,
  confirmAt: number | undefined
): Effect.Effect<unknown> => {
  const unconfirmed = confirmAt !== undefined
  return recordEnding(call, own, { _tag: "NoEffect", failure: undefined, rejected: false, unconfirmed, confirmAt })
}
