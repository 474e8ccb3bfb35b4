/** The freezes in force and those that were lifted, beside the form that sets or lifts one. */
import type { Freeze } from "../../operations/freezes.ts"
import { targetKey } from "../../writes/freezes/freeze.ts"
import { fieldsOfTarget } from "../freezes.ts"
import { queryString } from "../links.ts"
import { isWithinReach } from "../operator.ts"
import type { Draft } from "../ui/controls.ts"
import { hidden, noteField, refusalSummary, select, suggesting } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import type { Page } from "../ui/layout.ts"
import { card, consequences, detail, emblem, time } from "../ui/parts.ts"
import { noteValue } from "../ui/values.ts"
import type { Visit } from "../visit.ts"
import { tenantChoices, toolChoices } from "./filters.ts"
import { writesOf } from "./freezeBanner.ts"

const signature = (verb: string, by: string, at: number, note: string | undefined): Html =>
  html`<p class="aside">${verb} by ${stored(by)}, ${time(at)}</p>${note && detail("Note", noteValue(note))}`

const liftLink = ({ base, operator }: Visit, freeze: Freeze, index: number): Content => {
  if (operator.readOnly || freeze.lifted) return false
  if (!isWithinReach(operator, freeze))
    return html`<span class="aside">Only someone who sees every tenant can lift it.</span>`
  const href = `${base}/freezes/lift${queryString({ ...fieldsOfTarget(freeze), since: freeze.frozenAt })}#decide`
  return html`<a class="button small" id="lift-${index}" href="${href}">Unfreeze<span class="unseen"> all ${writesOf(freeze)}</span></a>`
}

const list = (visit: Visit, freezes: ReadonlyArray<Freeze>): Html =>
  html`<ul class="freezes">${freezes.map((freeze, index) => {
    const { by, frozenAt, note, lifted } = freeze
    return html`<li>${lifted ? emblem("neutral", "tick") : emblem("warn", "pause")}<div><p><strong>All ${writesOf(freeze)}</strong></p>
      ${signature("Frozen", by, frozenAt, note)}${lifted && signature("Lifted", lifted.by, lifted.at, lifted.note)}</div>
      ${liftLink(visit, freeze, index)}</li>`
  })}</ul>`

const signedBy = ({ operator }: Visit): Html =>
  html`<p class="aside">It is recorded under your name, ${stored(operator.name)}.</p>`

/** The name under which the page's script keeps the note of a form. */
export const FREEZE_DRAFT = "freeze"

export const liftDraftOf = (freeze: Freeze): string => `lift ${targetKey(freeze)}`

export const freezeForm = (visit: Visit, draft: Draft): Html => {
  const { base, operator, tools } = visit
  if (operator.readOnly)
    return card("decide", "Read-only", html`<p>You can look at freezes, but not set or lift them.</p>`)
  if (operator.scopes?.length === 0) return card("decide", "Nothing to freeze", html`<p>You have no tenants.</p>`)
  const tenant = operator.scopes
    ? select(draft, { name: "tenant", label: "Tenant" }, tenantChoices(operator.scopes))
    : suggesting(
        draft,
        { name: "tenant", label: "Tenant", hint: "Leave it empty for every tenant." },
        tenantChoices([""])
      )
  return card(
    "decide",
    "Freeze writes",
    html`<form class="stack" method="post" action="${base}/freezes" autocomplete="off" novalidate>
      ${consequences("neutral", [
        "Every process stops sending these writes within 2 seconds. A send that has begun is finished.",
        "Reads, status checks and your decisions go on.",
        "A process that runs a release before 0.3.0 does not heed a freeze."
      ])}
      ${refusalSummary(draft)}${tenant}
      ${suggesting(draft, { name: "tool", label: "Tool", hint: "Leave it empty for every tool." }, toolChoices(tools.keys()))}
      ${noteField(draft, FREEZE_DRAFT, "Why? Your colleagues see this on every page.", true)}
      <div class="buttons"><button class="button primary danger">Freeze</button></div>${signedBy(visit)}</form>`
  )
}

export const liftForm = (visit: Visit, freeze: Freeze, draft: Draft): Html =>
  card(
    "decide",
    html`<span>Unfreeze all ${writesOf(freeze)}</span>`,
    html`<form class="stack" method="post" action="${visit.base}/freezes/lift" autocomplete="off" novalidate>
      ${hidden(Object.entries({ ...fieldsOfTarget(freeze), since: String(freeze.frozenAt) }))}
      ${consequences("neutral", [
        "These writes can be sent again within 2 seconds, unless another freeze covers them.",
        "Workflows and approved writes that were held up may then go on at once."
      ])}
      ${refusalSummary(draft)}${noteField(draft, liftDraftOf(freeze), "Why is it safe now?", false)}
      <div class="buttons"><button class="button primary">Confirm unfreezing</button><a class="button" href="${visit.base}/freezes">Cancel</a></div>
      ${signedBy(visit)}</form>`
  )

export interface FreezesPageParts {
  readonly inForce: ReadonlyArray<Freeze>
  /** Latest first. */
  readonly lifted: ReadonlyArray<Freeze>
  readonly notice: Content
  readonly form: Html
}

const MOST_LIFTED = 20

/** A notice stays as it is until the freezes change. */
const stateOf = (inForce: ReadonlyArray<Freeze>): string => `since ${inForce.map(({ frozenAt }) => frozenAt).join()}`

export const freezesPage = (visit: Visit, { inForce, lifted, notice, form }: FreezesPageParts): Page => ({
  title: "Freezes",
  section: "freezes",
  body: html`<div id="notice" data-live="${stateOf(inForce)}">${notice}</div>
    <div class="heading"><div><h1>Freezes</h1><p>New writes stop until the freeze is lifted.</p></div></div>
    <div class="columns">
      <div id="current" data-live>${card("in-force", "In force", inForce.length > 0 ? list(visit, inForce) : html`<p class="aside">No writes are frozen.</p>`)}</div>
      <div class="stack side">${form}</div>
      <div id="past" data-live>${lifted.length > 0 && card("lifted", "Lately lifted", list(visit, lifted.slice(0, MOST_LIFTED)))}</div>
    </div>`
})
