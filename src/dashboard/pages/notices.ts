/** What a write's page says about the action that led to it. */
import { sentenceOf } from "../../operations/views/historyWording.ts"
import type { WriteView } from "../../operations/views/write.ts"
import type { Answered, Silence, Unanswered } from "../check.ts"
import type { Decision } from "../decisions.ts"
import { linkToWrite, listBehind } from "../links.ts"
import { changesSince } from "../seen.ts"
import { noteOf } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html, stored, storedPlain } from "../ui/html.ts"
import type { Tone } from "../ui/parts.ts"
import { counted, detail, notice, time } from "../ui/parts.ts"
import { jsonValue, noteValue, readableName, textValue } from "../ui/values.ts"
import type { Visit } from "../visit.ts"

export type Done = Decision | Exclude<Answered, "changed">

/** `detail` gives nothing when the write no longer bears the title out. */
type Message = readonly [tone: Tone, title: string, detail: (write: WriteView) => string | false]

const whileIt = (status: WriteView["status"], text: string) => (write: WriteView) => write.status === status && text

const afterApproval = ({ approval, status }: WriteView): string | false => {
  if (approval?.state === "granted") return "It has not been sent yet."
  return (
    approval?.state === "used" &&
    (status === "applied" ? "It has been sent, and it happened." : "A call has gone on with it.")
  )
}

const afterRulingOut = ({ status, audit, history }: WriteView): string | false => {
  const last = history.findLast(({ event }) => event === "decided" || event === "reopened" || event === "claimed")
  if (last?.event === "reopened" || audit.at(-1)?.verdict !== "not-applied") return false
  if (last?.event === "claimed") return "It has been sent again since."
  return (
    status === "not-applied" &&
    `The next call may send it${audit.at(-1)?.newKey ? ", under a new idempotency key" : ""}.`
  )
}

/** Whether the last thing that a person did was to take back a decision of this kind. */
const wasLastWithdrawn = ({ history }: WriteView, decided: "approval_granted" | "approval_denied"): boolean => {
  const last = history.findLast(({ by }) => by !== undefined)
  return (
    last?.event === "approval_withdrawn" &&
    history.some(({ event, approvalId }) => event === decided && approvalId === last.approvalId)
  )
}

const messages: Readonly<Record<Done, Message>> = {
  approve: ["good", "Approved.", afterApproval],
  deny: [
    "good",
    "Denied.",
    ({ approval, denials }) =>
      denials.some(({ approvalId }) => approvalId === approval?.approvalId) && "Nothing is sent."
  ],
  withdraw: [
    "good",
    "Withdrawn.",
    (write) => wasLastWithdrawn(write, "approval_granted") && "Nothing is sent under that approval."
  ],
  lift: [
    "good",
    "The denial is lifted.",
    (write) => wasLastWithdrawn(write, "approval_denied") && "The agent may ask again."
  ],
  happened: ["good", "Recorded: it happened.", whileIt("applied", "It will not be sent again.")],
  "did-not-happen": ["good", "Recorded: it had not happened.", afterRulingOut],
  reopen: ["good", "Reopened.", ({ reopened }) => reopened && "It waits for a person to settle it."],
  found: ["good", "The other side says that it happened.", whileIt("applied", "The write is settled.")],
  "ruled-out": [
    "good",
    "The check shows that it did not happen.",
    whileIt("not-applied", "The next call may send it.")
  ],
  unsettled: [
    "warn",
    "The other side has no trace of it yet.",
    whileIt("in-doubt", "That is no proof, so it stays in doubt.")
  ],
  unstored: ["warn", "The answer could not be recorded.", whileIt("in-doubt", "Check again.")],
  unverifiable: [
    "warn",
    "This write cannot be checked from here.",
    whileIt("in-doubt", "Look it up with the other side.")
  ]
}

/** The name under which the page's script keeps the note of a form. */
export const draftNameOf = (writeId: string, decision: string): string => `${writeId} ${decision}`

/** Anyone can write such a link, and it outlives the moment. So the notice is shown only while the write agrees with it. */
export const doneNotice = (visit: Visit, write: WriteView): Content => {
  const [done, message] = Object.entries(messages).find(([name]) => name === visit.query.get("done")) ?? []
  const text = message?.[2](write)
  if (!done || !message || !text) return false
  const [tone, title] = message
  const { href, name } = listBehind(visit)
  const back = html`<a id="back" href="${href}" data-recorded="${draftNameOf(write.writeId, done)}">Back to ${name}</a>`
  return notice(tone, title, html`${text} ${tone === "good" && back}`)
}

const MOST_CHANGES = 6

const CHANGED = "This write changed while you were looking at it, so nothing was recorded just now."

export const TOO_LATE = "It is too late to withdraw the approval, since a call has gone on with it."

/** `shown` is the form or the link that was made for the write as it was then. */
export const staleNotice = (visit: Visit, write: WriteView, shown: URLSearchParams, title = CHANGED): Html => {
  const { entries, parameters } = changesSince(shown.get("seen"), write)
  const note = noteOf(shown)
  const left = entries.length - MOST_CHANGES
  return notice(
    "warn",
    title,
    html`<ul class="consequences">${left > 0 && html`<li>The history below has ${counted(left, "earlier change")}.</li>`}
        ${entries.slice(-MOST_CHANGES).map((entry) => html`<li dir="ltr">${storedPlain(sentenceOf(entry))}</li>`)}</ul>
      ${parameters.map(([name, value]) => detail(html`${stored(readableName(name))} is now`, jsonValue(value)))}
      ${note !== "" && detail("Your note", noteValue(note))}
      <p><a id="afresh" href="${linkToWrite(visit, write.writeId)}">Start again from how it stands now</a></p>`
  )
}

const titleOf = (silence: Silence): string => {
  switch (silence._tag) {
    case "held":
      return "The other side was not asked, because it has told us to wait."
    case "timed-out":
      return `The other side did not answer within ${counted(Math.ceil(silence.after / 1000), "second")}.`
    case "crashed":
      return "The check failed in the tool's own code. The cause is in the server's log."
    case "failed":
      return silence.code === "permission_deny"
        ? "The other side refused the application's credentials. Tell whoever runs it."
        : "The check failed."
  }
}

export const unansweredNotice = ({ silence, notBefore }: Unanswered): Html =>
  notice(
    "warn",
    titleOf(silence),
    html`Nothing is settled. ${notBefore !== undefined && html`It can be checked again from ${time(notBefore, "seconds")}.`}
      ${silence._tag === "failed" && detail("Cause", textValue(`${silence.message} (${silence.code})`))}`
  )
