/** The rules that every run must keep. They share no code with the library. */
import { Cause, Exit } from "effect"
import { approvalViolations } from "./approvalRules.ts"
import type { CallResult, Facts, Landing } from "./facts.ts"
import { errorOf, isSameWrite, nameOf, READ_ONLY } from "./facts.ts"

const untruthIn = (result: CallResult, { ledger, settleAfterIsTrue }: Facts): string | undefined => {
  const { call, began, ended, exit } = result
  const effects = ledger.filter(({ params }) => isSameWrite(params, call))
  const landed = effects.filter(({ at }) => at <= ended)
  if (Exit.isSuccess(exit)) {
    const found = landed.find(({ receipt, params }) => receipt === exit.value.receipt && params.cents === call.cents)
    if (found === undefined) return "was told done, but the ledger had no such effect"
    return (found.bounceKnownAt ?? Infinity) < began ? "was told done, but that payment had bounced" : undefined
  }
  if (Cause.hasDies(exit.cause)) return `died: ${Cause.pretty(exit.cause)}`

  const error = errorOf(result)
  if (error === undefined || error._tag === "DangerousError") return undefined
  if (error.code === "key_conflict") {
    const found = landed.some(({ params }) => params.cents !== call.cents)
    return found ? undefined : "was told that the write had happened with other parameters, but it had not"
  }
  if (error.applied !== "no") return `was given a doubt that is not red: ${error.code}`
  if (!settleAfterIsTrue) return undefined

  // A caller hears a refusal that hides a send if `verify` has not shown that send. Nothing more may be sent meanwhile.
  const mayBeUnseen = ({ params, at, showsAt = at }: Landing) =>
    params.hidden && (result.mayTrustRefusal || (showsAt > at && showsAt > began))
  const standing = effects.filter((landing) => (landing.bouncedAt ?? Infinity) > ended && !mayBeUnseen(landing))
  if (standing.some(({ params }) => params.call === call.id)) {
    return `was told not applied (${error.code}), but it landed`
  }
  // A call that could not use the store speaks only for itself. Any other speaks for every call that sent before it
  // began, or before its `check` refused.
  if (error.code === "store_unavailable" || error.message.endsWith(READ_ONLY)) return undefined
  const earlier = standing.some(({ params }) => params.at < (result.refusedAt ?? began))
  return earlier ? `was told not applied (${error.code}), but an earlier request landed` : undefined
}

/** `before` is the ledger up to this landing. */
const disorderIn = ({ params, at }: Landing, before: ReadonlyArray<Landing>, facts: Facts): string | undefined => {
  const { write, occurrence } = params
  if (before.some((other) => isSameWrite(other.params, params) && (other.bouncedAt ?? Infinity) > at)) {
    return "happened twice"
  }
  if (occurrence > facts.maxOccurrences) return "is past the maximum"
  const previous = { write, occurrence: occurrence - 1 }
  const isInOrder = occurrence === 1 || before.some((other) => isSameWrite(other.params, previous))
  return isInOrder ? undefined : "happened before the occurrence that it follows"
}

export const violationsOf = (facts: Facts): Array<string> => {
  const { ledger, results } = facts
  const disorders = ledger.flatMap((landing, index) => {
    const problem = disorderIn(landing, ledger.slice(0, index), facts)
    return problem === undefined ? [] : [`${nameOf(landing.params)} ${problem}`]
  })
  const untruths = results.flatMap((result) => {
    const problem = untruthIn(result, facts)
    return problem === undefined ? [] : [`call ${result.call.id} ${problem}`]
  })
  return [...disorders, ...untruths, ...approvalViolations(facts)]
}
