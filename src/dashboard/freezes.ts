/** Which freezes a person sees, and which they may set or lift. */
import * as Effect from "effect/Effect"
import type { Classified } from "../errors/colours.ts"
import type { Freeze, FreezeTarget } from "../operations/freezes.ts"
import { freezes } from "../operations/freezes.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { scopeOfValue, tenantValueOf } from "./links.ts"
import type { Operator } from "./operator.ts"
import { isWithinReach } from "./operator.ts"

/** A freeze of every tenant stops this person's writes too. Its notes are left out, since they may name other tenants. */
const asSeenBy = (operator: Operator, freeze: Freeze): Array<Freeze> => {
  if (isWithinReach(operator, freeze)) return [freeze]
  if (freeze.scope !== undefined) return []
  return [{ ...freeze, note: undefined, lifted: freeze.lifted && { ...freeze.lifted, note: undefined } }]
}

export const freezesFor = (
  operator: Operator,
  options?: { readonly lifted: boolean }
): Effect.Effect<ReadonlyArray<Freeze>, Classified, IdempotencyStore> =>
  Effect.map(freezes(options), (all) => all.flatMap((freeze) => asSeenBy(operator, freeze)))

/** The fields of a form or a link that name a target. An empty one means every tenant, or every tool. */
export const fieldsOfTarget = ({ scope, tool }: FreezeTarget): Record<"tenant" | "tool", string> => ({
  tenant: scope === undefined ? "" : tenantValueOf(scope),
  tool: tool ?? ""
})

export const targetOfFields = (fields: URLSearchParams): FreezeTarget => ({
  scope: scopeOfValue(fields.get("tenant")),
  tool: fields.get("tool") || undefined
})
