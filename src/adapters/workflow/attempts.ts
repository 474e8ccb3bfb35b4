/** A step is a series of Activities, one for each attempt. A doubt is stored as a hold, and never as a failure. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Activity from "effect/workflow/Activity"
import type { Classified } from "../../errors/colours.ts"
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
  misfit: Schema.optionalKey(Schema.Boolean)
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
  /** The request for approval that they waited for. */
  readonly awaitedApproval: string | undefined
}

export interface Series extends Parking {
  readonly name: string
  /** Whether the step's stored parameters fit today's code. */
  readonly paramsFit: boolean
}

/** After a doubt, the write may be ruled out long after its grant has expired. It may then ask for a new one. */
const awaitedAfter = ({ approvalId, doubt }: Hold, before: string | undefined) =>
  approvalId ?? (doubt === undefined ? before : undefined)

/** Makes attempts until one is not held. An attempt fails only when the store does, and that is a hold too. */
export const attemptUntilOver = Effect.fnUntraced(function* <R>(
  series: Series,
  attempt: (past: Past) => Effect.Effect<Attempt, Classified, R>
): Effect.fn.Return<Ending, never, R | Engine> {
  const { name, paramsFit } = series
  let past: Past = { waits: 0, last: undefined, awaitedApproval: undefined }
  while (true) {
    const { waits, awaitedApproval } = past
    const execute = Effect.catch(attempt(past), () => Effect.map(holdBriefly(waits), held))
    const outcome: Attempt = yield* Activity.make({ name: `${name}/${waits}`, success: Attempt, execute })
    if (outcome._tag !== "Held") {
      const { usedWrites } = yield* currentReplay
      for (const writeId of outcome.used ?? []) usedWrites.add(writeId)
      return outcome
    }
    if (!(outcome.misfit && paramsFit)) yield* park(name, [outcome.hold], series)
    const awaited = outcome.misfit ? awaitedApproval : awaitedAfter(outcome.hold, awaitedApproval)
    past = { waits: waits + 1, last: outcome, awaitedApproval: awaited }
  }
})
