/** A tool's parameters as JSON Schema, in the form that providers accept. */
import type * as JsonSchema from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as Check from "../../internal/options.ts"
import { requireSendable } from "../../tools/standardSchema/nonJsonTypes.ts"
import type { Standard } from "../../tools/standardSchema/standardSchema.ts"
import { standardOf } from "../../tools/standardSchema/standardSchema.ts"
import type * as Tool from "../../tools/Tool.ts"
import { uniqueOf, withArrayItems } from "./arrayItems.ts"
import { alternativesOf, astOfInput } from "./fromJsonSchema.ts"
import { admits, expectedOf, jsonStageOf, shapeOf, stagesOf } from "./shape.ts"

const schemaOf = (ast: SchemaAST.AST) => Schema.make<Schema.Top>(ast)

/** A check added after a description hides it from `SchemaAST.resolveDescription`. */
const descriptionsIn = (stage: SchemaAST.AST): Array<unknown> =>
  [stage.context, stage, ...(stage.checks ?? [])].map((part) => part?.annotations?.description)

const descriptionOf = (ast: SchemaAST.AST): string | undefined =>
  stagesOf(ast).flatMap(descriptionsIn).find(Predicate.isString)

const rebuild = (form: SchemaAST.AST): SchemaAST.AST => {
  const { annotations, checks, context } = form
  const rest = [annotations, checks, undefined, context] as const
  switch (form._tag) {
    case "Objects": {
      const fields = form.propertySignatures.map(
        ({ name, type }) => new SchemaAST.PropertySignature(name, toModelSchema(type))
      )
      const indexes = form.indexSignatures.map(
        (index) => new SchemaAST.IndexSignature(index.parameter, toModelSchema(index.type))
      )
      // Schema describes an empty struct as any value but null, so an object with no fields is written out here.
      if (fields.length + indexes.length === 0)
        indexes.push(new SchemaAST.IndexSignature(Schema.String.ast, Schema.Any.ast))
      return new SchemaAST.Objects(fields, indexes, ...rest)
    }
    case "Arrays":
      return new SchemaAST.Arrays(
        form.isMutable,
        form.elements.map(toModelSchema),
        form.rest.map(toModelSchema),
        ...rest
      )
    case "Union":
      return new SchemaAST.Union(form.types.map(toModelSchema), form.options, ...rest)
    case "Suspend":
      return new SchemaAST.Suspend(() => toModelSchema(form.thunk()), ...rest)
    case "Number":
      return Schema.make<Schema.Number>(new SchemaAST.Number(...rest)).check(Schema.isFinite()).ast
    default:
      return form
  }
}

const modelSchemas = new WeakMap<SchemaAST.AST, SchemaAST.AST>()

/**
 * The JSON side of a codec, as a model should be told of it. Left to itself, Schema drops the description of whatever
 * is transformed (a class, a date, a secret, even a number), and offers "NaN" for a number in place of its bounds.
 */
const toModelSchema = (ast: SchemaAST.AST): SchemaAST.AST => {
  const known = modelSchemas.get(ast)
  if (known) return known
  const description = descriptionOf(ast)
  const bare = rebuild(jsonStageOf(ast))
  const isLost = description !== undefined && !descriptionsIn(bare).includes(description)
  const described = isLost ? schemaOf(bare).annotate({ description }).ast : bare
  modelSchemas.set(ast, described)
  return described
}

interface StructSchema {
  readonly properties?: Readonly<Record<string, unknown>>
  readonly required?: ReadonlyArray<string>
}

/**
 * Merges a union's members into one object that each of them fits. Decoding still requires a call to match one member.
 */
const mergeMembers = (members: ReadonlyArray<StructSchema>): StructSchema => {
  const fields = members.flatMap(({ properties = {} }) => Object.entries(properties))
  const properties = uniqueOf(fields.map(([name]) => name)).map((name) => {
    const anyOf = uniqueOf(fields.filter(([other]) => other === name).map(([, schema]) => schema))
    return [name, anyOf.length === 1 ? anyOf[0] : { anyOf }]
  })
  const required = members[0]?.required?.filter((name) => members.every((member) => member.required?.includes(name)))
  return { properties: Object.fromEntries(properties), ...(required?.length && { required }) }
}

/** OpenAI and Anthropic refuse a whole request when a tool's schema has one of these at its root. */
const NOT_AT_THE_ROOT = ["allOf", "anyOf", "oneOf", "not", "enum"]

/** The objects that the parameters can be, and what they share. */
interface Outline {
  readonly members: ReadonlyArray<StructSchema>
  readonly descriptions: ReadonlyArray<string | undefined>
  readonly definitions: object
}

const requireObject = (option: string, ast: SchemaAST.AST, mayBeVoid: boolean): void => {
  const shape = shapeOf(ast)
  if (admits(shape, {}) || (mayBeVoid && expectedOf(shape) === "null")) return
  Check.reject(option, "an object, such as a Schema.Struct, since models send named arguments", expectedOf(shape))
}

const outlineOfEffectSchema = (option: string, parameters: Tool.Any["parameters"]): Outline => {
  const { ast } = Schema.toCodecJson(parameters)
  requireObject(option, ast, true)
  const { structs } = shapeOf(ast)
  // A struct that is built anew is written inline, even if it is recursive. Only its recursive parts then need a
  // reference.
  const { schema, definitions } = Schema.toJsonSchemaDocument(Schema.Tuple(structs.map(rebuild).map(schemaOf)), {
    referencePolicy: () => undefined
  })
  const members = Array.isArray(schema.prefixItems) ? schema.prefixItems : []
  return { members, descriptions: [ast, ...structs].map(descriptionOf), definitions }
}

const outlineOfStandardSchema = (option: string, standard: Standard): Outline => {
  const { document } = standard.input
  requireSendable(option, standard)
  requireObject(option, astOfInput(standard), false)
  // The root is about to be rewritten, so a reference to it must point at a copy.
  const text = JSON.stringify(document)
  const { $schema: _, $defs, ...root } = JSON.parse(text.replaceAll('"$ref":"#"', '"$ref":"#/$defs/_root"'))
  const definitions = { ...$defs, ...(text.includes('"$ref":"#"') && { _root: root }) }
  const members = alternativesOf({ $defs: definitions }, root).filter(({ type }) => [type].flat().includes("object"))
  return {
    members: members.map((member) => ({ ...member, type: "object" })),
    descriptions: [root, ...members].map(({ description }) => description),
    definitions: JSON.stringify(members).includes('"$ref":') ? definitions : {}
  }
}

/** The self-contained JSON Schema of a tool's parameters. It throws if a model could not send them as an object. */
export const jsonSchemaOf = (tool: Pick<Tool.Any, "name" | "parameters">): JsonSchema.JsonSchema => {
  const option = `Toolbox.make: the parameters of ${JSON.stringify(tool.name)}`
  const standard = standardOf(tool.parameters)
  const { members, descriptions, definitions } = standard
    ? outlineOfStandardSchema(option, standard)
    : outlineOfEffectSchema(option, tool.parameters)
  const root = Object.entries((members.length === 1 && members[0]) || mergeMembers(members))
  const description = uniqueOf(descriptions.filter(Predicate.isString)).join("\n")
  return withArrayItems({
    type: "object",
    properties: {},
    ...Object.fromEntries(root.filter(([keyword]) => !NOT_AT_THE_ROOT.includes(keyword))),
    ...(description !== "" && { description }),
    ...(Object.keys(definitions).length > 0 && { $defs: definitions })
  })
}
