/**
 * The writes that an agent's run waits for. The core's run decides whether a write is held. This lists them for people.
 */
import { awaitsApproval, isFailure, isRed } from "../../toolbox/results/inspect.ts"
import type { Run } from "../../tools/run.ts"
import { writeIdOfApproval } from "../../writes/approvals/request.ts"
import type { Call, WriteInDoubt } from "./outcome.ts"

export const approvalIdOf = (result: unknown): string | undefined =>
  isFailure(result) && awaitsApproval(result) ? result.approval_id : undefined

/** The write that waits for a person, if this result says that one does. */
export const waitingIn = (call: Call, result: unknown): WriteInDoubt | undefined => {
  if (isRed(result)) return { call, writeId: result.write_id ?? "", message: result.message, reason: "in_doubt" }
  const approvalId = approvalIdOf(result)
  if (approvalId === undefined || !isFailure(result)) return undefined
  return { call, writeId: writeIdOfApproval(approvalId), message: result.message, reason: "approval", approvalId }
}

export interface Holds {
  readonly run: Run
  /** Takes in a call's result. The run may not know of its write, since a stored history can name one. */
  readonly add: (call: Call, result: unknown) => void
  /** The writes that still hold the run, each with the first call that waited for it. */
  readonly list: () => Array<WriteInDoubt>
}

export const holdsOf = (run: Run): Holds => {
  const waiting = new Map<string, WriteInDoubt>()
  return {
    run,
    add: (call, result) => {
      const write = waitingIn(call, result)
      if (write === undefined) return
      const known = waiting.get(write.writeId)
      if (known === undefined || known.reason !== write.reason) waiting.set(write.writeId, write)
      // No parameters have this hash, so the run sends nothing under the write's id either.
      const hold = { state: write.reason === "approval" ? "awaiting_approval" : "in_doubt", paramsHash: "" } as const
      if (!run.holds.has(write.writeId)) run.holds.set(write.writeId, hold)
    },
    list: () => [...waiting.values()].filter(({ writeId }) => run.holds.has(writeId))
  }
}
