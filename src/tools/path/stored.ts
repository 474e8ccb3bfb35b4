/**
 * The stored form of a sequence's path: a log of small records, numbered from 0. A store inserts each number only once,
 * so all the runs of one sequence agree on the order of its entries.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Classified } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import { pathEntryIdOf } from "../../writes/keys.ts"
import { isIn, PATH_TOOL } from "../../writes/reading.ts"
import { Failure } from "../../writes/record.ts"
import { stamp, withStoreTimeout } from "../../writes/store/access.ts"
import type { Service } from "../../writes/store/service.ts"
import { settledRecord } from "../../writes/transitions.ts"

/** A write of a sequence. `ask` counts from 1, since one run may ask for the same write more than once. */
const Step = Schema.Struct({
  writeId: Schema.String,
  scope: Schema.String,
  tool: Schema.String,
  key: Schema.String,
  occurrence: Schema.Int,
  paramsHash: Schema.String,
  ask: Schema.Int
})

/** A refusal that the sequence's code caught, and then went on. */
const PassedOver = Schema.Struct({ writeId: Schema.String, ask: Schema.Int, failure: Failure })

const Entry = Schema.Struct({
  /** The steps that were found made since the last entry, and the one that is about to be claimed. */
  steps: Schema.Array(Step),
  passedOver: Schema.Array(PassedOver),
  /** The write ids of earlier steps that were never made, and have left the path. */
  dropped: Schema.Array(Schema.String)
})

/** `result` is JSON text. It is missing if there was none, and `null` if it was secret or too large to keep. */
const MadeStep = Schema.Struct({
  ...Step.fields,
  madeAt: Schema.Int,
  result: Schema.optionalKey(Schema.NullOr(Schema.String))
})

/** What a sequence that waits keeps in a history or a workflow engine, where no prune reaches it. */
export const KeptSteps = Schema.Struct({
  made: Schema.Array(MadeStep),
  passedOver: Schema.Array(PassedOver),
  /** The ids of the requests for approval that steps have waited for. */
  awaited: Schema.Array(Schema.String),
  /** The steps that were in doubt. A prune keeps their records, but not the entries that lead to them. */
  doubted: Schema.optionalKey(Schema.Array(Step))
})

export type Step = typeof Step.Type
export type PassedOver = typeof PassedOver.Type
export type Entry = typeof Entry.Type
export type MadeStep = typeof MadeStep.Type
export type KeptSteps = typeof KeptSteps.Type

/** Where a path is stored. */
export interface Log {
  readonly scope: string
  /** JSON text that tells this path from every other in its scope. */
  readonly name: string
}

const decodeEntry = Schema.decodeUnknownEffect(Schema.fromJsonString(Entry))

const damaged = () =>
  permanent({ code: "internal_error", message: "The stored path of this sequence is damaged. Nothing was sent." })

export const readEntry = (store: Service, log: Log, index: number): Effect.Effect<Entry | undefined, Classified> =>
  Effect.flatMap(
    withStoreTimeout(() => store.read(pathEntryIdOf(log.scope, log.name, index))),
    (record) =>
      record === undefined
        ? Effect.undefined
        : Effect.mapError(decodeEntry(isIn(record, "Applied") ? record.state.result : undefined), damaged)
  )

/** Gives `false` if another run has stored an entry with this number. */
export const appendEntry = (
  store: Service,
  log: Log,
  index: number,
  entry: Entry
): Effect.Effect<boolean, Classified> =>
  Effect.flatMap(stamp, (at) => {
    const writeId = pathEntryIdOf(log.scope, log.name, index)
    const identity = { writeId, scope: log.scope, tool: PATH_TOOL, key: log.name, occurrence: 1, paramsHash: "" }
    const record = settledRecord(identity, { _tag: "Applied", result: JSON.stringify(entry) }, at)
    return withStoreTimeout(() => store.insert(record))
  })
