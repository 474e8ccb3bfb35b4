/** Steps and sequences for the tests of paths. */
import { Effect, Schema } from "effect"
import { Approvals, Tool } from "effect-triage"
import type { ToolError } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { callWith } from "../../src/tools/invoke.ts"
import { keptOf, rerunPath } from "../../src/tools/path/path.ts"
import { KeptSteps } from "../../src/tools/path/stored.ts"
import { order, Refund, refundBasics } from "../support/writes.ts"

export const step = (name: string, sends: Array<FakeRemote.SendFault> = [], needsApproval = false) => {
  const remote = FakeRemote.make({ sends })
  return { ...Tool.write({ ...refundBasics, name, needsApproval, run: remote.send }), remote }
}

export const counts = (...steps: Array<ReturnType<typeof step>>) => Effect.all(steps.map(({ remote }) => remote.count))

export const sequence = <R>(
  run: (params: typeof order) => Effect.Effect<unknown, ToolError.ToolError, R>,
  isKeyed = true
) =>
  Tool.sequence({
    name: "compensate",
    description: "",
    parameters: Refund,
    success: Schema.Unknown,
    key: isKeyed ? ({ orderId }) => orderId : undefined,
    run
  })

export const orElse = (first: ReturnType<typeof step>, second: ReturnType<typeof step>) => (params: typeof order) =>
  Effect.catchTag(first.call(params), "TransientError", () => second.call(params))

/** Each run of this effect is the same call, as when an agent resumes or a workflow replays. */
export const again = (tool: Tool.Any<Tool.Services<ReturnType<typeof step>>>) => {
  let kept: KeptSteps | undefined
  return Effect.suspend(() => {
    const rerun = rerunPath("", "call-1", kept)
    const keep = () => (kept = Schema.decodeUnknownSync(Schema.UndefinedOr(KeptSteps))(keptOf(rerun)))
    return Effect.ensuring(callWith(tool as ReturnType<typeof step>, order, { rerun }), Effect.sync(keep))
  })
}
export const approveAll = Effect.flatMap(Approvals.pending(), (requests) =>
  Effect.forEach(requests, ({ approvalId }) => Approvals.grant(approvalId, { by: "manager" }))
)
