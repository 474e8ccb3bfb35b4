/** Puts the check between a write tool and its own functions, so that what is tried is the real `tool.call`. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Classified, ToolError } from "../../errors/colours.ts"
import * as Check from "../../internal/options.ts"
import { internalsOf } from "../../tools/internals.ts"
import { withOccurrence } from "../../tools/invoke.ts"
import type { Write } from "../../tools/writing.ts"
import type * as Tool from "../../tools/Tool.ts"
import type { RunContext } from "../../writes/definition.ts"
import type { Verdict } from "../../writes/Verdict.ts"

/** Each is given the user's own effect, and decides whether and when it runs. */
export interface Tap {
  readonly run: <A, R>(real: Effect.Effect<A, Classified, R>, key: string) => Effect.Effect<A, Classified, R>
  readonly verify: <A, R>(real: Effect.Effect<Verdict<A>, Classified, R>) => Effect.Effect<Verdict<A>, Classified, R>
  readonly beforeClaim: <A, R>(
    name: "check" | "needsApproval",
    real: Effect.Effect<A, Classified, R>
  ) => Effect.Effect<A, Classified, R>
}

export const CurrentTap: Context.Reference<Tap | undefined> = Context.Reference<Tap | undefined>(
  "effect-triage/WriteCheck/Tap",
  { defaultValue: () => undefined }
)

export type Definition = Write<unknown, unknown, unknown>

const through = <A, R>(
  code: () => Effect.Effect<A, Classified, R>,
  use: (tap: Tap, real: Effect.Effect<A, Classified, R>) => Effect.Effect<A, Classified, R>
) =>
  Effect.withFiber((fiber) => {
    const tap = fiber.getRef(CurrentTap)
    return tap ? use(tap, Effect.suspend(code)) : code()
  })

export interface Tapped<P, R> {
  readonly definition: Definition
  readonly call: (params: P, occurrence: number) => Effect.Effect<unknown, ToolError, R>
}

/** A copy of a tool whose functions go through the calling fiber's `CurrentTap`. */
export const tapped = <P, A, R>(owner: string, tool: Tool.Tool<"write", string, P, A, ToolError, R>): Tapped<P, R> => {
  const { write, copyWith } = internalsOf<R>(owner, tool)
  if (!write || !copyWith) return Check.reject(`${owner}: the tool`, "from Tool.write or Tool.idempotent", tool.name)
  const { run, verify } = write
  const beforeClaim = (name: "check" | "needsApproval") => {
    const code = write[name]
    return (
      code &&
      ((params: unknown, context: RunContext) =>
        through(
          () => code(params, context),
          (tap, real) => tap.beforeClaim(name, real)
        ))
    )
  }
  const copy = copyWith({
    ...write,
    check: beforeClaim("check"),
    needsApproval: beforeClaim("needsApproval"),
    run: (params, context) =>
      through(
        () => run(params, context),
        (tap, real) => tap.run(real, context.idempotencyKey)
      ),
    verify:
      verify &&
      ((params, context) =>
        through(
          () => verify(params, context),
          (tap, real) => tap.verify(real)
        ))
  })
  const call = (params: P, occurrence: number) =>
    (occurrence === 1 ? copy : withOccurrence({ ...tool, ...copy }, occurrence)).call(params)
  return { definition: write, call }
}
