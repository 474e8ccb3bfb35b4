/** The state of one run's loop guard. */
import * as Context from "effect/Context"
import type { PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { canonical, digest } from "../../internal/canonical.ts"
import * as Check from "../../internal/options.ts"
import type { Step } from "./rules.ts"
import { cycleToRefuse, cycleToWarnOf, HISTORY, MAX_IDENTICAL, MAX_LAPS } from "./rules.ts"
import type { ToolResult } from "../results/ToolResult.ts"

/** The limits of one run. */
export interface Options {
  /** Exactly this many calls may run. It counts calls, not turns. 25 by default. */
  readonly maxToolCalls?: number | undefined
}

export interface GuardedCall {
  readonly fingerprint: string
  readonly polling: boolean
}

export interface Guard {
  /** Whether a call has been made so often that the results of the calls before it decide if it may run. */
  readonly isSuspect: (call: GuardedCall) => boolean
  /** Counts a call that may run, or gives the error that refuses it. */
  readonly admit: (call: GuardedCall) => PermanentError | undefined
  /** Notes an admitted call's result, and gives it back with a warning if one is due. */
  readonly review: (call: GuardedCall, result: ToolResult) => ToolResult
  /** Whether `maxToolCalls` calls have been admitted. */
  readonly exhausted: () => boolean
}

export const CurrentGuard: Context.Reference<Guard | undefined> = Context.Reference<Guard | undefined>(
  "effect-triage/LoopGuard",
  { defaultValue: () => undefined }
)

const incidental = { warning: null, replayed: null, attempts: null, retry_after_ms: null, next_occurrence: null }

// The message of a success is left out, because a replay has one and would otherwise look like a new result.
const fingerprintOf = (result: ToolResult): string =>
  digest(canonical({ ...result, ...incidental, ...(result.status !== "error" && { message: null }) }))

const refuse = (why: string): PermanentError =>
  permanent({ code: "loop_detected", message: `${why} This call was not run. Stop, and report what you have so far.` })

const repeated = (period: number): string =>
  period === 1 ? "The same call has given the same result" : `The same ${period} calls have given the same results`

/** Checks the options at once, and gives a way to make a fresh guard for each run. */
export const guardFactory = (owner: string, options: Options = {}): (() => Guard) => {
  const maxToolCalls = Check.count(`${owner}: maxToolCalls`, options.maxToolCalls ?? 25, 1)
  return () => {
    let admitted = 0
    let previous: string | undefined
    let history: ReadonlyArray<Step> = []
    // Neither of these can hold more than `maxToolCalls` entries.
    const timesCalled = new Map<string, number>()
    const lastPolled = new Map<string, string>()
    const exhausted = () => admitted >= maxToolCalls

    return {
      exhausted,
      isSuspect: ({ fingerprint }) => (timesCalled.get(fingerprint) ?? 0) >= MAX_LAPS,
      admit: ({ fingerprint, polling }) => {
        if (exhausted()) return refuse(`This run has used all of its ${maxToolCalls} tool calls.`)
        if (!polling) {
          const period = cycleToRefuse(history, previous, fingerprint)
          if (period !== undefined) return refuse(`${repeated(period)} ${MAX_LAPS} times in a row.`)
          const times = timesCalled.get(fingerprint) ?? 0
          if (times >= MAX_IDENTICAL) return refuse(`The same call has been made ${MAX_IDENTICAL} times.`)
          timesCalled.set(fingerprint, times + 1)
          previous = fingerprint
        }
        admitted++
        return undefined
      },
      review: ({ fingerprint, polling }, result) => {
        const step = { call: fingerprint, result: fingerprintOf(result) }
        if (polling) {
          // A polling call never counts as part of a loop. But if its result has changed, the run has made progress.
          if (lastPolled.get(fingerprint) !== step.result) history = []
          lastPolled.set(fingerprint, step.result)
          return result
        }
        history = [...history, step].slice(-HISTORY)
        const period = cycleToWarnOf(history)
        if (period === undefined) return result
        const warning = `${repeated(period)} several times in a row. Do something different or answer now; more repeats will be refused.`
        return { ...result, warning }
      }
    }
  }
}
