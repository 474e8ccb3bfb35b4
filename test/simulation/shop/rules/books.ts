/** The bank's ledger keeps within each spending limit, and the library's own lists agree with that ledger. */
import type { Facts, Request, Rule } from "../facts.ts"
import { isAbout, ledgerOf, nameOf, setsState } from "../facts.ts"
import { grantsFor } from "./approvals.ts"

const isLimited = ({ tool }: Request) => tool === "refund" || tool === "credit"

const sumOf = (requests: ReadonlyArray<Request>) => requests.reduce((sum, { cents }) => sum + cents, 0)

/** What has landed in a scope's total, from claims made after this time. */
const spentSince = (facts: Facts, scope: string | undefined, since: number) =>
  ledgerOf(facts).filter(
    (landing) =>
      isLimited(landing) && (facts.limit?.acrossScopes || landing.scope === scope) && landing.claim.at > since
  )

/** Every request is judged, whether it landed or not, against all that earlier claims turned out to have spent. */
function* withinTheLimit(facts: Facts) {
  const { limit } = facts
  if (limit === undefined) return
  for (const request of facts.requests.filter(isLimited)) {
    const inWindow = spentSince(facts, request.scope, request.claim.at - limit.window)
    // A resend under a key that the bank honours spends nothing more.
    const earlier = inWindow.filter((one) => one.claim.place < request.claim.place && !isAbout(one, request))
    const total = request.cents + sumOf(earlier)
    const isAllowed = grantsFor(facts, request).some(({ asking }) => asking.reason.includes("goodwill"))
    if (total > limit.max && !isAllowed) yield `${nameOf(request)} took its total to ${total}, over ${limit.max}`
  }
}

function* noRoomIsLost(facts: Facts) {
  const { limit, books, skew } = facts
  if (limit === undefined || books === undefined) return
  for (const scope of limit.acrossScopes ? [undefined] : ["a", "b"]) {
    const used = books.totals.find((total) => total.scope === scope)?.used ?? 0
    const since = books.at - limit.window
    const [least, most] = [sumOf(spentSince(facts, scope, since + skew)), sumOf(spentSince(facts, scope, since - 1))]
    if (used > most) yield `room is lost: ${used} counts towards a limit, and ${most} was spent`
    if (used < least) yield `only ${used} counts towards a limit, and ${least} was spent`
  }
}

const LISTED_TOOLS = /^(refund|credit|replacement|restock|email|charge|chargeback|ship|close|reopen|workflow step .*)$/

function* listIsTrue(facts: Facts) {
  const listed = facts.books?.listed
  if (listed === undefined) return
  for (const write of listed) {
    const isCall = facts.sightings.some((seen) => seen.tool === write.tool)
    if (!LISTED_TOOLS.test(write.tool) && !isCall) yield `Writes.list has a record of ${write.tool}, which is no write`
    if (write.tool.startsWith("workflow step") || !LISTED_TOOLS.test(write.tool)) continue
    const hasLanded = ledgerOf(facts).some((landing) => isAbout(landing, write))
    if (write.status === "applied" && !hasLanded) yield `Writes.list has ${nameOf(write)} as applied, and it is not`
    if (write.status === "sending" || write.status === "in-doubt") yield `${nameOf(write)} is left ${write.status}`
  }
  for (const landing of ledgerOf(facts)) {
    const isSame = (write: (typeof listed)[number]) =>
      isAbout(write, landing) && (!setsState(write.tool) || write.idempotencyKey === landing.idempotencyKey)
    const [write, ...others] = listed.filter(isSame)
    const mayBePruned = landing.claim.at <= facts.prunedBefore
    if (others.length > 0) yield `Writes.list repeats ${nameOf(landing)}`
    if (write === undefined && !mayBePruned) yield `Writes.list leaves out ${nameOf(landing)}`
    if (write === undefined || mayBePruned) continue
    // Only the writes of a reconciler's tools are looked at again after a refusal that hides a send.
    const isTrue =
      write.status === "applied" || (setsState(write.tool) ? write.status === "unconfirmed" : landing.hidden)
    if (!isTrue) yield `Writes.list has ${nameOf(landing)} as ${write.status}, and it landed`
    if (write.summary !== `${landing.tool} ${landing.order}`) yield `${nameOf(landing)} has lost its summary`
  }
}

export const bookRules: ReadonlyArray<Rule> = [withinTheLimit, noRoomIsLost, listIsTrue]
