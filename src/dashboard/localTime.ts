/** Reads what a date control sends. Forms such as 03/12/2026 are refused, since they mean different days to different people. */
import * as DateTime from "effect/DateTime"
import * as Option from "effect/Option"

const WRITTEN = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,3})?)?(Z|[+-]\d\d:\d\d)?)?$/

/** The page's script puts the reader's time zone in the field `zone`. Without the script, times are in UTC. */
export const zoneOf = (form: URLSearchParams): string => {
  const zone = form.get("zone") ?? "UTC"
  return Option.isSome(DateTime.zoneMakeNamed(zone)) ? zone : "UTC"
}

/** A day that exists, written as 2026-12-03. `Date` would turn 30 February into a day in March. */
export const isDay = (text: string): boolean => {
  const at = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : NaN
  return !Number.isNaN(at) && new Date(at).toISOString().startsWith(text)
}

/** Epoch milliseconds, or nothing if the text is not a time. A day alone gives its start. */
export const readLocalTime = (text: string, timeZone: string): number | undefined => {
  const [, day = "", time = "00:00", seconds = "", offset] = WRITTEN.exec(text) ?? []
  const asWritten = Date.parse(`${day}T${time}${seconds}${offset ?? "Z"}`)
  if (!isDay(day) || Number.isNaN(asWritten)) return undefined
  if (offset !== undefined) return asWritten
  const zoned = DateTime.makeZoned(asWritten, { timeZone, adjustForTimeZone: true })
  return Option.getOrUndefined(Option.map(zoned, DateTime.toEpochMillis))
}
