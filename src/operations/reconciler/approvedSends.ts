/** Makes the granted calls that nobody else owns, for `sendApproved`. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import type { ToolError, TransientError } from "../../errors/colours.ts"
import { logProblem } from "../../telemetry/logs.ts"
import { NeedsToolWithScope as Scope } from "../../tools/call.ts"
import { jsonCodec } from "../../tools/codec.ts"
import { internalsOf } from "../../tools/internals.ts"
import { callWith, hasOwnCall } from "../../tools/invoke.ts"
import { rerunPath } from "../../tools/path/path.ts"
import type { Any, Kind, Tool } from "../../tools/types.ts"
import { leaseSend } from "../../writes/approvals/bookkeeping.ts"
import type { Stores } from "../../writes/approvals/ending.ts"
import type { ApprovalRecord } from "../../writes/approvals/request.ts"
import { isActive, isGrant } from "../../writes/approvals/request.ts"
import { refuse } from "../../writes/approvals/transitions.ts"
import { readStored } from "../../writes/definition.ts"
import { toFailure } from "../../writes/failures.ts"
import { CurrentLabels } from "../../writes/labels.ts"
import type { Failure } from "../../writes/record.ts"
import { revise } from "../../writes/store/revise.ts"
import type { Duty } from "./duty.ts"
import { NotYet } from "./duty.ts"
import { review } from "./grants.ts"
import type { Settings } from "./settings.ts"

const UNFIT: Failure = { code: "approval_denied", message: "Its stored parameters no longer fit its tool." }

const NOT_MADE: Failure = { code: "cancelled", message: "The code around its tool returned without making the write." }

/** The tool to call, and its parameters as JSON text. A wrapper is given what it was first called with. */
const callOf = <R>({ tools }: Settings<R>, record: ApprovalRecord) => {
  const { wrapper, params = "null" } = record
  const wrapped = tools.filter(hasOwnCall)
  const outermost = wrapper && wrapped.find(({ name }) => name === wrapper.tool)
  if (wrapper && outermost) return { tool: outermost, codec: jsonCodec(outermost.parameters), params: wrapper.params }
  for (const tool of [...wrapped, ...tools]) {
    const { write, storedAs } = internalsOf("Reconciler.layer", tool)
    if (write && storedAs === record.tool) return { tool, codec: write.params, params }
  }
  return undefined
}

/** A freeze or an open circuit has sent nothing, so trying again costs the other side nothing and needs no backoff. */
const isHeldBack = ({ code }: TransientError): boolean => code === "frozen" || code === "circuit_open"

export const sendDuty = <R>(
  settings: Settings<R>,
  stores: Stores,
  onSent: (record: ApprovalRecord) => void
): Duty<ApprovalRecord, R> => {
  const makeCall = Effect.fnUntraced(function* (record: ApprovalRecord) {
    const { scope, labels, occurrence, current } = record
    const call = callOf(settings, record)
    const params = call && (yield* readStored(call.codec, call.params))
    if (!call || !params || Exit.isFailure(params)) return undefined
    const tool = call.tool as Any<R> as Tool<Kind, string, unknown, unknown, ToolError, R>
    // A wrapper may fall back to another write. The next try must not make the first one as well.
    const rerun = rerunPath(scope, current.approvalId)
    return yield* callWith(tool, params.value, { awaitedApproval: current.approvalId, occurrence, rerun }).pipe(
      Effect.provideService(Scope, scope),
      Effect.provideService(CurrentLabels, labels),
      Effect.result
    )
  })

  /** The call has ended for good. If its write has landed the grant is spent, and otherwise it is refused. */
  const close = Effect.fnUntraced(function* ({ writeId, current }: ApprovalRecord, { code, message }: Failure) {
    const { record } = yield* revise(stores.approvals, writeId, (latest, stamp) =>
      latest.current.approvalId === current.approvalId && isActive(latest, stamp.now)
        ? refuse(latest, { outcome: "refused", code, note: message }, stamp)
        : undefined
    )
    if (record) yield* review(stores, record)
  })

  const send = Effect.fnUntraced(function* (record: ApprovalRecord) {
    const result = yield* makeCall(record)
    const error = result && Result.isFailure(result) ? result.failure : undefined
    if (error?._tag === "DangerousError") return new NotYet((backoff) => backoff)
    if (error?._tag === "TransientError") {
      const asked = Duration.toMillis(error.retryAfter ?? 0)
      if (isHeldBack(error)) return new NotYet(() => 0)
      const { tool, writeId } = record
      yield* logProblem("Warn", "An approved write failed, and will be tried again.", {
        tool,
        writeId,
        code: error.code
      })
      return new NotYet((backoff) => Math.max(backoff, asked))
    }
    yield* close(record, error ? toFailure(error) : result ? NOT_MADE : UNFIT)
    onSent(record)
    return new NotYet((backoff) => backoff)
  })

  return {
    purpose: "send an approved write",
    store: stores.approvals,
    taskOf: (record, now) => {
      const { current, sendingUntil } = record
      const isOwn = settings.sendApproved && current.owner === "call" && settings.writes.has(record.tool)
      if (!isOwn || !isGrant(current) || !isActive(record, now)) return undefined
      return {
        id: current.approvalId,
        run: send(record),
        shared: { leasedUntil: sendingUntil, lease: (until, stamp) => leaseSend(record, until, stamp) }
      }
    }
  }
}
