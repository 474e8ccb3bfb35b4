/**
 * A server's JSON Schema as a tool's parameters. It is given as a Standard Schema, so that the model sees it as the
 * server wrote it, and the toolbox repairs arguments by it. Effect's importer provides the check.
 */
import * as JsonSchema from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as SchemaRepresentation from "effect/SchemaRepresentation"
import type { StandardSchemaV1 } from "effect/StandardSchema"
import { orUndefined } from "../../errors/classify/fields.ts"
import type { StandardSchema } from "../../tools/standardSchema/standardSchema.ts"

type Node = JsonSchema.JsonSchema

const HOLD_NAMED_SCHEMAS = ["properties", "patternProperties", "$defs"]
const HOLD_SCHEMAS = ["items", "prefixItems", "additionalProperties", "propertyNames", "allOf", "anyOf", "oneOf"]

/** Changes every schema in a document, the inner ones first. */
const mapSchemas = (node: Node, change: (node: Node) => Node): Node => {
  const visit = (inner: unknown): unknown =>
    Array.isArray(inner) ? inner.map(visit) : Predicate.isObject(inner) ? mapSchemas(inner, change) : inner
  return change(
    Record.map(node, (value, keyword) => {
      if (HOLD_NAMED_SCHEMAS.includes(keyword) && Predicate.isObject(value)) return Record.map(value, visit)
      return HOLD_SCHEMAS.includes(keyword) ? visit(value) : value
    })
  )
}

const toDraft2020 = (schema: Node): Node => {
  const isDraft07 = !schema["$defs"] && (schema["definitions"] || /draft-0\d/.test(String(schema["$schema"])))
  if (!isDraft07) return schema
  const { schema: root, definitions } = JsonSchema.fromSchemaDraft07(schema)
  return Record.isEmptyRecord(definitions) ? root : { ...root, $defs: definitions }
}

/** Servers that are made from an OpenAPI document keep its `nullable`. Ignoring it would drop a `null` that is meant. */
const withNullAsType = (node: Node): Node =>
  node["nullable"] === true && typeof node["type"] === "string" ? { ...node, type: [node["type"], "null"] } : node

/** A toolbox refuses a field that an object does not name. An object that names none is meant to take any. */
const openIfEmpty = (node: Node): Node =>
  Predicate.isObject(node["properties"]) && Record.isEmptyRecord(node["properties"])
    ? { additionalProperties: true, ...node }
    : node

const UNSUPPORTED = /^(not|if|then|else|contains|dependent\w+|unevaluated\w+|\$dynamicRef|\$id)$/

/** Whether Effect's importer accepts this keyword. */
const canBeChecked = (value: unknown, keyword: string): boolean => {
  if (keyword === "pattern") return orUndefined(() => new RegExp(String(value), "u")) !== undefined
  if (keyword === "const") return !Predicate.isObjectOrArray(value)
  if (keyword === "enum") return Array.isArray(value) && !value.some(Predicate.isObjectOrArray)
  return !UNSUPPORTED.test(keyword)
}

/** Leaving a keyword out can only let more through, and the server still checks it. */
const withoutUnchecked = (node: Node): Node => {
  const { oneOf, ...rest } = Record.filter(node, canBeChecked)
  // Members may overlap now that keywords are left out, and `oneOf` would refuse a value that fits two.
  return oneOf === undefined ? rest : { anyOf: oneOf, ...rest }
}

/** The importer follows only references into `$defs`, so any other is pointed at a copy of the root there. */
const withReferenceIntoDefs = (node: Node): Node => {
  const { $ref } = node
  return typeof $ref === "string" && /^#($|\/(?!\$defs\/))/.test($ref)
    ? { ...node, $ref: `#/$defs/_root${$ref.slice(1)}` }
    : node
}

type Validate = (value: unknown) => StandardSchemaV1.Result<Schema.JsonObject>

const validatorOf = (document: Node): Validate => {
  const { schema, definitions } = JsonSchema.fromSchemaDraft2020_12(mapSchemas(document, withReferenceIntoDefs))
  const imported = SchemaRepresentation.fromJsonSchemaDocument(
    { dialect: "draft-2020-12", schema, definitions: { ...definitions, _root: schema } },
    { patterns: "apply", onEnter: withoutUnchecked }
  ) as Schema.Codec<unknown>
  const { validate } = Schema.toStandardSchemaV1(imported, { parseOptions: { onExcessProperty: "error" } })["~standard"]
  return (value) => {
    // An imported schema has no asynchronous checks.
    const { issues } = validate(value) as StandardSchemaV1.Result<unknown>
    return issues ? { issues } : { value: value as Schema.JsonObject }
  }
}

/** It throws if the schema cannot be used to check arguments. */
export const parametersOf = (inputSchema: Node): StandardSchema<Schema.JsonObject> => {
  const root = toDraft2020(inputSchema)
  const inner = mapSchemas(root, (node) => openIfEmpty(withNullAsType(node)))
  // A tool that names no arguments takes none.
  const input = { type: "object", properties: {}, ...inner, additionalProperties: root["additionalProperties"] }
  if (input.additionalProperties === undefined) delete input.additionalProperties
  // A write stores only the fields that its output describes, and must store every field that it sends.
  const output = mapSchemas(input, (node) => ({
    ...withoutUnchecked(node),
    additionalProperties: node["additionalProperties"] || true
  }))
  const jsonSchema = { input: () => input, output: () => output }
  return { "~standard": { version: 1, vendor: "effect-triage", validate: validatorOf(input), jsonSchema } }
}
