/** The share of recent attempts that failed, in a fixed amount of memory. */

export interface FailureRate {
  readonly threshold: number
  /** In milliseconds. */
  readonly window: number
  readonly minimumCalls: number
}

/** The attempts that ended in one tenth of a window. */
interface Slice {
  readonly number: number
  readonly calls: number
  readonly failures: number
}

/** The attempts in the window, oldest first. They leave it one slice at a time. */
export type RecentAttempts = ReadonlyArray<Slice>

const SLICES = 10

export const addAttempt = (recent: RecentAttempts, failed: boolean, now: number, rate: FailureRate): RecentAttempts => {
  const number = Math.floor((now * SLICES) / rate.window)
  const { calls = 0, failures = 0 } = recent.find((slice) => slice.number === number) ?? {}
  // If the clock was set back, some slices are in the future. They are dropped too.
  const earlier = recent.filter((slice) => slice.number < number && slice.number > number - SLICES)
  return [...earlier, { number, calls: calls + 1, failures: failures + (failed ? 1 : 0) }]
}

export const tooManyFailed = (recent: RecentAttempts, rate: FailureRate): boolean => {
  const calls = recent.reduce((sum, slice) => sum + slice.calls, 0)
  const failures = recent.reduce((sum, slice) => sum + slice.failures, 0)
  return calls >= rate.minimumCalls && failures / calls >= rate.threshold
}
