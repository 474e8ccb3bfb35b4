/** How much of each spending limit is used. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import type { Classified } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import type { Total } from "../writes/spending/ledger.ts"
import { withStoreTimeout } from "../writes/store/access.ts"
import { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"

export type { Total } from "../writes/spending/ledger.ts"

const byText = (textOf: (total: Total) => string | undefined) =>
  Order.mapInput(Order.String, (total: Total) => textOf(total) ?? "")

const totalOrder = /* @__PURE__ */ Order.combineAll([
  byText(({ name }) => name),
  byText(({ scope }) => scope),
  byText(({ by }) => by)
])

/**
 * The totals of spending limits that have any use now, ordered by name, scope and `by`. With a `scope`, it gives only
 * that scope's own totals, and none that is kept across scopes.
 *
 * ```ts
 * import { Effect } from "effect"
 * import { Writes } from "effect-triage"
 *
 * const nearlyFull = Effect.map(Writes.spending(), (totals) => totals.filter(({ used, max }) => used > 0.8 * max))
 * ```
 */
export const spending: (filter?: {
  readonly scope?: string | undefined
}) => Effect.Effect<ReadonlyArray<Total>, Classified, IdempotencyStore> = /* @__PURE__ */ Effect.fnUntraced(function* ({
  scope
} = {}) {
  if (scope !== undefined && typeof scope !== "string") {
    return yield* permanent({ code: "invalid_param", message: "scope must be text." })
  }
  const ledger = (yield* IdempotencyStore).spending
  if (ledger === undefined) return []
  const now = yield* Clock.currentTimeMillis
  return (yield* withStoreTimeout(() => ledger.list({ now, scope }))).toSorted(totalOrder)
})
