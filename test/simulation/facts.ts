/** What the checker may know: what crossed the network, and what callers and people were told. Never a record. */
import { Cause, Exit } from "effect"
import type { ToolError } from "effect-triage"
import type { FakeRemote } from "effect-triage/testing"
import type { Call } from "./scenario.ts"

/** Which write something is about. */
export interface Target {
  readonly write: number
  readonly occurrence: number
}

export const isSameWrite = (a: Target, b: Target): boolean => a.write === b.write && a.occurrence === b.occurrence

export const nameOf = ({ write, occurrence }: Target): string =>
  occurrence === 1 ? `write ${write}` : `occurrence ${occurrence} of write ${write}`

/** One request, with the call that sent it. */
export interface Sent extends Target {
  readonly cents: number
  readonly call: number
  readonly callBegan: number
  /** When that call first sent. */
  readonly at: number
  readonly needsApproval: boolean
  /** The only approval under which its call may go on. */
  readonly awaited?: string | undefined
  /** Its client hid it, and showed only the refusal of a later request. */
  readonly hidden: boolean
}

export interface Landing extends FakeRemote.Entry<Sent> {
  /** When `verify` began to show it. */
  showsAt?: number
  /** When the payment bounced. From then on the write may be made again. */
  bouncedAt?: number
  /** When the library acknowledged the news of that. */
  bounceKnownAt?: number
}

export interface CallResult {
  readonly call: Call
  readonly began: number
  readonly ended: number
  readonly exit: Exit.Exit<FakeRemote.Receipt, ToolError.ToolError>
  /** When its `check` refused, if it did. */
  readonly refusedAt?: number | undefined
  /** It may have had no answer from `verify`, and so may have passed on a refusal that hides a send. */
  readonly mayTrustRefusal?: boolean
}

/** One try at granting or denying a request. */
export interface Decision extends Target {
  readonly approvalId: string
  /** The amount that the person saw. */
  readonly cents: number
  readonly granted: boolean
  readonly listedAt: number
  readonly requestExpiresAt: number
  readonly began: number
  ended: number
  /** After a crash or a store's failure it is unknown. */
  answer: "made" | "refused" | "unknown"
}

export interface Facts {
  /** Final: nothing is still on its way. */
  readonly ledger: ReadonlyArray<Landing>
  readonly requests: ReadonlyArray<Sent>
  readonly results: ReadonlyArray<CallResult>
  readonly decisions: ReadonlyArray<Decision>
  /** When each request for approval was stored as withdrawn. A grant can be, after a send that had no effect. */
  readonly withdrawn: ReadonlyMap<string, number>
  readonly settleAfterIsTrue: boolean
  readonly maxOccurrences: number
  readonly expiresAfter: number
  readonly skew: number
}

/** The message of a store that refuses for good. */
export const READ_ONLY = "The store is read-only."

export const errorOf = <E>({ exit }: { readonly exit: Exit.Exit<unknown, E> }): E | undefined =>
  Exit.isFailure(exit) ? exit.cause.reasons.find(Cause.isFailReason)?.error : undefined
