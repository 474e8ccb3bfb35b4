/**
 * A call that waited for approval runs its code again, and that code may now choose another write. It may have read
 * something new, or a deploy may have changed it. This decides whether the other write may be made instead.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Classified, PermanentError } from "../../errors/colours.ts"
import { asUnsent, permanent } from "../../errors/construct.ts"
import { mayHaveLanded } from "../reading.ts"
import { withStoreTimeout } from "../store/access.ts"
import type { Intent } from "../transitions.ts"
import type { Gate } from "./gateAccess.ts"
import { deniedAsEnded, deniedByPerson, deniedWithoutApprovals } from "./refusals.ts"
import { findRequest, isActive, writeIdOfApproval, writeOf } from "./request.ts"

const madeAlready = ({ tool }: Intent, made: Intent): PermanentError =>
  permanent({
    code: "key_conflict",
    applied: "maybe",
    message:
      `${tool} was not sent, because this call waited for approval of another write, and has now left it out. ` +
      `That write was made, or may have been: ${made.tool}.`,
    partialResult: { steps_made: [{ tool: made.tool, write_id: made.writeId }] }
  })

/** A request that a call has waited for, and whose write it has not asked for again. */
export interface Abandoned {
  readonly approvalId: string
  /** The call is going on from this request. An earlier one may have expired since the call took another way. */
  readonly isLatest: boolean
  /** The gate's write is made inside the `run` of another write. */
  readonly isInsideSend: boolean
}

/**
 * Gives the refusal for the gate's write. There is one if the abandoned write may have landed, if a person has refused
 * it, or if the call is going on from a request that has ended.
 */
export const refusalFor = /* @__PURE__ */ Effect.fnUntraced(function* (
  { desk, store, status, deadlineAt }: Gate,
  { approvalId, isLatest, isInsideSend }: Abandoned
): Effect.fn.Return<PermanentError | undefined, Classified> {
  if (desk === undefined) return deniedWithoutApprovals(status, approvalId)
  const record = yield* withStoreTimeout(() => desk.store.read(writeIdOfApproval(approvalId)), deadlineAt)
  const request = findRequest(record, approvalId)
  if (!record || !request) return isLatest ? deniedAsEnded(status, approvalId, undefined) : undefined
  // A request from inside a write's `run` can be reached only by starting that write again.
  if (request.owner === "write" && !isInsideSend) return undefined

  const awaited = writeOf(record, request)
  const written = yield* withStoreTimeout(() => store.read(awaited.writeId), deadlineAt)
  if (request.state === "spent" || mayHaveLanded(written)) return madeAlready(status.intent, awaited)
  if (request.state === "denied") return deniedByPerson(status, request)
  const isWithdrawnByPerson = request.ending?.by !== undefined
  const hasEnded = request !== record.current || !isActive(record, yield* Clock.currentTimeMillis)
  return isWithdrawnByPerson || (isLatest && hasEnded) ? deniedAsEnded(status, approvalId, request) : undefined
}, Effect.mapError(asUnsent))
