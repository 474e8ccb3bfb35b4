import * as Option from "effect/Option"

const DAY = 86_400_000

// A bare "m" is missing on purpose: six months read as six minutes would prune nearly everything. Months and years have
// their longest length, so that nothing goes sooner than was meant.
const units: ReadonlyArray<readonly [RegExp, number]> = [
  [/^(?:ms|millis?|milliseconds?)$/, 1],
  [/^(?:s|secs?|seconds?)$/, 1000],
  [/^(?:mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, DAY],
  [/^(?:w|wks?|weeks?)$/, 7 * DAY],
  [/^(?:mos?|months?)$/, 31 * DAY],
  [/^(?:y|yrs?|years?)$/, 366 * DAY]
]

// "1.000" is a thousand in much of the world, so there are at most two decimals.
const PART = /(\d{1,9}(?:\.\d{1,2})?)\s*([a-z]+)\s*/gy

export const DURATION_RULE = 'a number with its unit, such as 30d, 12h or "90 days". For m, write min or months'

/** The milliseconds in text such as `30d`, `30 days` or `1d 12h`. */
export const parseDuration = (input: string): Option.Option<number> => {
  const text = input.trim().toLowerCase()
  let millis = 0
  let read = 0
  for (const [part, amount, unit = ""] of text.matchAll(PART)) {
    millis += Number(amount) * (units.find(([names]) => names.test(unit))?.[1] ?? NaN)
    read += part.length
  }
  return read > 0 && read === text.length && !Number.isNaN(millis) ? Option.some(millis) : Option.none()
}
