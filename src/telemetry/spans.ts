import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Tracer from "effect/Tracer"

/** Adds an event to the current span, if there is one. */
export const spanEvent = (name: string, attributes: Record<string, string | number>): Effect.Effect<void> =>
  Effect.withFiberSucceed((fiber) => {
    const span = Context.getOrUndefined(fiber.context, Tracer.ParentSpan)
    if (span?._tag === "Span") span.event(name, fiber.getRef(Clock).currentTimeNanosUnsafe(), attributes)
  })
