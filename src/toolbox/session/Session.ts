/** One run of an agent, for a framework that uses promises. */
import type * as ManagedRuntime from "effect/ManagedRuntime"
import type { NeedsToolWithScope as Scope } from "../../tools/call.ts"
import type { Toolbox } from "../types.ts"
import type { Options, Session } from "./run.ts"
import { sessionFactory } from "./run.ts"

export type { Options, Session } from "./run.ts"

/**
 * Starts one run: it has a loop guard, makes its writes in order, and sends none after one that is in doubt or waits for
 * approval. Make a session for each run, since a kept one goes on counting calls and holding writes. A toolbox with a
 * `scoped` tool compiles only with a `scope`.
 *
 * ```ts
 * import type { ManagedRuntime } from "effect"
 * import type { Breaker, Toolbox } from "effect-triage"
 * import { Session } from "effect-triage/session"
 *
 * declare const toolbox: Toolbox.Toolbox<Breaker.Breaker>
 * declare const runtime: ManagedRuntime.ManagedRuntime<Breaker.Breaker, never>
 *
 * const session = Session.make(toolbox, runtime, { scope: "acme" })
 * const result = await session.execute({ name: "lookup", arguments: '{"orderId":"A-17"}' })
 * ```
 */
export function make<R, E>(
  toolbox: Toolbox<NoInfer<R> | Scope>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options: Options & { readonly scope: string }
): Session
export function make<R, E>(
  toolbox: Toolbox<NoInfer<R>>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options?: Options
): Session
export function make<R, E>(
  toolbox: Toolbox<R>,
  runtime: ManagedRuntime.ManagedRuntime<R, E>,
  options: Options = {}
): Session {
  return sessionFactory("Session.make", toolbox, runtime, options)()
}
