/** The panel in which a person confirms a decision. It says what will follow before anything does. */
import { hasUnsettledLanding } from "../../operations/views/historyWording.ts"
import { knowledgeOf } from "../../operations/views/wording.ts"
import type { Decision } from "../decisions.ts"
import { linkToWrite } from "../links.ts"
import type { Found } from "../lookUp.ts"
import { seenOf } from "../seen.ts"
import type { Draft } from "../ui/controls.ts"
import { checkbox, hidden, noteField, refusalSummary } from "../ui/controls.ts"
import type { Content, Html } from "../ui/html.ts"
import { html, stored } from "../ui/html.ts"
import { icon } from "../ui/icons.ts"
import { callout, consequences, time } from "../ui/parts.ts"
import type { Visit } from "../visit.ts"
import { draftNameOf } from "./notices.ts"
import { resultControls } from "./resultControls.ts"

const wording = {
  approve: {
    title: "Approve this write",
    button: "Confirm approval",
    hint: "It is kept in the history.",
    follows: [
      "It is sent once, exactly as shown. That may be at once.",
      "The approval can be withdrawn only until then."
    ]
  },
  deny: {
    title: "Deny this write",
    button: "Confirm denial",
    hint: "The agent reads this, and may repeat it to the customer.",
    follows: [
      "Nothing is sent.",
      "The same request is refused until this denial expires or is lifted. A different one comes back here."
    ]
  },
  withdraw: {
    title: "Withdraw the approval",
    button: "Confirm withdrawal",
    hint: "The agent reads this, and may repeat it to the customer.",
    follows: [
      "Nothing is ever sent under this approval. If it is too late for that, you are told so.",
      "The agent may ask for approval again."
    ]
  },
  lift: {
    title: "Lift the denial",
    button: "Confirm lifting",
    hint: "It is kept in the history.",
    follows: ["This does not approve the write.", "The same call is no longer refused, so the agent may ask again."]
  },
  happened: {
    title: "It happened",
    button: "Record that it happened",
    hint: "Where did you see it?",
    follows: [
      "It is never sent again.",
      "The agent is told that it has been done.",
      "If this proves wrong, you can reopen it."
    ]
  },
  "did-not-happen": {
    title: "It did not happen",
    button: "Allow it to be sent again",
    hint: "How do you know?",
    follows: [
      "The next call sends it again.",
      "If it did happen, or lands late, it happens twice. That cannot be undone here."
    ]
  },
  reopen: {
    title: "Reopen this write",
    button: "Put it back in doubt",
    hint: "Why is it being reopened?",
    follows: [
      "It returns to the inbox, and only a person can settle it.",
      "Until then it is not sent. Nothing is reversed on the other side."
    ]
  }
} satisfies Record<Decision, unknown>

const NEW_KEY = "under a new idempotency key, so the other side cannot recognise a duplicate"

/** What could make this decision a mistake. A form says it before anything else. */
const warningsOf = (
  { now }: Visit,
  { write, tool, revealed }: Found,
  decision: Decision
): ReadonlyArray<Html | false> => {
  if (decision === "approve") {
    const isPartlyHidden = !!write.approval?.masked && revealed === undefined
    return [isPartlyHidden && html`Part of what will be sent is hidden. Show everything before you approve.`]
  }
  if (decision === "reopen") {
    return [write.status === "applied" && html`If it is then ruled out, it is sent again ${NEW_KEY}.`]
  }
  if (decision !== "did-not-happen") return []
  const { mayLandUntil = 0 } = knowledgeOf(write, now, tool?.write.settleAfter)
  return [
    hasUnsettledLanding(write) &&
      html`<strong>The other side has said that an attempt arrived.</strong> Rule it out only if that was reversed.`,
    now < mayLandUntil &&
      html`<strong>The request could still land</strong> until ${time(mayLandUntil)}. It is safer to wait.`,
    write.accepted !== undefined &&
      html`<strong>The other side accepted this as a job.</strong> Make sure that the job has failed or is cancelled.`,
    write.needsNewKey && html`<strong>Its idempotency key will change.</strong> It is sent again ${NEW_KEY}.`
  ]
}

const safeguards = ({ write }: Found, draft: Draft): Content => {
  const label = "I have checked with the other side. It did not happen, and no longer can."
  const newKey = checkbox(draft, {
    name: "newKey",
    label: "Send it under a new idempotency key",
    hint: "Only if the other side keeps repeating an old refusal. It can then no longer recognise a duplicate."
  })
  return [
    checkbox(draft, { name: "checked", label, isRequired: true }),
    !write.needsNewKey &&
      html`<details ${draft.values.has("newKey") && "open"}><summary>Advanced</summary>${newKey}</details>`
  ]
}

/** The browser's own checks are turned off, since they name one fault at a time and the server names them all. */
export const decisionPanel = (visit: Visit, found: Found, decision: Decision, version: string, draft: Draft): Html => {
  const { title, button, hint, follows } = wording[decision]
  const { writeId } = found.write
  const isDangerous = decision === "did-not-happen"
  const look = isDangerous ? "danger" : ""
  const action = linkToWrite(visit, writeId, decision, { reveal: visit.query.get("reveal") ?? undefined })
  return html`<section class="card ${look}" id="decide" aria-labelledby="decide-title">
    <h2 id="decide-title">${isDangerous && icon("warning")}${title}</h2>
    <form class="stack" method="post" action="${action}" autocomplete="off" novalidate>
      ${hidden(Object.entries({ version, seen: seenOf(found.write) }))}
      ${warningsOf(visit, found, decision).map((warning) => warning && callout("warn", warning))}
      ${consequences(look || "neutral", follows)}
      ${refusalSummary(draft)}
      ${decision === "happened" && resultControls(found.shape, draft)}
      ${isDangerous && safeguards(found, draft)}
      ${noteField(draft, draftNameOf(writeId, decision), hint, decision === "reopen")}
      <div class="buttons"><button class="button primary ${look}">${button}</button><a class="button" href="${linkToWrite(visit, writeId)}">Cancel</a></div>
      <p class="aside">It is recorded under your name, ${stored(visit.operator.name)}.</p>
    </form>
  </section>`
}
