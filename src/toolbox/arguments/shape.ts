/** What a schema takes as JSON at one place, with its unions, transformations and recursion looked through. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { mayHoldSecrets } from "../../redaction/secrets.ts"

export interface Shape {
  /** The schemas that may read the JSON. There are none where the schema says nothing, as for an unknown field. */
  readonly members: ReadonlyArray<SchemaAST.AST>
  /** The form that each member wants the JSON in. */
  readonly forms: ReadonlyArray<SchemaAST.AST>
  /** Everything here counts as secret: it is `Redacted`, or a transformation may move any part of it into one. */
  readonly secret: boolean
  // The fields below are derived from `forms`. They are worked out once, because they are needed for each of many
  // values.
  /** Any JSON belongs here. */
  readonly isOpen: boolean
  readonly structs: ReadonlyArray<SchemaAST.Objects>
  readonly arrays: ReadonlyArray<SchemaAST.Arrays>
  /** The JSON types of which any value belongs here. */
  readonly types: ReadonlyArray<string>
  readonly constants: ReadonlyArray<unknown>
}

export const isJsonObject = (json: Schema.Json | undefined): json is Schema.JsonObject => Predicate.isObject(json)

export const isJsonArray = (json: Schema.Json | undefined): json is Schema.JsonArray => Array.isArray(json)

/** The JSON codec lets a number also be "NaN" or "Infinity", which does not make the field a string. */
const takesNonFinite = (ast: SchemaAST.AST): boolean =>
  SchemaAST.isNumber(ast) &&
  ast.encoding?.[0].transformation === Schema.toCodecJson(Schema.Number).ast.encoding?.[0].transformation

/** A node of a JSON codec, and then each that it is encoded as. The last one is the JSON. */
export const stagesOf = (ast: SchemaAST.AST): ReadonlyArray<SchemaAST.AST> =>
  takesNonFinite(ast) ? [ast] : [ast, ...(ast.encoding ?? []).flatMap((link) => stagesOf(link.to))]

export const jsonStageOf = (ast: SchemaAST.AST): SchemaAST.AST => stagesOf(ast).at(-1) ?? ast

const takesAnyJson = (form: SchemaAST.AST): boolean => SchemaAST.isAny(form) || SchemaAST.isDeclaration(form)

export const isEmptyStruct = (form: SchemaAST.AST): boolean =>
  SchemaAST.isObjects(form) && form.propertySignatures.length + form.indexSignatures.length === 0

const constantsOf = (form: SchemaAST.AST): ReadonlyArray<unknown> | undefined => {
  if (SchemaAST.isLiteral(form)) return [form.literal]
  return SchemaAST.isEnum(form) ? form.enums.map(([, value]) => value) : undefined
}

const typeNames: Partial<Record<SchemaAST.AST["_tag"], string>> = {
  Null: "null",
  Boolean: "boolean",
  Number: "number",
  String: "string",
  TemplateLiteral: "string",
  Arrays: "array",
  Objects: "object"
}

const makeShape = (members: ReadonlyArray<SchemaAST.AST>, secret: boolean): Shape => {
  const forms = members.map(jsonStageOf)
  return {
    members,
    forms,
    secret,
    isOpen: forms.some(takesAnyJson),
    structs: forms.filter(SchemaAST.isObjects),
    arrays: forms.filter(SchemaAST.isArrays),
    types: forms.flatMap((form) => typeNames[form._tag] ?? []),
    constants: forms.flatMap((form) => constantsOf(form) ?? [])
  }
}

export const shapeOf: (root: SchemaAST.AST) => Shape = memoize((root: SchemaAST.AST) => {
  const members: Array<SchemaAST.AST> = []
  let secret = false
  const nodes = new Set([root])
  for (const node of nodes) {
    secret ||= node.encoding !== undefined && mayHoldSecrets(node)
    const form = jsonStageOf(node)
    if (SchemaAST.isUnion(form)) for (const member of form.types) nodes.add(member)
    else if (SchemaAST.isSuspend(form)) nodes.add(form.thunk())
    else members.push(node)
  }
  return makeShape(members, secret)
})

const typeOf = (json: Schema.Json): string => (json === null ? "null" : isJsonArray(json) ? "array" : typeof json)

/** Whether the value is of a type, or is a constant, that belongs here. What it holds is not looked at. */
export const admits = (shape: Shape, json: Schema.Json): boolean =>
  shape.isOpen || shape.types.includes(typeOf(json)) || shape.constants.includes(json)

