import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Classified } from "../../errors/colours.ts"
import { approvalStore } from "../../operations/lists.ts"
import type { Overview } from "../../operations/views/overview.ts"
import { overview } from "../../operations/views/overview.ts"
import { Breaker } from "../../policies/Breaker.ts"
import type { State } from "../../policies/circuit.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { queryString } from "../links.ts"
import type { Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import type { Page } from "../ui/layout.ts"
import type { Tone } from "../ui/parts.ts"
import { age, badge, brief, number, table } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"
import { spendingTable } from "./spending.ts"
import { missingCount, tile } from "./tiles.ts"

const NOT_COUNTED = html`<span aria-hidden="true">–</span><span class="unseen">Not counted</span>`

const byTool = ({ base }: Visit, counts: Overview, countsApprovals: boolean): Html =>
  table(
    "tools",
    "By tool",
    html`<th scope="col">Tool</th>${["Approval", "In doubt", "Accepted"].map((name) => html`<th scope="col" class="figure">${name}</th>`)}`,
    counts.byTool,
    ({ tool, awaitingApproval, inDoubt, accepted }) => html`<tr>
        <th scope="row"><a href="${base}/${queryString({ tool })}">${brief(tool || "Unknown")}</a></th>
        ${[countsApprovals ? number(awaitingApproval) : NOT_COUNTED, number(inDoubt), number(accepted)].map((count) => html`<td class="figure">${count}</td>`)}</tr>`,
    "Nothing is waiting."
  )

/** The chart is a table with a bar in each cell, so it reads the same aloud and without colour. */
const byWait = ({ byWait: bands }: Overview, countsApprovals: boolean): Html => {
  const most = Math.max(...bands.flatMap(({ awaitingApproval, inDoubt }) => [awaitingApproval, inDoubt]))
  const bar = (tone: Tone, count: number) => {
    const width = Math.max(2, Math.round((100 * count) / most))
    if (count === 0) return html`<td class="aside">0</td>`
    return html`<td class="${tone}"><span class="unseen">${number(count)}</span><svg aria-hidden="true">
      <rect width="${width}%" height="12" rx="3"/><text x="${width}%" dx="7" y="10.5">${number(count)}</text></svg></td>`
  }
  const row = ({ label, awaitingApproval, inDoubt }: Overview["byWait"][number]) =>
    html`<tr><th scope="row">${label}</th>${countsApprovals ? bar("info", awaitingApproval) : html`<td class="aside">${NOT_COUNTED}</td>`}${bar("danger", inDoubt)}</tr>`
  const head = html`<th scope="col">Wait</th><th scope="col">Approval</th><th scope="col">In doubt</th>`
  return html`<div class="chart">${table("waits", "How long they have waited", head, most > 0 ? bands : [], row, "Nothing is waiting.")}</div>`
}

const states: Readonly<Record<State, { readonly rank: number; readonly shown: Html }>> = {
  open: { rank: 0, shown: badge("danger", "warning", "Open: calls are paused") },
  half_open: { rank: 1, shown: badge("warn", "refresh", "Half open: trying again") },
  closed: { rank: 2, shown: badge("good", "tick", "Closed: calls go through") }
}

const circuitTable = (circuits: ReadonlyArray<{ readonly name: string; readonly state: State }>): Html =>
  table(
    "circuits",
    "Circuits",
    html`<th scope="col">Service</th><th scope="col" class="state">State</th>`,
    circuits.toSorted((a, b) => states[a.state].rank - states[b.state].rank || a.name.localeCompare(b.name)),
    ({ name, state }) => html`<tr><th scope="row">${brief(name)}</th><td>${states[state].shown}</td></tr>`,
    "This process has not called a service yet."
  )

export const overviewPage = Effect.fnUntraced(function* (
  visit: Visit
): Effect.fn.Return<Page, Classified, IdempotencyStore> {
  const { scopes } = visit.operator
  const counts = yield* overview({ scopes })
  // A circuit may be named after a tenant, so only a person who sees every tenant sees the circuits.
  const breaker = scopes ? undefined : Option.getOrUndefined(yield* Effect.serviceOption(Breaker))
  const circuits = breaker?.circuits && (yield* breaker.circuits)
  const noCount = missingCount((yield* approvalStore) !== undefined, counts.approvalsRefused)
  return {
    title: "Overview",
    section: "overview",
    body: html`<div class="heading"><div><h1>Overview</h1></div></div>
      <div id="figures" class="stack" data-live data-steady>
      <dl class="tiles">
        ${tile("info", "approval", "Awaiting approval", noCount ?? number(counts.total.awaitingApproval))}
        ${tile("danger", "doubt", "In doubt", number(counts.total.inDoubt))}
        ${tile("neutral", "clock", "Longest wait", counts.oldestAt === undefined ? "None" : age(counts.oldestAt, visit.now))}
      </dl>
      ${yield* spendingTable(visit)}
      <div class="halves">${byWait(counts, !noCount)}<div class="stack">${byTool(visit, counts, !noCount)}${circuits && circuitTable(circuits)}</div></div></div>`
  }
})
