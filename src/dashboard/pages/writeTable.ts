/** Writes as the rows of a table, which a phone shows as cards. */
import * as Predicate from "effect/Predicate"
import type { ListedWrite } from "../../operations/activity.ts"
import { parseMasked } from "../../operations/masking.ts"
import type { WriteView } from "../../operations/views/write.ts"
import { redact } from "../../redaction/text.ts"
import type { Labels } from "../../writes/labels.ts"
import type { Standing } from "../../writes/reading.ts"
import { linkToWrite } from "../links.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import { age, brief, time } from "../ui/parts.ts"
import { numberValue, readableName } from "../ui/values.ts"
import type { Visit } from "../visit.ts"
import type { Entry } from "../waiting.ts"
import { markBadges, recordBadges, statusBadges } from "./status.ts"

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

const MOST_LABELS = 3

const labelFacts = (labels: Labels): ReadonlyArray<Html> =>
  Object.entries(labels)
    .slice(0, MOST_LABELS)
    .map(([name, value]) => html`${brief(name, 40)}=${brief(redact(value), 40)}`)

export const rowOfWrite = (write: ListedWrite): TableRow => ({
  ...write,
  facts: labelFacts(write.labels),
  about: [
    recordBadges[write.status as Standing],
    write.damaged && markBadges.damaged,
    write.approvedBy && html`<span class="aside">Approved by ${brief(write.approvedBy, 40)}</span>`
  ],
  when: time(write.claimedAt)
})

export const rowOfRequest = (write: WriteView, now: number): TableRow => ({
  ...write,
  summary: write.approval?.summary,
  facts: labelFacts(write.approval?.labels ?? write.labels),
  about: statusBadges(write, now),
  when: time(write.approval?.requestedAt ?? write.updatedAt)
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
