/** Reads a whole result from its form, and finds all of its faults at once. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { faultsOf } from "../../tools/standardSchema/output.ts"
import { pathOfIssue } from "../../tools/standardSchema/standardSchema.ts"
import { zoneOf } from "../localTime.ts"
import type { Problems } from "../ui/controls.ts"
import { WHOLE_FORM } from "../ui/controls.ts"
import type { Field } from "./fields.ts"
import { fieldsOf } from "./fields.ts"
import { readField, WRONG_FORM } from "./readField.ts"
import type { ResultShape } from "./shape.ts"

const setAt = (target: unknown, [step, ...rest]: ReadonlyArray<string>, value: unknown): unknown => {
  if (step === undefined) return value
  const object = Predicate.isObject(target) ? target : {}
  const inner = setAt(Object.hasOwn(object, step) ? object[step] : undefined, rest, value)
  return inner === undefined ? object : { ...object, [step]: inner }
}

/** A library's own words for a broken pattern quote the regular expression. An author's words are kept. */
const QUOTES_PATTERN = /RegExp|\/\^|\$\/|must match|matched by/

const problemsOf = (fields: ReadonlyArray<Field>, error: Schema.SchemaError): Problems =>
  new Map(
    faultsOf(error).map((issue) => {
      const at = pathOfIssue(issue)
      const field = fields.find(({ path }) => path.every((step, index) => step === at[index]))
      const inside = at.slice(field?.path.length).join(".")
      const message = QUOTES_PATTERN.test(issue.message) ? WRONG_FORM : issue.message
      return [field?.name ?? WHOLE_FORM, inside === "" ? message : `${inside}: ${message}`]
    })
  )

/** The result as the tool itself would have stored it, or what is wrong with the form. */
export const readResult = Effect.fnUntraced(function* (
  shape: ResultShape | undefined,
  form: URLSearchParams
): Effect.fn.Return<unknown, Problems> {
  const fields = fieldsOf(shape)
  const problems = new Map<string, string>()
  let json: unknown = shape && null
  for (const field of fields) {
    const { value, problem } = readField(field, form.get(field.name)?.trim() ?? "", zoneOf(form))
    if (problem !== undefined) problems.set(field.name, problem)
    json = setAt(json, field.path, value)
  }
  const checked = yield* Effect.result(shape ? shape.check(json) : Effect.succeed(json))
  if (Result.isSuccess(checked)) return problems.size === 0 ? checked.success : yield* Effect.fail(problems)

  const isEachFieldRead = problems.size === 0
  for (const [name, problem] of problemsOf(fields, checked.failure)) {
    // What the schema says of the whole may only repeat a field's own fault.
    const isNews = name === WHOLE_FORM ? isEachFieldRead : (problems.get(name) ?? WRONG_FORM) === WRONG_FORM
    if (isNews) problems.set(name, problem)
  }
  return yield* Effect.fail(problems)
})
