/** Everything that the parts of a simulation share. */
import { Context } from "effect"
import type { Process } from "../../src/testing/simulator.ts"
import type { Fault } from "./faults.ts"
import type { Run } from "./run.ts"
import type { Call, Scenario } from "./scenario.ts"

/** A call, and what the tool's own code has seen of it so far. */
export interface CallInProgress extends Call {
  readonly began: number
  firstSentAt?: number
  /** Its `check` has passed since it last lost a claim. */
  checked?: boolean
  refusedAt?: number | undefined
  /** Its latest status query got no answer. */
  unanswered?: boolean
}

/** The call that a fiber works for. It labels requests and counts, and the library never sees it. */
export const Caller = Context.Reference<CallInProgress | undefined>("simulation/Caller", {
  defaultValue: () => undefined
})

export interface Host extends Process {
  readonly name: string
}

/** The part of any scenario that says how faults strike. */
export type Hazards = Pick<Scenario, "rates" | "span" | "longestStall">

export interface World<S extends Hazards = Scenario> extends Run {
  readonly scenario: S
  /** Whether a fault strikes now, at its rate times `weight`. None does once faults have stopped. */
  readonly strikes: (fault: Fault, weight?: number) => boolean
  /** Gives a process the chance to crash or stall, at its rates times `weight`. */
  readonly endanger: (host: Host, weight: number) => void
  readonly stall: (host: Host, atLeast?: number) => void
  readonly stopFaults: () => void
}

export const makeWorld = <S extends Hazards>(run: Run, scenario: S): World<S> => {
  let stopped = false
  const strikes = (fault: Fault, weight = 1) => {
    const rate = scenario.rates.get(fault)
    if (stopped || rate === undefined || !run.dice.chance(rate * weight)) return false
    run.count(`fault: ${fault}`)
    run.note?.(`fault: ${fault}`)
    return true
  }
  const stall = (host: Host, atLeast?: number) => {
    const { span, longestStall } = scenario
    const millis = run.dice.between(atLeast ?? 1, atLeast ? longestStall : run.dice.pick(span, longestStall))
    run.note?.(`${host.name} stalls for ${millis} ms`)
    host.stall(millis)
  }
  return {
    ...run,
    scenario,
    strikes,
    stall,
    stopFaults: () => void (stopped = true),
    endanger: (host, weight) => {
      if (host.crashed()) return
      if (strikes("crash", weight)) {
        run.note?.(`${host.name} crashes`)
        host.crash()
      } else if (strikes("stall", weight)) stall(host)
    }
  }
}
