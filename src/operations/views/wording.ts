/** What a write's state and history mean, in plain words. Stored text goes in as it is, so callers escape it. */
import type { HistoryEntry } from "../history.ts"
import type { PendingWrite } from "../pendingWrite.ts"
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

const verdictTexts = new Map([
  ["applied", "it happened"],
  ["not-applied", "it did not happen"],
  ["absent", "there is no trace of it yet"]
])

const verdictOf = ({ outcome = "" }: HistoryEntry): string => verdictTexts.get(outcome) ?? outcome

const inBrackets = ({ outcome }: HistoryEntry): string => (outcome === undefined ? "" : ` (${outcome})`)

const withdrawalOf = (entry: HistoryEntry): string => {
  if (entry.by !== undefined) return `Withdrawn by ${entry.by}.`
  return entry.outcome === undefined
    ? "The request for approval was withdrawn."
    : `The approval ended, since its send was refused${inBrackets(entry)}.`
}

const sentences = new Map<string, (entry: HistoryEntry & { readonly who: string }) => string>([
  ["approval_requested", () => "Approval was requested."],
  ["approval_granted", ({ who }) => `Approved by ${who}.`],
  ["approval_denied", ({ who }) => `Denied by ${who}.`],
  ["approval_withdrawn", withdrawalOf],
  ["approval_expired", () => "The request for approval expired."],
  ["claimed", ({ by }) => `A call began to send it${by === undefined ? "" : `, as approved by ${by}`}.`],
  ["retried", (entry) => `An attempt failed${inBrackets(entry)}, and another followed.`],
  ["succeeded", () => "The other side confirmed it."],
  ["accepted", () => "The other side accepted it as a job."],
  ["refused", (entry) => `The send failed with no effect${inBrackets(entry)}.`],
  ["unanswered", (entry) => `The send ended with no clear answer${inBrackets(entry)}.`],
  [
    "verified",
    (entry) => (entry.outcome === "failed" ? "A status check failed." : `A status check said that ${verdictOf(entry)}.`)
  ],
  ["decided", (entry) => `Settled by ${entry.who}: ${verdictOf(entry)}.`],
  ["reported", (entry) => `Reported by ${entry.who}: ${verdictOf(entry)}.`],
  ["reopened", ({ who }) => `Reopened by ${who}.`],
  ["listed", () => "It had no record and may have been sent, so it was put in doubt."],
  ["undone", () => "Its workflow began to undo it."],
  ["gap", ({ outcome = "Some" }) => `${outcome} entries are not kept.`]
])

/** One sentence. It leaves out `message` and `note`, which `detailsOf` gives. */
export const sentenceOf = (entry: HistoryEntry): string =>
  sentences.get(entry.event)?.({ ...entry, who: entry.by ?? "someone" }) ?? `${entry.event}${inBrackets(entry)}.`

const messageNames = new Map([
  ["approval_requested", "Reason"],
  ["accepted", "Job"],
  ["reopened", "Former result"]
])

const isLanding = ({ event, outcome }: HistoryEntry): boolean =>
  event === "succeeded" || (outcome === "applied" && event !== "decided")

/** Whether the entry's `message` is the start of the write's result. */
export const holdsResult = (entry: HistoryEntry): boolean => entry.event === "reopened" || isLanding(entry)

/**
 * Whether the other side has said, since the last decision, that an attempt arrived, and that did not settle the write.
 * The entry for such a landing names the attempt's idempotency key.
 */
export const hasUnsettledLanding = ({ history }: WriteView): boolean =>
  history
    .slice(history.findLastIndex(({ event }) => event === "decided") + 1)
    .some((entry) => entry.idempotencyKey !== undefined && (isLanding(entry) || entry.event === "accepted"))

/** The free text of an entry, as pairs of a name and a value. */
export const detailsOf = (entry: HistoryEntry): Array<readonly [string, string]> =>
  (
    [
      [messageNames.get(entry.event) ?? (isLanding(entry) ? "Result" : "Message"), entry.message],
      ["Note", entry.note],
      ["Trace", entry.traceId]
    ] as const
  ).flatMap(([name, value]) => (value ? [[name, value] as const] : []))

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
      return only([
        "Nothing has been sent.",
        ...(state === "granted" ? ["It is approved, and can be sent at any moment."] : [])
      ])
  }
}
