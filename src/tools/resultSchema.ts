/** Describes a write's result as JSON Schema, so that a person's form for it can be made without the tool. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import { mayHoldSecrets } from "../redaction/secrets.ts"
import type { JsonCodec } from "../writes/definition.ts"
import type { JsonNode } from "./standardSchema/places.ts"
import { targetOf } from "./standardSchema/places.ts"
import type { Standard } from "./standardSchema/standardSchema.ts"
import { standardOf } from "./standardSchema/standardSchema.ts"

/** The keywords that a form reads, beside those that give a value's outline. */
export interface ResultNode extends JsonNode {
  readonly title?: string
  readonly format?: string
  readonly pattern?: string
  /** What the schema's author says about text that does not match `pattern`. */
  readonly patternErrorMessage?: string
  readonly minLength?: number
  readonly maxLength?: number
  readonly minimum?: number
  readonly maximum?: number
  readonly exclusiveMinimum?: number
  readonly exclusiveMaximum?: number
  /** The value is `Redacted`, or holds one that is. */
  readonly writeOnly?: boolean
}

const DEEPEST = 8

const DATES: ReadonlyArray<unknown> = ["effect/schema/Date", "effect/schema/DateTimeUtc"]

const representationOf = (annotated: { readonly annotations?: Schema.Annotations.Annotations | undefined }) =>
  (annotated.annotations?.["representation"] ?? {}) as { readonly id?: string; readonly payload?: unknown }

/** Effect leaves out a pattern that lacks the `u` flag. Most such patterns mean the same with it. */
const patternOf = ({ checks }: SchemaAST.AST): Partial<ResultNode> => {
  const check = checks?.find((each) => representationOf(each).id === "effect/schema/isPattern")
  if (check === undefined) return {}
  const { source, flags } = representationOf(check).payload as { readonly source: string; readonly flags: string }
  const message = check.annotations?.["message"]
  const explained = typeof message === "string" && { patternErrorMessage: message }
  try {
    return flags === "" || flags === "u" ? { pattern: new RegExp(source, "u").source, ...explained } : {}
  } catch {
    return {}
  }
}

/** The one schema that a value has when it is not `null` or missing. A class gives the schema of its fields. */
const coreOf = (ast: SchemaAST.AST): SchemaAST.AST => {
  if (ast._tag === "Union") {
    const [only, ...others] = ast.types.filter(({ _tag }) => _tag !== "Null" && _tag !== "Undefined")
    return only && others.length === 0 ? coreOf(only) : ast
  }
  const fields = ast._tag === "Declaration" ? ast.encoding?.[0].to : undefined
  const isClass = fields?._tag === "Objects" && representationOf(ast).id === undefined
  return isClass ? fields : ast
}

/** Adds what Effect's own document leaves out: which fields are dates or secrets, and some patterns. */
const describe = (document: JsonNode, node: ResultNode, given: SchemaAST.AST, depth: number): ResultNode => {
  const ast = coreOf(given)
  const secret = mayHoldSecrets(ast) && { writeOnly: true }
  if (depth > DEEPEST) return { ...node, ...secret }
  const { $ref, ...own } = node
  if ($ref !== undefined) return describe(document, { ...targetOf(document, $ref), ...own }, ast, depth + 1)
  if (node.anyOf && ast._tag !== "Union") {
    return { ...node, anyOf: node.anyOf.map((member) => describe(document, member, ast, depth + 1)) }
  }
  if (node.properties && ast._tag === "Objects" && !ast.encoding && ast.indexSignatures.length === 0) {
    const properties = Object.entries(node.properties).map(([name, child]) => {
      const field = ast.propertySignatures.find((property) => property.name === name)
      return [name, field && Predicate.isObject(child) ? describe(document, child, field.type, depth + 1) : child]
    })
    return { ...node, properties: Object.fromEntries(properties) }
  }
  if (node.type !== "string") return { ...node, ...secret }
  const date = DATES.includes(representationOf(ast).id) && { format: "date-time" }
  return { ...node, ...secret, ...date, ...(!ast.encoding && patternOf(ast)) }
}

interface ZodContext {
  readonly zodSchema: { readonly _zod: { readonly def: { readonly type: string } } }
  readonly jsonSchema: { format?: string }
}

const markZodDate = ({ zodSchema, jsonSchema }: ZodContext) => {
  if (zodSchema["_zod"].def.type === "date") jsonSchema.format = "date-time"
}

/** zod describes a `Date` as any value. Here it gets a `format` and no `type`, since it is stored as `{"$date": …}`. */
const ofStandard = ({ props, output }: Standard): ResultNode => {
  if (props.vendor !== "zod") return output.document
  const libraryOptions = { unrepresentable: "any", override: markZodDate }
  return Result.getOrElse(
    Result.try(() => props.jsonSchema.output({ target: "draft-2020-12", libraryOptions })),
    () => output.document
  )
}

/** A draft 2020-12 document of the JSON that the store holds, with its definitions under `$defs`. */
export const resultSchemaOf = ({ schema: success }: Pick<JsonCodec<unknown>, "schema">): ResultNode => {
  const standard = standardOf(success)
  if (standard) return ofStandard(standard)
  const { schema, definitions } = Schema.toJsonSchemaDocument(Schema.toCodecJson(success))
  const $defs = Object.keys(definitions).length > 0 && { $defs: definitions }
  return { ...describe({ ...schema, ...$defs }, schema, success.ast, 0), ...$defs }
}

/** In characters of JSON. Every claim stores the schema, so a larger one is left out. */
const MAX_STORED = 4000

/** Gives the schema as JSON text for a claim to store. It is worked out once, at the first call. */
export const storedResultSchemaOf = (codec: Pick<JsonCodec<unknown>, "schema">): (() => string | undefined) => {
  let stored: { readonly text: string | undefined } | undefined
  const describeOnce = () => {
    const text = Result.getOrUndefined(Result.try(() => JSON.stringify(resultSchemaOf(codec))))
    if (text !== undefined && text.length <= MAX_STORED) return { text }
    // Without the whole schema, the record must still say that the result is not to be shown.
    return { text: mayHoldSecrets(codec.schema.ast) ? JSON.stringify({ writeOnly: true }) : undefined }
  }
  return () => (stored ??= describeOnce()).text
}
