/** Stored JSON as readable fields. Nothing is left out or cut, since an approver must see every parameter. */
import * as Predicate from "effect/Predicate"
import { maskNote } from "../../operations/masking.ts"
import { MASK } from "../../redaction/text.ts"
import type { Content, Html } from "./html.ts"
import { html, stored, storedPlain } from "./html.ts"
import { icon } from "./icons.ts"
import { brief, counted } from "./parts.ts"

/** `orderId` and `order_id` become "Order ID". A name that is not so plain stays as it is. */
export const readableName = (name: string): string => {
  if (!/^[a-z][a-zA-Z\d]*(?:_[a-z\d]+)*$/.test(name)) return name
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase()
    .replace(/\b(?:id|url|iban|sku|vat)\b/g, (word) => word.toUpperCase())
  return words.charAt(0).toUpperCase() + words.slice(1)
}

const LONG_TEXT = 400
const MANY_LINES = 6
const DEEPEST = 6

const aside = (text: string): Html => html`<span class="aside">${text}</span>`

const isLong = (value: unknown): boolean =>
  typeof value === "string"
    ? value.length > LONG_TEXT || value.split("\n", MANY_LINES + 1).length > MANY_LINES
    : Predicate.isObjectOrArray(value)

/** Text of several lines gets a frame, so that none of them can pass for the next field. */
export const textValue = (text: string): Html => {
  if (text === MASK) return html`<span class="aside">${icon("lock")} Hidden, as it looks like a secret</span>`
  if (text.trim() === "") return aside(text === "" ? "Empty" : "Only spaces")
  const lines = text.split("\n").length
  if (!isLong(text)) {
    return html`<div class="${lines > 1 ? "text framed" : "text"}">${stored(text)}</div>`
  }
  return html`<div class="text framed long" tabindex="0">${stored(text)}</div>
    ${aside(`${counted(text.length, "character")} on ${counted(lines, "line")}. Read to the end.`)}`
}

/** What a person typed. If any of it has to be hidden, the page says so. */
export const noteValue = (note: string): Html => {
  const shown = maskNote(note)
  return html`${textValue(shown)}${shown !== note && shown !== MASK && aside("Part of this note is hidden, as it is a credential.")}`
}

/** A note for a line of running text. */
export const briefNote = (note: string): Html => brief(maskNote(note), 160)

/** Thousands are set apart by a gap, and not by a comma, which half of the world reads as a decimal point. */
export const numberValue = (value: number): Html => {
  const [, whole, rest] = /^(-?\d{5,})(\.\d+)?$/.exec(String(value)) ?? []
  if (whole === undefined) return html`${value}`
  return html`<span class="digits">${whole.split(/\B(?=(?:\d{3})+$)/).map((group) => html`<span>${group}</span>`)}${rest}</span>`
}

export type Row = readonly [name: Content, value: Content]

/** A row with no value is left out. */
export const rows = (all: ReadonlyArray<Row>): Html =>
  html`<dl class="fields">${all.map(([name, value]) => !!value && html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`

const fields = (object: object, depth: number): Html => {
  // Long values go last, so that none can push an amount out of sight.
  const entries = Object.entries(object).sort(([, a], [, b]) => Number(isLong(a)) - Number(isLong(b)))
  // Two names that would read the same are shown as they were sent.
  const canTidy = new Set(entries.map(([name]) => readableName(name))).size === entries.length
  return rows(
    entries.map(([name, value]) => [
      html`<span title="${storedPlain(name)}">${stored(canTidy ? readableName(name) : name)}</span>`,
      jsonValue(value, depth + 1)
    ])
  )
}

export const jsonValue = (value: unknown, depth = 0): Html => {
  if (typeof value === "string") return textValue(value)
  if (typeof value === "boolean") return html`${value ? "Yes" : "No"}`
  if (typeof value === "number") return numberValue(value)
  if (!Predicate.isObjectOrArray(value) || Object.keys(value).length === 0) return aside("None")
  if (depth > DEEPEST) return textValue(JSON.stringify(value))
  if (!Array.isArray(value)) return fields(value, depth)
  return html`<ol class="items">${value.map((item) => html`<li>${jsonValue(item, depth + 1)}</li>`)}</ol>`
}
