/** Turns what was typed in one field into its value, or says in plain words what is wrong with it. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { parseStored } from "../../operations/pendingWrite.ts"
import type { ResultNode } from "../../tools/resultSchema.ts"
import { isDay, readLocalTime } from "../localTime.ts"
import { counted } from "../ui/parts.ts"
import type { Field } from "./fields.ts"

export interface Reading {
  readonly value?: unknown
  readonly problem?: string | undefined
}

/** A long ID that is typed as a number has lost its last digits by the time it is parsed. */
const isExact = (json: unknown): boolean =>
  Predicate.isObjectOrArray(json)
    ? Object.values(json).every(isExact)
    : typeof json !== "number" || Math.abs(json) <= Number.MAX_SAFE_INTEGER

const ROUNDED: Reading = { problem: "A number this large would be rounded." }

const NOT_A_DATE: Reading = { problem: "Choose a date, or write it with the year first, such as 2026-12-03." }

export const WRONG_FORM = "This is not in the form that is expected. Copy it exactly as the other side shows it."

const problemWithText = (text: string, node: ResultNode): string | undefined => {
  const { minLength = 0, maxLength = Infinity, pattern, patternErrorMessage = WRONG_FORM } = node
  const { length } = Array.from(text)
  if (length < minLength) return `Write at least ${counted(minLength, "character")}.`
  if (length > maxLength) return `Write at most ${counted(maxLength, "character")}.`
  // A pattern that cannot be compiled here is left to the schema itself.
  const matches = Result.try(() => pattern === undefined || new RegExp(pattern, "u").test(text))
  return Result.getOrElse(matches, () => true) ? undefined : patternErrorMessage
}

const problemWithNumber = (value: number, node: ResultNode): string | undefined => {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = node
  if (node.type === "integer" && !Number.isInteger(value)) return "Write a whole number."
  if (value < minimum) return `Write ${minimum} or more.`
  if (value > maximum) return `Write ${maximum} or less.`
  if (value <= exclusiveMinimum) return `Write more than ${exclusiveMinimum}.`
  return value >= exclusiveMaximum ? `Write less than ${exclusiveMaximum}.` : undefined
}

export const readField = ({ kind, choices, whenEmpty, node }: Field, text: string, zone: string): Reading => {
  if (text === "") {
    return whenEmpty === "refuse" ? { problem: "Fill this in." } : { value: whenEmpty === "null" ? null : undefined }
  }
  switch (kind) {
    case "text":
      return { value: text, problem: problemWithText(text, node) }
    case "choice": {
      const value = choices.find((choice) => JSON.stringify(choice) === text)
      return value === undefined ? { problem: "Choose one from the list." } : { value }
    }
    case "number": {
      if (!/^-?\d+(?:\.\d+)?$/.test(text)) return { problem: "Write a number, such as 1250 or 12.5, with no commas." }
      const value = Number(text)
      return isExact(value) ? { value, problem: problemWithNumber(value, node) } : ROUNDED
    }
    case "date":
      return isDay(text) ? { value: text } : NOT_A_DATE
    case "date-time": {
      const at = readLocalTime(text, zone)
      if (at === undefined) return NOT_A_DATE
      const written = new Date(at).toISOString()
      return { value: node.type === undefined ? { $date: written } : written }
    }
    case "json":
    case "anything": {
      const value = parseStored(text)
      if (value !== undefined) return isExact(value) ? { value } : ROUNDED
      const isPlainText = kind === "anything" && !/^[{["]/.test(text)
      return isPlainText ? { value: text } : { problem: 'Write JSON, such as {"receipt": "R-1"}.' }
    }
  }
}
