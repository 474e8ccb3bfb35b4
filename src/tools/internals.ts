/** The part of a tool that a toolbox and the reconciler use. It is kept off the public type. */
import type * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../errors/colours.ts"
import * as Check from "../internal/options.ts"
import type { Observe } from "../telemetry/calls.ts"
import type { Call, Outcome } from "./call.ts"
import type { Intent } from "../writes/transitions.ts"
import type { Write } from "./writing.ts"
import type { Any } from "./types.ts"

export interface Internals<P, A, E extends ToolError, R> {
  readonly observe: Observe
  /**
   * The `call` that the library made. If a copy of the tool has any other `call`, a user has wrapped it, and the
   * wrapper must run.
   */
  readonly call: unknown
  /** The call without its span, for parameters that are already known to fit. */
  readonly invoke: (params: P, call: Call) => Effect.Effect<Outcome<A>, E, R>
  readonly maxResultChars: number | undefined
  /** Only for a tool that has records of its own. */
  readonly storedAs?: string
  /** Which write a call would make. It does not touch the store. */
  readonly identify?: (params: P, call: Call) => Effect.Effect<Intent, Classified>
  readonly write?: Write<P, A, R>
  /** A copy of a write tool with another definition, which is how `WriteCheck` gets between it and its `run`. */
  readonly copyWith?: (write: Write<P, A, R>) => { readonly call: (params: P) => Effect.Effect<A, ToolError, R> }
}

export const InternalsKey: unique symbol = Symbol.for("effect-triage/Tool")

export const internalsOf = <R>(owner: string, tool: Any<R>): Internals<unknown, unknown, ToolError, R> =>
  Reflect.get(Object(tool), InternalsKey) ??
  Check.reject(
    `${owner}: each tool`,
    "from Tool.read or Tool.write",
    Array.isArray(tool) ? "an array: spread it" : tool
  )
