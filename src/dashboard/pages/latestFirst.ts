/** One page of a list that begins with the latest write, as Activity and the search show it. */
import type { Place } from "../links.ts"
import { cursorOf, queryWith } from "../links.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import type { Visit } from "../visit.ts"
import type { TableRow } from "./writeTable.ts"
import { writeTable } from "./writeTable.ts"

export const PAGE_SIZE = 50

export interface LatestFirst {
  /** That of its section, and the name of its cursor in the address. */
  readonly id: string
  readonly path: "/activity" | "/find"
  readonly title: string
  readonly about?: Content
  /** The heading of the column of times. */
  readonly when: string
  readonly rows: ReadonlyArray<TableRow>
  /** Where the next page begins, if there is one. */
  readonly next: Place | undefined
}

export const latestFirst = (visit: Visit, { id, path, title, about, when, rows, next }: LatestFirst): Html => {
  const link = (text: string, after: Place | undefined) =>
    html`<a class="button small" id="${id}-${text}" href="${visit.base}${path}${queryWith(visit, { [id]: cursorOf(after) })}#${id}">${text}</a>`
  const isFirstPage = !visit.query.has(id)
  const pager = html`<nav class="pager" aria-label="Pages of ${title}">
    <span class="aside">${next ? "There may be older ones." : "This is the last page."}</span>
    ${!isFirstPage && link("Latest", undefined)}${next && link("Older", next)}</nav>`
  const table = writeTable(visit, { id, from: path + queryWith(visit), about: "Status", when }, rows)
  return html`<section class="card list dated" id="${id}" aria-labelledby="${id}-title">
    <header><h2 id="${id}-title">${title}</h2>${about && html`<p>${about}</p>`}</header>
    ${rows.length > 0 ? table : html`<p>There are none on this page.</p>`}${(next || !isFirstPage) && pager}</section>`
}
