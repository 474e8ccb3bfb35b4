/** What a freeze is, which writes it stops, and what a store keeps of it. */
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Classified } from "../../errors/colours.ts"

/** Which writes a freeze stops. With neither field it stops all of them, and with both only that tool in that scope. */
export interface FreezeTarget {
  /** As set by `Tool.withScope`. The calls that have no scope are in the scope `""`. */
  readonly scope?: string | undefined
  /** A tool's `name`, or its `storedAs`. */
  readonly tool?: string | undefined
}

/** A person's order to send no new writes. Times are in epoch milliseconds. */
export interface Freeze extends FreezeTarget {
  readonly by: string
  readonly note?: string | undefined
  readonly frozenAt: number
  /** There is none while the freeze is in force. */
  readonly lifted?: { readonly by: string; readonly note?: string | undefined; readonly at: number } | undefined
}

export const StoredFreeze: Schema.Codec<Freeze> = /* @__PURE__ */ Schema.Struct({
  scope: Schema.optional(Schema.String),
  tool: Schema.optional(Schema.String),
  by: Schema.String,
  note: Schema.optional(Schema.String),
  frozenAt: Schema.Int,
  lifted: Schema.optional(Schema.Struct({ by: Schema.String, note: Schema.optional(Schema.String), at: Schema.Int }))
})

/** The freezes of a store. At most one is in force for each target. */
export interface Freezes {
  /** The freezes in force, in any order. Never serve them from a replica or a cache. */
  readonly inForce: () => Effect.Effect<ReadonlyArray<Freeze>, Classified>
  /** Up to `limit` of the freezes that have been lifted, the latest lifted first. */
  readonly lifted: (limit: number) => Effect.Effect<ReadonlyArray<Freeze>, Classified>
  /** Stores a freeze unless one with the same target is in force, and gives the one that is then in force. */
  readonly add: (freeze: Freeze) => Effect.Effect<Freeze, Classified>
  /** Lifts the freeze that has exactly this target, if one is in force, and gives it as it is then stored. */
  readonly lift: (
    target: FreezeTarget,
    lifted: NonNullable<Freeze["lifted"]>
  ) => Effect.Effect<Freeze | undefined, Classified>
}

/** Two targets are the same if they give the same text. */
export const targetKey = ({ scope, tool }: FreezeTarget): string => JSON.stringify([scope ?? null, tool ?? null])

/** A write, as a freeze sees it. `tools` are the names that its tool goes by. */
export interface Freezable {
  readonly scope: string
  readonly tools: ReadonlyArray<string>
}

export const covers = ({ scope, tool }: FreezeTarget, write: Freezable): boolean =>
  (scope === undefined || scope === write.scope) && (tool === undefined || write.tools.includes(tool))
