import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import { MASK, parseMasked, redact } from "../redaction/text.ts"
import { alternativesOf } from "../toolbox/arguments/fromJsonSchema.ts"
import type { ResultNode } from "../tools/resultSchema.ts"

export { parseMasked }

/** A pending write or an approval request, with the credentials in its parameters masked. */
export const withMaskedParams = <A extends { readonly params: Schema.Json }>(entry: A): A => ({
  ...entry,
  params: parseMasked(JSON.stringify(entry.params))
})

/** Masks the parts of a result that its schema marks as secret. */
export const maskBySchema = (json: Schema.Json, document: ResultNode, node: ResultNode = document): Schema.Json => {
  const forms: ReadonlyArray<ResultNode> = alternativesOf(document, node)
  if (forms.some(({ writeOnly }) => writeOnly)) return MASK
  if (!Predicate.isObject(json)) return json
  return Record.map(json as Schema.JsonObject, (value, name) => {
    const anyOf = forms.map(({ properties }) => properties?.[name]).filter((child) => typeof child === "object")
    return maskBySchema(value, document, { anyOf })
  })
}

/** The place just after a word that names a credential in a URL or a header, and something else in a sentence. */
const AFTER_EVERYDAY_WORD = /(?<=(?:^|[\s(])(?:signature|token|secret|credentials?))(?=\s{0,4}[:=])/i

/** A person's note, with known kinds of credential masked. "Delivery signature: JS2026" stays as it was typed. */
export const maskNote = (note: string): string => note.split(AFTER_EVERYDAY_WORD).map(redact).join("")
