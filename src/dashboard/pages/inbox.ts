/** All that waits, under the counts and the longest wait. */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { Classified } from "../../errors/colours.ts"
import { approvalStore } from "../../operations/lists.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { linkToWrite, queryWith, scopeOfValue } from "../links.ts"
import { maySee } from "../operator.ts"
import { draftOf, select } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import type { Page } from "../ui/layout.ts"
import { age, callout, counted, emptyState, number } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"
import type { Entry, Lists } from "../waiting.ts"
import { MOST_LISTED, waitOrder } from "../waiting.ts"
import { tenantChoices, toolChoices } from "./filters.ts"
import { inboxList, LISTS } from "./inboxList.ts"
import { missingCount, tile } from "./tiles.ts"

const NO_APPROVALS = html`Approvals are not set up for this dashboard, so none can be shown. If you use them, ask
  whoever runs it to provide <code>Approvals</code>, or to run <code>effect-triage migrate</code> and start it again.`

const filterOf = ({ query }: Visit) => ({
  tool: query.get("tool") || undefined,
  scope: scopeOfValue(query.get("tenant"))
})

const filters = (visit: Visit, own: ReadonlyArray<Entry>): Html => {
  const [draft, { tool, scope }, live] = [draftOf(visit.query), filterOf(visit), html`data-live`]
  const [tools, scopes] = [own.map((entry) => entry.tool), own.map((entry) => entry.scope)]
  return html`<form class="filters" action="${visit.base}/" aria-label="Filters" autocomplete="off">
    ${select(draft, { name: "tool", label: "Tool" }, [["", "All"], ...toolChoices(tools, tool)], live)}
    ${select(draft, { name: "tenant", label: "Tenant" }, [["", "All"], ...tenantChoices(scopes, scope)], live)}
    <button class="button">Filter</button></form>`
}

const tiles = (visit: Visit, lists: Lists, noCount: Html | undefined): Html => {
  const count = (name: keyof Lists, instead?: Html) => {
    const { tone, icon, title } = LISTS[name]
    return tile(
      tone,
      icon,
      title,
      instead ?? number(lists[name].length),
      lists[name].length > 0 ? `#${name}` : undefined
    )
  }
  const [longest] = [...lists.approvals.slice(0, 1), ...lists.doubts.slice(0, 1)].sort(waitOrder)
  const from = queryWith(visit) && `/${queryWith(visit)}`
  const link = longest && linkToWrite(visit, longest.writeId, "", { from })
  return html`<dl class="tiles">${count("approvals", noCount)}${count("doubts")}
    ${tile("neutral", "clock", "Longest wait", longest ? age(longest.since, visit.now) : "None", link)}</dl>`
}

export const inboxPage = Effect.fnUntraced(function* (
  visit: Visit
): Effect.fn.Return<Page, Classified, IdempotencyStore> {
  const { lists: all, isCut, approvalsRefused } = yield* visit.waiting.read
  const hasApprovals = (yield* approvalStore) !== undefined
  const { tool, scope } = filterOf(visit)
  const isFiltered = tool !== undefined || scope !== undefined
  const own = Record.map(all, (entries) => entries.filter((entry) => maySee(visit.operator, entry.scope)))
  const lists = Record.map(own, (entries) =>
    entries.filter((entry) => (tool ?? entry.tool) === entry.tool && (scope ?? entry.scope) === entry.scope)
  )
  const total = lists.approvals.length + lists.doubts.length

  const noCount = missingCount(hasApprovals, approvalsRefused)
  const whyNoApprovals: Content = hasApprovals
    ? approvalsRefused !== undefined && html`Requests for approval cannot be read. ${stored(approvalsRefused)}`
    : NO_APPROVALS
  const nothing = isFiltered
    ? emptyState("search", "Nothing matches these filters", html`<a href="${visit.base}/">Show everything</a>`)
    : emptyState(
        "tick",
        "Nothing needs you",
        "Writes that await approval or are in doubt will appear here by themselves."
      )
  const isEmpty = approvalsRefused === undefined && Object.values(lists).every(({ length }) => length === 0)
  const content = isEmpty
    ? html`<div class="card">${nothing}</div>${whyNoApprovals && html`<p class="aside">${whyNoApprovals}</p>`}`
    : [
        inboxList(visit, "approvals", lists.approvals, whyNoApprovals || "Nothing awaits approval.", noCount),
        inboxList(visit, "doubts", lists.doubts, "Nothing is in doubt."),
        lists.grants.length > 0 && inboxList(visit, "grants", lists.grants, false),
        lists.jobs.length > 0 && inboxList(visit, "jobs", lists.jobs, false)
      ]
  const summary = `${total === 0 ? "No write" : counted(total, "write")} ${total > 1 ? "need" : "needs"} a decision`
  return {
    title: total === 0 ? "Inbox" : `(${number(total)}) Inbox`,
    section: "inbox",
    body: html`<div class="heading">
      <div><h1>Inbox</h1><p id="summary" aria-live="polite" data-live>${summary}${isFiltered && " under these filters"}.</p></div>
      ${filters(visit, Object.values(own).flat())}
    </div>
    <div id="counts" data-live>${tiles(visit, lists, noCount)}</div>
    <div id="lists" class="stack" data-live data-steady>
      ${isCut && callout("warn", `Only the oldest ${number(MOST_LISTED)} writes of each list are counted and shown.`)}
      ${content}
    </div>`
  }
})
