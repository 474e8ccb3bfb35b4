/** The badges that say where a write stands. "In doubt" is red, as a write in doubt is everywhere in this library. */
import type { ApprovalView, WriteView } from "../../operations/views/write.ts"
import type { Standing } from "../../writes/reading.ts"
import type { Html } from "../ui/html.ts"
import { badge } from "../ui/parts.ts"
import type { Entry } from "../waiting.ts"

export const markBadges: Readonly<Record<NonNullable<Entry["mark"]>, Html>> = {
  accepted: badge("neutral", "clock", "Accepted"),
  overdue: badge("warn", "clock", "Accepted, overdue"),
  damaged: badge("danger", "warning", "Damaged"),
  reopened: badge("info", "reopen", "Reopened")
}

const approvalBadges = {
  open: badge("info", "approval", "Awaiting approval"),
  granted: badge("good", "approval", "Approved, not yet sent"),
  used: badge("good", "approval", "Approved"),
  denied: badge("neutral", "cross", "Denied"),
  withdrawn: badge("neutral", "cross", "Request withdrawn"),
  expired: badge("neutral", "clock", "Request expired")
}

export const STATUS_NAMES: Readonly<Record<Standing, string>> = {
  "in-doubt": "In doubt",
  sending: "Being sent",
  applied: "Happened",
  "not-applied": "Did not happen",
  unconfirmed: "Unconfirmed"
}

export const recordBadges: Readonly<Record<Standing, Html>> = {
  "in-doubt": badge("danger", "doubt", STATUS_NAMES["in-doubt"]),
  sending: badge("info", "send", STATUS_NAMES.sending),
  applied: badge("good", "tick", STATUS_NAMES.applied),
  "not-applied": badge("neutral", "cross", STATUS_NAMES["not-applied"]),
  unconfirmed: badge("warn", "doubt", STATUS_NAMES.unconfirmed)
}

const requestBadge = ({ state, decision, approvalId }: ApprovalView, denials: WriteView["denials"]): Html => {
  if (state === "withdrawn" && decision)
    return badge("neutral", "cross", decision.granted ? "Approval withdrawn" : "Denial lifted")
  const isDenialOver = state === "denied" && !denials.some((denial) => denial.approvalId === approvalId)
  return isDenialOver ? badge("neutral", "clock", "Denial expired") : approvalBadges[state]
}

/** A write that has a record may also be waiting for a new approval, or be under a denial. */
export const statusBadges = (write: WriteView, now: number): ReadonlyArray<Html> => {
  const { status, approval, denials, accepted, damaged, reopened } = write
  const isAsked = approval && (status === "not-sent" || approval.state === "open" || approval.state === "granted")
  return [
    write.confirmAt === undefined
      ? status !== "not-sent" && recordBadges[status]
      : badge("warn", "clock", "Refused, not yet confirmed"),
    isAsked && requestBadge(approval, denials),
    !isAsked && denials.length > 0 && approvalBadges.denied,
    accepted && markBadges[now < accepted.dueAt ? "accepted" : "overdue"],
    damaged && markBadges.damaged,
    reopened && markBadges.reopened
  ].filter((shown) => typeof shown === "object")
}
