/** What a tool is, as its users see it. */
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { DangerousError, PermanentError, ToolError, TransientError } from "../errors/ToolError.ts"
import type { Breaker } from "../policies/Breaker.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"

/** Whether a tool only looks, or changes something. */
export type Kind = "read" | "write"

/** A tool that takes `P` and gives `A`. */
export interface Tool<K extends Kind, Name extends string, P, A, E, R> {
  readonly kind: K
  readonly name: Name
  readonly description: string
  readonly parameters: Schema.ConstraintCodec<P, unknown>
  readonly success: Schema.ConstraintCodec<A, unknown>
  readonly polling: boolean
  /**
   * Runs the tool. It gives the plain value, even for a replay or a fallback. Only a toolbox's results say which it
   * was.
   */
  readonly call: (params: P) => Effect.Effect<A, E, R>
}

/** What `Tool.read` gives. It is never red, and needs no store. */
export type Read<Name extends string, P, A, R = never> = Tool<
  "read",
  Name,
  P,
  A,
  TransientError | PermanentError,
  R | Breaker
>

/** What `Tool.write` gives. */
export type Write<Name extends string, P, A, R = never> = Tool<
  "write",
  Name,
  P,
  A,
  TransientError | PermanentError | DangerousError,
  R | Breaker | IdempotencyStore
>

/** What `Tool.idempotent` gives. It is never red. */
export type Idempotent<Name extends string, P, A, R = never> = Tool<
  "write",
  Name,
  P,
  A,
  TransientError | PermanentError,
  R | Breaker | IdempotencyStore
>

/** What `Tool.write` gives when it has `maxOccurrences`. */
export interface RepeatableWrite<Name extends string, P, A, R = never> extends Write<Name, P, A, R> {
  /** The same write, made on purpose for the nth time. It is claimed only when occurrence n − 1 is applied. */
  readonly occurrence: (n: number) => Write<Name, P, A, R>
}

/** Any tool that needs no more than the services `R`. */
export interface Any<R = unknown> extends Omit<Tool<Kind, string, unknown, unknown, ToolError, R>, "call"> {
  readonly call: (params: never) => Effect.Effect<unknown, ToolError, R>
}

/** The services that a tool, or any of a union of tools, needs. */
export type Services<T> = T extends Any<infer R> ? R : never
