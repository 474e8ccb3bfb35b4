/** The routes of one write: its page, its forms, its decisions and "Check now". */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { writeIdOfApproval } from "../../writes/approvals/request.ts"
import { doubtOf } from "../../writes/reading.ts"
import { canCheck, checkNow } from "../check.ts"
import type { Decision } from "../decisions.ts"
import { isRepeated, readAnswers, storeDecision, versionsFor } from "../decisions.ts"
import { linkToWrite } from "../links.ts"
import type { Found } from "../lookUp.ts"
import { lookUp } from "../lookUp.ts"
import { decisionPanel } from "../pages/decisionForm.ts"
import { findPage } from "../pages/find.ts"
import type { Done } from "../pages/notices.ts"
import { doneNotice, staleNotice, TOO_LATE, unansweredNotice } from "../pages/notices.ts"
import { noSuchWrite, READ_ONLY } from "../pages/refusals.ts"
import { writePage } from "../pages/write.ts"
import { seenOf } from "../seen.ts"
import type { Problems } from "../ui/controls.ts"
import { draftOf, WHOLE_FORM } from "../ui/controls.ts"
import type { Page } from "../ui/layout.ts"
import type { Visit } from "../visit.ts"
import type { Answer, Handler, Reply } from "./handler.ts"

const withWrite =
  (use: (visit: Visit, found: Found, form: URLSearchParams) => Answer): Handler =>
  (visit, writeId, form) =>
    Effect.flatMap(lookUp(visit, writeId), (found) =>
      found ? use(visit, found, form) : Effect.succeed(noSuchWrite(visit))
    )

const backTo = (visit: Visit, { write }: Found, done?: Done): Reply => ({
  redirect: linkToWrite(visit, write.writeId, "", { done })
})

/** `shown` is the form or the link that was made for the write as it was then. */
const stalePage = (visit: Visit, found: Found, shown: URLSearchParams, decision?: Decision): Page => {
  const { approval } = found.write
  const isTooLate =
    decision === "withdraw" && approval?.state === "used" && approval.approvalId === shown.get("version")
  const notice = staleNotice(visit, found.write, shown, isTooLate ? TOO_LATE : undefined)
  return { ...writePage(visit, found, { notice }), status: 409 }
}

const sourceOf = (visit: Visit, { write }: Found): string => linkToWrite(visit, write.writeId)

export const find: Handler = (visit) => {
  const writeId = writeIdOfApproval(visit.query.get("q")?.trim().toLowerCase() ?? "")
  return Effect.flatMap(lookUp(visit, writeId), (found) =>
    found ? Effect.succeed(backTo(visit, found)) : findPage(visit)
  )
}

export const show: Handler = withWrite((visit, found) =>
  Effect.succeed(writePage(visit, found, { notice: doneNotice(visit, found.write) }))
)

/** The page updates itself from an address that names this version, so that it hears when the form is out of date. */
const formPage = (visit: Visit, found: Found, decision: Decision, version: string, draft = draftOf()): Page => {
  const reveal = visit.query.get("reveal") ?? undefined
  const source = linkToWrite(visit, found.write.writeId, decision, { version, seen: seenOf(found.write), reveal })
  return { ...writePage(visit, found, { form: decisionPanel(visit, found, decision, version, draft), source }), source }
}

export const showForm = (decision: Decision): Handler =>
  withWrite((visit, found) =>
    Effect.sync(() => {
      if (visit.operator.readOnly) return READ_ONLY
      const wanted = visit.query.get("version")
      const version = versionsFor(decision, found.write).find((name) => name === (wanted ?? name))
      return version === undefined
        ? stalePage(visit, found, visit.query, decision)
        : formPage(visit, found, decision, version)
    })
  )

/** The answer to a form that is about an earlier state of the write. */
const tooLate = Effect.fnUntraced(function* (visit: Visit, found: Found, decision: Decision, form: URLSearchParams) {
  const answers = yield* Effect.result(readAnswers(decision, found, form))
  return Result.isSuccess(answers) && isRepeated(decision, found, visit.operator.name, form, answers.success)
    ? backTo(visit, found, decision)
    : { ...stalePage(visit, found, form, decision), source: sourceOf(visit, found) }
})

export const decide = (decision: Decision): Handler =>
  withWrite(
    Effect.fnUntraced(function* (visit, found, form) {
      const { writeId } = found.write
      // This also ties an approval's ID to the write whose tenant has been checked.
      const version = versionsFor(decision, found.write).find((name) => name === form.get("version"))
      if (version === undefined) return yield* tooLate(visit, found, decision, form)

      const refuse = (problems: Problems) => ({
        ...formPage(visit, found, decision, version, draftOf(form, problems)),
        status: 422
      })
      const answers = yield* Effect.result(readAnswers(decision, found, form))
      if (Result.isFailure(answers)) return refuse(answers.failure)

      const stored = yield* Effect.result(
        storeDecision(decision, { writeId, version }, visit.operator.name, answers.success)
      )
      if (Result.isSuccess(stored)) {
        visit.waiting.remove(writeId)
        // The request of an idempotent write is listed under an id of its own.
        if (found.write.approval) visit.waiting.remove(found.write.approval.writeId)
        return backTo(visit, found, decision)
      }
      const { code, message } = stored.failure
      if (code === "invalid_param") return refuse(new Map([[WHOLE_FORM, message]]))
      if (code !== "key_conflict" && code !== "business_reject" && code !== "not_found") return yield* stored.failure
      const latest = yield* lookUp(visit, writeId)
      if (latest === undefined) return noSuchWrite(visit)
      // If the write looks just as it did, only the refusal itself can say what stood in the way.
      if (versionsFor(decision, latest.write).includes(version)) return refuse(new Map([[WHOLE_FORM, message]]))
      return yield* tooLate(visit, latest, decision, form)
    })
  )

export const check: Handler = withWrite(
  Effect.fnUntraced(function* (visit, found, form) {
    const { record, tool } = found
    const doubt = doubtOf(record, visit.now)
    const source = sourceOf(visit, found)
    if (!record || !doubt) return { ...stalePage(visit, found, form), source }
    const outcome = tool && canCheck(found) ? yield* checkNow(tool, record, doubt) : "unverifiable"
    if (outcome === "found" || outcome === "ruled-out") visit.waiting.remove(record.writeId)
    if (typeof outcome === "string" && outcome !== "changed") return backTo(visit, found, outcome)

    // The cause is shown on this page, and not behind a redirect, where anyone could write it into a link.
    const latest = yield* lookUp(visit, record.writeId)
    if (latest === undefined) return noSuchWrite(visit)
    if (outcome === "changed" || latest.write.status !== "in-doubt")
      return { ...stalePage(visit, latest, form), source }
    return { ...writePage(visit, latest, { notice: unansweredNotice(outcome) }), source }
  })
)

/** A browser comes here when it loads the answer to a check again. */
export const leaveCheck: Handler = withWrite((visit, found) => Effect.succeed(backTo(visit, found)))
