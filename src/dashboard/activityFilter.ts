/** Reads the filters of the Activity page from its address. The page and its CSV file share them. */
import type { Query } from "../operations/activity.ts"
import { STATUSES } from "../operations/writeFilter.ts"
import { scopeOfValue } from "./links.ts"
import { isDay, readLocalTime, zoneOf } from "./localTime.ts"
import { scopesWithin } from "./operator.ts"
import type { Problems } from "./ui/controls.ts"
import type { Visit } from "./visit.ts"

export interface ActivityFilter {
  /** It holds the person's own tenants at most. */
  readonly where: Query
  /** A filter that cannot be read is not left out, since the list would then look right and be wrong. */
  readonly problems: Problems
  readonly isFiltered: boolean
}

const FIELDS = ["tenant", "tool", "status", "label", "first", "last"] as const

const DAY = 24 * 3_600_000

const NOT_A_DAY = "Choose a date, or write it with the year first, such as 2026-12-03."

const dayAfter = (day: string): string => new Date(Date.parse(day) + DAY).toISOString().slice(0, 10)

export const readActivityFilter = ({ query, operator }: Visit): ActivityFilter => {
  const given = FIELDS.map((name) => query.get(name)?.trim() || undefined)
  const [tenant, tool, status, label, first, last] = given
  const [, labelName, labelValue = ""] = /^([^=]+)=(.*)$/s.exec(label ?? "") ?? []

  const problems = new Map<string, string>()
  if (status && !STATUSES.some((known) => known === status)) problems.set("status", "Choose one from the list.")
  if (label && !labelName) problems.set("label", "Write its name and its value, such as customer=cus_7.")
  if (first && !isDay(first)) problems.set("first", NOT_A_DAY)
  if (last && !isDay(last)) problems.set("last", NOT_A_DAY)
  else if (first && last && isDay(first) && last < first) problems.set("last", "This is before the first day.")

  const startOf = (day: string) => readLocalTime(day, zoneOf(query))
  const where = {
    scopes: scopesWithin(operator, scopeOfValue(tenant ?? null)),
    tool,
    status,
    labels: labelName === undefined ? undefined : { [labelName.trim()]: labelValue.trim() },
    since: first === undefined ? undefined : startOf(first),
    until: last !== undefined && isDay(last) ? startOf(dayAfter(last)) : undefined
  }
  return { where, problems, isFiltered: given.some((value) => value !== undefined) }
}
