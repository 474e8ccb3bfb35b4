/** Keeps the contents of `Redacted` values out of text and JSON that were made from them. */
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { MASK } from "./text.ts"

/** Masking a shorter secret inside text would garble the text and, by the gaps, give the secret away. */
const SHORTEST_IN_TEXT = 3

const childrenOf = (value: object): Iterable<unknown> => {
  if (ArrayBuffer.isView(value)) return []
  return value instanceof Map || value instanceof Set ? value : Object.values(value)
}

/** Every value reachable from `root`, once. A Set visits what is added to it while it is being walked. */
const reachable = (root: unknown): Set<unknown> => {
  const seen = new Set([root])
  for (const value of seen) {
    if (Predicate.isObjectOrArray(value)) for (const child of childrenOf(value)) seen.add(child)
  }
  return seen
}

/** The text of every primitive inside a `Redacted` anywhere in `value`. */
export const secretsIn = (value: unknown): ReadonlyArray<string> =>
  [...reachable(value)].filter(Redacted.isRedacted).flatMap((redacted) => {
    const inner = Redacted.value(redacted)
    const leaves = [...reachable(inner)].filter(
      (leaf) => typeof leaf === "string" || typeof leaf === "number" || typeof leaf === "bigint"
    )
    return [...leaves.map(String), ...secretsIn(inner)]
  })

export const maskText = (text: string, secrets: ReadonlyArray<string>): string =>
  secrets
    .filter((secret) => secret.length >= SHORTEST_IN_TEXT)
    .flatMap((secret) => [secret, encodeURIComponent(secret.toWellFormed()), JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length)
    .reduce((out, secret) => out.replaceAll(secret, MASK), text)

/** Masks the parts of `json` that came from a `Redacted` in `source`, the value that it encodes. */
export const maskJson = (json: Schema.Json, source: unknown): Schema.Json => {
  const secrets = new Set(secretsIn(source))
  const mask = (node: Schema.Json, from: unknown): Schema.Json => {
    if (Redacted.isRedacted(from)) return MASK
    // A schema may move a field as it encodes it, so leaves are matched by value as well as by place.
    if (node === null || typeof node !== "object") return secrets.has(String(node)) ? MASK : node
    const at = (key: string | number): unknown => (Predicate.hasProperty(from, key) ? from[key] : undefined)
    if (Array.isArray(node)) return node.map((item: Schema.Json, index) => mask(item, at(index)))
    return Object.fromEntries(Object.entries(node).map(([key, item]) => [key, mask(item, at(key))]))
  }
  return [...reachable(source)].some(Redacted.isRedacted) ? mask(json, source) : json
}

/** Whether JSON written by this schema can hold a secret. A recursive schema is taken to. */
export const mayHoldSecrets = (ast: SchemaAST.AST): boolean =>
  [...reachable(ast)].some(
    (node) => node === "effect/schema/Redacted" || (SchemaAST.isAST(node) && SchemaAST.isSuspend(node))
  )
