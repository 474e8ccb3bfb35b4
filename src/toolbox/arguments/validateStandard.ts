/** Validates arguments with a Standard Schema. This is the one place where what its transforms give is kept. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { Place } from "../../tools/standardSchema/places.ts"
import { childOf } from "../../tools/standardSchema/places.ts"
import type { Standard } from "../../tools/standardSchema/standardSchema.ts"
import { runValidation } from "../../tools/standardSchema/standardSchema.ts"
import { explainFaults } from "./explain.ts"
import type { Fault, FaultList } from "./faults.ts"
import { faultsOfStandardIssues, hasRoomFor } from "./faults.ts"
import { astOfInput } from "./fromJsonSchema.ts"
import { EXACT_NUMBER, mayBeRounded } from "./guesses.ts"
import { normalizeArguments } from "./normalize.ts"
import { faultsOfSample, isWorthSampling } from "./sample.ts"
import { shapeOf } from "./shape.ts"
import type { Validator } from "./validator.ts"
import { MOST_FAULTS } from "./validator.ts"

const isNamed = ({ members }: Place, name: string): boolean =>
  members.some(({ properties = {} }) => Object.hasOwn(properties, name))

/**
 * Refuses a value that validation changed in silence. These libraries round a long number that came as text. They also
 * take the first member of a union that fits, and drop the fields that only a later member has.
 */
const findLosses = (input: Schema.Json, output: unknown, root: Place, isWrite: boolean, losses: FaultList): void => {
  const path: Array<string | number> = []
  const compare = (given: unknown, got: unknown, place: Place): void => {
    if (typeof given === "string" && typeof got === "number" && mayBeRounded(got, isWrite)) {
      if (hasRoomFor(losses, path.length)) losses.kept.push({ path: [...path], reason: `expected ${EXACT_NUMBER}` })
    }
    if (!Predicate.isObjectOrArray(given) || !Predicate.isObjectOrArray(got) || given === got) return
    for (const [name, value] of Object.entries(given)) {
      const key = Array.isArray(given) ? Number(name) : name
      path.push(key)
      if (name in got) compare(value, Reflect.get(got, name), childOf(place, key))
      else if (value !== null && isNamed(place, name) && hasRoomFor(losses, path.length)) {
        losses.kept.push({ path: [...path], reason: "does not go with the other fields given" })
      }
      path.pop()
    }
  }
  compare(input, output, root)
}

export const standardValidator = (standard: Standard, isWrite: boolean): Validator => {
  const shape = shapeOf(astOfInput(standard))

  const validate: Validator["validate"] = (json) => {
    const normalized = normalizeArguments(json, shape, isWrite)
    const { objections, mismatches } = normalized
    const refuse = (faults: ReadonlyArray<Fault>, unlisted = 0) =>
      Effect.fail(explainFaults(normalized, shape, [...faults, ...mismatches.kept], unlisted + mismatches.dropped))
    // A Standard Schema cannot be asked to stop at its first fault.
    if (mismatches.dropped > 0) return refuse([])

    const validateWhole = Effect.flatMap(runValidation(standard, normalized.json), (result) => {
      if (result.issues) {
        const issues = result.issues.slice(0, MOST_FAULTS)
        return refuse(faultsOfStandardIssues(issues), result.issues.length - issues.length)
      }
      findLosses(normalized.json, result.value, standard.output, isWrite, objections)
      // With `coerce` or `catch`, a schema makes up a value for one of a wrong type, such as 0 for "".
      const isGuessed = isWrite && mismatches.kept.length > 0
      return objections.kept.length > 0 || isGuessed ? refuse([]) : Effect.succeed(result.value)
    })
    if (!isWorthSampling(normalized.mostFaults)) return validateWhole
    return Effect.flatMap(faultsOfSample(standard, normalized.json), (faults) =>
      faults.length > 0 ? refuse(faults) : validateWhole
    )
  }
  return { shape, validate }
}
