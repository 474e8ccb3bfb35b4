/** Puts a call of a write to the approval rules in writes/approvals. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import type { Applicant } from "../writes/approvals/binding.ts"
import type { Gate, Over, Permit } from "../writes/approvals/gate.ts"
import { passApproval, reportApproval, spendApproval } from "../writes/approvals/gate.ts"
import { requestsIdOf, writeIdOfApproval } from "../writes/approvals/request.ts"
import { Approvals, deskOf } from "../writes/approvals/service.ts"
import type { Free, RunContext } from "../writes/definition.ts"
import { MAX_NOTE } from "../writes/limits.ts"
import { storeUnavailable, withStoreTimeout } from "../writes/store/access.ts"
import type { Service } from "../writes/store/service.ts"
import type { Intent } from "../writes/transitions.ts"
import { requireAwaitedFirst } from "./awaitedFirst.ts"
import type { Call } from "./call.ts"
import { stepsAround } from "./call.ts"
import { jsonCodec } from "./codec.ts"
import { reportBug } from "./userCode.ts"
import type { Write, Writing } from "./writing.ts"
import { beforeClaim } from "./writing.ts"

/** What the later gates know before a person is asked. */
export interface Asking {
  readonly over: Over | undefined
  /** Fails if a freeze or a limit would stop the write even with a grant. Nobody is asked then. */
  readonly mayAsk: Effect.Effect<void, Classified>
}

export interface ApprovalGate<R> {
  /** False if the tool asks for no approval, so that most of its writes have no request. */
  readonly readsFirst: boolean
  /** For a call that has not read its record: fails if the write has any request, since `pass` then needs the record. */
  readonly passUnread: Effect.Effect<undefined, Classified>
  readonly pass: (previous: Free, context: RunContext, asking: Asking) => Effect.Effect<Permit, Classified, R>
  /** For an inquiry: fails as the earlier call did, if it stopped here. */
  readonly report: (previous: Free) => Effect.Effect<void, Classified>
  /** Runs when the call ends. */
  readonly close: Effect.Effect<void>
}

/** Who must come back to make the write once it is granted. The reconciler may do that only for a `"call"`. */
const ownerOf = (call: Call): Applicant["owner"] => {
  if (call.execution !== undefined) return "workflow"
  for (let outer = call.caller; outer; outer = outer.caller) {
    if (!outer.steps?.isOpen) return "write"
    if (outer.steps.of?.kind === "sequence") return "sequence"
  }
  return call.outerSend ? "write" : "call"
}

/** The outermost copy of a tool that has a user's own `call`, and the parameters that this `call` was given. */
const wrapperOf = (call: Call): Effect.Effect<Applicant["wrapper"]> => {
  const outermost = stepsAround(call).findLast(({ of }) => of?.kind === "wrapper")?.of
  if (outermost === undefined) return Effect.undefined
  const { tool, params } = outermost
  return Effect.matchCause(jsonCodec(tool.parameters).encode(params), {
    onFailure: () => undefined,
    onSuccess: (json) => ({ tool: tool.name, params: JSON.stringify(json) })
  })
}

/** The request that this write has waited for: the caller's, or one that its sequence kept from an earlier run. */
const awaitedOf = (call: Call, requestsId: string): string | undefined => {
  const { awaitedApproval } = call
  if (awaitedApproval !== undefined && writeIdOfApproval(awaitedApproval) === requestsId) return awaitedApproval
  const paths = stepsAround(call).flatMap((steps) => steps.paths)
  return paths.map(({ awaited }) => awaited.get(requestsId)).find((id) => id !== undefined) ?? awaitedApproval
}

/** A decision outlives the code that asked for it, so a call applies wherever `Approvals` is in the context. */
export const applicantOf = <P, A, R>(
  { needsApproval, spendingLimits, isIdempotent: idempotent }: Write<P, A, R>,
  intent: Intent,
  call: Call,
  services: Context.Context<never>,
  store: Service,
  deadlineAt: number
): Effect.Effect<Applicant> | undefined => {
  const mayAsk = needsApproval !== undefined || spendingLimits?.some(({ asks }) => asks)
  const approvals = mayAsk ? Context.getUnsafe(services, Approvals) : Context.getOrUndefined(services, Approvals)
  const awaited = call.caller || call.awaitedApproval ? awaitedOf(call, requestsIdOf(intent, idempotent)) : undefined
  if (approvals === undefined && awaited === undefined) return undefined
  const desk = approvals && deskOf(approvals)
  const owner = ownerOf(call)
  return Effect.map(wrapperOf(call), (wrapper) => {
    return { desk, store, labels: call.labels, awaited, deadlineAt, owner, wrapper, idempotent }
  })
}

const reasonFrom = (tool: string, ruling: unknown): Effect.Effect<string | undefined, Classified> => {
  if (ruling === false) return Effect.undefined
  if (ruling === true || ruling === "") return Effect.succeed("The tool's rule asks for it.")
  if (typeof ruling === "string" && ruling.length <= MAX_NOTE) return Effect.succeed(ruling)
  const got = typeof ruling === "string" ? `${ruling.length} characters` : typeof ruling
  const problem = `needsApproval must give a boolean, or a reason of at most ${MAX_NOTE} characters, got ${got}`
  return reportBug(tool, Cause.die(new TypeError(problem)), "no")
}

export const approvalGateOf = <P, A, R>(writing: Writing<P, A, R>, applicant: Applicant): ApprovalGate<R> => {
  const { write, status, params, policy, origin, call } = writing
  const { needsApproval } = write
  const gate: Gate = { ...applicant, status, summary: origin.summary }
  /** False while the gate has shown that the write has no request which could still be open. */
  let mayHaveRequest = true
  const { desk, awaited, idempotent, deadlineAt } = applicant
  const readRequests = () => desk?.store.read(requestsIdOf(status.intent, idempotent)) ?? Effect.undefined
  return {
    readsFirst: needsApproval !== undefined || awaited !== undefined,
    passUnread: Effect.flatMap(withStoreTimeout(readRequests, deadlineAt), (requests) => {
      mayHaveRequest = requests !== undefined
      return mayHaveRequest ? Effect.fail(storeUnavailable("The write has requests for approval.")) : Effect.undefined
    }),
    pass: (previous, context, { over, mayAsk }) => {
      const ruling = needsApproval ? beforeClaim(writing, () => needsApproval(params, context)) : Effect.succeed(false)
      const rule = Effect.flatMap(Effect.andThen(mayAsk, ruling), (given) => reasonFrom(policy.name, given))
      const passed = passApproval(gate, previous?.reopenings ?? 0, rule, over)
      return Effect.map(Effect.andThen(requireAwaitedFirst(call, gate, write.timeout), passed), (permit) => {
        mayHaveRequest = needsApproval !== undefined || permit.approvedBy !== undefined
        return permit
      })
    },
    report: (previous) => reportApproval(gate, previous?.reopenings ?? 0),
    close: Effect.suspend(() => (status.state === "applied" && mayHaveRequest ? spendApproval(gate) : Effect.void))
  }
}
