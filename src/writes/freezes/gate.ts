/** What a write does about freezes, before it asks for approval and again just before each attempt. */
import * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import { asUnsent, transient } from "../../errors/construct.ts"
import { withNow } from "../../internal/now.ts"
import type { WriteCall } from "../definition.ts"
import type { Freeze } from "./freeze.ts"
import { covers } from "./freeze.ts"
import { readFreezes, recentFreezes, usableFreezes } from "./watch.ts"

type Call = Pick<WriteCall<never, unknown, unknown>, "store" | "intent" | "name" | "deadlineAt">

type Reading = Effect.Effect<ReadonlyArray<Freeze>, Classified>

/** The note is for the people on call, so the model does not read it. */
const unlessFrozen = (inForce: ReadonlyArray<Freeze>, { name, intent }: Call): Effect.Effect<void, Classified> =>
  inForce.some((freeze) => covers(freeze, { scope: intent.scope, tools: [name, intent.tool] }))
    ? transient({
        code: "frozen",
        message: `${name} was not sent, because a person has frozen such writes. Do not make it another way.`,
        applied: "no"
      })
    : Effect.void

const afterReading = (reading: Reading, call: Call): Effect.Effect<void, Classified> =>
  Effect.matchEffect(reading, {
    onFailure: (error) => Effect.fail(asUnsent(error)),
    onSuccess: (inForce) => unlessFrozen(inForce, call)
  })

/** Succeeds if no freeze covers the write. If the freezes cannot be read, it fails, and nothing may be sent. */
export const passFreezes = (call: Call): Effect.Effect<void, Classified> => {
  const { freezes } = call.store
  if (freezes === undefined) return Effect.void
  return withNow((now) => {
    const recent = recentFreezes(freezes, now)
    return recent ? unlessFrozen(recent, call) : afterReading(readFreezes(freezes, call.deadlineAt), call)
  })
}

/**
 * As `passFreezes`, for a write whose transaction is open. It cannot wait for the process's own query, which may need
 * the same connection. So if it has waited so long that the last reading is too old, it makes `reading` instead.
 */
export const passFreezesWithin = (call: Call, reading: Reading): Effect.Effect<void, Classified> => {
  const { freezes } = call.store
  if (freezes === undefined) return Effect.void
  return withNow((now) => {
    const usable = usableFreezes(freezes, now)
    return usable ? unlessFrozen(usable, call) : afterReading(reading, call)
  })
}
