/** The part of the form "It happened" in which a person gives the write's result. */
import type { Field } from "../result/fields.ts"
import { fieldsOf } from "../result/fields.ts"
import type { ResultShape } from "../result/shape.ts"
import type { Choice, Draft } from "../ui/controls.ts"
import { input, select, textArea, ZONE_FIELD, ZONE_NAME } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html } from "../ui/html.ts"

const choiceOf = (choice: unknown): Choice => {
  const json = JSON.stringify(choice)
  return [json, typeof choice === "string" ? choice : typeof choice === "boolean" ? (choice ? "Yes" : "No") : json]
}

const resultControl = (draft: Draft, { name, label, kind, choices, whenEmpty, node }: Field): Html => {
  const control = { name, label, hint: node.description, isRequired: whenEmpty === "refuse" }
  const hinted = (more: Content) => ({ ...control, hint: html`${node.description} ${more}` })
  switch (kind) {
    case "text":
      return input(draft, control)
    case "number":
      return input(draft, control, html`inputmode="decimal"`)
    case "date":
      return input(draft, control, html`type="date"`)
    case "date-time":
      return input(draft, hinted(html`The time zone is ${ZONE_NAME}.`), html`type="datetime-local" step="1"`)
    case "json":
      return textArea(draft, hinted("Write it as JSON."), html`class="json" spellcheck="false"`)
    case "anything":
      return textArea(draft, hinted("Write text, a number or JSON."), html`class="json" spellcheck="false"`)
    case "choice": {
      const blank: Array<Choice> = choices.length > 1 || !control.isRequired ? [["", "Choose…"]] : []
      return select(draft, control, [...blank, ...choices.map(choiceOf)])
    }
  }
}

export const resultControls = (shape: ResultShape | undefined, draft: Draft): Content => {
  const controls = fieldsOf(shape).map((field) => resultControl(draft, field))
  if (shape === undefined) {
    return html`<details ${!!draft.values.get("result") && "open"}><summary>Give the agent a result, such as a receipt</summary>
      <div class="stack"><p class="aside">This write's record does not say what its result looks like, so yours cannot be
        checked. If you give none, or it does not fit, the agent is told only that the write was made.</p>${controls}</div></details>`
  }
  const lead = html`<p>Copy what the other side shows. The agent gets it as the result.</p>`
  return controls.length > 0 && [lead, controls, ZONE_FIELD]
}
