/** What a seed chooses: the tool's options, how the other side behaves, the fault rates, and who calls when. */
import { chooseRates } from "./faults.ts"
import type { Dice } from "./run.ts"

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

export const chooseScenario = (dice: Dice) => {
  const { pick, chance, between } = dice
  const theme = pick("anything", "stragglers", "resends", "stale verdicts", "hasty")
  /** The service's own keys are all that stands in the way of a duplicate. */
  const hasty = theme === "hasty"
  const stragglers = theme === "stragglers"
  const resends = theme === "resends"
  const stale = theme === "stale verdicts"

  const timeout = stragglers ? pick(2000, 10_000, 10_000) : pick(500, 2000, 10_000)
  const resend = resends
    ? pick("not-applied", "same-key")
    : pick("never", "not-applied", stragglers ? "never" : "same-key")
  /** The most that a request lands after its attempt ends, and that it then takes to show. */
  const lateBy = hasty ? 20_000 : stragglers ? pick(4000, 20_000, 20_000) : pick(0, 300, 4000, 20_000)
  const lag = hasty ? 120_000 : pick(0, 0, 300, 6000)
  /** The most that two clocks differ. */
  const skew = pick(0, 0, 400)
  const verify = hasty || stragglers ? "find" : pick("none", "find", "find", "cancel")
  const truthfulBound = stragglers || chance(0.75) ? lateBy + lag + skew : undefined
  /** About how long a crashed write takes to become settleable. */
  const span = timeout + LEASE_GRACE + (hasty ? 0 : lateBy + lag)

  const slots = theme === "anything" ? between(1, 3) : 3
  const writes = hasty ? 1 : stragglers ? 3 : pick(1, 2, 3)
  const varied = !hasty && chance(0.4)
  let at = 0
  const calls = Array.from({ length: theme === "anything" ? between(3, 10) : 10 }, (_, index): Call => {
    at += dice.upTo(hasty ? span : pick(0, 50, timeout, span, span))
    const cents = varied && chance(0.3) ? 200 : 100
    const inquiry = chance(resends ? 0.25 : 0.08)
    return { id: index + 1, write: between(0, writes - 1), cents, at, slot: between(0, slots - 1), inquiry }
  })

  const rates = chooseRates(dice, theme)
  // A stall between the last look at a lease and the send makes a request later than any `settleAfter` allows for.
  if (!hasty && verify === "find" && truthfulBound !== undefined) rates.delete("stall between steps")

  return {
    theme,
    tool: {
      timeout,
      deadline: chance(theme === "anything" ? 0.4 : 0.1) ? between(1, timeout * 4) : undefined,
      verifyFor: pick(0, 1000, 10_000, stragglers ? span : 10_000),
      settleAfter: hasty ? pick(0, span, span, span) : truthfulBound,
      resend,
      retry: {
        retries: between(resends ? 1 : 0, 4),
        base: pick(100, 1000, 8000),
        jitter: pick("proportional", "full", "none")
      }
    },
    breaker: { threshold: pick(1, 2, 5, 5), cooldown: pick(1000, 30_000) },
    honoursKeys: hasty || resend === "same-key" || chance(0.2),
    reconcileEvery: chance(stragglers ? 0.8 : 0.5) ? pick(2000, 10_000) : undefined,
    people: stale ? 2 : Number(chance(stragglers ? 0.1 : 0.4)),
    personEvery: pick(2000, 10_000),
    pruneEvery: chance(0.3) ? pick(1000, 10_000) : undefined,
    faultsEnd: at + span,
    verify,
    hasty,
    lateBy,
    lag,
    skew,
    span,
    longestStall: span * (hasty ? 6 : 3),
    slots,
    writes,
    calls,
    rates
  }
}
