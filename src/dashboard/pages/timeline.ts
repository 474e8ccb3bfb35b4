import type { HistoryEntry } from "../../operations/history.ts"
import { detailsOf, sentenceOf } from "../../operations/views/historyWording.ts"
import { redact } from "../../redaction/text.ts"
import type { Html } from "../ui/html.ts"
import { html, stored, storedPlain } from "../ui/html.ts"
import type { IconName } from "../ui/icons.ts"
import type { Tone } from "../ui/parts.ts"
import { detail, emblem, time } from "../ui/parts.ts"
import { noteValue, textValue } from "../ui/values.ts"

/** By an entry's outcome or, failing that, by its event. */
const emblems = new Map<string | undefined, readonly [Tone, IconName]>([
  ["applied", ["good", "tick"]],
  ["not-applied", ["neutral", "cross"]],
  ["approval_requested", ["info", "approval"]],
  ["approval_granted", ["good", "approval"]],
  ["approval_denied", ["neutral", "cross"]],
  ["approval_withdrawn", ["neutral", "reopen"]],
  ["approval_expired", ["neutral", "clock"]],
  ["claimed", ["neutral", "send"]],
  ["retried", ["neutral", "refresh"]],
  ["succeeded", ["good", "tick"]],
  ["accepted", ["neutral", "clock"]],
  ["refused", ["neutral", "cross"]],
  ["unanswered", ["danger", "doubt"]],
  ["listed", ["danger", "doubt"]],
  ["verified", ["neutral", "search"]],
  ["reopened", ["info", "reopen"]]
])

const code = (name: string, text: string): Html =>
  html`<div class="detail aside"><span>${name}</span><code>${stored(text)}</code></div>`

const item = (entry: HistoryEntry): Html => {
  const [tone, name] = emblems.get(entry.outcome) ?? emblems.get(entry.event) ?? ["neutral", "dot"]
  const details = detailsOf(entry).map(([label, text]) =>
    label === "Trace" ? code(label, text) : detail(label, label === "Note" ? noteValue(text) : textValue(redact(text)))
  )
  return html`<li>${emblem(tone, name)}
    <div><p dir="ltr">${storedPlain(sentenceOf(entry))}</p>${entry.idempotencyKey && code("Idempotency key", entry.idempotencyKey)}${details}</div>
    <span class="aside">${time(entry.at)}</span></li>`
}

export const timeline = (history: ReadonlyArray<HistoryEntry>): Html =>
  history.length === 0
    ? html`<p class="aside">Nothing is recorded.</p>`
    : html`<ol class="timeline">${history.map(item)}</ol>`
