/** The options with which a turn's calls are run, and the answer that each call gives. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { RetryNotice } from "../tools/call.ts"
import type { Path } from "../tools/path/path.ts"
import type { Run } from "../tools/run.ts"
import type { WriteStatus } from "../writes/status.ts"
import type { Guard } from "./loopGuard/guard.ts"
import type { ToolResult } from "./results/ToolResult.ts"

export interface Turn {
  readonly guard: Guard | undefined
  /** False for an inquiry: reads run, and a write only reports what became of an earlier call. */
  readonly maySend?: boolean | undefined
  /** The request for approval that the caller has waited for. Its write is sent only under that request. */
  readonly awaitedApproval?: string | undefined
  /** The run that the calls are part of. Without one, they form a run of their own. */
  readonly run?: Run | undefined
  /** For a call that the library may run again: its path, from `rerunPath`. `id` is the model's id for the call. */
  readonly rerunOf?: ((id: string | undefined) => Path | undefined) | undefined
  /** When this succeeds, running calls are interrupted, and each answers with where its write stands. */
  readonly cancelled?: Effect.Effect<void> | undefined
  /** Told of each retry before its wait. `id` is the model's id for the call. */
  readonly onRetry?: ((id: string | undefined, retry: RetryNotice) => Effect.Effect<void>) | undefined
  /** Told of each result as its call ends, before any `warning` is added. */
  readonly onResult?: ((id: string | undefined, result: ToolResult) => Effect.Effect<void>) | undefined
}

export interface Answer {
  readonly id: string | undefined
  readonly result: ToolResult
  /**
   * Where the call's writes stand. A write with valid arguments has one entry, a sequence has one for each step, and a
   * read has none.
   */
  readonly writes: ReadonlyArray<WriteStatus>
}

export interface HandedTurn {
  readonly turn: Turn
  readonly answers: Array<Answer>
  /** Set once the user's code has reached a toolbox that `Toolbox.make` made. */
  isTaken: boolean
}

/**
 * If a user has replaced a toolbox's `execute` or `executeAll`, this carries the turn through their code, and the
 * answers back.
 */
export const CurrentTurn: Context.Reference<HandedTurn | undefined> = Context.Reference<HandedTurn | undefined>(
  "effect-triage/CurrentTurn",
  { defaultValue: () => undefined }
)
