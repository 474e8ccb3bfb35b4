/** Values that a schema would take, but only by guessing or by rounding. */
import { memoize } from "effect/Function"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import type { Shape } from "./shape.ts"
import { admits, mayBeString, shapeOf } from "./shape.ts"

const NON_FINITE = ["NaN", "Infinity", "-Infinity"]
const DECIMAL = /^[+-]?\d+(?:\.\d+)?(?:e[+-]?\d+)?$/i
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d))?$/

export const EXACT_NUMBER = `a number within ±${Number.MAX_SAFE_INTEGER}, which can be read exactly`

/**
 * A framework that parses the arguments first rounds a long id without a trace. A read may still take a measurement such
 * as 6.02e23, which is longer than any 64-bit id and has few digits.
 */
export const mayBeRounded = (value: number, isWrite: boolean): boolean =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER &&
  (isWrite || Math.abs(value) < 1e21 || Number(value.toPrecision(12)) !== value)

/** `Date` reads "03/04/2026" the American way, a time with no zone as local, and 30 February as a day in March. */
const isPlainDate = (text: string): boolean => {
  const day = ISO_DATE.exec(text)?.[1]
  return day !== undefined && new Date(day).getUTCDate() === Number(day.slice(-2))
}

/** `Number` reads "" as 0 and "1,000" as NaN. */
const isPlainNumber = (text: string, isWrite: boolean): boolean =>
  DECIMAL.test(text) ? !mayBeRounded(Number(text), isWrite) : !isWrite && NON_FINITE.includes(text)

/** Finds the transformation that receives the JSON value first. */
const readerOf = (ast: SchemaAST.AST): unknown => {
  const link = ast.encoding?.at(-1)
  return link && (readerOf(link.to) ?? link.transformation)
}

const readerOfSchema = memoize((schema: Schema.Top) => ({ reader: readerOf(Schema.toCodecJson(schema).ast) }))

/**
 * Whether only one of these built-in schemas can decode the text. If a user's own transformation could decode it, we do
 * not judge it.
 */
const isReadAs = (text: string, { members }: Shape, schemas: ReadonlyArray<Schema.Top>): boolean => {
  const takers = members.filter((member) => admits(shapeOf(member), text))
  const isReader = (taker: SchemaAST.AST) => schemas.some((schema) => readerOfSchema(schema).reader === readerOf(taker))
  return takers.length > 0 && takers.every(isReader)
}

/** What to ask for in place of this value, if it could only be read by guessing. */
export const expectedInPlaceOf = (json: string | number, shape: Shape, isWrite: boolean): string | undefined => {
  if (typeof json === "number") return mayBeRounded(json, isWrite) && admits(shape, json) ? EXACT_NUMBER : undefined
  if (isWrite && NON_FINITE.includes(json) && shape.forms.some(SchemaAST.isNumber) && !mayBeString(shape)) {
    return "a finite number"
  }
  if (!shape.members.some(readerOf)) return undefined
  if (isReadAs(json, shape, [Schema.NumberFromString]) && !isPlainNumber(json, isWrite)) {
    return 'a plain number that can be read exactly, such as "1250.5"'
  }
  if (isWrite && isReadAs(json, shape, [Schema.Date, Schema.DateTimeUtc]) && !isPlainDate(json)) {
    return 'a real date such as "2026-03-04", or a time with its zone such as "2026-03-04T09:30:00Z"'
  }
  return undefined
}
