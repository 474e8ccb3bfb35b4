/** The panel of a write's page, before a person has chosen. Each choice leads to a form, so none acts in one click. */
import { canCheck } from "../check.ts"
import type { Decision } from "../decisions.ts"
import { versionsFor } from "../decisions.ts"
import { linkToWrite } from "../links.ts"
import type { Found } from "../lookUp.ts"
import { seenOf } from "../seen.ts"
import { hidden } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import type { IconName } from "../ui/icons.ts"
import { icon } from "../ui/icons.ts"
import { card } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"

export const choicesPanel = (visit: Visit, found: Found): Html => {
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
  if (versionsFor("reopen", write).length > 0) {
    return panel(
      "Settled",
      choice("reopen", "", "reopen", "Reopen", "For a mistaken decision, or a payment that bounced.")
    )
  }
  const why =
    write.status === "sending"
      ? "A call is sending this write. This page will show how that ends."
      : "This write is not waiting for a person."
  return panel("Nothing to decide", html`<p>${why}</p>`)
}
