/**
 * The stored form of a write. Earlier releases share it. They erase the fields that they do not know, and fail on a
 * value that they do not know. So a new field is always optional, and a closed list never grows.
 */
import * as Schema from "effect/Schema"

/** Milliseconds since the epoch, by the clock of the process that wrote them. */
export const Instant = Schema.Int

export const StoredLabels = Schema.Record(Schema.String, Schema.String)

const optionalText = Schema.optionalKey(Schema.String)

const flag = Schema.optionalKey(Schema.Boolean)

/** The part of an error that is stored. The calls that waited for the owner, in any process, fail with it too. */
export const Failure = Schema.Struct({
  code: Schema.String,
  message: Schema.String,
  retryAfterMs: Schema.optionalKey(Schema.Finite),
  suggestedAction: optionalText
})

const sentParams = {
  params: Schema.String,
  /**
   * The real parameters, when `params` is `"null"`. The first release would misread an accepted write or a later
   * occurrence. It leaves a write alone if it cannot decode `params`, so those writes keep their parameters here.
   */
  hiddenParams: optionalText
}

// Parameters and results are JSON text, so that no store has to know what is in them.
const State = Schema.Union([
  Schema.TaggedStruct("InFlight", { ...sentParams, leaseUntil: Instant }),
  Schema.TaggedStruct("Unknown", {
    ...sentParams,
    endedAt: Instant,
    failure: Schema.optionalKey(Failure),
    /** The other side has taken the write on as a job. `dueAt` is when a person is told. */
    accepted: Schema.optionalKey(Schema.Struct({ handle: Schema.String, dueAt: Instant })),
    /** It was reopened, or its record is damaged. No query, report or late success settles it. */
    onlyPersonSettles: flag,
    /** The other side may hold a success under the present key, so ruling it out changes the key. */
    needsNewKey: flag
  }),
  Schema.TaggedStruct("Applied", {
    result: Schema.optionalKey(Schema.NullOr(Schema.String)),
    /** Set by a store that has left the result out because of its size. */
    resultTooLarge: flag,
    /** The workflow that made it has begun to undo it. */
    undone: flag
  }),
  Schema.TaggedStruct("NotApplied", {
    failure: Schema.optionalKey(Failure),
    /** The parameters of a send whose refusal was only inferred. `verify` is asked about them before the next send. */
    unconfirmedParams: optionalText,
    /** Set while that refusal may still hide a send. From this time on, `absent` confirms the refusal. */
    confirmAt: Schema.optionalKey(Instant),
    /** The refusal was permanent, so the idempotency key changes as soon as the refusal is confirmed. */
    needsNewKey: flag,
    /**
     * Set on an idempotent write from its claim until it is known to have succeeded or to have had no effect. Such a
     * write is never in doubt, so it is stored in this settled state even while it is being sent.
     */
    mayHaveLanded: flag,
    /** The lease of an idempotent write that is being sent. */
    leaseUntil: Schema.optionalKey(Instant)
  })
])

const Decided = Schema.Literals(["applied", "not-applied"])

const AuditEntry = Schema.Struct({
  at: Instant,
  by: Schema.String,
  note: optionalText,
  verdict: Decided,
  newKey: Schema.Boolean,
  idempotencyKey: Schema.String
})

const HistoryEntry = Schema.Struct({
  at: Instant,
  /** Any text, so that a later release can add events. history.ts lists them. */
  event: Schema.String,
  /** How it went: an error's code, a query's answer or a verdict. */
  outcome: optionalText,
  message: optionalText,
  by: optionalText,
  note: optionalText,
  idempotencyKey: optionalText,
  traceId: optionalText,
  labels: Schema.optionalKey(StoredLabels)
})

const Settlement = Schema.Struct({
  /** The version that the settlement gave the record. */
  id: Schema.String,
  at: Instant,
  verdict: Decided,
  /** `"verify"`, `"person"`, `"report"` or `"sender"`. */
  source: Schema.String,
  by: optionalText,
  idempotencyKey: Schema.String
})

/** Word that an earlier claim of the write landed, which came after the write had been claimed again. */
const EarlierLanding = Schema.Struct({ idempotencyKey: Schema.String, handle: optionalText })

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
  /**
   * The id of the latest claim. An owner compares it with its own, to see whether the record is still its to change.
   */
  claim: Schema.String,
  claimedAt: Instant,
  updatedAt: Instant,
  state: State,
  audit: Schema.Array(AuditEntry),
  /** It is left out for the first occurrence. */
  occurrence: Schema.optionalKey(Schema.Int),
  /** The labels of the latest claim. */
  labels: Schema.optionalKey(StoredLabels),
  /** The tool's one line for people about the latest claim. */
  summary: optionalText,
  /** Who approved the latest claim. Records of earlier releases say this only in their history. */
  approvedBy: optionalText,
  /** It is one call of a `Tool.idempotent`. */
  idempotent: flag,
  /**
   * The JSON Schema of the tool's result, as JSON text. The dashboard makes from it the form in which a person enters a
   * result.
   */
  resultSchema: optionalText,
  /** Set on a claim that is being sent. When that claim ends, the write goes to a person. */
  earlierLanding: Schema.optionalKey(EarlierLanding),
  /** The workflow execution that made the latest claim. */
  madeBy: optionalText,
  /** Another workflow execution that was given the result of that claim. */
  sharedWith: optionalText,
  /** How many times the write has been reopened. An approval is valid only for the count at which it was asked for. */
  reopenings: Schema.optionalKey(Schema.Int),
  history: Schema.optionalKey(Schema.Array(HistoryEntry)),
  /**
   * The version that the record had before bookkeeping changed it. A decision by a person who saw that version is still
   * accepted.
   */
  shownVersion: optionalText,
  /** Set when word of a landing is noted. A person who saw this earlier version may still decide that the write happened. */
  versionBeforeLanding: optionalText,
  /** The reconcilers' shared plan for a write in doubt. */
  followUp: Schema.optionalKey(
    Schema.Struct({ dueAt: Instant, backoff: Schema.Int, noticeDueAt: Schema.optionalKey(Instant), notified: flag })
  ),
  /** Settlements of doubts that no `onSettled` has heard of yet, oldest first. */
  unannounced: Schema.optionalKey(Schema.Array(Settlement)),
  /** Until this time, one reconciler has the lease to announce those settlements. */
  announcingUntil: Schema.optionalKey(Instant),
  /** A store sets this when it cannot read a row. The other fields then hold whatever it could recover. */
  damaged: flag
})

/** All that is stored about one write. */
export type WriteRecord = typeof WriteRecord.Type

/** A person's decision about a write in doubt. `at` is in epoch milliseconds. */
export type AuditEntry = typeof AuditEntry.Type

export type HistoryEntry = typeof HistoryEntry.Type

export type Settlement = typeof Settlement.Type

export type State = typeof State.Type

/** JSON text; `undefined` when there was no result, and `null` when there was one that could not be encoded. */
export type StoredResult = string | null | undefined

export type Failure = typeof Failure.Type

/** A record in one of the named states. */
export type RecordIn<Tag extends State["_tag"]> = WriteRecord & { readonly state: Extract<State, { _tag: Tag }> }
