/** What a write's state means, in plain words that hold no stored text. */
import type { PendingWrite } from "../pendingWrite.ts"
import { hasUnsettledLanding } from "./historyWording.ts"
import type { ApprovalView, Status, WriteView } from "./write.ts"

export const statusText: Readonly<Record<Status, string>> = {
  "in-doubt": "in doubt",
  sending: "being sent",
  applied: "applied",
  "not-applied": "not applied",
  unconfirmed: "unconfirmed",
  "not-sent": "not sent"
}

export const approvalText: Readonly<Record<ApprovalView["state"], string>> = {
  open: "awaiting approval",
  granted: "approved, and not yet sent",
  used: "approved",
  denied: "denied",
  withdrawn: "withdrawn",
  expired: "expired"
}

const failureTexts = new Map([
  ["timeout", "No answer came in time."],
  ["network", "The connection broke before an answer came."],
  ["server_error", "The other side failed, and did not say whether it had acted."],
  ["internal_error", "The tool failed unexpectedly while it was sending."],
  ["cancelled", "The call was stopped, and may have sent it."]
])

type Reasons = { readonly [Name in "error" | "accepted" | "reopened" | "damaged"]?: PendingWrite[Name] | undefined }

/** Why a write is in doubt, in one sentence that holds no stored text. */
export const reasonOf = ({ error, accepted, reopened, damaged }: Reasons, now: number): string => {
  if (damaged) return "Its record is damaged."
  if (reopened) return "It was settled, and has been reopened."
  if (accepted) {
    return now < accepted.dueAt
      ? "The other side has accepted it, and is working on it."
      : "The other side accepted it, but has not finished in the time expected."
  }
  if (error === undefined) return "Its sender stopped before an answer was recorded."
  return failureTexts.get(error.code) ?? "The send failed in a way that does not show whether it happened."
}

/** Sentences that hold no stored text. */
export interface Knowledge {
  readonly known: ReadonlyArray<string>
  readonly unknown: ReadonlyArray<string>
  /** Until when a request could still land. It is undefined when nothing bounds that, or nothing is under way. */
  readonly mayLandUntil: number | undefined
}

/**
 * When the latest send ended, if its request could have been on its way then. Reopening a write replaces `endedAt`, so
 * that time then comes from the history. After a crash, the next entry is the earliest sign that the send was over.
 */
const endOfUnansweredSend = ({ accepted, reopened, endedAt, history }: WriteView): number | undefined => {
  if (accepted) return undefined
  if (!reopened) return endedAt
  const since = history.slice(history.findLastIndex(({ event }) => event === "claimed") + 1)
  const ending = since.find(({ event }) => event !== "retried" && !event.startsWith("approval_"))
  return ending?.event === "succeeded" || ending?.event === "accepted" ? undefined : ending?.at
}

const ofDoubt = (write: WriteView, now: number, settleAfter: number | undefined): Knowledge => {
  const { accepted, reopened, damaged, history } = write
  const onlyPerson = reopened || damaged
  const endedAt = endOfUnansweredSend(write)
  const last = history.findLast(({ event }) => event === "verified" || event === "reported" || event === "claimed")
  const lastAnswer = last?.event === "verified" ? last.outcome : undefined
  const bounded = !damaged && settleAfter !== undefined && endedAt !== undefined
  const known = [
    reasonOf(write, now),
    hasUnsettledLanding(write) &&
      "The other side has said that an attempt arrived. The history has its idempotency key.",
    lastAnswer === "absent" && "The last status check found no trace of it.",
    lastAnswer === "failed" && "The last status check failed.",
    onlyPerson ? "It is not sent again until a person settles it." : "It is not sent again until it is settled."
  ]
  const unknown = [
    accepted ? "Whether the job will succeed." : "Whether it happened.",
    write.params === null && "Its parameters, which were not kept.",
    !bounded && endedAt !== undefined && "How late the request could still land. The other side can tell you."
  ]
  const sentencesOf = (all: Array<string | false>) => all.filter((sentence) => sentence !== false)
  return {
    known: sentencesOf(known),
    unknown: sentencesOf(unknown),
    mayLandUntil: bounded ? endedAt + settleAfter : undefined
  }
}

const whatFollowsRefusal = ({ approval, denials }: WriteView): string => {
  if (approval?.state === "open") return "It is sent again only if approved."
  if (approval?.state === "granted") return "It is approved, and can still be sent."
  return denials.length > 0 ? "While the denial stands, the same call is refused." : "A later call may send it again."
}

const ofUnconfirmedRefusal = (confirmAt: number): Knowledge => ({
  known: ["It was refused.", "A status check has yet to confirm that it did not happen."],
  unknown: ["Whether the application's client had sent it once before, unseen."],
  mayLandUntil: confirmAt
})

/** What is known of a write and what is not. `settleAfter` is its tool's, in milliseconds, if that is at hand. */
export const knowledgeOf = (write: WriteView, now: number, settleAfter?: number): Knowledge => {
  const only = (known: Array<string>, unknown: Array<string> = []) => ({ known, unknown, mayLandUntil: undefined })
  const { state } = write.approval ?? {}
  switch (write.status) {
    case "in-doubt":
      return ofDoubt(write, now, settleAfter)
    case "sending":
      return only(["A call is sending it now."], ["How the send will end."])
    case "unconfirmed":
      return only(
        ["No clear answer came.", "This write is safe to repeat, so it needs no decision."],
        ["Whether it happened."]
      )
    case "applied":
      if (write.idempotent) return only(["It happened.", "This write is safe to repeat, so a later call is sent too."])
      return only(["It happened.", write.undone ? "Its workflow has begun to undo it." : "Later calls send nothing."])
    case "not-applied":
      if (write.confirmAt !== undefined) return ofUnconfirmedRefusal(write.confirmAt)
      return only(["It did not happen.", whatFollowsRefusal(write)])
    case "not-sent":
      // The record of an approved write may have been pruned before its request.
      if (state === "used")
        return only(["A call went on with the approval."], ["Whether it was sent: the store has no record of it."])
      if (state === "open") return only(["Nothing has been sent.", "It is sent only if approved, exactly as shown."])
      return only(["Nothing has been sent.", ...(state === "granted" ? ["It is approved, and waits to be sent."] : [])])
  }
}
