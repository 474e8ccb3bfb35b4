/** The figures at the top of the inbox and of the overview. */
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import type { IconName } from "../ui/icons.ts"
import { emblem } from "../ui/parts.ts"
import type { Tone } from "../ui/parts.ts"

export const tile = (tone: Tone, name: IconName, title: string, value: Content, href?: string): Html =>
  html`<div class="card"><dt>${emblem(tone, name)}${title}</dt>
    <dd>${href ? html`<a id="tile-${name}" href="${href}"><span class="unseen">${title}: </span>${value}</a>` : value}</dd></div>`

/** Stands for a count of approvals that cannot be had. A zero would say that nothing is waiting. */
export const missingCount = (hasApprovals: boolean, refused: string | undefined): Html | undefined => {
  if (!hasApprovals) return html`<span class="aside">Not set up</span>`
  return refused === undefined ? undefined : html`<span class="aside">Cannot be read</span>`
}
