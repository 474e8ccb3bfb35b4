/**
 * Gives plain names to a JSON Schema's definitions. zod copies a schema's `id` into `$ref` as it is, so an id such as
 * "50% off" makes a reference that is not a valid URI, and that a provider or a validator refuses.
 */
import * as Record from "effect/Record"
import type { JsonNode } from "./places.ts"
import { DEFINITIONS, definitionNameOf } from "./places.ts"

/** A toolbox adds `_root` itself, and an assignment to `__proto__` is lost. */
const isPlain = (name: string): boolean => /^[\w.-]+$/.test(name) && name !== "_root" && name !== "__proto__"

export const withPlainDefinitionNames = (document: JsonNode): JsonNode => {
  const names = Object.keys(document.$defs ?? {})
  if (names.every(isPlain)) return document

  const taken = new Set(names)
  const renamed = new Map<string | undefined, string>()
  for (const name of names.filter((each) => !isPlain(each))) {
    let plain = name.replace(/[^\w.-]+/g, "_")
    while (taken.has(plain) || !isPlain(plain)) plain += "_"
    taken.add(plain)
    renamed.set(name, plain)
  }

  const redirect = (key: string, value: unknown): unknown => {
    const name = key === "$ref" && typeof value === "string" && renamed.get(definitionNameOf(document, value))
    return name ? DEFINITIONS + name : value
  }
  const $defs = Record.mapKeys(document.$defs ?? {}, (name) => renamed.get(name) ?? name)
  return JSON.parse(JSON.stringify({ ...document, $defs }, redirect))
}
