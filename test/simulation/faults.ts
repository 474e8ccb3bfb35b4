/** The faults, and the rates that a seed gives them. */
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
  "interruption between steps",
  "hidden send",
  "inferred refusal",
  "check refuses",
  "check slow",
  "approval rule fails",
  "approval not closed",
  "denial",
  "decision late",
  "decision repeated",
  "accepted as a job",
  "job fails",
  "job slow",
  "report lost",
  "report late",
  "report repeated",
  "report waits for the next job",
  "payment bounces",
  "needless reopening",
  "withdrawal",
  "freeze",
  "mistaken person"
] as const

export type Fault = (typeof faults)[number]

/**
 * Faults drawn evenly seldom line up: most writes succeed at once, and the rest is replays. So most seeds have a theme,
 * which makes likely the faults that open one family of races.
 */
const themes = {
  anything: [],
  /** A request lands, or shows, as late as `settleAfter` allows. */
  stragglers: ["late commit", "query lags", "query slow", "query fails", "connection broken", "crash"],
  /** An owner resends while others take its lease for lapsed. */
  resends: [
    "rate limit",
    "late commit",
    "stall past a lease",
    "stall",
    "store slow",
    "connection refused",
    "query slow"
  ],
  /** A write goes in and out of doubt while a person or a query is deciding about it. */
  "stale verdicts": ["server error", "reply lost", "connection broken", "query slow", "store slow"],
  /** `settleAfter` is too short. A write is wrongly ruled out while its owner, which has succeeded, is stalled. */
  hasty: ["stall past a lease", "query lags", "reply unreadable"],
  /** A write is settled and pruned while the call that sent it is stalled. */
  forgotten: ["stall past a lease", "reply unreadable"],
  /** A client shows a refusal and hides the request that landed, and the query about it fails. */
  "hidden sends": ["hidden send", "inferred refusal", "query fails", "query lags"],
  /** Decisions race with each other, with expiry, and with calls that change the amount. */
  approvals: ["denial", "decision late", "decision repeated", "reply unreadable", "store fails after commit"],
  /** Callers count upward while an earlier occurrence is unsent or in doubt. */
  repeats: ["server error", "late commit", "rejection"],
  /** A job ends before its acceptance is stored, or long after. */
  jobs: ["job fails", "job slow", "report lost", "report late", "report repeated", "reply slow", "stall past a lease"],
  /** A job's handle is lost, and its "failed" webhook comes while a second job runs under the same key. */
  "late webhooks": ["job slow"],
  /** A settled write is reopened while old news of it is still on its way. */
  corrections: ["payment bounces", "needless reopening", "report late", "report repeated", "stall past a lease"]
} satisfies Record<string, ReadonlyArray<Fault>>

export type Theme = keyof typeof themes

export const chooseRates = ({ pick, chance }: Dice, theme: Theme): Map<Fault, number> => {
  // Each seed leaves many faults out, so that the rest can combine undisturbed.
  const noisy = theme === "anything" || chance(0.3)
  const shares = noisy ? { store: pick(0, 0.2, 0.5), other: pick(0.2, 0.4, 0.7) } : { store: 0.03, other: 0.03 }
  const rates = new Map<Fault, number>()
  for (const fault of faults) {
    if (chance(fault.startsWith("store") ? shares.store : shares.other)) rates.set(fault, pick(0.1, 0.3, 0.6))
  }
  for (const fault of themes[theme]) if (theme === "hasty" || chance(0.8)) rates.set(fault, pick(0.4, 0.6, 0.8))
  return rates
}
