/** The option `spendingLimits`: its checks, and what a call would add to each total. */
import type * as Duration from "effect/Duration"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { digest } from "../../internal/canonical.ts"
import * as Check from "../../internal/options.ts"
import { bound } from "../../redaction/text.ts"
import { MAX_NAME } from "../limits.ts"
import type { Charge } from "./ledger.ts"

/** What a write does when it would take a total above its `max`. */
export type WhenOver = "refuse" | "ask"

/** A bound on how much a tool's writes may add up to, within any stretch of time as long as `window`. */
export interface SpendingLimit<P, Over extends WhenOver = WhenOver> {
  /** Tools that give one name share one total. The model reads the name when a call is refused. */
  readonly name: string
  /** A whole number, 0 or more, or a function that gives one. */
  readonly max: number | ((call: { readonly scope: string }) => number)
  /** How long a write counts, from its claim. */
  readonly window: Duration.Input
  /** What a write adds to the total, as a whole number, 0 or more. 1 by default, which limits the number of writes. */
  readonly amount?: ((params: P) => number) | undefined
  /** Keeps a total for each value that it gives, such as a customer's id. */
  readonly by?: ((params: P) => string | number) | undefined
  /** Keeps one total for the whole store. By default each scope has its own. */
  readonly acrossScopes?: boolean | undefined
  /** `"refuse"`, the default, fails with `limit_exceeded`. `"ask"` asks a person, and needs `Approvals`. */
  readonly whenOver?: Over | undefined
}

/** A limit whose options have been checked. `window` is in milliseconds. */
export interface CheckedLimit<P> {
  readonly name: string
  readonly max: (call: { readonly scope: string }) => number
  readonly window: number
  readonly amount: (params: P) => unknown
  readonly by: ((params: P) => unknown) | undefined
  readonly acrossScopes: boolean
  readonly asks: boolean
}

const FIELDS = ["name", "max", "window", "amount", "by", "acrossScopes", "whenOver"]

/** Each limit adds rows to every claim's commit. */
const MAX_LIMITS = 16

/** A hundred thousand years. A longer window is the same in effect, and a time with it added would lose digits. */
const LONGEST_WINDOW = 3e15

const checkLimit = <P>(option: string, limit: SpendingLimit<P>): CheckedLimit<P> => {
  if (!Predicate.isObject(limit)) Check.reject(option, "an object with name, max and window", limit)
  // Limits are often built by spreading, where the compiler misses a misspelt field, and `amount` would then be 1.
  const unknown = Object.keys(limit).find((field) => !FIELDS.includes(field))
  if (unknown !== undefined) Check.reject(`${option}: each field`, `one of ${FIELDS.join(", ")}`, unknown)
  const { name, max, window, amount = () => 1, by, acrossScopes = false, whenOver = "refuse" } = limit
  if (Check.text(`${option}.name`, name).length > MAX_NAME) {
    Check.reject(`${option}.name`, `at most ${MAX_NAME} characters`, name)
  }
  if (typeof max !== "function") Check.count(`${option}.max`, max, 0)
  if (typeof acrossScopes !== "boolean") Check.reject(`${option}.acrossScopes`, "true or false", acrossScopes)
  return {
    name,
    max: typeof max === "function" ? (call) => Check.count(`${option}.max`, max(call), 0) : () => max,
    window: Math.min(Math.ceil(Check.positiveMillis(`${option}.window`, window)), LONGEST_WINDOW),
    amount: Check.callback(`${option}.amount`, amount),
    by: by === undefined ? undefined : Check.callback(`${option}.by`, by),
    acrossScopes,
    asks: Check.oneOf(`${option}.whenOver`, whenOver, ["refuse", "ask"]) === "ask"
  }
}

/** Throws for a bad option. It gives nothing if there are no limits. */
export const checkSpendingLimits = <P>(
  option: string,
  given: ReadonlyArray<SpendingLimit<P>> | undefined
): ReadonlyArray<CheckedLimit<P>> | undefined => {
  if (given === undefined) return undefined
  if (!Array.isArray(given) || given.length > MAX_LIMITS) {
    Check.reject(option, `an array of at most ${MAX_LIMITS} limits`, given)
  }
  const limits = Array.from(given, (limit, n) => checkLimit(`${option}[${n}]`, limit))
  const repeated = limits.find(({ name }, n) => limits.findIndex((other) => other.name === name) < n)
  if (repeated) Check.reject(`${option}: each name`, "different from the others", repeated.name)
  return limits.length > 0 ? limits : undefined
}

/** It is stored, so the derivation can never change. */
const totalIdOf = (name: string, scope: string | undefined, by: string | undefined): string =>
  digest(JSON.stringify(["effect-triage/total/1", name, scope ?? null, by ?? null]), 32)

const invalid = (name: string, why: string): Result.Result<never, PermanentError> =>
  Result.fail(
    permanent({ code: "invalid_param", message: `For the spending limit "${name}", ${why}. Nothing was sent.` })
  )

/** It calls the user's functions, and throws if one of them does. */
export const chargeOf = <P>(
  limit: CheckedLimit<P>,
  params: P,
  callScope: string
): Result.Result<Charge, PermanentError> => {
  const { name, window } = limit
  const amount = limit.amount(params)
  if (typeof amount !== "number" || !Number.isSafeInteger(amount) || amount < 0) {
    return invalid(name, "the amount must be a whole number, 0 or more")
  }
  const value = limit.by?.(params)
  const by = typeof value === "string" || Number.isFinite(value) ? String(value) : undefined
  if (limit.by && by === undefined) return invalid(name, "the parameters must say whose total this counts for")
  const scope = limit.acrossScopes ? undefined : callScope
  const max = limit.max({ scope: callScope })
  const totalId = totalIdOf(name, scope, by)
  return Result.succeed({ totalId, name, scope, by: by && bound(by, MAX_NAME), max, window, amount, mayExceed: false })
}
