/**
 * The outline of a JSON Schema as an Effect schema: its types, constants and fields, with no bounds. It only guides
 * normalizing and messages. Effect's own importer refuses keywords that it cannot enforce, and opens every object.
 */
import { memoize } from "effect/Function"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import type { JsonNode } from "../../tools/standardSchema/places.ts"
import { targetOf } from "../../tools/standardSchema/places.ts"
import type { Standard } from "../../tools/standardSchema/standardSchema.ts"
import { STRICT } from "./fields.ts"

const scalars: Record<string, Schema.Top> = {
  string: Schema.String,
  number: Schema.Number,
  integer: Schema.Number,
  boolean: Schema.Boolean,
  null: Schema.Null
}

const constant = (value: unknown): Schema.Top => {
  if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") return Schema.Literal(value)
  return value === null ? Schema.Null : Schema.Any
}

/** The members of a union, or else the node alone, each with its references followed and its `allOf` joined. */
export const alternativesOf = (document: JsonNode, node: JsonNode): ReadonlyArray<JsonNode> => {
  const { $ref, allOf = [], anyOf, oneOf, ...own } = node
  const choices = (anyOf ?? oneOf)?.flatMap((member) => alternativesOf(document, member))
  const parts = [...($ref === undefined ? [] : [targetOf(document, $ref)]), ...allOf]
  return [...parts.map((part) => alternativesOf(document, part)), ...(choices ? [choices] : [])].reduce(
    (all, options) => all.flatMap((left) => options.map((right) => intersection(left, right))),
    [own]
  )
}

const intersection = (left: JsonNode, right: JsonNode): JsonNode => ({
  ...right,
  ...left,
  ...(left.properties && right.properties && { properties: { ...left.properties, ...right.properties } }),
  ...(left.required && right.required && { required: [...new Set([...left.required, ...right.required])] })
})

export const astOfInput = ({ input: { document }, props }: Standard): SchemaAST.AST => {
  const struct = ({
    properties,
    required = [],
    additionalProperties,
    patternProperties = {}
  }: JsonNode): Schema.Top => {
    const fields = Object.entries(properties ?? {}).map(([name, node]) => {
      const field = convert(node)
      return new SchemaAST.PropertySignature(name, (required.includes(name) ? field : Schema.optionalKey(field)).ast)
    })
    const others = [additionalProperties ?? properties === undefined, ...Object.values(patternProperties)].filter(
      Boolean
    )
    const indexes = others.map((node) => new SchemaAST.IndexSignature(Schema.String.ast, convert(node).ast))
    // ArkType describes any object as one with no fields, as Effect does.
    if (props.vendor === "arktype" && fields.length + indexes.length === 0 && additionalProperties !== false) {
      return Schema.Struct({})
    }
    return Schema.make(new SchemaAST.Objects(fields, indexes, { [STRICT]: additionalProperties === false }))
  }

  const array = ({ prefixItems, items = prefixItems === undefined }: JsonNode): Schema.Top => {
    const elements = (prefixItems ?? []).map((node) => convert(node).ast)
    return Schema.make(new SchemaAST.Arrays(false, elements, items ? [convert(items).ast] : []))
  }

  const formsOf = (node: JsonNode): ReadonlyArray<Schema.Top> => {
    if ("const" in node) return [constant(node.const)]
    if (node.enum) return node.enum.map(constant)
    return [node.type ?? (node.properties ? "object" : "any")]
      .flat()
      .map((type) =>
        type === "object" ? struct(node) : type === "array" ? array(node) : (scalars[type] ?? Schema.Any)
      )
  }

  // The result is suspended, because a node may refer to itself.
  const convertNode = memoize((node: JsonNode) =>
    Schema.suspend(() => Schema.Union(alternativesOf(document, node).flatMap(formsOf)))
  )
  const convert = (node: JsonNode | boolean): Schema.Top => {
    if (typeof node === "boolean") return node ? Schema.Any : Schema.Never
    return convertNode(node)
  }
  return convert(document).ast
}
