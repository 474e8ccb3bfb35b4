/** Keeps a call that waited for approval from making another write in place of the one that it waited for. */
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { refusalFor } from "../writes/approvals/abandoned.ts"
import { awaitedBy } from "../writes/approvals/binding.ts"
import type { Gate } from "../writes/approvals/gate.ts"
import { requestsIdOf, writeIdOfApproval } from "../writes/approvals/request.ts"
import type { Call } from "./call.ts"
import { stepsAround } from "./call.ts"
import { awaitBranches } from "./path/follow.ts"

/** Whether this call, or one around it, has asked for the request's write since it began. */
const hasAskedFor = (call: Call | undefined, approvalId: string): boolean => {
  const id = writeIdOfApproval(approvalId)
  for (; call; call = call.caller) {
    if (call.writes.some(({ intent }) => id === intent.writeId)) return true
    // The id of an idempotent write's requests costs a hash, so it is tried last.
    if (call.writes.some(({ intent }) => id === requestsIdOf(intent, true))) return true
  }
  return false
}

/** Run it before a write is permitted. `timeout` bounds the wait for a parallel branch, in milliseconds. */
export const requireAwaitedFirst = /* @__PURE__ */ Effect.fnUntraced(function* (
  call: Call,
  gate: Gate,
  timeout: number
): Effect.fn.Return<void, Classified> {
  const enclosing = stepsAround(call)
  const kept = enclosing.flatMap(({ paths }) => paths.flatMap(({ awaited }) => [...awaited.values()]))
  for (const approvalId of new Set([call.awaitedApproval, ...kept])) {
    if (approvalId === undefined || approvalId === awaitedBy(gate, gate.status.intent)) continue
    const hasArrived = () => hasAskedFor(call, approvalId)
    if (hasArrived()) continue
    const [isLatest, isInsideSend] = [approvalId === call.awaitedApproval, call.outerSend !== undefined]
    const refusal = yield* refusalFor(gate, { approvalId, isLatest, isInsideSend })
    if (refusal === undefined) continue
    const fiberId = yield* Effect.fiberId
    const isBranch = enclosing.some((steps) => steps.fiberId !== fiberId)
    if (!(yield* awaitBranches(hasArrived, isBranch ? timeout : 0, gate.deadlineAt))) return yield* refusal
  }
})
