/** A point in time, as a person types it. */
import * as Option from "effect/Option"
import { parseDuration } from "./duration.ts"

export const MOMENT_RULE =
  "a date or time in UTC such as 2026-03-12 or 2026-03-12T14:30, a time with its offset, epoch milliseconds, or an age such as 7d"

const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/

const parseIso = (text: string): number => {
  const [, date, clock = "00:00", zone = "Z"] = ISO.exec(text.toUpperCase()) ?? []
  // `Date` reads 30 February as a day in March.
  const isRealDay = date !== undefined && new Date(date).toJSON()?.startsWith(date)
  return isRealDay ? Date.parse(`${date}T${clock}${zone}`) : NaN
}

/**
 * Gives the time as a function of the present one, since it may be an age. A date such as 03/12/2026 is refused, because
 * it has two readings. So is a short number, which is more likely a year or a count of seconds than a time in 1970.
 */
export const parseMoment = (input: string): Option.Option<(now: number) => number> => {
  const text = input.trim()
  const fixed = /^(?:0|\d{12,15})$/.test(text) ? Number(text) : parseIso(text)
  if (!Number.isNaN(fixed)) return Option.some(() => fixed)
  return Option.map(parseDuration(text.replace(/\s+ago$/i, "")), (age) => (now: number) => now - age)
}
