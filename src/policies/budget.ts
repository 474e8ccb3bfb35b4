import * as Context from "effect/Context"
import { makeRoom } from "../internal/evict.ts"

export interface Budget {
  /** Counts one call, which earns a fraction of a retry. */
  readonly earn: (dependency: string) => undefined
  /** Takes one retry, if there is one. */
  readonly spend: (dependency: string) => boolean
}

export const CurrentBudget: Context.Reference<Budget | undefined> = Context.Reference<Budget | undefined>(
  "effect-triage/RetryBudget",
  { defaultValue: () => undefined }
)

const MAX_BUCKETS = 10_000

/** Buckets hold whole thousandths of a retry, since ten times 0.1 is less than 1 in floating point. */
const RETRY = 1000

export const makeBudget = (ratio: number, reserve: number): Budget => {
  const full = reserve * RETRY
  const earned = Math.round(ratio * RETRY)
  // A full bucket has no entry.
  const buckets = new Map<string, number>()
  return {
    earn: (dependency) => {
      const level = buckets.get(dependency)
      if (level === undefined) return
      if (level + earned >= full) buckets.delete(dependency)
      else buckets.set(dependency, level + earned)
    },
    spend: (dependency) => {
      const level = buckets.get(dependency) ?? full
      if (level < RETRY) return false
      if (level === full) makeRoom(buckets, MAX_BUCKETS)
      buckets.set(dependency, level - RETRY)
      return true
    }
  }
}
