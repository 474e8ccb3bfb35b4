/** Runs the calls of one turn: reads side by side, writes in order, all under the loop guard if there is one. */
import * as Effect from "effect/Effect"
import type { PermanentError } from "../errors/colours.ts"
import { makeRun } from "../tools/run.ts"
import { noteAnswer, refusalWhileHeld } from "./held.ts"
import type { GuardedCall } from "./loopGuard/guard.ts"
import type { Prepared } from "./prepare.ts"
import type { Answer, Turn } from "./turn.ts"

const READS_AT_ONCE = 64

interface Job<R> {
  readonly index: number
  readonly call: Prepared<R>
  readonly identity: GuardedCall | undefined
  readonly refusal: PermanentError | undefined
}

export const runBatch = Effect.fnUntraced(function* <R>(
  calls: ReadonlyArray<Prepared<R>>,
  turn: Turn
): Effect.fn.Return<Array<Answer>, never, R> {
  const { guard, onResult, run = makeRun() } = turn
  const inRun = { ...turn, run }
  const answers: Array<Answer> = []

  const runOne = Effect.fnUntraced(function* ({ index, call, refusal }: Job<R>) {
    const error = refusal ?? (call.isWrite && call.isWrapped ? yield* refusalWhileHeld(run, call) : undefined)
    const answer = yield* error ? call.refuse(error) : call.answer(inRun)
    noteAnswer(run, call, answer)
    answers[index] = answer
    if (onResult) yield* onResult(answer.id, answer.result)
  })

  const runTogether = Effect.fnUntraced(function* (jobs: ReadonlyArray<Job<R>>) {
    const reads = jobs.filter((job) => !job.call.isWrite)
    const writes = jobs.filter((job) => job.call.isWrite)
    yield* Effect.all([Effect.forEach(reads, runOne, { concurrency: READS_AT_ONCE }), Effect.forEach(writes, runOne)], {
      concurrency: 2,
      discard: true
    })
    // The guard reviews the results in the order of the calls, so that its verdict does not depend on which call ended
    // first.
    for (const { index, identity, refusal } of jobs) {
      const answer = answers[index]
      if (guard && identity && answer && !refusal) {
        answers[index] = { ...answer, result: guard.review(identity, answer.result) }
      }
    }
  })

  const waiting: Array<Job<R>> = []
  for (const [index, call] of calls.entries()) {
    const identity = guard && call.identify()
    if (identity && guard?.isSuspect(identity)) yield* runTogether(waiting.splice(0))
    waiting.push({ index, call, identity, refusal: identity && guard?.admit(identity) })
  }
  yield* runTogether(waiting)
  return answers
})
