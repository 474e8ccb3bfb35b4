import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import type { Classified } from "../errors/colours.ts"
import { onAnyFailure } from "../internal/onAnyFailure.ts"
import { logProblem } from "../telemetry/logs.ts"
import type { Service } from "./store/service.ts"
import type { Labels } from "./labels.ts"
import type { RecordIn, StoredResult, WriteRecord } from "./record.ts"
import type { Bill, Unclaimed } from "./spending/claims.ts"
import type { WriteStatus } from "./status.ts"
import type { Intent, Origin } from "./transitions.ts"
import type { Verdict } from "./Verdict.ts"

/** What a write's `run` and `verify` get beside the parameters. */
export interface WriteContext {
  /** Send it with the request, and look the write up by it. It is the same on every attempt and after a restart. */
  readonly idempotencyKey: string
  /** The scope of the write, as set by `Tool.withScope`. */
  readonly scope: string
}

/** The whole context of a write's `check`, `needsApproval` and `run`. */
export interface RunContext extends WriteContext {
  /** As set by `Tool.withLabels`. `verify` gets those of the call that sent the write. */
  readonly labels: Labels
  /** The id of the write's record. Send it along if a webhook must find the write again. */
  readonly writeId: string
  /** 1, unless the write is a deliberate repeat. */
  readonly occurrence: number
}

/** The whole context of a write's `verify`. */
export interface VerifyContext extends RunContext {
  /** What `run` gave to `Tool.accepted`. There is none if the reply that had it was lost. */
  readonly handle: string | undefined
}

/** A schema's JSON form. */
export interface JsonCodec<A> {
  readonly schema: Schema.ConstraintCodec<A, unknown>
  readonly is: (value: unknown) => value is A
  readonly encode: (value: A) => Effect.Effect<Schema.Json, Schema.SchemaError>
  readonly decode: (json: unknown) => Effect.Effect<A, Schema.SchemaError>
}

/** What the write rules need to know about a tool. Times are in milliseconds. */
export interface WriteDefinition<P, A, R> {
  readonly params: JsonCodec<P>
  readonly result: JsonCodec<A>
  readonly timeout: number
  readonly maxOccurrences: number
  /** Which transient failures are retried within a call. */
  readonly resend: "never" | "not-applied" | "same-key"
  /** True for `Tool.idempotent`, whose writes are never in doubt. */
  readonly isIdempotent: boolean
  readonly verifyFor: number
  readonly settleAfter: number | undefined
  readonly verify: ((params: P, context: VerifyContext) => Effect.Effect<Verdict<A>, Classified, R>) | undefined
}

/** One call of a write. */
export interface WriteCall<P, A, R> {
  readonly write: WriteDefinition<P, A, R>
  readonly store: Service
  readonly intent: Intent
  /** The tool's `name`. The intent has the name that it is stored as. */
  readonly name: string
  /** In epoch milliseconds; infinite when there is no deadline. */
  readonly deadlineAt: number
  /** False for an inquiry, which only reports what became of an earlier call. */
  readonly maySend: boolean
  /** True for a write that is called inside the `run` of another. */
  readonly isPartOfSend: boolean
  readonly origin: Origin
  readonly status: WriteStatus
}

/** The record of a write that a call may claim. There is none for a new write. */
export type Free = RecordIn<"NotApplied"> | undefined

/** What the gates found out about a call that they let through. */
export interface Permit {
  /** Who approved the write, if anyone had to. */
  readonly approvedBy?: string | undefined
  /** There is one for a write that has spending limits. */
  readonly bill?: Bill | undefined
}

export const originWith = ({ origin }: { readonly origin: Origin }, { approvedBy }: Permit): Origin =>
  approvedBy === undefined ? origin : { ...origin, approvedBy }

/** How an attempt to claim and make a write ended, unless it failed with no effect. */
export type Committed<A> =
  | Unclaimed
  | { readonly _tag: "Landed"; readonly value: A }
  | {
      readonly _tag: "InDoubt"
      readonly error: Classified
      readonly own: WriteRecord
      readonly record: WriteRecord | undefined
    }

/** A result as JSON text. It never fails, since the write has happened whether or not its result can be encoded. */
export const storedResult = <A>(
  codec: JsonCodec<A>,
  value: A,
  { tool, writeId }: Pick<Intent, "tool" | "writeId">
): Effect.Effect<StoredResult> =>
  onAnyFailure(
    Effect.map(codec.encode(value), (json) => JSON.stringify(json)),
    (cause): Effect.Effect<StoredResult> => {
      // A stored result that is missing reads back as `undefined`, so nothing is lost.
      if (value === undefined && codec.is(value)) return Effect.undefined
      const summary = "A write succeeded, but its result could not be encoded and is not stored."
      return Effect.as(logProblem("Error", summary, { tool, writeId }, cause), null)
    }
  )

/** Reads stored JSON text. It fails if the schema has changed too much since. */
export const readStored = <A>(codec: JsonCodec<A>, text: string): Effect.Effect<Exit.Exit<A, unknown>> =>
  Effect.exit(Effect.suspend(() => codec.decode(JSON.parse(text))))
