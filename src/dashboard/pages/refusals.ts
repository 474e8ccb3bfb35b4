/** The pages that say why a request was not served. */
import type { Classified } from "../../errors/colours.ts"
import { isTransient } from "../../errors/colours.ts"
import { safeText } from "../../redaction/text.ts"
import { hidden, noteOf } from "../ui/controls.ts"
import type { Content } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import type { IconName } from "../ui/icons.ts"
import type { Page, Viewer } from "../ui/layout.ts"
import { messagePage } from "../ui/layout.ts"
import { detail } from "../ui/parts.ts"
import { noteValue } from "../ui/values.ts"

export const UNTRUSTED_HOST: Page = messagePage(
  403,
  "lock",
  "The dashboard does not answer at this address",
  html`Use the address that you were given. To serve it under this name, whoever runs it can add the name to its
    <code>hosts</code> option.`
)

export const CROSS_SITE: Page = messagePage(
  403,
  "lock",
  "That request did not come from this dashboard",
  "Nothing was changed. Decisions are taken only from the dashboard's own pages."
)

export const READ_ONLY: Page = messagePage(403, "lock", "Your access is read-only", "Nothing was changed.")

export const BEYOND_REACH: Page = messagePage(
  403,
  "lock",
  "That reaches beyond your tenants",
  "Nothing was changed. You can set and lift only the freezes of your own tenants."
)

export const CANNOT_FREEZE: Page = {
  ...messagePage(
    200,
    "info",
    "This store cannot keep freezes",
    html`The application has a store of its own, which lacks the optional member <code>freezes</code>.`
  ),
  section: "freezes"
}

export const NO_ACCESS: Page = messagePage(
  403,
  "lock",
  "You do not have access",
  "Nothing was changed. Ask whoever runs this dashboard for the right to use it."
)

export const UNREADABLE_FORM: Page = messagePage(
  400,
  "warning",
  "That form could not be read",
  "It was cut short, or is larger than 1 MB. Nothing was changed."
)

export const BROKEN: Page = messagePage(
  500,
  "warning",
  "Something went wrong",
  "The cause is in the server's log. If you were deciding about a write, open it again to see where it stands."
)

export const noSuchWrite = ({ base }: Viewer): Page =>
  messagePage(
    404,
    "search",
    "There is no such write",
    "The ID may be mistyped, the record may have been deleted for its age, or it may belong to a tenant that you cannot see.",
    html`<p><a href="${base}/">Back to the inbox</a></p>`
  )

/** A form that was posted and not dealt with. `probe` is a page that loads once the form is worth sending again. */
export interface Unsent {
  readonly form: URLSearchParams
  readonly probe: string
}

interface Obstacle {
  readonly status: number
  readonly emblem: IconName
  readonly title: string
  readonly toReader: string
  readonly toSender: string
  readonly cause?: Content
}

/**
 * A page that was only asked for loads itself again. A form is kept whole, and is posted to the same address. That is
 * safe, since a form names the version that it is about.
 */
const heldUp = ({ status, emblem, title, toReader, toSender, cause }: Obstacle, unsent: Unsent | undefined): Page => {
  if (unsent === undefined) return { ...messagePage(status, emblem, title, toReader, cause), updates: "retry" }
  const note = noteOf(unsent.form)
  const kept = html`${note !== "" && detail("Your note", noteValue(note))}
    <form method="post">${hidden(unsent.form)}<button class="button primary">Try again</button></form>
    <p id="ready" role="status"></p>${cause}`
  return { ...messagePage(status, emblem, title, toSender, kept), updates: "probe", source: unsent.probe }
}

export const signedOut = (unsent: Unsent | undefined): Page => {
  const how = "If you started this dashboard from a terminal, open the link that it printed."
  const toReader = `Sign in to your application, and then come back to this page. ${how}`
  const toSender = `Nothing was recorded, and your form is kept here. Sign in again in another tab, and then try again. ${how}`
  return heldUp({ status: 401, emblem: "lock", title: "You are not signed in", toReader, toSender }, unsent)
}

export const signInUnchecked = (unsent: Unsent | undefined): Page => {
  const title = "Your sign-in could not be checked"
  const toReader = "The cause is in the server's log. This page comes back by itself once the check works again."
  const toSender = "Nothing was recorded, and your form is kept here. The cause is in the server's log."
  return heldUp({ status: 503, emblem: "warning", title, toReader, toSender }, unsent)
}

const OUTAGE = {
  status: 503,
  emblem: "warning",
  title: "The database is not answering",
  toReader: "Nothing is lost. This page comes back by itself when the database does.",
  toSender: "Your decision may or may not have been recorded. It is safe to try again: it cannot be recorded twice."
} as const

const NOT_AN_OUTAGE = "Waiting will not mend this. Show the cause below to whoever runs the dashboard."

const REFUSAL = {
  status: 500,
  emblem: "lock",
  title: "The database refused this",
  toReader: NOT_AN_OUTAGE,
  toSender: `${NOT_AN_OUTAGE} Your form is kept here.`
} as const

/** A missing right or table is told apart from an outage, since it needs someone to act. */
export const storeFailed = (error: Classified, unsent: Unsent | undefined): Page => {
  const cause = html`<p class="aside">${stored(safeText(error.message))}</p>`
  return heldUp({ ...(isTransient(error) ? OUTAGE : REFUSAL), cause }, unsent)
}
