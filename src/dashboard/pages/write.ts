/** One write: what it asks for, what is known of it, and its past. The panel beside them is where a person decides. */
import type { WriteView } from "../../operations/views/write.ts"
import { redact } from "../../redaction/text.ts"
import { linkToWrite, listBehind } from "../links.ts"
import type { Found } from "../lookUp.ts"
import type { Content, Html } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import { icon } from "../ui/icons.ts"
import type { Page } from "../ui/layout.ts"
import { brief, callout, card, copyable, shorten } from "../ui/parts.ts"
import { jsonValue, rows, textValue } from "../ui/values.ts"
import type { Visit } from "../visit.ts"
import { choicesPanel } from "./choices.ts"
import { standing } from "./standing.ts"
import { statusBadges } from "./status.ts"
import { timeline } from "./timeline.ts"

export interface WritePageParts {
  readonly notice?: Content
  /** It takes the place of the choices, and is never replaced while the page updates itself. */
  readonly form?: Html
  /** The address of that form. */
  readonly source?: string
}

const parameters = (visit: Visit, { write, revealed }: Found, source: string | undefined): Content => {
  const { approval } = write
  const sent =
    write.params !== undefined && write.params !== null && card("parameters", "What was sent", jsonValue(write.params))
  if (approval?.state !== "open" && approval?.state !== "granted") return sent
  const reveal = source ? `${source}&reveal=yes` : linkToWrite(visit, write.writeId, "", { reveal: "yes" })
  const mayReveal = approval.masked && approval.state === "open" && revealed === undefined && !visit.operator.readOnly
  const offer = html`Part of this looks like a secret, and is hidden. It is sent too. <a id="reveal" href="${reveal}">Show everything</a>`
  const body = html`<div class="stack">${jsonValue(revealed ?? approval.params)}${mayReveal && callout("warn", offer)}</div>`
  return [sent, card(sent ? "asked" : "parameters", "What will be sent", body)]
}

/** The other side may know the write by any of these. A decision names its key too, in case the history has dropped it. */
const earlierKeysOf = ({ history, audit, idempotencyKey: latest }: WriteView): ReadonlyArray<string> => [
  ...new Set([...history, ...audit].flatMap(({ idempotencyKey: key }) => (key && key !== latest ? [key] : [])))
]

const references = ({ write }: Found): Html => {
  const { scope, tool, key, occurrence, idempotencyKey, accepted, writeId } = write
  const earlier = earlierKeysOf(write).map((text) => copyable("earlier idempotency key", text))
  return card(
    "references",
    "References",
    rows([
      ["Idempotency key", idempotencyKey && copyable("idempotency key", idempotencyKey)],
      ["Earlier idempotency keys", earlier.length > 0 && earlier],
      ["Tool", tool && textValue(tool)],
      ["Tenant", scope && textValue(scope)],
      ["Key", key && textValue(key)],
      ["Repeat", occurrence > 1 && `No. ${occurrence} with this key, asked for on purpose`],
      ["Job", accepted && copyable("job's handle", redact(accepted.handle))],
      ["Write ID", copyable("write ID", writeId)]
    ])
  )
}

/** A notice stays as it is until the write moves on from this state. */
const stateOf = ({ status, version, approval, denials }: WriteView): string =>
  [status, version, approval?.approvalId, approval?.state, denials.length].join(" ")

export const writePage = (visit: Visit, found: Found, { notice, form, source }: WritePageParts): Page => {
  const { write, tool } = found
  const labels = Object.entries(write.labels).map(([name, text]) => [stored(name), textValue(redact(text))] as const)
  const title = (write.summary && redact(write.summary)) || write.key || write.writeId
  const subtitle = [write.summary ? write.key : "", write.tool, write.scope].map(
    (text) => text !== "" && html`<span>${brief(text)}</span>`
  )
  const back = listBehind(visit)
  return {
    title: shorten(title, 80),
    body: html`<a class="crumb" href="${back.href}">${icon("back")}${back.title}</a>
      <div id="notice" data-live="${stateOf(write)}">${notice}</div>
      <div class="heading" id="heading" data-live><div>
        <div class="title"><h1>${brief(title, 200)}</h1>${statusBadges(write, visit.now)}</div>
        <p class="subtitle">${subtitle}${tool && html`<span class="clip">${brief(tool.description, 200)}</span>`}</p>
      </div></div>
      <div class="columns">
        <div class="stack" id="facts" data-live>
          ${standing(visit, found)}${parameters(visit, found, source)}
          ${write.result !== undefined && write.result !== null && card("outcome", "Result", jsonValue(write.result))}
        </div>
        <div class="stack side">${form ?? html`<div class="stack" id="choices" data-live>${choicesPanel(visit, found)}</div>`}
          <div class="stack" id="names" data-live>${references(found)}${labels.length > 0 && card("labels", "Labels", rows(labels))}</div></div>
        <div id="past" data-live>${card("history", "History", timeline(write.history))}</div>
      </div>`
  }
}
