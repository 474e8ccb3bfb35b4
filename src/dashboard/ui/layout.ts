/** The frame around every page. The styles and the script are inline, so that a page is one request. */
import type { Operator } from "../operator.ts"
import { BASE_STYLES } from "./baseStyles.ts"
import type { Content, Html } from "./html.ts"
import { html, stored, storedPlain, trusted } from "./html.ts"
import type { IconName } from "./icons.ts"
import { icon } from "./icons.ts"
import { LIVE_SCRIPT } from "./liveScript.ts"
import { NARROW_STYLES } from "./narrowStyles.ts"
import { PAGE_SCRIPT } from "./pageScript.ts"
import { PAGE_STYLES } from "./pageStyles.ts"
import { badge } from "./parts.ts"

export const STYLES: string = BASE_STYLES + PAGE_STYLES + NARROW_STYLES

export const SCRIPT: string = PAGE_SCRIPT + LIVE_SCRIPT

const LOGO = `data:image/svg+xml,${encodeURIComponent(
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#2a3140"/>` +
    `<path d="M7 17v-3" stroke="#ffd54d" stroke-width="3" stroke-linecap="round"/>` +
    `<path d="M12 17v-6.5" stroke="#ff9d42" stroke-width="3" stroke-linecap="round"/>` +
    `<path d="M17 17V7" stroke="#ff6257" stroke-width="3" stroke-linecap="round"/></svg>`
)}`

export interface Page {
  readonly title: string
  readonly body: Content
  /** 200 by default. */
  readonly status?: number | undefined
  readonly section?: "inbox" | "activity" | "overview" | "freezes"
  /**
   * `live`, the default, keeps the page current. `retry` loads it again as soon as the server has something better.
   * `probe` only says when the server is ready again.
   */
  readonly updates?: "live" | "retry" | "probe" | "never"
  /** Where the updates come from, if not from the page's own address. */
  readonly source?: string
}

/** Who is looking, and the path that every link starts with. */
export interface Viewer {
  readonly operator: Operator
  readonly base: string
}

const navigation = ({ operator, base }: Viewer, section: Page["section"]): Html => {
  const link = (name: Page["section"], path: string, text: string) =>
    html`<a href="${base}${path}" ${name === section && html`aria-current="page"`}>${text}</a>`
  return html`<nav aria-label="Main">${link("inbox", "/", "Inbox")}${link("activity", "/activity", "Activity")}
      ${link("overview", "/overview", "Overview")}${link("freezes", "/freezes", "Freezes")}</nav>
    <form role="search" aria-label="Quick search" action="${base}/find" autocomplete="off">${icon("search")}
      <input type="search" name="q" aria-label="Find a write" placeholder="Find a write" required>
    </form>
    <span class="who">${operator.readOnly && badge("neutral", "lock", "Read-only")}
      <span class="unseen">Signed in as</span>${stored(operator.name)}</span>`
}

export const documentOf = (page: Page, viewer: Viewer | undefined, banner?: Content): Html => html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${storedPlain(page.title)} · Triage</title>
  <link rel="icon" href="${LOGO}">
  <style>${trusted(STYLES)}</style>
</head>
<body data-updates="${page.updates ?? "live"}" ${page.source && html`data-source="${page.source}"`} data-operator="${viewer?.operator.name}">
  <header class="top"><a class="skip" href="#main">Skip to the content</a>
    <div class="bar"><span class="brand"><img src="${LOGO}" alt="">Triage</span>${viewer && navigation(viewer, page.section)}</div>
    <div id="banner" aria-live="polite" data-live>${banner}</div>
  </header>
  <section class="toasts" aria-label="Updates">
    <div class="warn"><p id="connection" role="status"></p></div>
    <div class="info"><p id="paused" role="status"></p><button id="update" class="button small">Update now</button></div>
  </section>
  <main id="main" class="stack" tabindex="-1">${page.body}</main>
  <script type="module">${trusted(SCRIPT)}</script>
</body>
</html>`

/** A page that only says why there is no other. */
export const messagePage = (status: number, name: IconName, title: string, detail: Content, more?: Content): Page => ({
  status,
  title,
  updates: "never",
  body: html`<div class="card message stack">${icon(name)}<h1>${title}</h1><p>${detail}</p>${more}</div>`
})
