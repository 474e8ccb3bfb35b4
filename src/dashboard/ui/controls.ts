/** The controls of a form. When it is refused, each keeps what was typed and says what is wrong. */
import { MAX_NOTE } from "../../writes/limits.ts"
import type { Content, Html } from "./html.ts"
import { html, storedPlain } from "./html.ts"
import { icon } from "./icons.ts"
import { callout, shorten } from "./parts.ts"

/** What is wrong, by the name of a control, in the order of the form. What belongs to no control is under `WHOLE_FORM`. */
export type Problems = ReadonlyMap<string, string>

export const WHOLE_FORM = ""

export interface Draft {
  readonly values: URLSearchParams
  readonly problems: Problems
}

export const draftOf = (values = new URLSearchParams(), problems: Problems = new Map()): Draft => ({ values, problems })

export interface Control {
  readonly name: string
  readonly label: string
  readonly hint?: Content
  /** When it is left out, as in a filter, the label says nothing either way. */
  readonly isRequired?: boolean
}

/** The first control that is wrong takes the focus, so that a refused form opens at its error. */
const attributes = ({ problems }: Draft, { name, isRequired }: Control): Html =>
  html`id="${name}" name="${name}" aria-describedby="${name}-help" ${isRequired && "required"}
    ${problems.has(name) && html`aria-invalid="true"`} ${problems.keys().next().value === name && "autofocus"}`

const help = ({ problems }: Draft, { name, hint }: Control): Html =>
  html`<div id="${name}-help" class="help">${hint && html`<p class="aside">${hint}</p>`}${
    problems.has(name) && html`<p class="problem danger">${icon("warning")} ${problems.get(name)}</p>`
  }</div>`

const labelled = (draft: Draft, control: Control, input: Content): Html =>
  html`<div class="field">
    <label for="${control.name}">${control.label}${control.isRequired === false && html` <span class="aside">(optional)</span>`}</label>
    ${input}${help(draft, control)}</div>`

const valueOf = ({ values }: Draft, { name }: Control): string => values.get(name) ?? ""

export const input = (draft: Draft, control: Control, more?: Content): Html =>
  labelled(draft, control, html`<input ${attributes(draft, control)} value="${valueOf(draft, control)}" ${more}>`)

export const textArea = (draft: Draft, control: Control, more: Html): Html =>
  labelled(
    draft,
    control,
    html`<textarea ${attributes(draft, control)} rows="3" ${more}>${valueOf(draft, control)}</textarea>`
  )

export const checkbox = (draft: Draft, control: Control): Html =>
  html`<div class="field"><label class="tick">
    <input type="checkbox" ${attributes(draft, control)} ${draft.values.has(control.name) && "checked"}>${control.label}</label>
    ${help(draft, control)}</div>`

export type Choice = readonly [value: string, text: string]

const LONGEST_OPTION = 64

const options = (choices: ReadonlyArray<Choice>, chosen?: string): Content =>
  choices.map(
    ([value, text]) =>
      html`<option value="${value}" ${value === chosen && "selected"}>${storedPlain(shorten(text, LONGEST_OPTION))}</option>`
  )

export const select = (draft: Draft, control: Control, choices: ReadonlyArray<Choice>, more?: Content): Html =>
  labelled(
    draft,
    control,
    html`<select ${attributes(draft, control)} ${more}>${options(choices, valueOf(draft, control))}</select>`
  )

/** A field that takes any text, and offers some. */
export const suggesting = (draft: Draft, control: Control, choices: ReadonlyArray<Choice>, more?: Content): Html =>
  html`${input(draft, control, html`list="${control.name}-choices" ${more}`)}
    <datalist id="${control.name}-choices">${options(choices)}</datalist>`

export const hidden = (values: Iterable<readonly [name: string, value: string | undefined]>): Content =>
  Array.from(values, ([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)

/** The script replaces "UTC" with the reader's time zone, here and wherever a hint names it. */
export const ZONE_FIELD: Html = html`<input type="hidden" name="zone" value="UTC" data-zone>`

export const ZONE_NAME: Html = html`<span data-zone>UTC</span>`

/** The script keeps what is typed under `draftName` until the tab closes, so that it outlives a link or a new sign-in. */
export const noteField = (draft: Draft, draftName: string, hint: string, isRequired: boolean): Html =>
  textArea(
    draft,
    { name: "note", label: "Note", hint, isRequired },
    html`maxlength="${MAX_NOTE}" data-draft="${draftName}"`
  )

/** A browser counts a line break as one character, and sends two. */
export const noteOf = (form: URLSearchParams): string => (form.get("note") ?? "").replaceAll("\r\n", "\n").trim()

/** `whenEmpty` is what to say of an empty note, if one is required. */
export const problemsWithNote = (note: string, whenEmpty?: string): Problems => {
  if (note.length > MAX_NOTE)
    return new Map([["note", `Shorten this to ${MAX_NOTE} characters. It has ${note.length}.`]])
  return new Map(note === "" && whenEmpty !== undefined ? [["note", whenEmpty]] : [])
}

/** Stands at the top of a form that was refused. */
export const refusalSummary = ({ problems }: Draft): Content => {
  if (problems.size === 0) return false
  const whole = problems.get(WHOLE_FORM)
  const marked = problems.size === 1 ? "Correct the field that is marked." : "Correct the fields that are marked."
  return html`<div role="alert" class="notice" tabindex="-1" ${problems.keys().next().value === WHOLE_FORM && "autofocus"}>
    ${callout("danger", html`<strong>Nothing was recorded.</strong> ${whole ?? marked}`)}</div>`
}
