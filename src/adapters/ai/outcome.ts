/** The public data of a run: how it ends, and what it tells a listener. */
import type * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import type * as Duration from "effect/Duration"
import type { TransientError } from "../../errors/colours.ts"
import type { ToolResult } from "../../toolbox/results/ToolResult.ts"

/** A run's messages, as plain JSON. Store it, add messages to it, and pass it back as `prompt` to go on. */
export type History = ReadonlyArray<Prompt.MessageEncoded>

/** A tool call that the model made. */
export interface Call {
  readonly id: string
  readonly name: string
  readonly arguments: unknown
}

/** The tokens of all of a run's requests, in the shape of `ModelReplied`'s `usage`. Discarded replies count too. */
export interface Usage {
  readonly inputTokens: {
    readonly total: number
    readonly uncached?: number
    readonly cacheRead?: number
    readonly cacheWrite?: number
  }
  readonly outputTokens: { readonly total: number; readonly text?: number; readonly reasoning?: number }
}

/** The model gave its answer. */
export interface Answered {
  readonly _tag: "Answered"
  readonly text: string
  readonly history: History
  /** Left out if the provider has reported none. */
  readonly usage?: Usage
}

/** A write that paused a run. */
export interface WriteInDoubt {
  readonly call: Call
  /** Pass it to `Confirmations.find`. */
  readonly writeId: string
  /** The message of the call's result, as the model would read it. */
  readonly message: string
  /** Use `Confirmations` to settle a doubt, and `Approvals` to decide an approval. A run always sets this field. */
  readonly reason?: "in_doubt" | "approval"
  /** Set if the reason is `"approval"`. Pass it to `Approvals.grant` or `Approvals.deny`. */
  readonly approvalId?: string
}

/** A write is in doubt, or waits for approval. Once that is settled, run again from `history`, in the same scope. */
export interface NeedsConfirmation {
  readonly _tag: "NeedsConfirmation"
  readonly writes: readonly [WriteInDoubt, ...Array<WriteInDoubt>]
  /** With `onDoubt: "read-only"`: the model's answer, if it gave one in this run. */
  readonly text?: string
  readonly history: History
  /** Left out if the provider has reported none. */
  readonly usage?: Usage
}

/** Why a run was stopped. The provider causes the last two, unless `Stopped` names a `limit`. */
export type StopReason = "loop_detected" | "max_tool_calls" | "max_turns" | "length" | "content_filter"

/** The run ended without an answer. */
export interface Stopped {
  readonly _tag: "Stopped"
  readonly reason: StopReason
  /** Set if the reason is `"length"` because of the run's own limit, and not because of the provider's. */
  readonly limit?: "maxTokens"
  readonly history: History
  /** Left out if the provider has reported none. */
  readonly usage?: Usage
}

/** How a run ended. In its history, every call has exactly one result. */
export type Outcome = Answered | NeedsConfirmation | Stopped

interface Retried {
  /** The attempt that failed, from 1. */
  readonly attempt: number
  readonly error: TransientError
  readonly wait: Duration.Duration
}

/** What happens in a run. */
export type Event =
  /** Comes before the reply's calls run, so `history` ends in those calls. To store it, use `checkpoint`. */
  | { readonly _tag: "ModelReplied"; readonly text: string; readonly usage: Response.Usage; readonly history: History }
  | ({ readonly _tag: "ModelRetried" } & Retried)
  | { readonly _tag: "ToolCalled"; readonly call: Call }
  | ({ readonly _tag: "ToolRetried"; readonly call: Call } & Retried)
  /** Comes as each call ends. The loop guard adds its `warning` later, so this result has none. */
  | { readonly _tag: "ToolFinished"; readonly call: Call; readonly result: ToolResult }

/** A piece of a reply, as it arrives. After `ModelRetried`, discard the earlier pieces of that reply. */
export type Delta =
  | { readonly _tag: "TextDelta"; readonly text: string }
  | { readonly _tag: "ReasoningDelta"; readonly text: string }

/** What `Agent.stream` gives. `Finished` comes last, unless the stream fails. */
export type StreamEvent = Event | Delta | { readonly _tag: "Finished"; readonly outcome: Outcome }
