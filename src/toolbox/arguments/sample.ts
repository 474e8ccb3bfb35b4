/**
 * A Standard Schema cannot be asked to stop at its first fault, and zod's report on half a million bad items fills a
 * small heap. So very large arguments are first tried as a sample.
 */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import type { Standard } from "../../tools/standardSchema/standardSchema.ts"
import { runValidation } from "../../tools/standardSchema/standardSchema.ts"
import type { Fault } from "./faults.ts"
import { faultsOfStandardIssues } from "./faults.ts"
import type { Path } from "./path.ts"
import { isJsonArray, isJsonObject } from "./shape.ts"

/** A sample holds one item in this many, of each array that is longer than that. */
const STRIDE = 50

/** This many faults in a sample suggest 50,000 in the whole. With fewer, the whole is validated as usual. */
const TOO_MANY = 1000

export const isWorthSampling = (mostFaults: number): boolean => mostFaults > TOO_MANY * STRIDE

const sampleOf = (json: Schema.Json): Schema.Json => {
  if (isJsonObject(json)) return Record.map(json, sampleOf)
  if (!isJsonArray(json)) return json
  return json.length > STRIDE ? json.filter((_, index) => index % STRIDE === 0) : json.map(sampleOf)
}

/**
 * Turns a path inside a sampled item into its path in the whole arguments. It gives nothing for a path outside the
 * items, because the sampling itself may have caused that fault.
 */
const pathInWhole = (whole: Schema.Json, path: Path): Path | undefined => {
  let json: unknown = whole
  for (const [depth, key] of path.entries()) {
    if (Array.isArray(json) && json.length > STRIDE) return path.with(depth, Number(key) * STRIDE)
    json = Object(json)[key]
  }
  return undefined
}

/** The faults of a sample, if there are too many to validate the whole. Otherwise none. */
export const faultsOfSample = (standard: Standard, json: Schema.Json): Effect.Effect<ReadonlyArray<Fault>> =>
  runValidation(standard, sampleOf(json)).pipe(
    Effect.map(({ issues = [] }) => {
      const faults = faultsOfStandardIssues(issues).flatMap((fault) => {
        const path = pathInWhole(json, fault.path)
        return path === undefined ? [] : [{ ...fault, path }]
      })
      return faults.length < TOO_MANY ? [] : faults.slice(0, TOO_MANY)
    }),
    // A transform may count on items that the sample lacks.
    Effect.catchDefect(() => Effect.succeed([]))
  )
