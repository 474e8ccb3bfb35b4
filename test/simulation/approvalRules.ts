/** The rules of approval. They hold for every request that is sent, and so for every one that lands. */
import type { Decision, Facts, Sent } from "./facts.ts"
import { errorOf, isSameWrite, nameOf } from "./facts.ts"

/** Whether, before `time`, a caller had been given a later request for the same write. */
const wasReplaced = (decision: Decision, time: number, { results }: Facts): boolean =>
  results.some((result) => {
    if (!isSameWrite(result.call, decision) || result.began <= decision.listedAt || result.ended >= time) return false
    const error = errorOf(result)
    return error?.code === "approval_required" && error.approvalId !== decision.approvalId
  })

const faultInRequest = (sent: Sent, facts: Facts): string | undefined => {
  const { ledger, decisions, expiresAfter, skew } = facts
  const about = decisions.filter((decision) => isSameWrite(decision, sent) && decision.cents === sent.cents)
  const isDenied = about.some(
    ({ granted, answer, began, ended }) =>
      !granted && answer === "made" && ended < sent.callBegan && sent.at < began + expiresAfter - skew - 1
  )
  if (isDenied) return "though a person had denied it"
  if (!sent.needsApproval) return undefined

  const grants = about.filter(({ granted, answer, began }) => granted && answer !== "refused" && began <= sent.at)
  if (grants.length === 0) return "with no approval for its parameters"
  const spentAt = ledger.findLast(({ params, bouncedAt = Infinity }) => {
    return isSameWrite(params, sent) && bouncedAt < sent.at && params.call !== sent.call
  })?.bouncedAt
  const holds = (grant: Decision) =>
    (sent.awaited ?? grant.approvalId) === grant.approvalId &&
    sent.at <= (facts.withdrawn.get(grant.approvalId) ?? Infinity) &&
    sent.callBegan <= grant.ended + expiresAfter + skew &&
    (spentAt === undefined || grant.ended >= spentAt || sent.callBegan <= spentAt) &&
    !wasReplaced(grant, sent.callBegan, facts)
  return grants.some(holds) ? undefined : "under an approval that was expired, withdrawn or spent"
}

const faultInDecision = (decision: Decision, earlier: ReadonlyArray<Decision>, facts: Facts): string | undefined => {
  if (earlier.some(({ approvalId }) => approvalId === decision.approvalId)) return "twice"
  if (decision.began >= decision.requestExpiresAt) return "after it had expired"
  return wasReplaced(decision, decision.began, facts) ? "after it was withdrawn" : undefined
}

export const approvalViolations = (facts: Facts): Array<string> => {
  const sends = facts.requests.flatMap((sent) => {
    const problem = faultInRequest(sent, facts)
    return problem === undefined ? [] : [`call ${sent.call} sent ${nameOf(sent)} ${problem}`]
  })
  const made = facts.decisions.filter(({ answer }) => answer === "made")
  const decisions = made.flatMap((decision, index) => {
    const problem = faultInDecision(decision, made.slice(0, index), facts)
    return problem === undefined ? [] : [`a request for ${nameOf(decision)} was decided ${problem}`]
  })
  const askedAgain = facts.results
    .filter((result) => result.call.awaited !== undefined && errorOf(result)?.code === "approval_required")
    .map(({ call }) => `call ${call.id} had waited for one request, and was made to wait for another`)
  return [...sends, ...decisions, ...askedAgain]
}
