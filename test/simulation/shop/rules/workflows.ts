/** A workflow ends whole or undone. Where it cannot, a person has been told. */
import type { Ending, Facts, Rule } from "../facts.ts"
import { ledgerOf } from "../facts.ts"
import type { Errand } from "../plan.ts"

/** The only failures that the bank, a person, a limit or a circuit can cause. */
const TRUE_FAILURES = new Set([
  "business_reject",
  "permission_deny",
  "rate_limited",
  "timeout",
  "circuit_open",
  "approval_denied",
  "limit_exceeded"
])

const isExplained = ({ outcome, detail }: Ending, { flow, turns }: Errand): boolean => {
  if (outcome === "succeeded" || (outcome === "failed" && TRUE_FAILURES.has(detail))) return true
  if (flow === "race") return detail.includes("cannot be inside")
  // One execution may find that the other has undone their charge, and a sequence that it has left its path.
  return detail === "key_conflict" && (flow === "shared charge" || turns.flat().includes("replace_or_refund"))
}

function* endsForAReason({ endings, errands }: Facts) {
  for (const ending of endings) {
    const errand = errands.find(({ order }) => order === ending.order)
    const isSound = errand?.entry === "workflow" ? isExplained(ending, errand) : ending.outcome === "succeeded"
    if (!isSound) yield `${ending.thread} ${ending.outcome} for no good reason: ${ending.detail}`
  }
}

function* wholeOrUndone(facts: Facts) {
  for (const { order, entry, flow } of facts.errands) {
    if (entry !== "workflow") continue
    const landings = (tool: string) => ledgerOf(facts).filter((one) => one.order === order && one.tool === tool)
    const [charges, chargebacks, shipments] = [landings("charge"), landings("chargeback"), landings("ship")]
    const endings = facts.endings.filter((ending) => ending.order === order)
    if (chargebacks.length > charges.length) yield `${order} was paid back, and never charged`
    if (chargebacks.length > 0 && shipments.length > 0) yield `${order} was paid back, and shipped`
    if (endings.some(({ outcome }) => outcome === "succeeded")) {
      // A step that loses its race is cut short, and the workflow goes on without it.
      const isCharged = flow === "race" || charges.length === (flow === "two charges" ? 2 : 1)
      if (!isCharged || shipments.length === 0) yield `${order}'s workflow succeeded with a step that was not made`
    } else if (facts.books !== undefined) {
      const isPersonTold = facts.sightings.some((seen) => seen.order === order && seen.isForPerson)
      const stands = charges.length > chargebacks.length || shipments.length > 0
      if (stands && !isPersonTold) yield `${order}'s workflow failed, a step stands, and nobody was told`
    }
  }
}

export const workflowRules: ReadonlyArray<Rule> = [endsForAReason, wholeOrUndone]
