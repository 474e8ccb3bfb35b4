/** What a seed chooses: the tool's options, how the other side behaves, the fault rates, and who calls when. */
import type { Theme } from "./faults.ts"
import { chooseRates } from "./faults.ts"
import type { Dice } from "./run.ts"

export interface Call {
  readonly id: number
  /** Which write it asks for. Writes 0 and 1 have one key, in two scopes. */
  readonly write: number
  readonly occurrence: number
  readonly cents: number
  /** The rule for approval lets it through, whatever its amount. */
  readonly trusted: boolean
  readonly at: number
  readonly slot: number
  /** It only asks what became of the write, as an agent that resumes does. */
  readonly inquiry: boolean
  /** It goes on after this request was granted, as a paused agent does. */
  readonly awaited?: string
}

export type Scenario = ReturnType<typeof chooseScenario>

export const LEASE_GRACE = 5000

/** The amount from which a call needs approval is the scenario's `approvalFrom`. */
export const needsApproval = ({ approvalFrom }: Scenario, call: Call): boolean =>
  call.cents >= (approvalFrom ?? Infinity) && !call.trusted

export const chooseScenario = (dice: Dice) => {
  const { pick, chance, between } = dice
  const theme = pick(
    pick("anything", "stragglers", "resends", "stale verdicts", "hasty", "late webhooks"),
    pick("anything", "forgotten", "hidden sends", "approvals", "repeats", "jobs", "corrections")
  )
  /** The service's own keys are all that stands in the way of a duplicate. */
  const hasty = theme === "hasty"
  const stragglers = theme === "stragglers"
  const resends = theme === "resends"
  const stale = theme === "stale verdicts"
  const forgotten = theme === "forgotten"
  /** A feature is on under its own theme, and now and then under others, so that features meet. */
  const has = (own?: Theme, rate = 0.15) => theme === own || (!hasty && chance(theme === "anything" ? 0.4 : rate))
  const late = theme === "late webhooks"
  const jobs = late || has("jobs")
  const hides = has("hidden sends")
  /** Only `settleAfter` stands between a hidden send, which `verify` is slow to show, and a second payment. */
  const lagging = theme === "hidden sends" && chance(0.7)
  const reopens = has("corrections", theme === "approvals" ? 0.4 : 0.1)
  const approvalFrom = has("approvals", theme === "corrections" ? 0.4 : 0.1) ? pick(100, 200) : undefined
  const maxOccurrences = has("repeats") ? pick(2, 3) : 1

  const timeout = stragglers ? pick(2000, 10_000, 10_000) : late ? 500 : pick(500, 2000, 10_000)
  const resend = resends
    ? pick("not-applied", "same-key")
    : pick("never", "not-applied", stragglers || late ? "never" : "same-key")
  /** The most that a request lands after its attempt ends, and that it then takes to show. */
  const lateBy = hasty ? 20_000 : stragglers ? pick(4000, 20_000, 20_000) : late ? 300 : pick(0, 300, 4000, 20_000)
  const lag = hasty ? 120_000 : lagging ? pick(2000, 6000) : pick(0, 0, 300, 6000)
  /** The most that two clocks differ. */
  const skew = pick(0, 0, 400)
  const verify = hasty || stragglers || late || lagging ? "find" : pick("none", "find", "find", "cancel")
  /** The longest that a job runs, unless the store knows of it. */
  const jobTime = late ? 4000 : jobs ? pick(0, 300, 4000) : 0
  const truthfulBound = stragglers || late || lagging || chance(0.75) ? lateBy + jobTime + lag + skew : undefined
  /** About how long a crashed write takes to become settleable. */
  const span = timeout + LEASE_GRACE + (hasty ? 0 : lateBy + jobTime + lag)

  const slots = theme === "anything" ? between(1, 3) : 3
  const writes = hasty || late || lagging || maxOccurrences > 1 ? 1 : stragglers || forgotten ? 3 : pick(1, 2, 3)
  const varied = !hasty && chance(approvalFrom ? 0.8 : 0.4)
  const concurrency = has(undefined, 0.25) ? pick(1, 1, 2) : 256
  let at = 0
  const calls = Array.from({ length: theme === "anything" || forgotten ? between(3, 10) : 10 }, (_, index): Call => {
    at += dice.upTo(hasty ? span : pick(0, 50, timeout, span, span))
    const cents = varied && chance(approvalFrom ? 0.6 : 0.3) ? pick(200, 200, 300) : 100
    // Callers count upward as time passes, and now and then past the maximum.
    const occurrence = maxOccurrences > 1 ? between(1, Math.min(2 + Math.floor(index / 3), maxOccurrences + 1)) : 1
    const inquiry = chance(resends ? 0.25 : 0.08)
    const write = between(0, writes - 1)
    // Calls queue only within a process.
    const slot = concurrency < 256 && chance(0.7) ? 0 : between(0, slots - 1)
    return { id: index + 1, write, occurrence, cents, trusted: chance(0.1), at, slot, inquiry }
  })

  const rates = chooseRates(dice, theme)
  // A stall between the last look at a lease and the send makes a request later than any `settleAfter` allows for.
  if (!hasty && verify === "find" && truthfulBound !== undefined) rates.delete("stall between steps")
  if (jobs) rates.set("accepted as a job", late ? 1 : pick(0.5, 1))
  else rates.delete("accepted as a job")
  if (!hides) for (const fault of ["hidden send", "inferred refusal"] as const) rates.delete(fault)
  else if (!rates.has("hidden send")) rates.set("hidden send", 0.3)
  if (late) rates.set("job fails", 0.5).set("reply lost", 0.7).set("report waits for the next job", 1)
  if (lagging) rates.set("hidden send", 0.8).set("query lags", 0.5).set("query fails", 0.1).set("inferred refusal", 0.2)
  if (reopens) rates.set("approval not closed", 1)
  const checks = has(undefined, 0.2)
  if (checks) rates.set("check refuses", pick(0.1, 0.3)).set("check slow", pick(0.1, 0.6))

  return {
    theme,
    tool: {
      timeout,
      deadline: chance(theme === "anything" ? 0.4 : 0.1) ? between(1, timeout * 4) : undefined,
      verifyFor: pick(0, 1000, 10_000, stragglers ? span : 10_000),
      settleAfter: hasty ? pick(0, span, span, span) : truthfulBound,
      resend,
      maxOccurrences,
      concurrency,
      retry: {
        retries: between(resends ? 1 : 0, 4),
        base: pick(100, 1000, 8000),
        jitter: pick("proportional", "full", "none")
      }
    },
    breaker: { threshold: pick(1, 2, 5, 5), cooldown: pick(1000, 30_000) },
    honoursKeys: hasty || resend === "same-key" || chance(0.2),
    reconcileEvery: chance(stragglers ? 0.8 : 0.5) ? pick(2000, 10_000) : undefined,
    people: stale ? 2 : Number(reopens || theme === "jobs" || chance(stragglers ? 0.1 : 0.4)),
    approvers: approvalFrom ? pick(1, 2) : 0,
    expiresAfter: reopens ? 20 * span : pick(Math.ceil(span / 2), 2 * span, 20 * span),
    /** Without `verify`, only `SendWatch` can see a hidden send. */
    watchesSends: verify === "none" || (!lagging && chance(0.2)),
    webhooks: late || (!hasty && chance(jobs || reopens ? 0.6 : 0.05)),
    /** Its webhooks give the handle of their job. */
    namesJobs: chance(0.5),
    announces: chance(0.3),
    personEvery: pick(2000, 10_000),
    pruneEvery: forgotten ? 1000 : chance(0.3) ? pick(1000, 10_000) : undefined,
    faultsEnd: at + span,
    verify,
    checks,
    approvalFrom,
    reopens,
    jobTime,
    hasty,
    lateBy,
    lag,
    skew,
    span,
    longestStall: span * (hasty || theme === "corrections" ? 6 : 3),
    slots,
    writes,
    calls,
    rates
  }
}
