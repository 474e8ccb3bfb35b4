/** Search. A waiting write is found by any part of its key. A settled one has no index but its ID, so it needs all of it. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { writeIdOf } from "../../writes/keys.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { lookUp } from "../lookUp.ts"
import { maySee } from "../operator.ts"
import { draftOf, suggesting } from "../ui/controls.ts"
import { html } from "../ui/html.ts"
import type { Page } from "../ui/layout.ts"
import { age, badge, emptyState, number } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"
import type { Entry } from "../waiting.ts"
import { tenantChoices, toolChoices } from "./filters.ts"
import { statusBadges } from "./status.ts"
import type { TableRow } from "./writeTable.ts"
import { rowOfEntry, writeTable } from "./writeTable.ts"

const MOST_SHOWN = 50

/** How many pairs of a tool and a tenant are tried when the person names neither. */
const MOST_GUESSES = 100

const withExactKey = Effect.fnUntraced(function* (
  visit: Visit,
  key: string,
  tools: ReadonlyArray<string>,
  scopes: ReadonlyArray<string>
) {
  const found: Array<TableRow> = []
  const pairs = scopes.slice(0, MOST_GUESSES).flatMap((scope) => tools.map((tool) => ({ scope, tool })))
  for (const { scope, tool } of pairs.slice(0, MOST_GUESSES)) {
    for (let occurrence = 1; found.length < MOST_SHOWN; occurrence++) {
      const { write } = (yield* lookUp(visit, writeIdOf(scope, tool, key, occurrence))) ?? {}
      if (write === undefined) break
      const row = { writeId: write.writeId, scope, tool, key, occurrence, when: age(write.updatedAt, visit.now) }
      found.push({ ...row, about: statusBadges(write, visit.now) })
    }
  }
  return found
})

export const findPage = Effect.fnUntraced(function* (
  visit: Visit
): Effect.fn.Return<Page, Classified, IdempotencyStore> {
  const { operator, query, base } = visit
  const [text, tool, tenant] = [query.get("q")?.trim() ?? "", query.get("tool")?.trim(), query.get("tenant")?.trim()]
  const { approvals, doubts } = (yield* visit.waiting.read).lists
  const own = [...approvals, ...doubts].filter(({ scope }) => maySee(operator, scope))
  const tools = [...new Set([...visit.tools.keys(), ...own.map((entry) => entry.tool)])]
  const scopes = operator.scopes ?? [...new Set(["", ...own.map(({ scope }) => scope)])]

  const part = text.toLowerCase()
  const isMatch = (entry: Entry) =>
    (!tool || entry.tool === tool) &&
    (!tenant || entry.scope === tenant) &&
    (entry.key.toLowerCase().includes(part) ||
      (part.length >= 8 && [entry.writeId, entry.idempotencyKey].some((id) => id?.startsWith(part))))
  const exact = text ? yield* withExactKey(visit, text, tool ? [tool] : tools, tenant ? [tenant] : scopes) : []
  const waiting = [
    ...approvals
      .filter(isMatch)
      .map((entry) => ({ ...rowOfEntry(visit, entry), about: badge("info", "approval", "Awaiting approval") })),
    ...doubts
      .filter(isMatch)
      .map((entry) => ({ ...rowOfEntry(visit, entry), about: badge("danger", "doubt", "In doubt") }))
  ].filter(({ scope }) => maySee(operator, scope))
  const isWaiting = new Set(waiting.map(({ writeId }) => writeId))
  const matches = [...exact.filter(({ writeId }) => !isWaiting.has(writeId)), ...waiting].sort(
    (a, b) => Number(b.key === text) - Number(a.key === text)
  )

  const advice = "To find a write that is settled, give its ID, or its whole key with its tool and tenant."
  const results =
    matches.length === 0
      ? html`<div class="card">${emptyState("search", "No write was found", advice)}</div>`
      : html`<section class="card list" aria-labelledby="found-title">
          <header><h2 id="found-title">Found <span class="count neutral">${number(matches.length)}</span></h2>
            ${matches.length > MOST_SHOWN && html`<p>The first ${MOST_SHOWN} are shown.</p>`}</header>
          ${writeTable(visit, { id: "found", from: "/", about: "Status", when: "Age" }, matches.slice(0, MOST_SHOWN))}</section><p class="aside">${advice}</p>`
  return {
    title: "Find a write",
    body: html`<div class="heading"><h1>Find a write</h1></div>
      <form class="filters" action="${base}/find" aria-label="Find a write">
        <div class="field wide"><label for="q">Key or ID</label><input id="q" name="q" value="${text}" required></div>
        ${suggesting(draftOf(query), { name: "tool", label: "Tool" }, toolChoices(tools))}${suggesting(draftOf(query), { name: "tenant", label: "Tenant" }, tenantChoices(scopes))}
        <button class="button primary">Find</button>
      </form>${text !== "" && results}`
  }
})
