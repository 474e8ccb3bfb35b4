/** A breaker's options, checked once and turned into the settings of each circuit. */
import type * as Duration from "effect/Duration"
import * as Check from "../internal/options.ts"
import type { Settings } from "./circuit.ts"
import type { FailureRate } from "./failureRate.ts"

/** When a circuit opens, and for how long. */
export interface CircuitOptions {
  /** How many transient failures in a row open a circuit. 5 by default. */
  readonly threshold?: number | undefined
  /** How long an open circuit refuses calls before it lets a probe through. 30 seconds by default. */
  readonly cooldown?: Duration.Input | undefined
  /** The cooldown doubles with each failed probe, up to this. By default it does not grow. */
  readonly maxCooldown?: Duration.Input | undefined
  /** Also opens the circuit when too many recent attempts failed, though not in a row. Off by default. */
  readonly failureRate?:
    | {
        /** The share of attempts that must have failed: above 0, and at most 1. */
        readonly threshold: number
        /** For how long an attempt counts. 1 minute by default. */
        readonly window?: Duration.Input | undefined
        /** With fewer attempts than this in the window, the share is ignored. 10 by default. */
        readonly minimumCalls?: number | undefined
      }
    | undefined
}

/** The settings of every circuit, and the exceptions. */
export interface Options extends CircuitOptions {
  /** Other settings for the named circuits. What one leaves out is taken from the options above. */
  readonly dependencies?: Readonly<Record<string, CircuitOptions | undefined>> | undefined
}

const checkRate = (owner: string, rate: NonNullable<CircuitOptions["failureRate"]>): FailureRate => {
  const { threshold, window = 60_000, minimumCalls = 10 } = rate
  if (!(threshold > 0 && threshold <= 1)) Check.reject(`${owner}threshold`, "above 0 and at most 1", threshold)
  // Other breakers count their window in calls. Read as milliseconds, such a number would never open the circuit.
  if (typeof window === "number" && window < 1000) Check.reject(`${owner}window`, 'a time, such as "1 minute"', window)
  return {
    threshold,
    window: Check.positiveMillis(`${owner}window`, window),
    minimumCalls: Check.count(`${owner}minimumCalls`, minimumCalls, 1)
  }
}

const checkCircuit = (owner: string, options: CircuitOptions, shared?: CircuitOptions): Settings => {
  const cooldown = Check.positiveMillis(`${owner}cooldown`, options.cooldown ?? shared?.cooldown ?? 30_000)
  const max = Check.positiveMillis(`${owner}maxCooldown`, options.maxCooldown ?? shared?.maxCooldown ?? cooldown)
  if (options.maxCooldown !== undefined && max < cooldown) {
    Check.reject(`${owner}maxCooldown`, "at least the cooldown", options.maxCooldown)
  }
  const rate = options.failureRate ?? shared?.failureRate
  return {
    threshold: Check.count(`${owner}threshold`, options.threshold ?? shared?.threshold ?? 5, 1),
    cooldown,
    maxCooldown: Math.max(cooldown, max),
    failureRate: rate === undefined ? undefined : checkRate(`${owner}failureRate.`, rate)
  }
}

/** Throws for a bad option, naming `owner`. The result gives the settings of a dependency. */
export const checkOptions = (owner: string, options: Options): ((dependency: string) => Settings) => {
  const usual = checkCircuit(`${owner}: `, options)
  const special = new Map<string, Settings>()
  for (const [name, own = {}] of Object.entries(options.dependencies ?? {})) {
    special.set(name, checkCircuit(`${owner}: dependencies.${name}.`, own, options))
  }
  return (dependency) => special.get(dependency) ?? usual
}
