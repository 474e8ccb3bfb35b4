/** The three colours of failure, what to do about each, and a handler that cannot forget one. */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { SuggestedAction, ToolError } from "./colours.ts"
import { isToolError } from "./colours.ts"

export { DangerousError, PermanentError, TransientError } from "./colours.ts"
export type { Applied, Classified, PermanentCode, SuggestedAction, ToolError, TransientCode } from "./colours.ts"

const actions: Record<ToolError["code"], SuggestedAction> = {
  timeout: "change_params",
  rate_limited: "wait_or_degrade",
  circuit_open: "wait_or_degrade",
  store_unavailable: "wait_or_degrade",
  frozen: "wait_or_degrade",
  server_error: "degrade_or_stop",
  network: "degrade_or_stop",
  invalid_param: "fix_params",
  not_found: "correct_input",
  unknown_tool: "correct_input",
  permission_deny: "ask_user",
  dangerous_write: "verify_or_stop",
  business_reject: "stop_report",
  key_conflict: "stop_report",
  loop_detected: "stop_report",
  cancelled: "stop_report",
  approval_required: "stop_report",
  approval_denied: "stop_report",
  limit_exceeded: "stop_report",
  internal_error: "stop_report"
}

/**
 * What the model should do about an error: its own `suggestedAction`, or else the one for its code. It is advice for a
 * model, and does not say whether a retry is safe.
 *
 * ```ts
 * import { PermanentError, ToolError } from "effect-triage"
 *
 * const action = ToolError.strategy(new PermanentError({ code: "not_found", message: "No such order." }))
 * ```
 */
export const strategy = (error: ToolError): SuggestedAction => error.suggestedAction ?? actions[error.code]

type Handler<E> = (error: E) => Effect.Effect<unknown, unknown, unknown>

/** One handler for each colour in `E`, named by tag. Handlers for the other colours are allowed. */
type Handlers<E> = { readonly [C in Extract<E, ToolError> as C["_tag"]]: Handler<C> } & {
  readonly [C in ToolError as C["_tag"]]?: Handler<C>
}

type Outcomes<H> = { [Tag in keyof H]: H[Tag] extends (error: never) => infer Out ? Out : never }[keyof H]

type Forgotten<E, H> = Exclude<
  Extract<E, ToolError>["_tag"],
  { [Tag in keyof H]-?: undefined extends H[Tag] ? never : Tag }[keyof H]
>

/** Puts the forgotten colour's name into the compiler's message. */
type Covered<E, H> = [Forgotten<E, H>] extends [never] ? unknown : { readonly needsHandlerFor: Forgotten<E, H> }

/** What is left of an effect once `H` has handled its colours. */
type Handled<A, E, R, H> = Effect.Effect<
  A | Effect.Success<Outcomes<H>>,
  Exclude<E, ToolError> | Effect.Error<Outcomes<H>>,
  R | Effect.Services<Outcomes<H>>
>

/**
 * Handles every colour in an effect's error channel and removes them from it. Leaving out a colour that is present does
 * not compile. Other errors pass through. After a `DangerousError`, never make the change another way.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { type Tool, ToolError } from "effect-triage"
 *
 * declare const refund: Tool.Write<"refund", { orderId: string }, string>
 *
 * const reply = ToolError.handle(refund.call({ orderId: "A-17" }), {
 *   TransientError: () => Effect.succeed("Try again later."),
 *   PermanentError: (error) => Effect.succeed(error.message),
 *   DangerousError: () => Effect.succeed("We are checking with the bank.")
 * })
 * ```
 */
export const handle: {
  <H extends Handlers<never>>(
    handlers: H
  ): <A, E, R>(self: Effect.Effect<A, E, R> & Covered<E, H>) => Handled<A, E, R, H>
  <A, E, R, H extends Handlers<E>>(self: Effect.Effect<A, E, R>, handlers: H): Handled<A, E, R, H>
} = dual(2, (self: Effect.Effect<unknown, unknown>, handlers: Partial<Record<string, Handler<ToolError>>>) =>
  Effect.catch(self, (error) => (isToolError(error) && handlers[error._tag]?.(error)) || Effect.fail(error))
)
