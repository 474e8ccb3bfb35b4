/**
 * A sequence that runs again may end without reaching a step that an earlier run began. It may take another branch, or
 * fail sooner. If that step is in doubt, the sequence is in doubt too.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { Classified, ToolError } from "../../errors/colours.ts"
import { isUnsettled } from "../../writes/reading.ts"
import { noteRecord, statusOf } from "../../writes/status.ts"
import { withStoreTimeout } from "../../writes/store/access.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import type { Service } from "../../writes/store/service.ts"
import type { Call, Steps } from "../call.ts"
import { noteWrite, runsAround } from "../call.ts"
import { noteEnding } from "../run.ts"
import { loadPath } from "./follow.ts"
import type { Path } from "./path.ts"

const readSteps = Effect.fnUntraced(function* (call: Call, { run }: Steps, path: Path, store: Service) {
  yield* loadPath(path, store)
  const seen = new Set(call.writes.flatMap(({ intent, idempotencyKey }) => (idempotencyKey ? [intent.writeId] : [])))
  for (const writeId of path.unmet) {
    const step = path.steps.get(writeId)
    if (step === undefined || seen.has(writeId) || path.made.has(writeId)) continue
    const status = statusOf({ ...step, params: "null" })
    const record = yield* Effect.tapError(
      withStoreTimeout(() => store.read(writeId)),
      () => Effect.sync(() => noteWrite(call, status))
    )
    noteRecord(status, record)
    if (isUnsettled(record)) {
      noteWrite(call, status)
      path.doubted.add(writeId)
    }
    for (const around of [run, ...runsAround(call)]) noteEnding(around, status, undefined)
  }
})

const foundStoreDown = (exit: Exit.Exit<unknown, ToolError>): boolean =>
  Exit.isFailure(exit) &&
  Option.exists(Cause.findErrorOption(exit.cause), (error) => error?.code === "store_unavailable")

/**
 * Call it when the code that makes the steps has ended. Each step in doubt that the code has left out becomes one
 * of the call's writes, and holds its runs. It fails if the store cannot say, unless the call waits for a person anyway.
 */
export const noteLeftOut = Effect.fnUntraced(
  function* (call: Call, steps: Steps, exit: Exit.Exit<unknown, ToolError>): Effect.fn.Return<void, Classified> {
    if (foundStoreDown(exit)) return
    for (const path of steps.paths) {
      // Code that has ended before its first step has not shown which store it uses.
      const store = path.store ?? Option.getOrUndefined(yield* Effect.serviceOption(IdempotencyStore))
      if (store) yield* readSteps(call, steps, path, store)
    }
  },
  (self, { writes }) =>
    Effect.catch(self, (error) =>
      writes.some(({ state }) => state === "in_doubt" || state === "awaiting_approval")
        ? Effect.void
        : Effect.fail(error)
    )
)
