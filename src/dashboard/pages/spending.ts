/** The overview's table of spending limits, fullest first. */
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import type { TransientError } from "../../errors/colours.ts"
import type { Total } from "../../operations/spending.ts"
import { spending } from "../../operations/spending.ts"
import { refusalOf } from "../../operations/views/refusal.ts"
import { redact } from "../../redaction/text.ts"
import type { CheckedLimit } from "../../writes/spending/limit.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { isWithinReach } from "../operator.ts"
import type { Html } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import type { Tone } from "../ui/parts.ts"
import { brief, counted, table } from "../ui/parts.ts"
import { numberValue } from "../ui/values.ts"
import type { Visit } from "../visit.ts"

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000]
] as const

/** A window is never rounded. One day is written as 24 hours, since it is not a day of the calendar. */
const windowText = (window: number): string => {
  const [unit, size] = UNITS.find(([, millis]) => window % millis === 0 && window > millis) ?? ["millisecond", 1]
  return counted(window / size, unit)
}

const shareOf = ({ used, max }: Total): number => (max > 0 ? used / max : Infinity)

const MOST_PER_LIMIT = 10

/** A limit that keeps a total for each customer must not push the other limits off the page. */
const fullestOfEachLimit = (totals: ReadonlyArray<Total>): Array<Total> => {
  const counts = new Map<string, number>()
  return totals.toSorted(Order.mapInput(Order.flip(Order.Number), shareOf)).filter(({ name }) => {
    const count = (counts.get(name) ?? 0) + 1
    counts.set(name, count)
    return count <= MOST_PER_LIMIT
  })
}

const NEARLY_FULL = 0.8

const gauge = (share: number): Html => {
  const tone: Tone = share >= 1 ? "danger" : share >= NEARLY_FULL ? "warn" : "info"
  const text = share > 1 ? "Over" : share === 1 ? "Full" : `${Math.floor(100 * share)}%`
  return html`<div class="gauge ${tone}"><svg aria-hidden="true"><rect width="100%" height="8" rx="4"/>
    <rect width="${Math.min(100, Math.ceil(100 * share))}%" height="8" rx="4"/></svg><span>${text}</span></div>`
}

const ACROSS_TENANTS = "All tenants together"

const unusedRow = ({ name, acrossScopes, window }: CheckedLimit<unknown>): Html =>
  html`<tr><th scope="row"><strong>${brief(name)}</strong></th><td class="tenant">${acrossScopes ? ACROSS_TENANTS : "Each tenant"}</td>
    <td class="amount">Nothing <span class="aside">in ${windowText(window)}</span></td><td class="share">${gauge(0)}</td></tr>`

/** The store knows only the totals that are in use. The tools that the dashboard was given name the other limits. */
const unusedLimits = ({ tools, operator }: Visit, inUse: ReadonlyArray<Total>): Array<CheckedLimit<unknown>> => {
  const declared = [...tools.values()].flatMap(({ write }) => write.spendingLimits ?? [])
  const byName = new Map(declared.map((limit) => [limit.name, limit]))
  for (const { name } of inUse) byName.delete(name)
  return [...byName.values()].filter(({ acrossScopes }) => !acrossScopes || operator.scopes === undefined)
}

const usedRow = (total: Total): Html => {
  const { name, scope, by, used, max, window } = total
  const tenant = scope === undefined ? ACROSS_TENANTS : scope === "" ? "No tenant" : brief(scope)
  return html`<tr><th scope="row"><strong>${brief(name)}</strong>${by !== undefined && html` for ${brief(redact(by))}`}</th>
    <td class="tenant">${tenant}</td>
    <td class="amount">${numberValue(used)} of ${numberValue(max)} <span class="aside">in ${windowText(window)}</span></td>
    <td class="share">${gauge(shareOf(total))}</td></tr>`
}

const HEAD = html`<th scope="col">Limit</th><th scope="col">Tenant</th><th scope="col">Used</th><th scope="col">How full</th>`

/** A total that is kept across tenants tells of the others, so only a person who sees every tenant sees it. */
export const spendingTable = Effect.fnUntraced(function* (
  visit: Visit
): Effect.fn.Return<Html, TransientError, IdempotencyStore> {
  const { operator } = visit
  let totals: ReadonlyArray<Total> = []
  const scope = operator.scopes?.length === 1 ? operator.scopes[0] : undefined
  const refused = yield* refusalOf(Effect.map(spending({ scope }), (all) => (totals = all)))
  const own = totals.filter((total) => isWithinReach(operator, total))
  const shown = fullestOfEachLimit(own)
  const whenEmpty =
    refused === undefined ? "No spending limit has any use now." : html`It cannot be read. ${stored(refused)}`
  const unused = refused === undefined ? unusedLimits(visit, shown) : []
  const row = (one: Total | CheckedLimit<unknown>) => ("used" in one ? usedRow(one) : unusedRow(one))
  const leftOut = own.length > shown.length && `Only the ${MOST_PER_LIMIT} fullest totals of each limit are shown.`
  return html`${table("spending", "Spending", HEAD, [...shown, ...unused], row, whenEmpty)}
    ${leftOut && html`<p class="aside">${leftOut}</p>`}`
})
