/** What the agent did, and the controls over what it may still do. */
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import { permanent } from "../errors/construct.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import type { ListedWrite } from "./activity.ts"
import { findWrites } from "./activity.ts"
import type { Filter } from "./writeFilter.ts"
import { problemWithFilter } from "./writeFilter.ts"

export type { ListedWrite } from "./activity.ts"
export { freeze, type Freeze, freezes, type FreezeTarget, unfreeze } from "./freezes.ts"
export { spending, type Total } from "./spending.ts"
export type { Filter } from "./writeFilter.ts"

/**
 * The store's writes in every state, latest claim first, until they are pruned. It includes those of earlier releases.
 * For the next page, give the last write as `after`. A write that is claimed anew moves to the top of the list.
 *
 * It fails with `invalid_param` for a bad filter, and with `internal_error` if a store of your own has no `listLatest`.
 *
 * ```ts
 * import { Writes } from "effect-triage"
 *
 * const lastWeekFor = (customer: string) =>
 *   Writes.list({ labels: { customer }, since: Date.now() - 7 * 24 * 3_600_000 })
 * ```
 */
export const list = (filter: Filter = {}): Effect.Effect<Array<ListedWrite>, Classified, IdempotencyStore> =>
  Effect.suspend(() => {
    const problem = problemWithFilter(filter)
    if (problem !== undefined) return permanent({ code: "invalid_param", message: `Writes.list: ${problem}` })
    const { scope, ...conditions } = filter
    const found = findWrites({ ...conditions, scopes: scope === undefined ? undefined : [scope] })
    return Effect.map(found, ({ writes }) => writes)
  })
