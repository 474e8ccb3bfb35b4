/** The panel of a write's page, before a person has chosen. Each choice leads to a form, so none acts in one click. */
import type { DenialView } from "../../operations/views/write.ts"
import { canCheck } from "../check.ts"
import type { Decision } from "../decisions.ts"
import { versionsFor } from "../decisions.ts"
import { linkToWrite } from "../links.ts"
import type { Found } from "../lookUp.ts"
import { seenOf } from "../seen.ts"
import { hidden } from "../ui/controls.ts"
import type { Content } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import type { IconName } from "../ui/icons.ts"
import { icon } from "../ui/icons.ts"
import { card, time } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"

const mainPanel = (visit: Visit, found: Found): Content => {
  const { write } = found
  const [seen, reveal] = [seenOf(write), visit.query.get("reveal") ?? undefined]
  const panel = (title: string, body: Content) => card("decide", title, html`<div class="stack">${body}</div>`)
  const choice = (decision: Decision, look: string, name: IconName, text: string, about: string) => {
    const href = linkToWrite(visit, write.writeId, decision, { version: versionsFor(decision, write)[0], seen, reveal })
    return html`<div class="choice"><a id="${decision}" class="button ${look}" href="${href}#decide">${icon(name)}${text}</a>
      <p class="aside">${about}</p></div>`
  }

  if (visit.operator.readOnly)
    return panel("Read-only", html`<p>You can look at this write, but not decide about it.</p>`)
  if (write.status === "in-doubt") {
    const check = html`<form class="choice" method="post" action="${linkToWrite(visit, write.writeId, "check")}">${hidden([["seen", seen]])}
      <button id="check" class="button primary">${icon("refresh")}<span data-busy="Checking…" aria-live="polite">Check now</span></button>
      <p class="aside">Asks the other side, and settles the write if the answer is clear. The write is not sent again.</p>
    </form><hr>`
    return panel("Did it happen?", [
      canCheck(found) && check,
      html`<p>${canCheck(found) ? "Or look" : "Look"} it up with the other side, by its idempotency key, and say what you found.</p>`,
      choice("happened", "", "tick", "It happened", "It is never sent again."),
      choice(
        "did-not-happen",
        "danger",
        "warning",
        "It did not happen",
        "It can be sent again. If you are wrong, it happens twice."
      )
    ])
  }
  if (write.approval?.state === "open") {
    return panel("May it be sent?", [
      choice("approve", "primary", "tick", "Approve", "It is sent once, exactly as shown here."),
      choice("deny", "", "cross", "Deny", "Nothing is sent, and the agent is told why.")
    ])
  }
  if (write.approval?.state === "granted") {
    const about = "Nothing is then sent, unless it is approved again."
    return panel("Approved, not yet sent", choice("withdraw", "", "cross", "Withdraw the approval", about))
  }
  if (versionsFor("reopen", write).length > 0) {
    return panel(
      "Settled",
      choice("reopen", "", "reopen", "Reopen", "For a mistaken decision, or a payment that bounced.")
    )
  }
  if (write.denials.length > 0) return false
  const why =
    write.status === "sending"
      ? "A call is sending this write. This page will show how that ends."
      : "This write is not waiting for a person."
  return panel("Nothing to decide", html`<p>${why}</p>`)
}

/** A denial stands whatever the write's state, and a write can have several, each for other parameters. */
const denialsPanel = (visit: Visit, { write }: Found): Content => {
  const lift = ({ approvalId, decision }: DenialView) => {
    const href = linkToWrite(visit, write.writeId, "lift", { version: approvalId, seen: seenOf(write) })
    return html`<div class="choice"><a id="lift-${approvalId}" class="button" href="${href}#decide">${icon("reopen")}Lift the denial</a>
      <p class="aside">${decision && html`Denied by ${stored(decision.by)}, ${time(decision.at, "seconds")}.`} Once it is lifted, the agent may ask again.</p></div>`
  }
  const isOffered = !visit.operator.readOnly && write.denials.length > 0
  return isOffered && card("denials", "Denied", html`<div class="stack">${write.denials.map(lift)}</div>`)
}

export const choicesPanel = (visit: Visit, found: Found): Content => [
  mainPanel(visit, found),
  denialsPanel(visit, found)
]
