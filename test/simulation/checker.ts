/** The judge. It sees the remote's ledger and what callers were told, and nothing of the store or the library. */
import { Cause, Exit } from "effect"
import type { ToolError } from "effect-triage"
import type { FakeRemote } from "effect-triage/testing"
import type { Call } from "./scenario.ts"

/** What a request carries: enough to say whose it was, and when that call first sent. */
export interface Sent {
  readonly write: number
  readonly cents: number
  readonly call: number
  readonly at: number
}

export interface Told {
  readonly call: Call
  readonly began: number
  readonly ended: number
  readonly exit: Exit.Exit<FakeRemote.Receipt, ToolError.ToolError>
}

/** The message of a store that refuses for good. */
export const READ_ONLY = "The store is read-only."

type Ledger = ReadonlyArray<FakeRemote.Entry<Sent>>

export const errorOf = ({ exit }: Pick<Told, "exit">): ToolError.ToolError | undefined =>
  Exit.isFailure(exit) ? exit.cause.reasons.find(Cause.isFailReason)?.error : undefined

const problemWith = (told: Told, effects: Ledger, settleAfterIsTrue: boolean): string | undefined => {
  const { call, began, ended, exit } = told
  const landed = effects.filter(({ at }) => at <= ended)
  if (Exit.isSuccess(exit)) {
    const found = landed.some(({ receipt, params }) => receipt === exit.value.receipt && params.cents === call.cents)
    return found ? undefined : "was told done, but the ledger had no such effect"
  }
  if (Cause.hasDies(exit.cause)) return `died: ${Cause.pretty(exit.cause)}`

  const error = errorOf(told)
  if (error === undefined || error._tag === "DangerousError") return undefined
  if (error.code === "key_conflict") {
    const found = landed.some(({ params }) => params.cents !== call.cents)
    return found ? undefined : "was told that the write had happened with other parameters, but it had not"
  }
  if (error.applied !== "no") return `was given a doubt that is not red: ${error.code}`
  if (!settleAfterIsTrue) return undefined
  if (effects.some(({ params }) => params.call === call.id))
    return `was told not applied (${error.code}), but it landed`
  // A call that could not use the store speaks only for itself. Any other speaks for every call that sent before it.
  if (error.code === "store_unavailable" || error.message.endsWith(READ_ONLY)) return undefined
  const earlier = effects.some(({ params }) => params.at < began)
  return earlier ? `was told not applied (${error.code}), but an earlier request landed` : undefined
}

/** `ledger` is final: nothing is still on its way. */
export const judge = (ledger: Ledger, told: ReadonlyArray<Told>, settleAfterIsTrue: boolean): Array<string> => {
  const effectsOf = (write: number) => ledger.filter(({ params }) => params.write === write)
  const duplicates = [...new Set(ledger.map(({ params }) => params.write))]
    .filter((write) => effectsOf(write).length > 1)
    .map((write) => `write ${write} happened ${effectsOf(write).length} times`)
  const lies = told.flatMap((report) => {
    const problem = problemWith(report, effectsOf(report.call.write), settleAfterIsTrue)
    return problem === undefined ? [] : [`call ${report.call.id} ${problem}`]
  })
  return [...duplicates, ...lies]
}
