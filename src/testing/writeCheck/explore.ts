/** Runs the trials one after another, and gathers what they show. */
import * as Effect from "effect/Effect"
import type { Unmet } from "./caller.ts"
import type { History } from "./history.ts"
import { emptyHistory } from "./history.ts"
import type { Problem } from "./diagnosis.ts"
import { gapsIn, harmIn, stoppage, vacuityOf } from "./diagnosis.ts"
import type { Subject } from "./runTrial.ts"
import { runTrial } from "./runTrial.ts"
import type { Trial } from "./trials.ts"
import { baseline, crashable, others, repeats } from "./trials.ts"
import type { World } from "./world.ts"
import { simulate } from "./world.ts"

export interface Exploration {
  readonly histories: ReadonlyArray<History>
  readonly problems: ReadonlyArray<readonly [Problem, History]>
}

/** A crash at each step of a trial, but for those that `seen` shows an earlier trial to have reached the same way. */
const crashesOf = (trial: Trial, { steps }: History, seen: Set<string>): Array<Trial> =>
  steps.flatMap((step, index) => {
    const way = JSON.stringify(steps.slice(0, index + 1))
    if (seen.has(way)) return []
    seen.add(way)
    const again = steps.slice(0, index).filter((other) => other === step).length
    const crash = `the process crashes once ${step}${again > 0 ? ` (time ${again + 1})` : ""}`
    return [
      { ...trial, name: trial.fault === baseline.fault ? crash : `${trial.name}, and ${crash}`, crashAt: index + 1 }
    ]
  })

export const explore = Effect.fnUntraced(function* <P, R, R2>(
  subject: Subject<P, R, R2>,
  patience: number
): Effect.fn.Return<Exploration, never, Unmet<R> | R2> {
  const { settleAfter, resend, maxOccurrences, isIdempotent } = subject.definition
  const terms = { settleAfter, resend, isIdempotent, lateBy: subject.lateBy }
  const histories: Array<History> = []
  const problems: Array<readonly [Problem, History]> = []

  const tryAll = Effect.fnUntraced(function* (world: World) {
    // Each call of an idempotent tool is a write of its own, so a later call cannot ask about an earlier one.
    const queue = [baseline, ...crashable, ...others, ...(maxOccurrences > 1 ? repeats : [])].filter(
      ({ onlyAsks }) => !(onlyAsks && isIdempotent)
    )
    const seen = new Set<string>()
    // The crashes that a trial shows to be possible join the end of the queue.
    for (const trial of queue) {
      const earlier = [...histories]
      const history = emptyHistory(trial.name, trial.isRepeat ? 2 : 1)
      yield* runTrial(world, subject, trial, histories.push(history), history)
      const problem = vacuityOf(history, earlier, terms) ?? harmIn(history, terms)
      if (problem) problems.push([problem, history])
      // What goes wrong with no fault at all would spoil every other trial, and be blamed on its fault.
      if (problem && (problem.kind === "unproven" || trial === baseline)) return
      if (crashable.includes(trial)) queue.push(...crashesOf(trial, history, seen))
    }
    problems.push(...gapsIn(histories))
  })

  yield* Effect.catch(simulate(patience, tryAll), (why) =>
    Effect.sync(() => void problems.push([stoppage(why, patience), histories.at(-1) ?? emptyHistory(baseline.name)]))
  )
  return { histories, problems }
})
