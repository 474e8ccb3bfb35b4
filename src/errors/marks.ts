/** What the library knows about an error beyond its fields. Marks are not enumerable, so they never reach a model. */

const INFERRED = Symbol.for("effect-triage/inferred")
const PARTLY_DONE = Symbol.for("effect-triage/partly-done")

const mark = <E extends object>(error: E, name: symbol, value: unknown): E =>
  Object.defineProperty(error, name, { value, configurable: true })

/** Says that `applied` was read from what a client threw. That client may have hidden an earlier request. */
export const markInferred = <E extends object>(error: E): E => mark(error, INFERRED, true)

export const isInferred = (error: object): boolean => INFERRED in error

/** What an error said before the steps that were made were added to it. */
export interface Unlisted {
  readonly message: string
  readonly partialResult: unknown
}

/** Says that some steps of a sequence were made before this failure, so other parameters cannot mend it. */
export const markPartlyDone = <E extends object>(error: E, unlisted: Unlisted): E => mark(error, PARTLY_DONE, unlisted)

export const isPartlyDone = (error: object): boolean => PARTLY_DONE in error

export const unlistedOf = (error: object): Unlisted | undefined => Reflect.get(error, PARTLY_DONE)

export const copyMarks = (from: object, to: object): void => {
  for (const name of [INFERRED, PARTLY_DONE]) if (name in from) mark(to, name, Reflect.get(from, name))
}
