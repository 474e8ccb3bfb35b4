/** One call of a tool, as a value. What comes from the context is read here, once, as the call begins. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"
import type * as Latch from "effect/Latch"
import type { Classified, TransientError } from "../errors/colours.ts"
import type { Marks } from "../telemetry/calls.ts"
import type { Send } from "../writes/currentSend.ts"
import { CurrentSend } from "../writes/currentSend.ts"
import type { Labels } from "../writes/labels.ts"
import { CurrentLabels } from "../writes/labels.ts"
import type { WriteStatus } from "../writes/status.ts"
import type { Path } from "./path/path.ts"
import type { Run } from "./run.ts"
import type { Any } from "./types.ts"

/**
 * `Tool.Scope`: whose data a call is about, usually a tenant. `Tool.withScope` provides it, and a `scoped` tool needs it.
 * The compiler prints the class's own name when a program lacks it, so that name says what to do.
 */
export class NeedsToolWithScope extends Context.Service<NeedsToolWithScope, string>()("effect-triage/Scope") {}

const scopeIn = (fiber: Fiber<unknown, unknown>): string =>
  Context.getOrUndefined(fiber.context, NeedsToolWithScope) ?? ""

/** The scope, or `""` when nobody has set one. */
export const currentScope: Effect.Effect<string> = /* @__PURE__ */ Effect.withFiberSucceed(scopeIn)

export interface RetryNotice {
  /** The attempt that failed, from 1. */
  readonly attempt: number
  readonly error: TransientError
  /** In milliseconds. */
  readonly wait: number
}

/** What the maker of a call chooses. */
export interface CallOptions {
  /** The model's id for the call. Only for traces. */
  readonly id?: string | undefined
  /** False for an inquiry, which reports what became of an earlier call and sends nothing. Nested calls inherit it. */
  readonly maySend?: boolean | undefined
  /** Told of each retry before its wait. */
  readonly onRetry?: ((retry: RetryNotice) => Effect.Effect<void>) | undefined
  readonly occurrence?: number | undefined
  /**
   * The request for approval that the caller has waited for. Its write is sent only under that request. Nested calls
   * inherit it.
   */
  readonly awaitedApproval?: string | undefined
  /** The workflow execution that makes the call. Nested calls inherit it. */
  readonly execution?: string | undefined
  /** The run that the call is part of. */
  readonly run?: Run | undefined
  /** From `rerunPath`, for a call that the library may run again. It keeps the call's steps to one path. */
  readonly rerun?: Path | undefined
}

/** A step that failed, and may still have been made. Its refusal may hide a send, or its record was not read. */
export interface Unconfirmed {
  readonly tool: string
  readonly isUnread: boolean
  /** Reads the record, and waits for `verify` if need be. It gives `true` if the step was not made. */
  readonly stands: (until: number) => Effect.Effect<boolean, Classified>
}

/** What a call knows while it makes its writes by calling other tools. */
export interface Steps {
  /** The tool and parameters of the sequence, or of the copy that has a user's own `call`. */
  readonly of:
    | { readonly kind: "sequence" | "wrapper"; readonly tool: Omit<Any, "call">; readonly params: unknown }
    | undefined
  readonly paths: ReadonlyArray<Path>
  /** The fiber in which the call's code starts. A step in another fiber may have branches beside it. */
  readonly fiberId: number
  /** The run that the steps form among themselves. */
  readonly run: Run
  /** False once the call has ended. A fiber that outlives it adds no steps. */
  isOpen: boolean
  /** By write id. No later step is sent until each of them is confirmed. */
  readonly unconfirmed: Map<string, Unconfirmed>
  /** How many steps have begun and not ended. `idle` is open while there are none. */
  underWay: number
  readonly idle: Latch.Latch
  /** Set once a step was stopped for a reason that stops every later step too. */
  cutShortBy: Classified | undefined
}

export interface Call extends CallOptions {
  readonly scope: string
  readonly labels: Labels
  readonly maySend: boolean
  readonly occurrence: number
  /** The attempt of the write in whose `run` this call was made. */
  readonly outerSend: Send | undefined
  /** The dependency whose slot this call has or waits for. Its nested calls need no slot of their own there. */
  slotAt: string | undefined
  /** The call in whose code this one was made. */
  readonly caller: Call | undefined
  /** It is filled in as the call runs. It holds the call's own write, or the writes of its steps. */
  readonly writes: Array<WriteStatus>
  /** Set if the writes of nested calls count as this call's own. */
  steps: Steps | undefined
  /** True if a user's own `call` around the tool has passed its call on to the tool itself. */
  readonly isHandedOn: boolean
}

/** What the pipeline gives for a call that worked. */
export interface Outcome<A> extends Marks {
  readonly value: A
  /** For a replay: when the write was made, in epoch milliseconds. */
  readonly madeAt?: number | undefined
  readonly nextOccurrence?: number | undefined
}

export interface Enclosing {
  readonly call: Call
  /**
   * Set for a wrapper: the internals of the tool that it wraps. When the user's code calls that tool, the tool
   * continues this call instead of starting a new one, and fills in `marks`.
   */
  readonly handedTo?: object | undefined
  /** Whether the call has its span already. */
  readonly isObserved?: boolean | undefined
  marks?: Omit<Outcome<unknown>, "value"> | undefined
}

/**
 * The call whose user code this fiber is running. It travels in the context, because a user's code stands between that
 * call and the calls inside it.
 */
export const EnclosingCall: Context.Reference<Enclosing | undefined> = Context.Reference<Enclosing | undefined>(
  "effect-triage/EnclosingCall",
  { defaultValue: () => undefined }
)

/** A nested call is a new value. It does not inherit its caller's id, retry listener or idempotency key. */
export const beginCall = (fiber: Fiber<unknown, unknown>, options: CallOptions, isHandedOn = false): Call => {
  const caller = fiber.getRef(EnclosingCall)?.call
  return {
    id: options.id,
    onRetry: options.onRetry,
    scope: scopeIn(fiber),
    maySend: (options.maySend ?? true) && (caller?.maySend ?? true),
    labels: fiber.getRef(CurrentLabels),
    occurrence: options.occurrence ?? 1,
    awaitedApproval: options.awaitedApproval ?? caller?.awaitedApproval,
    execution: options.execution ?? caller?.execution,
    outerSend: fiber.getRef(CurrentSend),
    run: options.run,
    rerun: options.rerun,
    slotAt: undefined,
    caller,
    writes: [],
    steps: undefined,
    isHandedOn
  }
}

/** Adds the write to this call, and to each sequence or wrapper around it. */
export const noteWrite = (call: Call, status: WriteStatus): void => {
  call.writes.push(status)
  for (let outer = call.caller; outer?.steps?.isOpen; outer = outer.caller) outer.writes.push(status)
}

/** The sequences and wrappers that a call is a step of, from the innermost. */
export const stepsAround = (call: Call): Array<Steps> => {
  const found: Array<Steps> = []
  for (let outer = call.caller; outer?.steps?.isOpen; outer = outer.caller) found.push(outer.steps)
  return found
}

/** Every run that a call is part of, itself or as a step of another call. */
export const runsAround = (call: Call): Array<Run> => {
  const found = call.run ? [call.run] : []
  for (let outer = call.caller; outer?.steps?.isOpen; outer = outer.caller) {
    found.push(outer.steps.run)
    if (outer.run && !found.includes(outer.run)) found.push(outer.run)
  }
  return found
}
