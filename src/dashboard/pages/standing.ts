/** The card "Where it stands": what is known of a write, what is not, and the times that matter. */
import { knowledgeOf } from "../../operations/views/wording.ts"
import type { DenialView } from "../../operations/views/write.ts"
import { redact } from "../../redaction/text.ts"
import type { Found } from "../lookUp.ts"
import type { Html } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import { card, time } from "../ui/parts.ts"
import type { Row } from "../ui/values.ts"
import { noteValue, rows, textValue } from "../ui/values.ts"
import type { Visit } from "../visit.ts"

const landing = ({ now }: Visit, until: number): Html =>
  now < until
    ? html`<strong>Yes, until ${time(until)}.</strong>`
    : html`Not since ${time(until)}, by the limit that its tool states.`

const denial = ({ decision, expiresAt }: DenialView): Row => [
  "Denied until",
  html`${time(expiresAt)}, by ${stored(decision?.by ?? "someone")}. ${decision?.note && noteValue(decision.note)}
    <p class="aside">Until then, a call with the parameters that were denied is refused.</p>`
]

export const standing = (visit: Visit, { write, tool, approvalsRefused }: Found): Html => {
  const { known, unknown, mayLandUntil } = knowledgeOf(write, visit.now, tool?.write.settleAfter)
  const { approval, accepted, leaseUntil } = write
  const asked = approval?.state === "open" ? approval : undefined
  const sentences = (all: ReadonlyArray<string>) => all.length > 0 && all.map((text) => html`<p>${text}</p>`)
  return card(
    "standing",
    "Where it stands",
    rows([
      ["Asked because", asked && textValue(redact(asked.reason))],
      ["Known", sentences(known)],
      ["Not known", sentences(unknown)],
      ["Could it still land?", mayLandUntil !== undefined && landing(visit, mayLandUntil)],
      ["Could it still land?", accepted && html`Yes, while the job runs. It was expected by ${time(accepted.dueAt)}.`],
      ["Answer due by", leaseUntil !== undefined && time(leaseUntil)],
      ["Decide by", asked && html`${time(asked.expiresAt)} <p class="aside">Then it expires, and is not sent.</p>`],
      ["Approval lasts until", approval?.state === "granted" && time(approval.expiresAt)],
      ...write.denials.map(denial),
      ["Approvals", approvalsRefused !== undefined && html`They cannot be read. ${stored(approvalsRefused)}`]
    ])
  )
}
