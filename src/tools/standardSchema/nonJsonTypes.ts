/** Refuses a Standard Schema that names a type which a model cannot send, or which a store cannot give back. */
import * as Check from "../../internal/options.ts"
import type { Standard, ValibotContext } from "./standardSchema.ts"

/**
 * In JSON Schema, each library describes such a type as "any value". So the types are collected through each library's
 * own hook. Their names are in lower case.
 */
const nonJsonTypesOf = ({ props }: Standard, side: "input" | "output"): Array<string> => {
  const found = new Set<string>()
  const libraryOptions = {
    unrepresentable: ({ zodSchema }: { readonly zodSchema: { readonly _zod: { readonly def: { type: string } } } }) => {
      found.add(zodSchema["_zod"].def.type)
      return "any"
    },
    errorMode: "ignore",
    overrideSchema: ({ valibotSchema }: ValibotContext) => void found.add(valibotSchema.type),
    fallback: {
      date: () => (found.add("date"), {}),
      domain: ({ domain }: { readonly domain: string }) => (found.add(domain), {}),
      proto: ({ proto }: { readonly proto: { readonly name: string } }) => {
        found.add(STORED_TYPES.includes(proto.name.toLowerCase()) ? proto.name.toLowerCase() : "instance")
        return {}
      }
    }
  }
  try {
    props.jsonSchema[side]({ target: "draft-2020-12", libraryOptions })
  } catch {
    // Another library may describe no output at all. Each value is still checked as it is stored.
  }
  return [...found]
}

/** JSON has none of these, but the stored form marks them, so they come back whole. */
const STORED_TYPES = ["date", "bigint", "map", "set"]
const LOST_TYPES = ["custom", "instance", "function", "promise", "symbol", "blob", "file", "nan"]

export const requireSendable = (option: string, standard: Standard): void => {
  const type = nonJsonTypesOf(standard, "input").find((name) => [...STORED_TYPES, ...LOST_TYPES, "void"].includes(name))
  if (type === undefined) return
  Check.reject(option, "made of JSON types, since a model sends JSON (take a string, and transform it)", type)
}

export const requireStorable = (standard: Standard): void => {
  const type = nonJsonTypesOf(standard, "output").find((name) => LOST_TYPES.includes(name))
  if (type === undefined) return
  Check.reject(
    standard.option,
    "made of JSON, Date, BigInt, Map and Set, since a write stores it and reads it back",
    type
  )
}
