/**
 * What a toolbox adds to a run's holds. A held write is stopped at its own gate, where its record can still answer it.
 * But a user's own code around a write might do anything, so while the run is held that code runs only for a call that
 * has an answer already.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { PermanentError } from "../errors/colours.ts"
import type { Hold, Run } from "../tools/run.ts"
import { heldBack, holdOf } from "../tools/run.ts"
import { mayHaveLanded } from "../writes/reading.ts"
import { withStoreTimeout } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { Prepared } from "./prepare.ts"
import { awaitsApproval, isRed } from "./results/inspect.ts"
import type { Answer } from "./turn.ts"

const hasRecord = <R>(call: Prepared<R>): Effect.Effect<boolean> =>
  Effect.withFiber((fiber) =>
    Effect.flatMap(call.intent, (intent) => {
      const store = Context.getOrUndefined(fiber.context, IdempotencyStore)
      if (intent === undefined || store === undefined) return Effect.succeed(false)
      const record = withStoreTimeout(() => store.read(intent.writeId))
      return Effect.match(record, { onFailure: () => false, onSuccess: mayHaveLanded })
    })
  )

/** For a write that a user's own code would run: the error to answer it with, if that code must not run now. */
export const refusalWhileHeld = <R>(run: Run, call: Prepared<R>): Effect.Effect<PermanentError | undefined> =>
  Effect.suspend(() => {
    const hold = holdOf(run)
    if (hold === undefined || run.holdingCalls.has(call.identify().fingerprint)) return Effect.undefined
    return Effect.map(hasRecord(call), (isAnswered) => (isAnswered ? undefined : heldBack(hold)))
  })

/**
 * Tells the run of a call's result. A toolbox that a user wrote has no writes that the run could see, so a red result
 * from it adds a hold. No result can lift one.
 */
export const noteAnswer = <R>(run: Run, call: Prepared<R>, { result, writes }: Answer): void => {
  const state: Hold["state"] | false = isRed(result) ? "in_doubt" : awaitsApproval(result) && "awaiting_approval"
  const isKnown = run.holds.size > 0 && writes.some(({ intent }) => run.holds.has(intent.writeId))
  if (!state && !isKnown) return
  const { fingerprint } = call.identify()
  run.holdingCalls.add(fingerprint)
  if (state && !isKnown) run.holds.set(fingerprint, { state })
}
