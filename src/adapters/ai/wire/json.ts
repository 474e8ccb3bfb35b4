/** Reads JSON that may have any shape. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"

export type Fields = Record<PropertyKey, unknown>

export const parse = (text: string): unknown => Result.getOrUndefined(Result.try((): unknown => JSON.parse(text)))

/** The object at `key`, or the objects in the list there. */
export const objectsAt = (parent: unknown, key: string): Array<Fields> =>
  [Predicate.hasProperty(parent, key) ? parent[key] : []].flat().filter(Predicate.isObject)

export const textOf = (value: unknown): string => (typeof value === "string" ? value : "")

/** The object at `key`, or an empty one. */
export const objectAt = (parent: unknown, key: string): Fields => objectsAt(parent, key)[0] ?? {}
