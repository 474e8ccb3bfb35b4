/** Puts the check between a write tool and its own `run` and `verify`, so that what is tried is the real `tool.call`. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Classified } from "../../errors/colours.ts"
import * as Check from "../../internal/options.ts"
import { internalsOf } from "../../tools/internals.ts"
import type { Write } from "../../tools/pipeline.ts"
import type * as Tool from "../../tools/Tool.ts"
import type { Verdict } from "../../writes/Verdict.ts"

/** Each is given the user's own effect, and decides whether and when it runs. */
export interface Tap {
  readonly run: <A, R>(real: Effect.Effect<A, Classified, R>, key: string) => Effect.Effect<A, Classified, R>
  readonly verify: <A, R>(real: Effect.Effect<Verdict<A>, Classified, R>) => Effect.Effect<Verdict<A>, Classified, R>
}

export const CurrentTap: Context.Reference<Tap | undefined> = Context.Reference<Tap | undefined>(
  "effect-triage/WriteCheck/Tap",
  { defaultValue: () => undefined }
)

export type Definition = Write<unknown, unknown, unknown>

const isDefinition = (write: unknown): write is Definition => Predicate.hasProperty(write, "run")

const tapped = new WeakSet<Definition>()

const through = <A, R>(
  code: () => Effect.Effect<A, Classified, R>,
  use: (tap: Tap, real: Effect.Effect<A, Classified, R>) => Effect.Effect<A, Classified, R>
) =>
  Effect.withFiber((fiber) => {
    const tap = fiber.getRef(CurrentTap)
    // A write that the user's code makes in turn is part of the service, and gets no faults.
    return tap ? use(tap, Effect.provideService(Effect.suspend(code), CurrentTap, undefined)) : code()
  })

/** Wraps a tool's `run` and `verify`, once. Outside a fiber that has a `CurrentTap`, they behave as before. */
export const install = (owner: string, tool: Tool.Any): Definition => {
  const { write } = internalsOf(owner, tool)
  if (!isDefinition(write)) return Check.reject(`${owner}: the tool`, "from Tool.write", tool.name)
  if (tapped.has(write)) return write
  tapped.add(write)
  const { run, verify } = write
  const wrapped: Pick<Definition, "run" | "verify"> = {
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
  }
  return Object.assign(write, wrapped)
}
