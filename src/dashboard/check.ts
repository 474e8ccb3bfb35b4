/** "Check now": one status query about a write in doubt, and what came of it. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { isClassified } from "../errors/colours.ts"
import { maskText, secretsIn } from "../redaction/secrets.ts"
import { safeText } from "../redaction/text.ts"
import type { Doubt } from "../writes/reading.ts"
import type { WriteRecord } from "../writes/record.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { verifyOnce } from "../writes/verification.ts"
import type { Found } from "./lookUp.ts"
import type { MountedTool } from "./visit.ts"

export const canCheck = ({ write, tool }: Found): boolean =>
  write.status === "in-doubt" && !write.reopened && !write.damaged && tool?.write.verify !== undefined

/** Why a query got no answer. `held` means that it was not made, since the other side has asked for a wait. */
export type Silence =
  | { readonly _tag: "held" | "crashed" }
  | { readonly _tag: "timed-out"; readonly after: number }
  | { readonly _tag: "failed"; readonly code: string; readonly message: string }

export interface Unanswered {
  readonly silence: Silence
  /** The other side wants no query before this time. */
  readonly notBefore: number | undefined
}

export type Answered = "found" | "ruled-out" | "unsettled" | "unstored" | "unverifiable" | "changed"

export const checkNow = Effect.fnUntraced(function* (
  { write }: MountedTool,
  record: WriteRecord,
  doubt: Doubt
): Effect.fn.Return<Answered | Unanswered, Classified, IdempotencyStore> {
  const { verify } = write
  if (verify === undefined) return "unverifiable"
  // A finding does not say why a query failed, so the query itself is watched.
  let silence: Silence = { _tag: "held" }
  const watched: typeof verify = (params, context) => {
    silence = { _tag: "timed-out", after: write.timeout }
    const noteFailure = (cause: Cause.Cause<unknown>) => {
      if (Cause.hasInterruptsOnly(cause)) return
      const error = Cause.squash(cause)
      silence = isClassified(error)
        ? { _tag: "failed", code: error.code, message: safeText(maskText(error.message, secretsIn(params))) }
        : { _tag: "crashed" }
    }
    const query = Effect.suspend(() => verify(params, context))
    return Effect.tapCause(query, (cause) => Effect.sync(() => noteFailure(cause)))
  }

  const finding = yield* verifyOnce({ ...write, verify: watched }, yield* IdempotencyStore, record, doubt, Infinity)
  switch (finding._tag) {
    case "Unverifiable":
      return "unverifiable"
    case "Unsettled":
      return finding.answered ? "unsettled" : { silence, notBefore: finding.notBefore }
    case "Landed":
      return finding.stored ? "found" : "unstored"
    case "RuledOut":
      return "ruled-out"
    default:
      return "changed"
  }
})
