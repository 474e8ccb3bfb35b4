/** The routes that show, set and lift freezes. */
import * as Effect from "effect/Effect"
import { findWrites } from "../../operations/activity.ts"
import type { Freeze } from "../../operations/freezes.ts"
import { freeze, unfreeze } from "../../operations/freezes.ts"
import { targetKey } from "../../writes/freezes/freeze.ts"
import { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { fieldsOfTarget, freezesFor, targetOfFields } from "../freezes.ts"
import { queryString } from "../links.ts"
import { isWithinReach } from "../operator.ts"
import { writesOf } from "../pages/freezeBanner.ts"
import type { FreezesPageParts } from "../pages/freezes.ts"
import { FREEZE_DRAFT, freezeForm, freezesPage, liftDraftOf, liftForm } from "../pages/freezes.ts"
import { BEYOND_REACH, CANNOT_FREEZE, READ_ONLY } from "../pages/refusals.ts"
import { draftOf, noteOf, problemsWithNote } from "../ui/controls.ts"
import type { Content } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import { detail, notice } from "../ui/parts.ts"
import { noteValue } from "../ui/values.ts"
import type { Visit } from "../visit.ts"
import type { Answer, Handler, Reply } from "./handler.ts"

type Lists = Pick<FreezesPageParts, "inForce" | "lifted">

const withFreezes = (use: (visit: Visit, lists: Lists, form: URLSearchParams) => Answer): Handler =>
  Effect.fnUntraced(function* (visit, _, form) {
    if ((yield* IdempotencyStore).freezes === undefined) return CANNOT_FREEZE
    const [inForce, lifted] = [yield* freezesFor(visit.operator), yield* freezesFor(visit.operator, { lifted: true })]
    return yield* use(visit, { inForce, lifted }, form)
  })

/** A target can be frozen again after it is lifted, so links and forms name a freeze by its time as well. */
const namedBy = (fields: URLSearchParams, freezes: ReadonlyArray<Freeze>): Freeze | undefined =>
  freezes.find(
    (one) => targetKey(one) === targetKey(targetOfFields(fields)) && String(one.frozenAt) === fields.get("since")
  )

const addressOf = ({ base }: Visit, path: string, named: Freeze, done?: string): string =>
  base + path + queryString({ ...fieldsOfTarget(named), since: named.frozenAt, done })

/** The answer to a form that changed nothing. The page then updates itself from the plain list. */
const unchanged = (visit: Visit, lists: Lists, title: string, why: Content, form: URLSearchParams): Reply => {
  const note = noteOf(form)
  const shown = notice("warn", title, html`${why} ${note !== "" && detail("Your note", noteValue(note))}`)
  const page = freezesPage(visit, { ...lists, notice: shown, form: freezeForm(visit, draftOf()) })
  return { ...page, status: 409, source: `${visit.base}/freezes` }
}

/** A misspelt name would freeze nothing. It is looked up only after the freeze is in force, so that it delays nothing. */
const matchesNoWrite = ({ tools }: Visit, { scope, tool }: Freeze): Effect.Effect<boolean, never, IdempotencyStore> => {
  const queries = [
    ...(scope === undefined ? [] : [{ scopes: [scope] }]),
    ...(tool === undefined || tools.has(tool) ? [] : [{ tool }])
  ]
  return Effect.forEach(queries, (query) => findWrites({ ...query, limit: 1 })).pipe(
    Effect.map((pages) => pages.some(({ writes }) => writes.length === 0)),
    Effect.timeout("2 seconds"),
    Effect.orElseSucceed(() => false)
  )
}

/** Anyone can write such a link, so the notice is shown only while the freezes agree with it. */
const doneNotice = Effect.fnUntraced(function* (visit: Visit, { inForce, lifted }: Lists) {
  const done = visit.query.get("done")
  const named = namedBy(visit.query, done === "freeze" ? inForce : done === "lift" ? lifted : [])
  if (named === undefined) return false
  if (done === "lift") {
    const rest = inForce.length > 0 ? " Other freezes are still in force." : ""
    return notice(
      "good",
      "Unfrozen.",
      html`<span data-recorded="${liftDraftOf(named)}">The freeze of all ${writesOf(named)} is lifted.${rest}</span>`
    )
  }
  const stopped = html`<span data-recorded="${FREEZE_DRAFT}">No ${writesOf(named)} are sent until someone lifts this freeze.</span>`
  return (yield* matchesNoWrite(visit, named))
    ? notice("warn", "Frozen, but no stored write has this tenant or tool.", html`Check how it is spelt. ${stopped}`)
    : notice("good", "Frozen.", stopped)
})

export const showFreezes: Handler = withFreezes((visit, lists) =>
  Effect.map(doneNotice(visit, lists), (shown) =>
    freezesPage(visit, { ...lists, notice: shown, form: freezeForm(visit, draftOf()) })
  )
)

export const setFreeze: Handler = withFreezes(
  Effect.fnUntraced(function* (visit, lists, form) {
    // A name that was pasted often has a space at its end, and would then match no write.
    const typed = ["tenant", "tool"].map((name) => [name, form.get(name)?.trim() ?? ""])
    const target = targetOfFields(new URLSearchParams(typed))
    if (!isWithinReach(visit.operator, target)) return BEYOND_REACH
    const [by, note] = [visit.operator.name, noteOf(form)]
    const problems = problemsWithNote(note, "Say why you are freezing these writes.")
    if (problems.size > 0) {
      const page = freezesPage(visit, { ...lists, notice: false, form: freezeForm(visit, draftOf(form, problems)) })
      return { ...page, status: 422 }
    }
    const standing = yield* freeze(target, { by, note })
    if (standing.by === by && standing.note === note)
      return { redirect: addressOf(visit, "/freezes", standing, "freeze") }
    const latest = { ...lists, inForce: yield* freezesFor(visit.operator) }
    const why = html`${stored(standing.by)} froze them first, and that freeze stays as it is.`
    return unchanged(visit, latest, "These writes are frozen already.", why, form)
  })
)

/** Runs `use` with the freeze that the link or the form names, if it is still in force and the person may lift it. */
const withLiftable = (visit: Visit, lists: Lists, fields: URLSearchParams, use: (named: Freeze) => Answer): Answer => {
  if (visit.operator.readOnly) return Effect.succeed(READ_ONLY)
  if (!isWithinReach(visit.operator, targetOfFields(fields))) return Effect.succeed(BEYOND_REACH)
  const named = namedBy(fields, lists.inForce)
  if (named) return use(named)
  const former = namedBy(fields, lists.lifted)
  if (former?.lifted?.by === visit.operator.name) {
    return Effect.succeed({ redirect: addressOf(visit, "/freezes", former, "lift") })
  }
  const why = former?.lifted && html`${stored(former.lifted.by)} lifted it.`
  return Effect.succeed(
    unchanged(visit, lists, "That freeze is no longer in force, so nothing was changed.", why, fields)
  )
}

const liftPage = (visit: Visit, lists: Lists, named: Freeze, draft = draftOf()) => ({
  ...freezesPage(visit, { ...lists, notice: false, form: liftForm(visit, named, draft) }),
  source: addressOf(visit, "/freezes/lift", named)
})

export const showLift: Handler = withFreezes((visit, lists) =>
  withLiftable(visit, lists, visit.query, (named) => Effect.succeed(liftPage(visit, lists, named)))
)

export const liftFreeze: Handler = withFreezes((visit, lists, form) =>
  withLiftable(visit, lists, form, (named) => {
    const note = noteOf(form)
    const problems = problemsWithNote(note)
    if (problems.size > 0)
      return Effect.succeed({ ...liftPage(visit, lists, named, draftOf(form, problems)), status: 422 })
    const lifting = unfreeze(
      { scope: named.scope, tool: named.tool },
      { by: visit.operator.name, note: note || undefined }
    )
    return Effect.as(lifting, { redirect: addressOf(visit, "/freezes", named, "lift") })
  })
)
