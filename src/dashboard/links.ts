/** The addresses of pages. A write's pages remember the list that led to them, with its filters and its place. */
import type { Viewer } from "./ui/layout.ts"

type Query = Readonly<Record<string, string | number | undefined>>

type Address = Viewer & { readonly query: URLSearchParams }

/** A query string with its "?", or nothing. Empty values are left out. */
export const queryString = (values: Query): string => {
  const pairs = Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))
  return pairs.length === 0 ? "" : `?${new URLSearchParams(pairs).toString()}`
}

/** The present query with some values changed. */
export const queryWith = ({ query }: Address, changes: Query = {}): string =>
  queryString({ ...Object.fromEntries(query), ...changes })

/** A place in a list. A page begins after a write, and not at a number, so that none is skipped when others leave. */
export interface Place {
  readonly at: number
  readonly writeId: string
}

export const cursorOf = (place: Place | undefined): string | undefined => place && `${place.at}.${place.writeId}`

/** Nothing, for text that `cursorOf` did not make. The list then begins at its start. */
export const placeOfCursor = (cursor: string | null): Place | undefined => {
  const [, at, writeId] = /^(-?\d{1,15})\.([^\0]+)$/.exec(cursor ?? "") ?? []
  return writeId === undefined ? undefined : { at: Number(at), writeId }
}

const INBOX = { title: "Inbox", name: "the inbox" }

const lists = new Map([
  ["/", INBOX],
  ["/activity", { title: "Activity", name: "the activity" }],
  ["/find", { title: "Search", name: "the search" }]
])

/** Anyone can write `from`, so it counts only if it names one of the dashboard's own lists. */
export const listBehind = ({ base, query }: Address): typeof INBOX & { readonly href: string } => {
  const from = query.get("from") ?? "/"
  const list = lists.get(from.replace(/[?#].*/s, ""))
  return list ? { ...list, href: base + from } : { ...INBOX, href: `${base}/` }
}

/** `action` is a decision, or "check". */
export const linkToWrite = ({ base, query }: Address, writeId: string, action = "", more: Query = {}): string =>
  `${base}/writes/${encodeURIComponent(writeId)}${action && `/${action}`}` +
  queryString({ from: query.get("from") ?? undefined, ...more })

const NO_TENANT = "(none)"

/** An empty value in a filter means every tenant, so the empty scope needs a name. A real name cannot be mistaken for it. */
export const tenantValueOf = (scope: string): string =>
  scope === "" ? NO_TENANT : /^\(+none\)$/.test(scope) ? `(${scope}` : scope

/** Nothing, for every tenant. */
export const scopeOfValue = (value: string | null): string | undefined => {
  if (!value) return undefined
  return value === NO_TENANT ? "" : /^\(+none\)$/.test(value) ? value.slice(1) : value
}
