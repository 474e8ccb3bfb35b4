/** What a seed chooses: the tool's options, how the other side behaves, the fault rates, and who calls when. */
import type { Dice } from "./run.ts"

export const faults = [
  "connection refused",
  "request lost",
  "request slow",
  "late commit",
  "connection broken",
  "rate limit",
  "server error",
  "rejection",
  "reply lost",
  "reply slow",
  "reply unreadable",
  "run dies",
  "run slow to stop",
  "query fails",
  "query lost",
  "query slow",
  "query lags",
  "store slow",
  "store fails before commit",
  "store fails after commit",
  "store commits after failing",
  "store reply lost",
  "store dies",
  "store refuses",
  "crash",
  "stall",
  "stall past a lease",
  "stall between steps",
  "interruption",
  "interruption between steps"
] as const

export type Fault = (typeof faults)[number]

export interface Call {
  readonly id: number
  /** Which write it asks for. Writes 0 and 1 have one key, in two scopes. */
  readonly write: number
  readonly cents: number
  readonly at: number
  readonly slot: number
  /** It only asks what became of the write, as an agent that resumes does. */
  readonly inquiry: boolean
}

export type Scenario = ReturnType<typeof chooseScenario>

export const LEASE_GRACE = 5000

const lateSuccessNeeds: ReadonlyArray<Fault> = ["stall past a lease", "query lags", "reply unreadable"]

export const chooseScenario = (dice: Dice) => {
  const { pick, chance, between } = dice
  const timeout = pick(500, 2000, 10_000)
  /** `settleAfter` is too short, and the service's own keys are all that stands in the way of a duplicate. */
  const hasty = chance(0.2)
  const resend = pick("never", "not-applied", "same-key")
  /** The most that a request lands after its attempt ends, and that it then takes to show. */
  const lateBy = hasty ? 20_000 : pick(0, 300, 4000, 20_000)
  const lag = hasty ? 120_000 : pick(0, 0, 300, 6000)
  /** The most that two clocks differ. */
  const skew = pick(0, 0, 400)
  const verify = hasty ? "find" : pick("none", "find", "find", "cancel")
  const truthfulBound = chance(0.75) ? lateBy + lag + skew : undefined
  /** About how long a crashed write takes to become settleable. */
  const span = timeout + LEASE_GRACE + (hasty ? 0 : lateBy + lag)

  const slots = hasty ? 3 : between(1, 3)
  const writes = hasty ? 1 : pick(1, 2, 3)
  const callCount = hasty ? 10 : between(3, 10)
  const varied = !hasty && chance(0.4)
  let at = 0
  const calls = Array.from({ length: callCount }, (_, index): Call => {
    at += dice.upTo(hasty ? span : pick(0, 50, timeout, span, span))
    const cents = varied && chance(0.3) ? 200 : 100
    return {
      id: index + 1,
      write: between(0, writes - 1),
      cents,
      at,
      slot: between(0, slots - 1),
      inquiry: chance(0.08)
    }
  })

  // Each seed leaves many faults out, so that the rest can combine undisturbed.
  const shares = { store: pick(0, 0.2, 0.5), other: pick(0.2, 0.4, 0.7) }
  const rates = new Map<Fault, number>()
  for (const fault of faults) {
    if (chance(fault.startsWith("store") ? shares.store : shares.other)) rates.set(fault, pick(0.1, 0.3, 0.6))
  }
  // An owner's success comes late only if it stalls while its write is wrongly ruled out.
  if (hasty) {
    for (const fault of lateSuccessNeeds) rates.set(fault, 0.6)
    if (chance(0.7)) for (const fault of rates.keys()) if (!lateSuccessNeeds.includes(fault)) rates.delete(fault)
  }
  // A stall between the last look at a lease and the send makes a request later than any `settleAfter` allows for.
  if (!hasty && verify === "find" && truthfulBound !== undefined) rates.delete("stall between steps")

  return {
    tool: {
      timeout,
      deadline: chance(0.25) ? between(1, timeout * 4) : undefined,
      verifyFor: pick(0, 1000, 10_000),
      settleAfter: hasty ? pick(0, span, span, span) : truthfulBound,
      resend,
      retry: { retries: between(0, 4), base: pick(100, 1000, 8000), jitter: pick("proportional", "full", "none") }
    },
    breaker: { threshold: pick(1, 2, 5), cooldown: pick(1000, 30_000) },
    honoursKeys: hasty || resend === "same-key" || chance(0.3),
    reconcileEvery: chance(0.5) ? pick(2000, 10_000) : undefined,
    personEvery: chance(0.4) ? pick(2000, 10_000) : undefined,
    pruneEvery: chance(0.3) ? pick(1000, 10_000) : undefined,
    faultsEnd: at + span,
    verify,
    hasty,
    lateBy,
    lag,
    skew,
    span,
    longestStall: hasty ? span * 6 : span * 3,
    slots,
    writes,
    calls,
    rates
  }
}
