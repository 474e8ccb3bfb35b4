/** The search. It never says that nothing matches unless it has looked at everything. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { scopeOfValue } from "../links.ts"
import { scopesWithin } from "../operator.ts"
import type { Matches, Search } from "../search.ts"
import { matchingRequests, matchingWrites, searchTextOf } from "../search.ts"
import { draftOf, input, suggesting } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import type { Page } from "../ui/layout.ts"
import { callout, emptyState, time } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"
import { tenantChoices, toolChoices } from "./filters.ts"
import { latestFirst, PAGE_SIZE } from "./latestFirst.ts"
import type { TableRow } from "./writeTable.ts"
import { rowOfRequest, rowOfWrite } from "./writeTable.ts"

const whatWasLeftOut = ({ gap, next }: Matches<unknown>, what: string): Content => {
  if (gap === undefined) return false
  if (gap === "cannot-list") {
    return html`This store cannot list its writes. A settled write is found only by its ID, or by its whole key with its
      tool and tenant.`
  }
  if (gap !== "out-of-time") return html`The ${what} cannot be read. ${stored(gap.refused)}`
  return (
    next && html`There was only time for the ${what} since ${time(next.at)}. Choose "Older" to search further back.`
  )
}

const SECTIONS = {
  requests: { title: "Requests for approval", when: "Asked" },
  writes: { title: "Writes", when: "Began" }
}

const section = <A>(
  visit: Visit,
  id: keyof typeof SECTIONS,
  matches: Matches<A>,
  rowOf: (one: A) => TableRow
): Content => {
  const { found, next } = matches
  const leftOut = whatWasLeftOut(matches, SECTIONS[id].title.toLowerCase())
  const hasList = found.length > 0 || next !== undefined || visit.query.has(id)
  return [
    leftOut && callout("warn", html`<strong>Not everything was searched.</strong> ${leftOut}`),
    hasList && latestFirst(visit, { ...SECTIONS[id], id, path: "/find", rows: found.map(rowOf), next })
  ]
}

const NOTHING: Html = html`<div class="card">${emptyState(
  "search",
  "No write was found",
  "No write or request has this in its key, summary, labels or idempotency key. Old records may have been deleted."
)}</div>`

const results = Effect.fnUntraced(function* (visit: Visit, search: Search) {
  const both = [matchingRequests(visit, search), matchingWrites(visit, search)] as const
  const [requests, writes] = yield* Effect.all(both, { concurrency: 2 })
  const isFirstPage = !visit.query.has("requests") && !visit.query.has("writes")
  if (isFirstPage && [requests, writes].every(({ found, next, gap }) => found.length === 0 && !next && !gap))
    return NOTHING
  return [
    section(visit, "requests", requests, (request) => rowOfRequest(request, visit.now)),
    section(visit, "writes", writes, rowOfWrite)
  ]
})

export const findPage = Effect.fnUntraced(function* (
  visit: Visit
): Effect.fn.Return<Page, Classified, IdempotencyStore> {
  const { operator, query, base, tools } = visit
  const text = searchTextOf(query.get("q") ?? "")
  const scopes = scopesWithin(operator, scopeOfValue(query.get("tenant")?.trim() ?? null))
  const search = { text, scopes, tool: query.get("tool")?.trim() || undefined, limit: PAGE_SIZE }
  const draft = draftOf(query)
  return {
    title: "Find a write",
    body: html`<div class="heading"><h1>Find a write</h1></div>
      <form class="filters" action="${base}/find" aria-label="Find a write" autocomplete="off">
        <div class="wide">${input(draft, { name: "q", label: "Part of a key, summary or label" }, html`required`)}</div>
        ${suggesting(draft, { name: "tool", label: "Tool" }, toolChoices(tools.keys()), html`placeholder="All"`)}
        ${suggesting(draft, { name: "tenant", label: "Tenant" }, tenantChoices(operator.scopes ?? [""]), html`placeholder="All"`)}
        <button class="button primary">Find</button>
      </form><div id="lists" class="stack" data-live data-steady>${text !== "" && (yield* results(visit, search))}</div>`
  }
})
