/** Finds what a JSON Schema says about one place in a value. */
import { orUndefined } from "../../errors/classify/fields.ts"

/** The keywords of JSON Schema that are read here. */
export interface JsonNode {
  readonly $ref?: string
  readonly $defs?: Readonly<Record<string, JsonNode>>
  readonly anyOf?: ReadonlyArray<JsonNode>
  readonly oneOf?: ReadonlyArray<JsonNode>
  readonly allOf?: ReadonlyArray<JsonNode>
  readonly type?: string | ReadonlyArray<string>
  readonly const?: unknown
  readonly enum?: ReadonlyArray<unknown>
  readonly description?: string
  readonly properties?: Readonly<Record<string, JsonNode | boolean>>
  readonly required?: ReadonlyArray<string>
  readonly additionalProperties?: JsonNode | boolean
  readonly patternProperties?: Readonly<Record<string, JsonNode | boolean>>
  readonly prefixItems?: ReadonlyArray<JsonNode | boolean>
  readonly items?: JsonNode | boolean
}

export interface Place {
  readonly document: JsonNode
  /** The nodes that may apply here, with unions and references looked through. None, for an unknown field. */
  readonly members: ReadonlyArray<JsonNode>
}

export const DEFINITIONS = "#/$defs/"

/** The definition that `ref` points to. Some libraries percent-encode its name, as they should, and some do not. */
export const definitionNameOf = ({ $defs = {} }: JsonNode, ref: string): string | undefined => {
  if (!ref.startsWith(DEFINITIONS)) return undefined
  const written = ref.slice(DEFINITIONS.length)
  return [written, orUndefined(() => decodeURIComponent(written)) ?? written]
    .map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"))
    .find((name) => Object.hasOwn($defs, name))
}

/** `ref` is "#" or "#/$defs/name", which is all that these libraries write. Any other stands for any value. */
export const targetOf = (document: JsonNode, ref: string): JsonNode => {
  if (ref === "#") return document
  const name = definitionNameOf(document, ref)
  return name === undefined ? {} : (document.$defs?.[name] ?? {})
}

export const placeOf = (document: JsonNode, start: ReadonlyArray<JsonNode | boolean | undefined>): Place => {
  const members: Array<JsonNode> = []
  // A Set visits what is added to it while it is being walked.
  const nodes = new Set(start)
  for (const given of nodes) {
    const node = given === true ? {} : given
    if (!node) continue
    const inner = node.$ref ? [targetOf(document, node.$ref)] : (node.anyOf ?? node.oneOf ?? node.allOf)
    inner?.forEach((member) => nodes.add(member))
    if (!inner || node.type) members.push(node)
  }
  return { document, members }
}

export const childOf = ({ document, members }: Place, key: string | number): Place =>
  placeOf(
    document,
    members.flatMap(
      ({ type, properties = {}, required, additionalProperties, patternProperties, prefixItems, items }) => {
        if (![type].flat().includes(typeof key === "number" ? "array" : "object")) return []
        if (typeof key === "number") return prefixItems?.[key] ?? items ?? true
        if (Object.hasOwn(properties, key)) return properties[key]
        const namesNoField = !required && Object.keys(properties).length === 0
        return [additionalProperties ?? namesNoField, ...Object.values(patternProperties ?? {})]
      }
    )
  )

/** Any value may stand here, as after a transform. */
export const isOpen = ({ members }: Place): boolean =>
  members.some((node) => !node.type && !node.enum && !("const" in node))
