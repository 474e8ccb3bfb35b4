/** The options of each kind of tool. */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { DangerousError, PermanentError, TransientError } from "../errors/ToolError.ts"
import type * as Retry from "../policies/Retry.ts"
import type { Accepted } from "../writes/accepted.ts"
import type { RunContext, VerifyContext, WriteContext } from "../writes/definition.ts"
import type { SpendingLimit, WhenOver } from "../writes/spending/limit.ts"
import type { Verdict } from "../writes/Verdict.ts"
import type { ToolSchema } from "./schemas.ts"

/** All that a tool's own code may fail with. The compiler prints this name when the code fails with anything else. */
export type UseClassifyToMakeEachErrorTransientOrPermanent = TransientError | PermanentError

type Failure = UseClassifyToMakeEachErrorTransientOrPermanent

/** The options that reads and writes share. */
export interface CommonOptions<Name extends string, P, A> {
  /** What the model calls it. A write's records are kept under it, unless it has a `storedAs`. */
  readonly name: Name
  readonly description: string
  readonly parameters: Schema.ConstraintCodec<P, unknown>
  readonly success: Schema.ConstraintCodec<A, unknown>
  /** The time for each attempt. 30 seconds by default. */
  readonly timeout?: Duration.Input | undefined
  /** The time for the whole call, with all of its waiting and verifying. There is none by default. */
  readonly deadline?: Duration.Input | undefined
  /** How yellow failures are retried. `Tool.write` retries only those that its `resend` allows. */
  readonly retry?: Retry.Options | undefined
  /** The name of the circuit, and of the retry budget. The tool's name by default. */
  readonly dependency?: string | undefined
  /** The tool is meant to be called again and again, so the loop guard holds it only to `maxToolCalls`. */
  readonly polling?: boolean | undefined
  /**
   * How many calls may run at once for the dependency. The rest wait in order. By default it is 256 for a write, and a
   * read has no limit.
   */
  readonly concurrency?: number | undefined
  /** What the model reads of a success is cut to this many characters, and says so. No limit by default. */
  readonly maxResultChars?: number | undefined
}

/** The plain options of `Tool.read`. `ReadSpec` has them all. */
export interface ReadOptions<Name extends string, P, A, R, R2> extends CommonOptions<Name, P, A> {
  readonly run: (params: NoInfer<P>) => Effect.Effect<NoInfer<A>, Failure, R>
  /** Answers when transient failures outlast the retries, or the circuit is open. It has its own `timeout`. */
  readonly fallback?:
    | ((params: NoInfer<P>, error: TransientError) => Effect.Effect<NoInfer<A>, Failure, R2>)
    | undefined
}

/** The plain options of `Tool.write`. `WriteSpec` has them all. */
export interface WriteOptions<Name extends string, P, A, R, R2> extends CommonOptions<Name, P, A> {
  /** The business identity of the write, such as an order's id. Never the model's call id, a time or a random value. */
  readonly key: (params: NoInfer<P>) => string
  /** Makes one remote change, with its SDK's own retries off. */
  readonly run: (params: NoInfer<P>, context: WriteContext) => Effect.Effect<NoInfer<A>, Failure, R>
  /** Asks the other side about a write in doubt. It gets the stored parameters and key, and bypasses the breaker. */
  readonly verify?:
    | ((params: NoInfer<P>, context: WriteContext) => Effect.Effect<Verdict<NoInfer<A>>, Failure, R2>)
    | undefined
  /** How long one call keeps asking `verify`. 10 seconds by default. */
  readonly verifyFor?: Duration.Input | undefined
  /**
   * Your promise that this long after an attempt has ended, its request either shows in `verify` or never will. After
   * that time, `absent` means that the write did not happen. Without this option, `absent` never settles a write. If
   * the time is too short, a write can be made twice.
   */
  readonly settleAfter?: Duration.Input | undefined
  /**
   * Which transient failures are retried within a call: none (`"never"`, the default), those that certainly had no effect
   * (`"not-applied"`), or all (`"same-key"`, only for a service that deduplicates on the idempotency key).
   */
  readonly resend?: "never" | "not-applied" | "same-key" | undefined
  /** The name under which its records are kept; `name` by default. To rename a tool, set this to the old name. */
  readonly storedAs?: string | undefined
}

/** The options that take more than `CommonOptions` can say, or that change what a tool needs. */
export interface CommonSpec<P, A, Scoped extends boolean = false> {
  /** An Effect Schema, or a Standard Schema that gives JSON Schema, such as zod's. */
  readonly parameters: ToolSchema<P>
  readonly success: ToolSchema<A>
  /** The name of the circuit, the retry budget and the queue, or a function that gives it. The tool's name by default. */
  readonly dependency?: string | ((call: { readonly scope: string }) => string) | undefined
  /** A call needs the service `Tool.Scope`, so a program that loses its tenant does not compile. */
  readonly scoped?: Scoped | undefined
}

