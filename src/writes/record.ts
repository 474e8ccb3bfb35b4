import * as Schema from "effect/Schema"

/** Milliseconds since the epoch, by the clock of the process that wrote them. */
const Instant = Schema.Int

/** Enough of an owner's error for the calls that waited on it, in any process, to fail the same way. */
const Failure = Schema.Struct({
  code: Schema.String,
  message: Schema.String,
  retryAfterMs: Schema.optionalKey(Schema.Finite),
  suggestedAction: Schema.optionalKey(Schema.String)
})

// Parameters and results are JSON text, so that no store has to know what is in them.
const State = Schema.Union([
  Schema.TaggedStruct("InFlight", { params: Schema.String, leaseUntil: Instant }),
  Schema.TaggedStruct("Unknown", { params: Schema.String, endedAt: Instant, failure: Schema.optionalKey(Failure) }),
  Schema.TaggedStruct("Applied", { result: Schema.optionalKey(Schema.NullOr(Schema.String)) }),
  Schema.TaggedStruct("NotApplied", { failure: Schema.optionalKey(Failure) })
])

const AuditEntry = Schema.Struct({
  at: Instant,
  by: Schema.String,
  note: Schema.optionalKey(Schema.String),
  verdict: Schema.Literals(["applied", "not-applied"]),
  newKey: Schema.Boolean,
  idempotencyKey: Schema.String
})

/**
 * All that is stored about one write, as plain JSON. A store keeps it whole, and looks only at `writeId`, `version`,
 * `state._tag`, `claimedAt` and `updatedAt`.
 */
export const WriteRecord = Schema.Struct({
  /** Derived from scope, tool and key. Lower-case hexadecimal. */
  writeId: Schema.String,
  /** Opaque, and new with every change. */
  version: Schema.String,
  scope: Schema.String,
  tool: Schema.String,
  key: Schema.String,
  paramsHash: Schema.String,
  /** The key of the latest claim. */
  idempotencyKey: Schema.String,
  /** What the next claim derives its key from. */
  generation: Schema.Int,
  /** Names the latest claim, so that its owner knows the record for its own. */
  claim: Schema.String,
  claimedAt: Instant,
  updatedAt: Instant,
  state: State,
  audit: Schema.Array(AuditEntry)
})

/** All that is stored about one write. */
export type WriteRecord = typeof WriteRecord.Type

/** A person's decision about a write in doubt. `at` is in epoch milliseconds. */
export type AuditEntry = typeof AuditEntry.Type

export type State = typeof State.Type

/** JSON text; `undefined` when there was no result, and `null` when there was one that could not be encoded. */
export type StoredResult = string | null | undefined

export type Failure = typeof Failure.Type

/** A record in one of the named states. */
export type RecordIn<Tag extends State["_tag"]> = WriteRecord & { readonly state: Extract<State, { _tag: Tag }> }
