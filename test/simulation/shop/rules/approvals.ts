/** What people decide holds for every request, whatever the code says by then, and no grant ends in silence. */
import type { Asking, Decision, Facts, Journal, Request, Rule } from "../facts.ts"
import { isAbout, ledgerOf, nameOf, setsState } from "../facts.ts"

const decisionsOn = ({ decisions }: Facts, { approvalId }: Asking, kind: Decision["kind"]) =>
  decisions.filter((decision) => decision.asking.approvalId === approvalId && decision.kind === kind)

const mayBeMadeBy = (at: number) => (decision: Decision) => decision.answer !== "refused" && decision.began <= at

/** The grants that this request may have been sent under. One that was withdrawn covers no request that lands. */
export const grantsFor = (facts: Facts, request: Request): Array<Decision> =>
  facts.decisions.filter((grant) => {
    const { kind, asking } = grant
    if (kind !== "grant" || !mayBeMadeBy(request.at)(grant) || !isAbout(asking, request)) return false
    const isWithdrawn = decisionsOn(facts, asking, "withdrawal").some(
      ({ answer, ended }) => answer === "made" && (ended < request.at || request.landedAt !== undefined)
    )
    return asking.cents === request.cents && asking.stamp === request.stamp && !isWithdrawn
  })

/** Whether the only one who ever asks for this write is an agent or a workflow, which asks once and then waits. */
const hasOneOwner = ({ errands }: Facts, { order, tool }: Request) =>
  errands.some((errand) => {
    const isAskedOnce = errand.turns.flat().filter((action) => action !== "email").length <= 1 || tool === "charge"
    const waits = errand.entry !== "call" && errand.entry !== "executeAll" && errand.flow !== "shared charge"
    return errand.order === order && waits && isAskedOnce
  })

/** The requests for approval that this request's caller had been told to wait for. */
const awaitedBy = ({ waits, askings }: Facts, { visit, at }: Request): Array<Asking> =>
  waits
    .filter((wait) => wait.at <= at && (wait.isStored ? wait.visit.thread === visit?.thread : wait.visit === visit))
    .flatMap(({ approvalId }) => askings.find((asking) => asking.approvalId === approvalId) ?? [])

/** Why a request needed a grant, if it did. */
const reasonToAsk = (facts: Facts, request: Request): string | undefined => {
  const { expiresAfter, skew } = facts
  const { visit, at } = request
  if (request.needsApproval) return "its tool needs approval"
  if (visit === undefined) return "a reconciler sent it"
  for (const asking of facts.askings.filter((one) => isAbout(one, request) && one.seenAt < visit.began)) {
    const isLifted = decisionsOn(facts, asking, "withdrawal").some(mayBeMadeBy(at))
    const isDenied = decisionsOn(facts, asking, "denial").some(
      ({ answer, began, ended }) => answer === "made" && ended < visit.began && at < began + expiresAfter - skew - 1
    )
    if (isDenied && !isLifted) return "a person had denied it"
    if (at < asking.expiresAt - skew - 1 && !isLifted) return "its request had not expired"
  }
  const hasWaited = awaitedBy(facts, request).some((asking) => isAbout(asking, request))
  return hasWaited && hasOneOwner(facts, request) ? "its caller had waited for approval" : undefined
}

function* sentOnlyAsApproved(facts: Facts) {
  for (const request of facts.requests) {
    const reason = reasonToAsk(facts, request)
    if (reason === undefined || grantsFor(facts, request).length > 0) continue
    yield `${nameOf(request)} was sent with no grant, or under one that was withdrawn, though ${reason}`
  }
}

/** A grant for a write that sets a state is for one call, which has one key. */
function* oneWriteForEachGrant(facts: Facts) {
  const approved = ledgerOf(facts).filter(({ tool, needsApproval }) => setsState(tool) && needsApproval)
  for (const landing of approved) {
    const keys = new Set(approved.filter((one) => isAbout(one, landing)).map(({ idempotencyKey }) => idempotencyKey))
    const grants = facts.decisions.filter((one) => one.kind === "grant" && one.answer !== "refused")
    const ids = new Set(grants.filter(({ asking }) => isAbout(asking, landing)).map(({ asking }) => asking.approvalId))
    if (keys.size > ids.size) yield `${nameOf(landing)} was made ${keys.size} times under ${ids.size} grants`
  }
}

