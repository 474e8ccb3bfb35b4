/** One list of the inbox, a page at a time. */
import { cursorOf, placeOfCursor, queryWith } from "../links.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import { emblem, number } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"
import type { Entry, ListName } from "../waiting.ts"
import { waitOrder } from "../waiting.ts"
import { rowOfEntry, writeTable } from "./writeTable.ts"

const PAGE_SIZE = 25

export const LISTS = {
  approvals: { title: "Awaiting approval", tone: "info", icon: "approval", about: "Not sent until someone approves." },
  doubts: { title: "In doubt", tone: "danger", icon: "doubt", about: "These may or may not have happened." },
  grants: {
    title: "Approved, not yet sent",
    tone: "good",
    icon: "send",
    about: "An approval can be withdrawn until its write is sent."
  },
  jobs: {
    title: "Jobs under way",
    tone: "neutral",
    icon: "clock",
    about: "Accepted by the other side, and still in time."
  }
} as const satisfies Record<ListName, unknown>

const cursorAt = (entry: Entry | undefined): string | undefined => cursorOf(entry && { ...entry, at: entry.since })

const startOf = (entries: ReadonlyArray<Entry>, cursor: string | null): number => {
  const place = placeOfCursor(cursor)
  if (place === undefined) return 0
  const start = entries.findIndex((entry) => waitOrder(entry, { ...place, since: place.at }) > 0)
  return start < 0 ? entries.length : start
}

const pagedTable = (visit: Visit, name: ListName, entries: ReadonlyArray<Entry>): Html => {
  const start = startOf(entries, visit.query.get(name))
  const shown = entries.slice(start, start + PAGE_SIZE)
  const [next, last] = [start + PAGE_SIZE, entries.length - 1 - ((entries.length - 1 - start) % PAGE_SIZE)]
  const link = (text: string, to: number) =>
    html`<a class="button small" id="${name}-${text}" href="${visit.base}/${queryWith(visit, { [name]: cursorAt(entries[to - 1]) })}#${name}">${text}</a>`
  const place = shown.length > 0 ? `${number(start + 1)}–${number(start + shown.length)}` : "No more after the last"
  const pager = html`<nav class="pager" aria-label="Pages of ${LISTS[name].title}">
    <span class="aside">${place} of ${number(entries.length)}</span>
    ${start > 0 && link("Previous", start - PAGE_SIZE)}${next < entries.length && link("Next", next)}${last > next && link("Last", last)}</nav>`
  const rows = shown.map((entry) => rowOfEntry(visit, entry))
  const table = writeTable(visit, { id: name, from: `/${queryWith(visit)}`, about: "Reason", when: "Waiting" }, rows)
  return html`${shown.length > 0 && table}${shown.length < entries.length && pager}`
}

/** `count` replaces the number of entries, when that is not known. */
export const inboxList = (
  visit: Visit,
  name: ListName,
  entries: ReadonlyArray<Entry>,
  whenEmpty: Content,
  count: Content = number(entries.length)
): Html => {
  const { title, tone, icon, about } = LISTS[name]
  return html`<section class="card list" id="${name}" aria-labelledby="${name}-title">
    <header><h2 id="${name}-title">${emblem(tone, icon)}${title} <span class="count neutral">${count}</span></h2><p>${about}</p></header>
    ${entries.length > 0 ? pagedTable(visit, name, entries) : html`<p>${whenEmpty}</p>`}
  </section>`
}
