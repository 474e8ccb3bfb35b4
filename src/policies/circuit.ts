/** The rules of one circuit, as pure functions. */

/** `"closed"` lets calls through, `"open"` refuses them, and `"half_open"` lets one probe through. */
export type State = "closed" | "open" | "half_open"

/** `epoch` rises with each transition and each probe. An outcome counts only in the epoch that admitted its call. */
export type Circuit = { readonly epoch: number } & (
  | { readonly state: "closed"; readonly failures: number }
  /** `until` is infinite while the circuit is held open by hand. */
  | { readonly state: "open"; readonly until: number }
  /** `until` is when the probe's slot falls free. */
  | { readonly state: "half_open"; readonly until: number }
)

export interface Settings {
  readonly threshold: number
  readonly cooldown: number
}

export type Outcome = "success" | "failure" | "neither"

export const initial: Circuit = { state: "closed", failures: 0, epoch: 0 }

export const close = (circuit: Circuit): Circuit => ({ state: "closed", failures: 0, epoch: circuit.epoch + 1 })

export const open = (circuit: Circuit, until: number): Circuit => ({ state: "open", until, epoch: circuit.epoch + 1 })

/** For how much longer calls are refused. Zero admits one. */
export const refusesFor = (circuit: Circuit, now: number): number =>
  circuit.state === "closed" ? 0 : Math.max(0, circuit.until - now)

export const startProbe = (circuit: Circuit, now: number, settings: Settings): Circuit => ({
  state: "half_open",
  until: now + settings.cooldown,
  epoch: circuit.epoch + 1
})

export const record = (circuit: Circuit, epoch: number, outcome: Outcome, now: number, settings: Settings): Circuit => {
  if (epoch !== circuit.epoch) return circuit
  if (circuit.state !== "closed") {
    if (outcome === "neither") return { ...circuit, until: now }
    return outcome === "success" ? close(circuit) : open(circuit, now + settings.cooldown)
  }
  if (outcome === "neither") return circuit
  const failures = outcome === "success" ? 0 : circuit.failures + 1
  return failures >= settings.threshold ? open(circuit, now + settings.cooldown) : { ...circuit, failures }
}

export const stateAt = (circuit: Circuit, now: number): State =>
  circuit.state === "open" && circuit.until <= now ? "half_open" : circuit.state
