/** Tells a model which fields are wrong, what was expected and what came, within the length of a message. */
import type * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"
import { maskText, mayHoldSecrets } from "../../redaction/secrets.ts"
import { bound, isSecretName, MESSAGE_LIMIT, safeText } from "../../redaction/text.ts"
import type { Fault } from "./faults.ts"
import { faultsOfStandardIssues } from "./faults.ts"
import type { Normalized } from "./normalize.ts"
import type { Path } from "./path.ts"
import { nameOf } from "./path.ts"
import type { Shape } from "./shape.ts"
import {
  admits,
  expectedOf,
  fieldOf,
  fieldShape,
  isJsonArray,
  isJsonObject,
  isTag,
  itemShape,
  structsFor,
  wrongTagOf
} from "./shape.ts"

/** The room for faults in a message. The rest of the message is kept for the tool's name. */
const ROOM = MESSAGE_LIMIT - 160
const VALUE_LIMIT = 100
const REASON_LIMIT = 500
/** A message cannot hold the names of more fields than this. */
const MOST_NAMED = 500
/** Up to this many faults are listed one by one. Past it, the same fault in many items of an array is listed once. */
const MOST_UNGROUPED = 20

/** How the stock messages of Effect, zod, Valibot and ArkType begin, for a value that is missing or of a wrong type. */
const STOCK_MESSAGE = /^(?:$|Expected |Missing key$|Invalid (?:input|key|type|option|discriminator)|must be )/

interface Place {
  readonly path: Path
  readonly shape: Shape
  readonly json: Schema.Json | undefined
}

const descend = ({ path, shape, json }: Place, key: string | number): Place => {
  if (isJsonArray(json) && typeof key === "number") {
    return { path: [...path, key], shape: itemShape(shape, key, json.length), json: json[key] }
  }
  const fields = isJsonObject(json) ? json : {}
  const structs = structsFor(shape, fields)
  // In a secret record, the keys are secret too.
  const isShown = !shape.secret || structs.some((struct) => fieldOf(struct, key) ?? struct.indexSignatures.length === 0)
  return {
    path: [...path, isShown ? key : "*"],
    shape: fieldShape(shape, structs, String(key)),
    json: Object.hasOwn(fields, key) ? fields[key] : undefined
  }
}

/** Schema blames the whole object when its tag picks no member of a union. The model needs the tag's name. */
const blameTag = (place: Place): Place => {
  const { shape, json } = place
  if (!isJsonObject(json)) return place
  const structs = structsFor(shape, json)
  const tag = structs.length > 1 && structs[0] ? wrongTagOf(structs[0], json) : undefined
  return tag === undefined ? place : descend(place, tag)
}

/**
 * For a union, Schema also reports faults against the members that the object's tag rules out. Those would mislead the
 * model.
 */
const isOfAnotherMember = (root: Place, path: Path): boolean => {
  let place = root
  return path.some((key) => {
    const all = place.shape.structs
    place = descend(place, key)
    const { shape, json } = place
    if (all.length < 2 || !all.some((struct) => fieldOf(struct, key))) return false
    return shape.forms.length === 0 || (json !== undefined && isTag(shape) && admits(shape, json))
  })
}

const mayBeSecret = ({ path, shape }: Place): boolean =>
  shape.secret || shape.forms.some(mayHoldSecrets) || path.some((key) => isSecretName(String(key)))

/** An object or an array is never quoted, and nor is a value that stands where a secret could. */
const describeValue = (place: Place, json: Schema.Json, secrets: ReadonlyArray<string>): string => {
  if (json === null) return "null"
  if (isJsonArray(json)) return `an array of ${json.length}`
  if (isJsonObject(json)) return "an object"
  if (mayBeSecret(place)) return `a ${typeof json}`
  const text = safeText(maskText(String(json), secrets), VALUE_LIMIT)
  return typeof json === "string" ? JSON.stringify(text) : text
}