/** While a request is open, the run that made it sends nothing else. */
function* requestHolds(facts: Facts) {
  // A restock comes before the step that waits, or runs beside it.
  for (const request of facts.requests.filter(({ tool }) => tool !== "restock")) {
    for (const { approvalId, expiresAt } of awaitedBy(facts, request)) {
      const isDecided = facts.decisions.some((one) => one.asking.approvalId === approvalId && one.began <= request.at)
      if (isDecided || request.at >= expiresAt - facts.skew) continue
      yield `${nameOf(request)} was sent while its caller waited for approval`
    }
  }
}

/** A person has refused the refund that a call waited for, so the same call must not send a replacement instead. */
function* nothingInPlaceOfRefused(facts: Facts) {
  for (const request of facts.requests.filter((one) => one.tool === "replacement" && hasOneOwner(facts, one))) {
    // A request that has expired may have been pruned.
    const awaited = awaitedBy(facts, request).filter(({ expiresAt }) => request.at < expiresAt - facts.skew - 1)
    const isRefused = awaited
      .filter(({ tool }) => tool === "refund")
      .flatMap((asking) => [...decisionsOn(facts, asking, "denial"), ...decisionsOn(facts, asking, "withdrawal")])
      // A send may have passed its gate just before a withdrawal. Before a denial there was no grant to let it pass.
      .some(
        ({ kind, answer, ended }) => answer === "made" && (kind === "denial" || ended < (request.visit?.began ?? 0))
      )
    if (isRefused) yield `${nameOf(request)} was sent in place of a refund that a person had refused`
  }
}

/** A withdrawal also succeeds if the request has already ended unused. */
const NOTICES = { grant: ["granted"], denial: ["denied"], withdrawal: ["withdrawn", "expired", "refused"] }

const ENDINGS = ["sent", "refused", "withdrawn", "expired"]

/** Whether a decision has been announced, and for a grant, its ending too. */
export const hasAllNotices = ({ notices }: Journal, approvalId: string, kind: Decision["kind"]): boolean => {
  const hasOneOf = (outcomes: ReadonlyArray<string>) =>
    notices.some((notice) => notice.approvalId === approvalId && outcomes.includes(notice.outcome))
  return hasOneOf(NOTICES[kind]) && (kind !== "grant" || hasOneOf(ENDINGS))
}

/** Withdrawing a denial that has lapsed changes nothing, so there is nothing to announce. */
const mayComeAfterLapse = (facts: Facts, { kind, asking, ended }: Decision): boolean =>
  kind === "withdrawal" &&
  decisionsOn(facts, asking, "denial").some(mayBeMadeBy(ended - facts.expiresAfter + facts.skew + 1))

function* everyGrantEnds(facts: Facts) {
  if (facts.books === undefined) return
  for (const decision of facts.decisions) {
    const { kind, answer, asking } = decision
    if (answer !== "made" || mayComeAfterLapse(facts, decision)) continue
    const heard = new Set(facts.notices.filter((one) => one.approvalId === asking.approvalId).map((one) => one.outcome))
    const name = `the ${kind} for ${nameOf(asking)}`
    if (!hasAllNotices(facts, asking.approvalId, kind)) yield `${name} ended with no notice`
    if (kind !== "grant") continue
    const landings = ledgerOf(facts).filter((landing) => isAbout(landing, asking))
    if (heard.has("sent") && landings.length === 0) yield `${name} was said to be sent, and nothing landed`
    const isUsed = landings.some(
      (landing) =>
        landing.needsApproval &&
        !setsState(landing.tool) &&
        grantsFor(facts, landing).every((grant) => grant.asking.approvalId === asking.approvalId)
    )
    if (isUsed && !heard.has("sent")) yield `${name} was used, and its notices said only ${[...heard].join(" and ")}`
  }
}

export const approvalRules: ReadonlyArray<Rule> = [
  sentOnlyAsApproved,
  oneWriteForEachGrant,
  requestHolds,
  nothingInPlaceOfRefused,
  everyGrantEnds
]