/** All the options of `Tool.read`. */
export interface ReadSpec<Name extends string, P, A, R = never, R2 = never, Scoped extends boolean = false>
  extends Omit<ReadOptions<Name, P, A, R, R2>, keyof CommonSpec<P, A>>, CommonSpec<P, A, Scoped> {}

/** What `needsApproval` gives: whether a person must approve, or the reason why. */
export type ApprovalRuling = boolean | string | Effect.Effect<boolean | string, Failure, unknown>

/** The options that every kind of write has. */
export interface GateOptions<P, R = never, Ruling extends ApprovalRuling = never, Over extends WhenOver = "refuse"> {
  /**
   * A precondition. It runs when the call is about to send, before anything is recorded. To refuse the call, it fails
   * or gives `false`. It gets the tool's `timeout` for itself, and a replay skips it.
   */
  readonly check?:
    | ((params: NoInfer<P>, context: RunContext) => boolean | Effect.Effect<unknown, Failure, R>)
    | undefined
  /** Whether a person must approve a call before it is sent. A string means yes, and is the reason that they read. */
  readonly needsApproval?: (Ruling & boolean) | ((params: NoInfer<P>, context: RunContext) => Ruling) | undefined
  /** Bounds on what the tool's writes may add up to, such as an amount for each day. They hold across processes. */
  readonly spendingLimits?: ReadonlyArray<SpendingLimit<NoInfer<P>, Over>> | undefined
  /** One line for people, such as "Refund $649.00 for order 4471". It is cut at 200 characters, and kept after settlement. */
  readonly summary?: ((params: NoInfer<P>) => string) | undefined
}

/** All the options of `Tool.write`. */
export interface WriteSpec<
  Name extends string,
  P,
  A,
  R = never,
  R2 = never,
  R3 = never,
  Scoped extends boolean = false,
  Ruling extends ApprovalRuling = never,
  Max extends number = never,
  Over extends WhenOver = "refuse"
>
  extends
    Omit<WriteOptions<Name, P, A, R, R2>, keyof CommonSpec<P, A> | "run" | "verify">,
    CommonSpec<P, A, Scoped>,
    GateOptions<P, R3, Ruling, Over> {
  /** Makes one remote change. If the other side will finish it later, give `Tool.accepted(handle)`. */
  readonly run: (params: NoInfer<P>, context: RunContext) => Effect.Effect<NoInfer<A> | Accepted, Failure, R>
  /** Asks the other side about a write in doubt. It gets the stored parameters and key, and bypasses the breaker. */
  readonly verify?:
    | ((params: NoInfer<P>, context: VerifyContext) => Effect.Effect<Verdict<NoInfer<A>>, Failure, R2>)
    | undefined
  /** How many times one key may be written on purpose, up to 1,000. 1 by default. */
  readonly maxOccurrences?: Max | undefined
}

/** The options of `Tool.idempotent`. */
export interface IdempotentSpec<
  Name extends string,
  P,
  A,
  R = never,
  R2 = never,
  Scoped extends boolean = false,
  Ruling extends ApprovalRuling = never,
  Over extends WhenOver = "refuse"
>
  extends
    Omit<CommonOptions<Name, P, A>, keyof CommonSpec<P, A>>,
    CommonSpec<P, A, Scoped>,
    GateOptions<P, R2, Ruling, Over> {
  /** Sets the state. It may run more than once, and each attempt of one call has the same idempotency key. */
  readonly run: (params: NoInfer<P>, context: RunContext) => Effect.Effect<NoInfer<A>, Failure, R>
  /** The name under which its records are kept; `name` by default. To rename a tool, set this to the old name. */
  readonly storedAs?: string | undefined
}

/** The options of `Tool.sequence`. */
export interface SequenceSpec<Name extends string, P, A, R = never, Scoped extends boolean = false>
  extends
    Pick<CommonOptions<Name, P, A>, "name" | "description" | "maxResultChars">,
    Omit<CommonSpec<P, A, Scoped>, "dependency"> {
  /**
   * The business identity of the sequence, such as an order's id. Calls with one key take one path: a step that was refused
   * and passed over gets the same refusal again, and a run that leaves out a step which was made sends nothing new.
   */
  readonly key?: ((params: NoInfer<P>) => string) | undefined
  /** Calls other tools. It may run again, so take each step's parameters from `params` and from earlier writes' results. */
  readonly run: (params: NoInfer<P>) => Effect.Effect<NoInfer<A>, Failure | DangerousError, R>
}
