/**
 * A step is a series of Activities, one for each attempt. An attempt that must wait is stored as held. If it were stored
 * as a failure, the workflow would be undone although its write may have landed.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Activity from "effect/workflow/Activity"
import type { Classified } from "../../errors/colours.ts"
import { KeptSteps } from "../../tools/path/stored.ts"
import { Failure } from "./failure.ts"
import { Hold, holdBriefly } from "./hold.ts"
import type { Engine } from "./memos.ts"
import type { Parking } from "./park.ts"
import { park } from "./park.ts"
import { currentReplay } from "./replay.ts"

const WriteIds = Schema.Array(Schema.String)

const Done = Schema.TaggedStruct("Done", {
  /** JSON text. It is left out when there is no result. */
  result: Schema.optionalKey(Schema.String),
  /** For a step with an undo: the writes that this execution made. */
  made: WriteIds,
  /** Some of the step's writes were made by another caller. */
  shared: Schema.optionalKey(Schema.Boolean),
  /** All the writes that it made or was given. */
  used: Schema.optionalKey(WriteIds)
})

const Failed = Schema.TaggedStruct("Failed", { error: Failure, used: Schema.optionalKey(WriteIds) })

const Held = Schema.TaggedStruct("Held", {
  hold: Hold,
  /** The step's stored parameters did not fit the code. A replay whose code they do fit passes this hold. */
  misfit: Schema.optionalKey(Schema.Boolean),
  /** What a sequence has done so far. A prune of the write store does not reach it here. */
  kept: Schema.optionalKey(KeptSteps),
  /** For an undo, or a step that has one: the writes that this execution has made so far. */
  made: Schema.optionalKey(WriteIds),
  /** The writes whose refusal may hide a send, and how the step ends if all those refusals are confirmed. */
  unconfirmed: Schema.optionalKey(Schema.Struct({ writeIds: WriteIds, ending: Schema.Union([Done, Failed]) }))
})

/** Engines keep these for as long as a workflow lasts, so a new field must be optional. */
const Attempt = Schema.Union([Done, Failed, Held])

export type Done = typeof Done.Type

export type Held = typeof Held.Type

export type Attempt = typeof Attempt.Type

export type Ending = Exclude<Attempt, Held>

export const nothingMade: Done = { _tag: "Done", made: [] }

export const held = (hold: Hold): Held => ({ _tag: "Held", hold })

/** What an attempt knows of the attempts before it. */
export interface Past {
  /** How many were held. */
  readonly waits: number
  readonly last: Held | undefined
  /** The latest request for approval that they waited for. */
  readonly awaitedApproval: string | undefined
  /** Whether a write has been in doubt since that request. */
  readonly wasInDoubt: boolean
  readonly kept: KeptSteps | undefined
  readonly made: ReadonlyArray<string>
}

export const noPast: Past = {
  waits: 0,
  last: undefined,
  awaitedApproval: undefined,
  wasInDoubt: false,
  kept: undefined,
  made: []
}

export interface Series extends Parking {
  readonly name: string
  /** Whether the step's stored parameters fit today's code. */
  readonly paramsFit: boolean
  /** Called after each attempt that is held, whether it was made now or is replayed. */
  readonly onHeld?: (past: Past) => void
}

const pastAfter = (before: Past, last: Held): Past => {
  const { approvalId, doubt } = last.hold
  return {
    waits: before.waits + 1,
    last,
    awaitedApproval: approvalId ?? before.awaitedApproval,
    wasInDoubt: approvalId === undefined && (before.wasInDoubt || (doubt !== undefined && !last.misfit)),
    kept: last.kept ?? before.kept,
    made: last.made ?? before.made
  }
}

/** The store has failed, so the attempt has learned nothing. The next one has the same refusals to confirm. */
const holdForStore = ({ waits, last }: Past): Effect.Effect<Held> =>
  Effect.map(holdBriefly(waits), (hold) => ({
    ...held(hold),
    ...(last?.unconfirmed && { unconfirmed: last.unconfirmed })
  }))

/** Makes attempts until one is not held. An attempt fails only when the store does, and that is a hold too. */
export const attemptUntilOver = Effect.fnUntraced(function* <R>(
  series: Series,
  attempt: (past: Past) => Effect.Effect<Attempt, Classified, R>
): Effect.fn.Return<Ending, never, R | Engine> {
  const { name, paramsFit, onHeld } = series
  let past = noPast
  while (true) {
    const before = past
    const execute = Effect.catch(attempt(before), () => holdForStore(before))
    const outcome: Attempt = yield* Activity.make({ name: `${name}/${before.waits}`, success: Attempt, execute })
    if (outcome._tag !== "Held") {
      const { usedWrites } = yield* currentReplay
      for (const writeId of outcome.used ?? []) usedWrites.add(writeId)
      return outcome
    }
    past = pastAfter(before, outcome)
    onHeld?.(past)
    if (!(outcome.misfit && paramsFit)) yield* park(name, [outcome.hold], series)
  }
})
