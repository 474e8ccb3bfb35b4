/** Every write, latest first, and the same list as a CSV file. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { Found } from "../../operations/activity.ts"
import { canListWrites, findWrites } from "../../operations/activity.ts"
import { STATUSES } from "../../operations/writeFilter.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import type { ActivityFilter } from "../activityFilter.ts"
import { readActivityFilter } from "../activityFilter.ts"
import { CSV_HEADER, csvLine } from "../csv.ts"
import type { Reply } from "../http/handler.ts"
import { placeOfCursor, queryWith } from "../links.ts"
import { zoneOf } from "../localTime.ts"
import type { Choice } from "../ui/controls.ts"
import { draftOf, input, select, suggesting, ZONE_FIELD } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import { icon } from "../ui/icons.ts"
import type { Page } from "../ui/layout.ts"
import { messagePage } from "../ui/layout.ts"
import { emptyState, isoOf, number } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"
import { tenantChoices, toolChoices } from "./filters.ts"
import { latestFirst, PAGE_SIZE } from "./latestFirst.ts"
import { STATUS_NAMES } from "./status.ts"
import { rowOfWrite } from "./writeTable.ts"

const CANNOT_LIST: Page = {
  ...messagePage(
    200,
    "info",
    "This store cannot list its writes",
    html`The application has a store of its own, which lacks the optional member <code>listLatest</code>.`
  ),
  section: "activity"
}

const statusChoices: ReadonlyArray<Choice> = STATUSES.map((status) => [status, STATUS_NAMES[status]])

/** Tools and tenants can be typed, since no store can list all of their names quickly. */
const filters = ({ base, query, operator, tools }: Visit, { problems }: ActivityFilter, found?: Found): Html => {
  const [draft, writes] = [draftOf(query, problems), found?.writes ?? []]
  const tenants = operator.scopes ?? ["", ...writes.map(({ scope }) => scope)]
  return html`<form class="filters grid" action="${base}/activity" aria-label="Filters" autocomplete="off" novalidate>
    ${suggesting(draft, { name: "tenant", label: "Tenant" }, tenantChoices(tenants), html`placeholder="All"`)}
    ${suggesting(draft, { name: "tool", label: "Tool" }, toolChoices([...tools.keys(), ...writes.map(({ tool }) => tool)]), html`placeholder="All"`)}
    ${select(draft, { name: "status", label: "Status" }, [["", "All"], ...statusChoices])}
    ${input(draft, { name: "label", label: "Label" }, html`placeholder="name=value"`)}
    ${input(draft, { name: "first", label: "First day" }, html`type="date"`)}
    ${input(draft, { name: "last", label: "Last day" }, html`type="date"`)}
    ${ZONE_FIELD}<button class="button">Filter</button></form>`
}

const list = (visit: Visit, { where, isFiltered }: ActivityFilter, { writes, next }: Found): Html => {
  if (writes.length === 0 && !visit.query.has("writes")) {
    const nothing = isFiltered
      ? emptyState(
          "search",
          "Nothing matches these filters",
          html`<a href="${visit.base}/activity">Show everything</a>`
        )
      : emptyState("send", "No write has been sent yet", "Each one will appear here by itself.")
    return html`<div class="card">${nothing}</div>`
  }
  const hasDays = where.since !== undefined || where.until !== undefined
  return latestFirst(visit, {
    id: "writes",
    path: "/activity",
    title: "Writes",
    about: `Latest first.${hasDays ? ` The days are those of the time zone ${zoneOf(visit.query)}.` : ""}`,
    when: "Began",
    rows: writes.map((write) => rowOfWrite(write)),
    next: next && { at: next.claimedAt, writeId: next.writeId }
  })
}

const frame = (visit: Visit, filter: ActivityFilter, found: Found | undefined, content: Content): Page => {
  const download = html`<a class="button" id="download" href="${visit.base}/activity.csv${queryWith(visit, { writes: undefined })}">${icon("download")}Download as CSV</a>`
  return {
    title: "Activity",
    section: "activity",
    body: html`<div class="heading"><div><h1>Activity</h1><p>Every write that was sent, or is being sent.</p></div>${found && download}</div>
      ${filters(visit, filter, found)}<div id="lists" class="stack" data-live data-steady>${content}</div>`
  }
}

/** Answers with `use` if the store can list its writes and the filters can be read. */
const withFilter = <A>(
  visit: Visit,
  use: (filter: ActivityFilter) => Effect.Effect<A, Classified, IdempotencyStore>
): Effect.Effect<A | Page, Classified, IdempotencyStore> =>
  IdempotencyStore.use((store): Effect.Effect<A | Page, Classified, IdempotencyStore> => {
    if (!canListWrites(store)) return Effect.succeed(CANNOT_LIST)
    const filter = readActivityFilter(visit)
    if (filter.problems.size === 0) return use(filter)
    const advice = emptyState("warning", "These filters cannot be read", "Correct what is marked above.")
    return Effect.succeed({ ...frame(visit, filter, undefined, html`<div class="card">${advice}</div>`), status: 422 })
  })

export const activityPage = (visit: Visit): Effect.Effect<Page, Classified, IdempotencyStore> =>
  withFilter(visit, (filter) => {
    const place = placeOfCursor(visit.query.get("writes"))
    const after = place && { claimedAt: place.at, writeId: place.writeId }
    return Effect.map(findWrites({ ...filter.where, limit: PAGE_SIZE, after }), (found) =>
      frame(visit, filter, found, list(visit, filter, found))
    )
  })

export const MOST_EXPORTED = 100_000

const READ_AT_ONCE = 1000

const tooMany = (visit: Visit): Page =>
  messagePage(
    422,
    "warning",
    "That is too many writes for one file",
    `A file holds up to ${number(MOST_EXPORTED)} writes. Choose fewer days, and download one period at a time.`,
    html`<p><a href="${visit.base}/activity${queryWith(visit)}">Back to the activity</a></p>`
  )

/** The whole file is made before any of it is sent. A file that was cut short by a failure would look complete. */
export const activityFile = (visit: Visit): Effect.Effect<Reply, Classified, IdempotencyStore> =>
  withFilter(
    visit,
    Effect.fnUntraced(function* ({ where }): Effect.fn.Return<Reply, Classified, IdempotencyStore> {
      const lines: Array<string> = []
      let after: Found["next"]
      do {
        if (lines.length >= MOST_EXPORTED) return tooMany(visit)
        const { writes, next }: Found = yield* findWrites({ ...where, limit: READ_AT_ONCE, after })
        lines.push(...writes.map(csvLine))
        after = next
        // SQLite's driver is synchronous, and would otherwise hold up the application until the file is made.
        yield* Effect.yieldNow
      } while (after !== undefined)
      return { filename: `activity-${isoOf(visit.now).slice(0, 10)}.csv`, csv: CSV_HEADER + lines.join("") }
    })
  )
