/** The fields in which a person gives a write's result. */
import { alternativesOf } from "../../toolbox/arguments/fromJsonSchema.ts"
import type { ResultNode } from "../../tools/resultSchema.ts"
import { readableName } from "../ui/values.ts"
import type { ResultShape } from "./shape.ts"

export interface Field {
  /** The name of its control. */
  readonly name: string
  readonly path: ReadonlyArray<string>
  readonly label: string
  /** `anything` is JSON if it reads as JSON, and otherwise text. */
  readonly kind: "text" | "number" | "choice" | "date" | "date-time" | "json" | "anything"
  readonly choices: ReadonlyArray<unknown>
  readonly whenEmpty: "refuse" | "omit" | "null"
  /** Its description and its limits. A value that may take several forms has none. */
  readonly node: ResultNode
}

const DEEPEST = 3

const choicesOf = (node: ResultNode): ReadonlyArray<unknown> | undefined =>
  "const" in node ? [node.const] : (node.enum ?? (node.type === "boolean" ? [true, false] : undefined))

// Effect describes a number as a number, or else the text "NaN" or an infinity.
const isNumber = ({ type, enum: values }: ResultNode) =>
  type === "number" || type === "integer" || values?.includes("NaN")

const kindOf = (forms: ReadonlyArray<ResultNode>): Field["kind"] => {
  if (forms.every(choicesOf)) return "choice"
  if (forms.every(({ format }) => format === "date")) return "date"
  if (forms.every(({ format }) => format === "date-time")) return "date-time"
  if (forms.every(({ type }) => type === "string")) return "text"
  return forms.every(isNumber) ? "number" : "json"
}

const fieldsAt = (
  document: ResultNode,
  node: ResultNode,
  path: ReadonlyArray<string>,
  isRequired: boolean
): Array<Field> => {
  const all: ReadonlyArray<ResultNode> = alternativesOf(document, node).flatMap((form) =>
    [form.type].flat().map((type) => ({ ...form, ...(type && { type }) }))
  )
  const forms = all.filter(({ type }) => type !== "null")
  const [first] = forms
  if (first === undefined && path.length === 0) return []
  const whenEmpty = !isRequired ? "omit" : forms.length < all.length ? "null" : "refuse"
  if (first?.properties && forms.length === 1 && whenEmpty === "refuse" && path.length < DEEPEST) {
    const inner = Object.entries(first.properties).flatMap(([name, child]) =>
      fieldsAt(document, typeof child === "boolean" ? {} : child, [...path, name], !!first.required?.includes(name))
    )
    if (inner.length > 0) return inner
  }
  const kind = kindOf(forms)
  const hasOneForm = forms.filter((form) => !form.enum?.includes("NaN")).length === 1
  return [
    {
      name: ["result", ...path.map((step) => encodeURIComponent(step).replaceAll(".", "%2E"))].join("."),
      path,
      label: first?.title ?? (path.map(readableName).join(" › ") || "Result"),
      kind,
      choices: forms.flatMap((form) => choicesOf(form) ?? []),
      whenEmpty,
      node: (hasOneForm && first) || { ...(first?.description !== undefined && { description: first.description }) }
    }
  ]
}

const UNCHECKED: Field = {
  name: "result",
  path: [],
  label: "Result",
  kind: "anything",
  choices: [],
  whenEmpty: "omit",
  node: {}
}

/** With no schema to go by, it is one optional field. */
export const fieldsOf = (shape: ResultShape | undefined): ReadonlyArray<Field> =>
  shape ? fieldsAt(shape.document, shape.document, [], true) : [UNCHECKED]
