/** The small pieces that every page is made of. */
import type { Content, Html } from "./html.ts"
import { html, stored } from "./html.ts"
import type { IconName } from "./icons.ts"
import { icon } from "./icons.ts"

export type Tone = "neutral" | "info" | "good" | "warn" | "danger"

export const badge = (tone: Tone, name: IconName, text: string): Html =>
  html`<span class="badge ${tone}">${icon(name)}${text}</span>`

export const emblem = (tone: Tone, name: IconName): Html => html`<span class="emblem ${tone}">${icon(name)}</span>`

/** A name and its value, in small type under a sentence. */
export const detail = (name: Content, value: Content): Html =>
  html`<div class="detail"><span>${name}</span><div>${value}</div></div>`

const toneIcons = { neutral: "info", info: "info", good: "tick", warn: "warning", danger: "warning" } as const

export const callout = (tone: Tone, content: Content): Html =>
  html`<div class="callout ${tone}">${icon(toneIcons[tone])}<div>${content}</div></div>`

/** The answer to what the person has just done. It takes the focus, so that a screen reader starts there. */
export const notice = (tone: Tone, title: string, detail?: Content): Html =>
  html`<div class="notice" role="${tone === "good" ? "status" : "alert"}" tabindex="-1" autofocus>
    ${callout(tone, html`<strong>${title}</strong> ${detail}`)}</div>`

/** What a form says before the person confirms it. */
export const consequences = (tone: Tone, sentences: ReadonlyArray<string>): Html =>
  callout(
    tone,
    html`<h3>What will follow</h3><ul class="consequences">${sentences.map((text) => html`<li>${text}</li>`)}</ul>`
  )

export const card = (id: string, title: Content, body: Content): Html =>
  html`<section class="card" id="${id}" aria-labelledby="${id}-title">
    <h2 id="${id}-title">${title}</h2>${body}</section>`

export const emptyState = (name: IconName, title: string, detail: Content): Html =>
  html`<div class="empty">${icon(name)}<p><strong>${title}</strong></p><p>${detail}</p></div>`

export const copyable = (what: string, text: string): Html =>
  html`<span class="copyable"><code>${stored(text)}</code><button type="button" class="button small" data-copy>
    ${icon("copy")}<span aria-live="polite">Copy</span><span class="unseen">the ${what}</span></button></span>`

export const number = (count: number): string => count.toLocaleString("en")

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`

const MOST_ROWS = 200

/** A card with a table of figures. It says how many rows it has left out. */
export const table = <A>(
  id: string,
  title: string,
  head: Html,
  items: ReadonlyArray<A>,
  row: (item: A) => Html,
  whenEmpty: Content
): Html =>
  html`<section class="card list" id="${id}" aria-labelledby="${id}-title"><header><h2 id="${id}-title">${title}</h2></header>
    ${items.length === 0 ? html`<p>${whenEmpty}</p>` : html`<table><thead><tr>${head}</tr></thead><tbody>${items.slice(0, MOST_ROWS).map(row)}</tbody></table>`}
    ${items.length > MOST_ROWS && html`<p>${number(items.length - MOST_ROWS)} more are not shown.</p>`}</section>`

export const duration = (millis: number): string => {
  const minutes = Math.floor(millis / 60_000)
  if (minutes < 1) return "< 1 min"
  if (minutes < 60) return `${minutes} min`
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h` : `${number(Math.floor(minutes / 1440))} days`
}

export const isoOf = (at: number): string => new Date(Math.max(0, Math.min(at, 8.64e15))).toISOString()

/** The page's script rewrites it in the reader's own time zone. */
export const time = (at: number, precision: "minutes" | "seconds" = "minutes"): Html => {
  const inUtc = isoOf(at).slice(0, precision === "minutes" ? -8 : -5)
  return html`<time datetime="${isoOf(at)}" title="${isoOf(at)}" data-local="${precision}">${inUtc.replace("T", " ")} UTC</time>`
}

export const age = (since: number, now: number): Html =>
  html`<time datetime="${isoOf(since)}" title="${isoOf(since)}">${duration(now - since)}</time>`

/** Long text loses its middle, since names that differ often do so only at their ends. */
export const shorten = (text: string, limit: number): string => {
  if (text.length <= limit) return text
  const half = Math.floor((limit - 1) / 2)
  return `${text.slice(0, half).toWellFormed()}…${text.slice(-half).toWellFormed()}`
}

/** Stored text for a cell or a heading. A write's own page has the whole of it. */
export const brief = (text: string, limit = 100): Html => stored(shorten(text, limit))
