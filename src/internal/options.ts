import * as Duration from "effect/Duration"
import { format } from "effect/Formatter"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"

/** Throws for an option that makes no sense. `option` is its full name, such as `Breaker.layer: threshold`. */
export const reject = (option: string, expected: string, actual: unknown): never => {
  throw new RangeError(`${option} must be ${expected}, got ${format(actual).slice(0, 200)}`)
}

export const count = (option: string, value: number, least: number): number =>
  Number.isSafeInteger(value) && value >= least ? value : reject(option, `a whole number, ${least} or more`, value)

const UNIT = /^(weeks|days|hours|minutes|(milli|micro|nano)?seconds)$/

/** Duration reads NaN, `{}` and `{ minute: 5 }` as zero, and a `settleAfter` of zero can pay twice. */
const isMisread = (input: unknown): boolean => {
  if (Array.isArray(input)) return input.some(Number.isNaN)
  if (!Predicate.isObject(input) || Duration.isDuration(input)) return false
  const parts = Object.entries(input).filter(([, amount]) => amount !== undefined)
  return parts.length === 0 || parts.some(([unit, amount]) => !UNIT.test(unit) || !Number.isFinite(amount))
}

const toMillis = (input: Duration.Input): number => {
  if (typeof input === "number") return input
  if (isMisread(input)) return NaN
  return Option.match(Duration.fromInput(input), { onNone: () => NaN, onSome: Duration.toMillis })
}

export const millis = (option: string, input: Duration.Input): number => {
  const value = toMillis(input)
  return Number.isFinite(value) && value >= 0 ? value : reject(option, "a finite duration, zero or more", input)
}

export const positiveMillis = (option: string, input: Duration.Input): number => {
  const value = toMillis(input)
  return Number.isFinite(value) && value > 0 ? value : reject(option, "a finite duration above zero", input)
}

export const oneOf = <A extends string>(option: string, value: A, choices: ReadonlyArray<A>): A =>
  choices.includes(value) ? value : reject(option, `one of ${choices.map((c) => `"${c}"`).join(", ")}`, value)

export const text = (option: string, value: string): string =>
  typeof value === "string" && value.trim() !== "" ? value : reject(option, "a non-empty string", value)

export const callback = <F>(option: string, value: F): F =>
  typeof value === "function" ? value : reject(option, "a function", value)
