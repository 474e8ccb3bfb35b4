/** Writes as the rows of a table, which a phone shows as cards. */
import * as Predicate from "effect/Predicate"
import { parseMasked } from "../../operations/masking.ts"
import { redact } from "../../redaction/text.ts"
import { linkToWrite } from "../links.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import { age, brief } from "../ui/parts.ts"
import { numberValue, readableName } from "../ui/values.ts"
import type { Visit } from "../visit.ts"
import type { Entry } from "../waiting.ts"
import { markBadges } from "./status.ts"

export interface TableRow extends Pick<Entry, "writeId" | "scope" | "tool" | "key" | "occurrence" | "summary"> {
  /** Short facts for the line under its name. */
  readonly facts?: ReadonlyArray<Html>
  readonly about: Content
  readonly when: Html
}

/** Only numbers, such as an amount: a model's text in this line could pass for another field. */
const figuresOf = ({ tools }: Visit, { params, tool, summary }: Entry): ReadonlyArray<Html> => {
  const json = params === undefined || summary || tools.get(tool)?.hasSecrets ? undefined : parseMasked(params)
  return Object.entries(Predicate.isObject(json) ? json : {}).flatMap(([name, value]) =>
    typeof value === "number" && /^\w+$/.test(name) ? [html`${readableName(name)}: ${numberValue(value)}`] : []
  )
}

export const rowOfEntry = (visit: Visit, entry: Entry): TableRow => ({
  ...entry,
  facts: figuresOf(visit, entry),
  about: [entry.mark && markBadges[entry.mark], brief(redact(entry.reason), 200)],
  when: age(entry.since, visit.now)
})

export interface Table {
  /** That of its section. It keeps the ids of two tables apart, by which the script keeps the focus. */
  readonly id: string
  /** The list's own address, to which a write's page leads back. */
  readonly from: string
  /** The headings of the last two columns. */
  readonly about: string
  readonly when: string
}

export const writeTable = (visit: Visit, table: Table, rows: ReadonlyArray<TableRow>): Html => {
  const from = table.from === "/" ? undefined : `${table.from}#${table.id}`
  const row = ({ writeId, scope, tool, key, occurrence, summary, facts = [], about, when }: TableRow) => {
    const name = html`<span data-key>${brief(key || writeId)}</span>`
    const under = [summary && name, occurrence > 1 && `Repeat, no. ${occurrence}`, ...facts].filter(Boolean)
    return html`<tr>
      <th scope="row" class="key">
        <a id="${table.id}-${writeId}" href="${linkToWrite(visit, writeId, "", { from })}">${summary ? brief(redact(summary), 200) : name}</a>
        ${under.length > 0 && html`<div class="preview aside">${under.map((fact) => html`<span>${fact}</span>`)}</div>`}</th>
      <td class="tool" data-name="Tool">${brief(tool || "Unknown")}</td>
      <td class="tenant" data-name="Tenant">${scope ? brief(scope) : html`<span class="aside">None</span>`}</td>
      <td class="why"><div>${about}</div></td>
      <td class="figure">${when}</td>
    </tr>`
  }
  return html`<table class="writes" aria-labelledby="${table.id}-title">
    <thead><tr><th scope="col" class="key">Write</th><th scope="col" class="tool">Tool</th><th scope="col" class="tenant">Tenant</th>
      <th scope="col">${table.about}</th><th scope="col" class="figure">${table.when}</th></tr></thead>
    <tbody>${rows.map(row)}</tbody>
  </table>`
}
