/** Compares a stored call, as its history planned it, with what today's tools would do for it. */
import * as Effect from "effect/Effect"
import type { Forecast } from "../../../toolbox/inquiry.ts"
import { forecast, nameOfStored } from "../../../toolbox/inquiry.ts"
import type { ToolResult } from "../../../toolbox/results/ToolResult.ts"
import type { Toolbox } from "../../../toolbox/Toolbox.ts"
import type { Answer } from "../../../toolbox/turn.ts"
import type { Hold } from "../../../tools/run.ts"
import type { Mark, PlannedCall } from "../mark.ts"
import type { Call } from "../outcome.ts"

export interface OpenCall<R> {
  readonly toolbox: Toolbox<R>
  readonly scope: string
  readonly mark: Mark
  readonly call: Call
  /** Set if an earlier write holds the run, so that nothing may be sent. */
  readonly hold: Hold | undefined
  readonly sendsUnsent: boolean
  /** Asks what became of the call. A read runs again. A write sends nothing, but may ask its `verify`. */
  readonly inquire: (call: Call) => Effect.Effect<Answer, never, R>
  readonly send: (call: Call, awaitedApproval?: string) => Effect.Effect<ToolResult, never, R>
}

/** The call as the history planned it, and as today's tools read it. */
export interface Compared<R> extends OpenCall<R> {
  readonly planned: PlannedCall | undefined
  /** The call under its tool's present name. */
  readonly renamed: Call
  readonly today: Forecast | undefined
  /** Today's tools would make a write with the id that was planned. */
  readonly hasSameId: boolean
  /** They would also give it the parameters that were planned. */
  readonly isUnchanged: boolean
  readonly canInquire: boolean
}

export const compare = Effect.fnUntraced(function* <R>(open: OpenCall<R>): Effect.fn.Return<Compared<R>> {
  const { toolbox, mark, call } = open
  const planned = mark.writes?.find(({ callId }) => callId === call.id)
  const renamed = { ...call, name: nameOfStored(toolbox, planned?.write?.tool ?? call.name) ?? call.name }
  const today = yield* forecast(toolbox, renamed)
  const [before, now] = [planned?.write, today?.intent]
  const isSameKind = (planned?.idempotent ?? false) === (today?.kind === "idempotent")
  const hasSameId = today !== undefined && (planned === undefined || (isSameKind && before?.writeId === now?.writeId))
  const isUnchanged = hasSameId && (planned === undefined || before?.paramsHash === now?.paramsHash)
  const canInquire = today !== undefined && today.kind !== "unknown"
  return { ...open, planned, renamed, today, hasSameId, isUnchanged, canInquire }
})

/** The ids of the writes that the same reply planned before this call. */
export const earlierWrites = <R>({ mark, planned }: Compared<R>): Array<string> =>
  (planned ? (mark.writes ?? []).slice(0, mark.writes?.indexOf(planned)) : []).flatMap((c) => c.write?.writeId ?? [])
