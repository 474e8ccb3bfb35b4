/** How a person stops new writes, and lets them go on again. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Classified } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import { safeText } from "../redaction/text.ts"
import type { Freeze, Freezes, FreezeTarget } from "../writes/freezes/freeze.ts"
import { forgetReadings } from "../writes/freezes/watch.ts"
import { problemWithSignature } from "../writes/limits.ts"
import { withStoreTimeout } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"

export type { Freeze, FreezeTarget } from "../writes/freezes/freeze.ts"

/** Who does it, and why. It is an alias, so that a user's declarations can spell it out without a public name. */
type Signature = {
  readonly by: string
  readonly note?: string | undefined
}

const signed = ({ by, note }: Signature): Signature => ({ by, ...(note !== undefined && { note }) })

const LIFTED_SHOWN = 100

/** A misspelt field would widen the target to every write, and an empty tool would narrow it to none. */
const problemWithTarget = (target: unknown): string | undefined => {
  if (!Predicate.isObject(target)) return "The target must be an object: { scope }, { tool }, or {} for every write."
  const { scope, tool, ...others } = target
  const [other] = Object.keys(others)
  if (other !== undefined) return safeText(`The target can have only scope and tool, got ${other}.`)
  if (scope !== undefined && typeof scope !== "string") return "scope must be text."
  const isName = typeof tool === "string" && tool.trim() !== ""
  return tool === undefined || isName ? undefined : "tool must be the name of a tool."
}

const changeFreezes = /* @__PURE__ */ Effect.fnUntraced(function* <A>(
  problem: string | undefined,
  change: (freezes: Freezes, now: number) => Effect.Effect<A, Classified>
): Effect.fn.Return<A, Classified, IdempotencyStore> {
  if (problem !== undefined) return yield* permanent({ code: "invalid_param", message: problem })
  const stored = (yield* IdempotencyStore).freezes
  if (stored === undefined) {
    const message = "This store cannot keep freezes, since it has no member named freezes. Nothing was changed."
    return yield* permanent({ code: "internal_error", message, applied: "no" })
  }
  const now = Math.floor(yield* Clock.currentTimeMillis)
  // A change that failed may have been stored all the same.
  return yield* Effect.ensuring(
    withStoreTimeout(() => change(stored, now)),
    forgetReadings
  )
})

/**
 * Stops new sends of the target's writes: at once in this process, and within 2 seconds in every other on the store.
 * They fail with the `TransientError` code `frozen`, while reads, replays, `verify` and people's decisions go on. If
 * the target is frozen already, that freeze stays as it is. It gives the freeze that is in force.
 *
 * ```ts
 * import { Writes } from "effect-triage"
 *
 * const stopRefunds = Writes.freeze({ tool: "refund" }, { by: "on-call", note: "Refunds without tickets." })
 * const stopEverything = Writes.freeze({}, { by: "on-call", note: "Looking into it." })
 * ```
 */
export const freeze = (
  target: FreezeTarget,
  signature: Signature
): Effect.Effect<Freeze, Classified, IdempotencyStore> =>
  changeFreezes(problemWithTarget(target) ?? problemWithSignature(signature?.by, signature?.note), (stored, now) => {
    const { scope, tool } = target
    return stored.add({
      ...(scope !== undefined && { scope }),
      ...(tool !== undefined && { tool }),
      ...signed(signature),
      frozenAt: now
    })
  })

/**
 * Lifts the freeze that has exactly this target, and gives it. It gives nothing if there was none. Other freezes stay,
 * so `{}` lifts only a freeze of every write.
 *
 * ```ts
 * import { Writes } from "effect-triage"
 *
 * const allowRefunds = Writes.unfreeze({ tool: "refund" }, { by: "on-call" })
 * ```
 */
export const unfreeze = (
  target: FreezeTarget,
  signature: Signature
): Effect.Effect<Freeze | undefined, Classified, IdempotencyStore> =>
  changeFreezes(problemWithTarget(target) ?? problemWithSignature(signature?.by, signature?.note), (stored, now) =>
    stored.lift({ scope: target.scope, tool: target.tool }, { ...signed(signature), at: now })
  )

/**
 * The freezes in force, oldest first. With `lifted: true` it gives instead the last 100 that were lifted, latest first.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Writes } from "effect-triage"
 *
 * const isAnythingFrozen = Effect.map(Writes.freezes(), (freezes) => freezes.length > 0)
 * ```
 */
export const freezes = ({ lifted = false }: { readonly lifted?: boolean | undefined } = {}): Effect.Effect<
  ReadonlyArray<Freeze>,
  Classified,
  IdempotencyStore
> =>
  IdempotencyStore.use(({ freezes: stored }) => {
    if (stored === undefined) return Effect.succeed([])
    if (lifted) return withStoreTimeout(() => stored.lifted(LIFTED_SHOWN))
    return Effect.map(
      withStoreTimeout(() => stored.inForce()),
      (all) => all.toSorted((a, b) => a.frozenAt - b.frozenAt)
    )
  })
