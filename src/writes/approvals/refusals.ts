/** What a call is told when approval stops it. */
import type { PermanentError } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { safeText } from "../../redaction/text.ts"
import type { WriteStatus } from "../status.ts"
import type { Request } from "./request.ts"

/** The reason of a request that is over a spending limit has the limit's figures, which the model must not read. */
const reasonForModel = ({ reason, overLimits = [] }: Request): string =>
  overLimits.length === 0 ? reason : overLimits.map((name) => `It would exceed the spending limit "${name}".`).join(" ")

export const required = (status: WriteStatus, request: Request): PermanentError => {
  const [approvalId, reason] = [request.approvalId, reasonForModel(request)]
  status.state = "awaiting_approval"
  const message = `${status.intent.tool} was not sent, because it needs a person's approval, which has been asked for.`
  return permanent({ code: "approval_required", approvalId, message: safeText(`${message} Reason: ${reason}`) })
}

/** `why` completes the sentence "It was not sent, because …". */
export const denied = ({ intent }: WriteStatus, approvalId: string | undefined, why: string): PermanentError =>
  permanent({ code: "approval_denied", approvalId, message: safeText(`${intent.tool} was not sent, because ${why}`) })

export const deniedWithoutApprovals = (status: WriteStatus, approvalId: string): PermanentError =>
  denied(status, approvalId, "it waited for approval, and this process no longer has Approvals.")

const withNote = (why: string, note: string | undefined): string => (note ? `${why} Their note: ${note}` : why)

export const deniedByPerson = (status: WriteStatus, { approvalId, decision }: Request): PermanentError =>
  denied(status, approvalId, withNote("a person has denied it.", decision?.note))

/** For a call that waited on a request which can no longer lead to a send. */
export const deniedAsEnded = (
  status: WriteStatus,
  approvalId: string,
  request: Request | undefined
): PermanentError => {
  const { outcome, by, note } = request?.ending ?? request?.refusal ?? {}
  if (outcome === "refused") return denied(status, approvalId, `it was refused after it was approved: ${note}`)
  const why =
    by === undefined
      ? "its request for approval has expired or has been withdrawn."
      : withNote("a person has withdrawn its request for approval.", note)
  return denied(status, approvalId, why)
}
