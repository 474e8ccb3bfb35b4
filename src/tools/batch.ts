/** Runs the calls of one turn: reads side by side, writes in order, all under the loop guard if there is one. */
import * as Effect from "effect/Effect"
import * as Context from "effect/Context"
import { permanent } from "../errors/construct.ts"
import type { Guard, GuardedCall } from "./guard.ts"
import { CurrentGuard } from "./guard.ts"
import type { Prepared } from "./prepare.ts"
import type { ToolResult } from "./ToolResult.ts"

const READS_AT_ONCE = 64

type OnResult = (index: number, result: ToolResult) => Effect.Effect<void>

/** Told of each result of a batch as its call ends, before any `warning` is added. Nested batches do not tell it. */
export const ResultListener: Context.Reference<OnResult | undefined> = Context.Reference<OnResult | undefined>(
  "effect-triage/ResultListener",
  { defaultValue: () => undefined }
)

interface Slot<R> {
  readonly index: number
  readonly call: Prepared<R>
  readonly identity: GuardedCall | undefined
}

/** The guard must see a call's result before it admits a repeat, so a repeat begins a new wave. */
const wavesOf = <R>(slots: ReadonlyArray<Slot<R>>): Array<Array<Slot<R>>> => {
  const waves: Array<Array<Slot<R>>> = []
  const seen = new Set<string>()
  for (const slot of slots) {
    const fingerprint = slot.identity?.polling === false ? slot.identity.fingerprint : undefined
    if (waves.length === 0 || (fingerprint !== undefined && seen.has(fingerprint))) {
      waves.push([])
      seen.clear()
    }
    if (fingerprint !== undefined) seen.add(fingerprint)
    waves.at(-1)?.push(slot)
  }
  return waves
}

const heldBack = () =>
  permanent({
    code: "cancelled",
    applied: "no",
    message: "This write was not sent, because an earlier write of the same turn is in doubt."
  })

export const runBatch = Effect.fnUntraced(function* <R>(
  calls: ReadonlyArray<Prepared<R>>
): Effect.fn.Return<Array<ToolResult>, never, R> {
  const guard: Guard | undefined = yield* CurrentGuard
  const listener = yield* ResultListener
  const results: Array<ToolResult> = []
  let inDoubt = false

  for (const wave of wavesOf(calls.map((call, index) => ({ index, call, identity: guard && call.identify() })))) {
    const jobs = wave.map((slot) => ({ ...slot, refusal: slot.identity && guard?.admit(slot.identity) }))
    const run = Effect.fnUntraced(function* ({ index, call, refusal }: (typeof jobs)[number]) {
      const error = refusal ?? (call.isWrite && inDoubt ? heldBack() : undefined)
      const answer = listener ? Effect.provideService(call.answer, ResultListener, undefined) : call.answer
      const result = yield* error ? call.refuse(error) : answer
      inDoubt ||= result.status === "error" && result.error_type === "dangerous_write"
      results[index] = result
      if (listener) yield* listener(index, result)
    })
    const reads = jobs.filter((job) => !job.call.isWrite)
    const writes = jobs.filter((job) => job.call.isWrite)
    yield* Effect.all([Effect.forEach(reads, run, { concurrency: READS_AT_ONCE }), Effect.forEach(writes, run)], {
      concurrency: 2,
      discard: true
    })
    // In the order of the calls, so that what the guard sees does not depend on which ended first.
    for (const { index, identity, refusal } of jobs) {
      const result = results[index]
      if (guard && identity && result && !refusal) results[index] = guard.review(identity, result)
    }
  }
  return results
})
