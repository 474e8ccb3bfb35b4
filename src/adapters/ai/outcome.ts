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

/** The tokens of all of a run's requests, in the shape of `ModelReplied`'s `usage`. Discarded replies add to the totals. */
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
  /** What `Confirmations.find` takes. */
  readonly writeId: string
  /** What the model would read about it. */
  readonly message: string
  /** A run always sets it. `Confirmations` settles a doubt, and `Approvals` decides an approval. */
  readonly reason?: "in_doubt" | "approval"
  /** With `"approval"`: what `Approvals.grant` and `Approvals.deny` take. */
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

/** Why a run was stopped. The last two are the provider's, unless `Stopped` names a `limit`. */
export type StopReason = "loop_detected" | "max_tool_calls" | "max_turns" | "length" | "content_filter"

/** The run ended without an answer. */
export interface Stopped {
  readonly _tag: "Stopped"
  readonly reason: StopReason
  /** With `"length"`: the limit is the run's own, and not the provider's. */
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
  /** Before the reply's calls run. `history` ends in those calls: use `checkpoint` to store it. */
  | { readonly _tag: "ModelReplied"; readonly text: string; readonly usage: Response.Usage; readonly history: History }
  | ({ readonly _tag: "ModelRetried" } & Retried)
  | { readonly _tag: "ToolCalled"; readonly call: Call }
  | ({ readonly _tag: "ToolRetried"; readonly call: Call } & Retried)
  /** As each call ends, which is before the loop guard adds any `warning`. */
  | { readonly _tag: "ToolFinished"; readonly call: Call; readonly result: ToolResult }

/** A piece of a reply, as it arrives. After `ModelRetried`, the earlier pieces of that reply are void. */
export type Delta =
  | { readonly _tag: "TextDelta"; readonly text: string }
  | { readonly _tag: "ReasoningDelta"; readonly text: string }

/** What `Agent.stream` gives. `Finished` comes last, unless the stream fails. */
export type StreamEvent = Event | Delta | { readonly _tag: "Finished"; readonly outcome: Outcome }
