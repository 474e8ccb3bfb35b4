/** The rules of one circuit, as pure functions. */
import type { FailureRate, RecentAttempts } from "./failureRate.ts"
import { addAttempt, tooManyFailed } from "./failureRate.ts"

/** `"closed"` lets calls through, `"open"` refuses them, and `"half_open"` lets one probe through. */
export type State = "closed" | "open" | "half_open"

/** `epoch` rises with each transition and each probe. An outcome counts only in the epoch that admitted its call. */
export type Circuit = { readonly epoch: number } & (
  | { readonly state: "closed"; readonly failures: number; readonly recent: RecentAttempts }
  /** `until` is when a probe may go, and is infinite while the circuit is held open by hand. */
  | { readonly state: "open" | "half_open"; readonly until: number; readonly failedProbes: number }
)

/** Times are in milliseconds. */
export interface Settings {
  readonly threshold: number
  readonly cooldown: number
  readonly maxCooldown: number
  readonly failureRate: FailureRate | undefined
}

/** How the ending of one attempt counts for its circuit. */
export type Evidence = "success" | "failure" | "neither"

export const initial: Circuit = { state: "closed", failures: 0, recent: [], epoch: 0 }

export const close = (circuit: Circuit): Circuit => ({
  state: "closed",
  failures: 0,
  recent: [],
  epoch: circuit.epoch + 1
})

export const open = (circuit: Circuit, until: number, failedProbes = 0): Circuit => ({
  state: "open",
  until,
  failedProbes,
  epoch: circuit.epoch + 1
})

export const cooldownAfter = (failedProbes: number, settings: Settings): number =>
  Math.min(settings.cooldown * 2 ** failedProbes, settings.maxCooldown)

/** The circuit after a call asks to go through. If the cooldown is over, that call becomes the probe. */
export const admit = (circuit: Circuit, now: number, settings: Settings): Circuit =>
  circuit.state === "closed" || now < circuit.until
    ? circuit
    : // If the probe hangs, another may go after one more cooldown.
      { ...circuit, state: "half_open", until: now + settings.cooldown, epoch: circuit.epoch + 1 }

/** The circuit after an attempt that was admitted in its present epoch. */
export const record = (circuit: Circuit, evidence: Evidence, now: number, settings: Settings): Circuit => {
  if (circuit.state !== "closed") {
    if (evidence === "neither") return { ...circuit, until: now }
    const failedProbes = circuit.failedProbes + 1
    return evidence === "success"
      ? close(circuit)
      : open(circuit, now + cooldownAfter(failedProbes, settings), failedProbes)
  }
  if (evidence === "neither") return circuit
  const { threshold, failureRate, cooldown } = settings
  const failures = evidence === "success" ? 0 : circuit.failures + 1
  const recent = failureRate ? addAttempt(circuit.recent, evidence === "failure", now, failureRate) : circuit.recent
  const mustOpen = failures >= threshold || (failureRate !== undefined && tooManyFailed(recent, failureRate))
  return mustOpen ? open(circuit, now + cooldown) : { ...circuit, failures, recent }
}

export const stateAt = (circuit: Circuit, now: number): State =>
  circuit.state === "open" && circuit.until <= now ? "half_open" : circuit.state
