/** What the entries of a write's history mean, in plain words. Stored text goes in as it is, so callers escape it. */
import type { HistoryEntry } from "../history.ts"
import type { WriteView } from "./write.ts"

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
