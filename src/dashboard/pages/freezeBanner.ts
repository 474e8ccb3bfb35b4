/** The banner that every page has while writes are frozen. */
import * as Effect from "effect/Effect"
import type { Freeze, FreezeTarget } from "../../operations/freezes.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { freezesFor } from "../freezes.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"
import { icon } from "../ui/icons.ts"
import type { Viewer } from "../ui/layout.ts"
import { brief, counted, time } from "../ui/parts.ts"
import { briefNote } from "../ui/values.ts"

/** Such as "refund writes of shop-1", to go inside a sentence. */
export const writesOf = ({ scope, tool }: FreezeTarget): Html =>
  html`${tool !== undefined && html`${brief(tool)} `}writes${scope === "" ? " that have no tenant" : scope && html` of ${brief(scope)}`}`

const banner = (content: Content): Html =>
  html`<div class="banner warn"><div>${icon("pause")}<p>${content}</p></div></div>`

const breadthOf = ({ scope, tool }: Freeze): number => 2 * Number(scope === undefined) + Number(tool === undefined)

/** It names the widest freeze and counts the others, so that it stays short on a phone. */
const bannerOf = ({ base }: Viewer, inForce: ReadonlyArray<Freeze>): Content => {
  const [widest, ...others] = inForce.toSorted((a, b) => breadthOf(b) - breadthOf(a))
  if (widest === undefined) return false
  const link = others.length === 0 ? "See the freeze" : `See this and ${counted(others.length, "other freeze")}`
  return banner(
    html`<strong>All ${writesOf(widest)} are frozen.</strong> By ${brief(widest.by)}, since ${time(widest.frozenAt)}${
      widest.note ? html`: ${briefNote(widest.note)}` : "."
    } <a id="banner-link" href="${base}/freezes">${link}</a>`
  )
}

export const freezeBanner = (viewer: Viewer): Effect.Effect<Content, never, IdempotencyStore> =>
  Effect.match(freezesFor(viewer.operator), {
    onSuccess: (inForce) => bannerOf(viewer, inForce),
    onFailure: () => banner(html`<strong>Writes may be frozen.</strong> The list of freezes cannot be read just now.`)
  })