/** Whether only constants belong here, as they do in the field that tells a union's members apart. */
export const isTag = ({ forms }: Shape): boolean => forms.every(constantsOf)

export const mayBeString = (shape: Shape): boolean => admits(shape, "") || shape.constants.some(Predicate.isString)

/** Such as `number or null`. */
export const expectedOf = ({ forms }: Shape): string => {
  const names = forms.flatMap((form) => {
    if (SchemaAST.isNever(form)) return []
    return constantsOf(form)?.map((constant) => JSON.stringify(constant)) ?? typeNames[form._tag] ?? "any value"
  })
  return [...new Set(names)].join(" or ") || "nothing"
}

const fieldsOf = memoize(
  (struct: SchemaAST.Objects) => new Map(struct.propertySignatures.map(({ name, type }) => [name, type]))
)

export const fieldOf = (struct: SchemaAST.Objects, key: string | number): SchemaAST.AST | undefined =>
  fieldsOf(struct).get(key)

export const fieldNamesOf = (structs: ReadonlyArray<SchemaAST.Objects>): ReadonlyArray<string> => [
  ...new Set(structs.flatMap((struct) => struct.propertySignatures.map(({ name }) => String(name))))
]

export const isOptional = (field: SchemaAST.AST): boolean => SchemaAST.isOptional(jsonStageOf(field))

export const requiredNamesOf: (struct: SchemaAST.Objects) => ReadonlyArray<string> = memoize(
  (struct: SchemaAST.Objects) =>
    struct.propertySignatures.filter(({ type }) => !isOptional(type)).map(({ name }) => String(name))
)

const tagsOf = memoize((struct: SchemaAST.Objects) =>
  struct.propertySignatures
    .filter(({ type }) => !isOptional(type) && isTag(shapeOf(type)))
    .map(({ name, type }) => ({ name: String(name), shape: shapeOf(type) }))
)

/** Finds a required constant that the object does not match, which shows that it is not this member of a union. */
export const wrongTagOf = (struct: SchemaAST.Objects, json: Schema.JsonObject): string | undefined =>
  tagsOf(struct).find(({ name, shape }) => !admits(shape, json[name] ?? null))?.name

/** The structs that the model may have meant: those whose tags match the object, or all of them if none matches. */
export const structsFor = ({ structs }: Shape, json: Schema.JsonObject): ReadonlyArray<SchemaAST.Objects> => {
  if (structs.length < 2) return structs
  const tagged = structs.filter((struct) => wrongTagOf(struct, json) === undefined)
  return tagged.length > 0 ? tagged : structs
}

const NOTHING = makeShape([], false)

const childShape = (parent: Shape, children: ReadonlyArray<SchemaAST.AST>): Shape => {
  const parts = [...children, ...parent.forms.filter(takesAnyJson)].map(shapeOf)
  if (parts.length < 2 && !parent.secret) return parts[0] ?? NOTHING
  const members = [...new Set(parts.flatMap((part) => part.members))]
  return makeShape(members, parent.secret || parts.some((part) => part.secret))
}

/** The usual case, in which a child's shape is just that of its one schema. */
const isSimple = (parent: Shape): boolean => !parent.secret && !parent.isOpen

export const fieldShape = (parent: Shape, structs: ReadonlyArray<SchemaAST.Objects>, key: string): Shape => {
  const field = structs.length === 1 && isSimple(parent) ? fieldOf(structs[0]!, key) : undefined
  if (field) return shapeOf(field)
  return childShape(
    parent,
    structs.flatMap((struct) => fieldOf(struct, key) ?? struct.indexSignatures.map(({ type }) => type))
  )
}

/** `rest` is the repeated item, and then the items that end a tuple. */
const itemOf = ({ elements, rest }: SchemaAST.Arrays, index: number, length: number): SchemaAST.AST | undefined =>
  elements[index] ?? rest[Math.max(0, rest.length - (length - index))]

export const itemShape = (parent: Shape, index: number, length: number): Shape => {
  const item = parent.arrays.length === 1 && isSimple(parent) ? itemOf(parent.arrays[0]!, index, length) : undefined
  if (item) return shapeOf(item)
  return childShape(
    parent,
    parent.arrays.flatMap((array) => itemOf(array, index, length) ?? [])
  )
}