const reasonAt = (place: Place, fault: Fault, secrets: ReadonlyArray<string>): string => {
  const { shape, json } = place
  const got = json === undefined ? "" : `, got ${describeValue(place, json, secrets)}`
  if ("reason" in fault) return bound(fault.reason, REASON_LIMIT) + (fault.showsValue ? got : "")
  const { message } = fault
  // Valibot and ArkType quote the value in their messages.
  const hidden =
    typeof json !== "object" && json !== undefined && mayBeSecret(place) ? [...secrets, String(json)] : secrets
  const said = safeText(maskText(message, hidden), REASON_LIMIT).replace(/^Expected /, "expected ")
  if (message === "Expected no excess property")
    return "is not allowed here, or does not go with the other fields given"
  if (shape.forms.length === 0) return said
  const expected = `expected ${bound(expectedOf(shape), REASON_LIMIT)}`
  // A message that the schema's author wrote is kept.
  const own = STOCK_MESSAGE.test(message) ? "" : ` (${said})`
  if (json === undefined) return `missing, ${expected}${own}`
  return admits(shape, json) ? said + got : expected + got + own
}

/** Groups the faults by their place. Each group keeps its first fault, and a count of the others. */
const groupFaults = (faults: ReadonlyArray<Fault>) => {
  const firstsBy = (kindOf: (path: Path) => unknown, among: Iterable<Fault>) => {
    const firsts = new Map<string, { fault: Fault; count: number }>()
    for (const fault of among) {
      const kind = JSON.stringify(kindOf(fault.path))
      const first = firsts.get(kind)
      if (first) first.count++
      else firsts.set(kind, { fault, count: 1 })
    }
    return [...firsts.values()]
  }
  const places = firstsBy((path) => path, faults).map(({ fault }) => fault)
  if (places.length <= MOST_UNGROUPED) return places.map((fault) => ({ fault, count: 1 }))
  // Faults near the root come first, so that the keys of one large record cannot crowd out the other fields.
  return firstsBy((path) => path.map((key) => (typeof key === "number" ? 0 : key)), places).sort(
    (a, b) => a.fault.path.length - b.fault.path.length
  )
}

const HEADING = "Fix these arguments:"
const ALSO = "\n- Also wrong or missing: "
const AND_MORE = ", and 1000000000 more"

/** Names as many wrong fields as fit. If room is left, it adds their reasons, beginning with the first field. */
const fitMessage = (
  entries: ReadonlyArray<{ readonly name: string; readonly reason: () => string }>,
  total: number
) => {
  let room = ROOM - HEADING.length - ALSO.length - AND_MORE.length
  const named = entries.filter(({ name }) => name.length + 2 <= room && (room -= name.length + 2) >= 0)
  const lines = [HEADING]
  for (const { name, reason } of named) {
    const text = reason()
    if ((room -= text.length + 3) < 0) break
    lines.push(`\n- ${name}: ${text}`)
  }
  const rest = named.slice(lines.length - 1).map(({ name }) => name)
  const heading = rest.length > 0 ? ALSO : "\n- "
  if (total > named.length) rest.push(`and ${total - named.length} more`)
  return lines.join("") + (rest.length === 0 ? "" : heading + rest.join(", "))
}

export const faultsOfIssue = (issue: SchemaIssue.Issue): ReadonlyArray<Fault> =>
  faultsOfStandardIssues(SchemaIssue.makeFormatterStandardSchemaV1()(issue).issues)

/** `found` is what the schema reported, and `unlisted` counts further faults that were not kept. */
export const explainFaults = (
  normalized: Normalized,
  shape: Shape,
  found: ReadonlyArray<Fault>,
  unlisted = 0
): string => {
  const { json, objections, secrets, hasUnions } = normalized
  const root = { path: [], shape, json }
  const relevant = hasUnions ? found.filter(({ path }) => !isOfAnotherMember(root, path)) : found
  const faults = groupFaults([...objections.kept, ...(relevant.length > 0 ? relevant : found)])
  const entries = faults.slice(0, MOST_NAMED).map(({ fault, count }) => {
    const place = blameTag(fault.path.reduce(descend, root))
    return {
      name: nameOf(place.path) + (count > 1 ? ` (and ${count - 1} more like it)` : ""),
      reason: () => reasonAt(place, fault, secrets)
    }
  })
  return fitMessage(entries, faults.length + objections.dropped + unlisted)
}
