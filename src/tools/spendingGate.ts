/** Puts a call of a write to its spending limits. The store decides, in the commit of the claim. */
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type { Classified, PermanentError } from "../errors/colours.ts"
import { asUnsent, permanent } from "../errors/construct.ts"
import { withNow } from "../internal/now.ts"
import { limitMetrics, recordClaim } from "../telemetry/spending.ts"
import type { Over } from "../writes/approvals/gate.ts"
import type { Free } from "../writes/definition.ts"
import { disagreementAbout } from "../writes/spending/agreement.ts"
import type { Bill } from "../writes/spending/claims.ts"
import type { Charge, Spending } from "../writes/spending/ledger.ts"
import { chargesCount, exceeds } from "../writes/spending/ledger.ts"
import type { CheckedLimit } from "../writes/spending/limit.ts"
import { chargeOf } from "../writes/spending/limit.ts"
import { withStoreTimeout } from "../writes/store/access.ts"
import { guarded } from "./userCode.ts"
import type { Writing } from "./writing.ts"

/** How a write stands with its limits, as far as is known before its claim. */
export interface Standing {
  /** Fails if the write would exceed a limit that refuses. */
  readonly unlessRefused: Effect.Effect<void, PermanentError>
  /** The limits that the write would exceed, and about which a person must be asked. */
  readonly over: Over | undefined
  /** `allowed` names the limits that a grant lets the write exceed. */
  readonly billWith: (allowed: ReadonlyArray<string>) => Bill
}

export interface SpendingGate {
  /** With `readsTotals`, it asks the store first. That is worth a query before a person is asked, or a costly claim. */
  readonly look: (previous: Free, readsTotals: boolean) => Effect.Effect<Standing, Classified>
  /** Takes the error that the call ends with, for the metrics. */
  readonly noteFailure: (error: { readonly code: string }) => void
}

interface Plan {
  readonly spending: Spending
  readonly charges: ReadonlyArray<Charge>
}

const NO_TOTALS = "It has spendingLimits, and this store cannot keep totals, since it has no member named spending."

const planOf = <P, A, R>(
  { store, policy: { name }, params, intent }: Writing<P, A, R>,
  limits: ReadonlyArray<CheckedLimit<P>>
): Effect.Effect<Plan, Classified> => {
  const { spending } = store
  const problem = spending ? disagreementAbout(spending, name, limits) : NO_TOTALS
  if (spending === undefined || problem !== undefined) {
    return permanent({ code: "internal_error", applied: "no", message: `${name} was not sent. ${problem}` })
  }
  const charging = () => Effect.forEach(limits, (limit) => Effect.fromResult(chargeOf(limit, params, intent.scope)))
  return Effect.mapBoth(guarded(name, params, charging), {
    onFailure: asUnsent,
    onSuccess: (charges) => ({ spending, charges })
  })
}

/** A model that knew the figures could split its writes to fit them, so it reads only the name. */
const limitExceeded = (tool: string, { name }: Charge): PermanentError =>
  permanent({
    code: "limit_exceeded",
    applied: "no",
    message: `${tool} was not sent, because it would exceed the spending limit "${name}". Do not make it another way.`
  })

const figuresOf = ({ name, by, max, amount }: Charge, used: number): string =>
  `The spending limit "${name}"${by === undefined ? "" : ` for ${by}`} has used ${used} of ${max}, and this write adds ${amount}.`

export const spendingGateOf = <P, A, R>(
  writing: Writing<P, A, R>,
  limits: ReadonlyArray<CheckedLimit<P>>
): SpendingGate => {
  const { policy, deadlineAt, services } = writing
  let planned: Exit.Exit<Plan, Classified> | undefined
  /** The totals that the store found too full, when this call last claimed over this version of the record. */
  let found: { readonly version: string | undefined; readonly used: ReadonlyArray<number> } | undefined
  let refusedBy: string | undefined

  const judge = ({ charges }: Plan, used: ReadonlyArray<number>) => {
    const exceeded = charges.flatMap((charge, n) => {
      const total = used[n]
      return total !== undefined && exceeds(charge, total) ? [{ charge, total, asks: limits[n]!.asks }] : []
    })
    const refusing = exceeded.find(({ asks }) => !asks)?.charge
    refusedBy = refusing?.name
    if (refusing || exceeded.length === 0) return { refusal: refusing && limitExceeded(policy.name, refusing) }
    const names = exceeded.map(({ charge }) => charge.name)
    return { over: { names, reason: exceeded.map(({ charge, total }) => figuresOf(charge, total)).join(" ") } }
  }

  const billOf = (plan: Plan, previous: Free, allowed: ReadonlyArray<string>): Bill => ({
    spending: plan.spending,
    // A grant does not outlive a deploy that makes its limit refuse.
    charges: plan.charges.map((charge, n) =>
      limits[n]!.asks && allowed.includes(charge.name) ? { ...charge, mayExceed: true } : charge
    ),
    receive: (result) => {
      if (result._tag === "Lost") return { _tag: "Beaten" }
      if (result._tag === "Claimed") {
        recordClaim(plan.charges, result.used, services)
        return undefined
      }
      found = { version: previous?.version, used: result.used }
      const { refusal } = judge(plan, result.used)
      return refusal ? { _tag: "Stopped", error: refusal } : { _tag: "Beaten" }
    }
  })

  const totalsFor = ({ spending, charges }: Plan, previous: Free, readsTotals: boolean) => {
    if (found && found.version === previous?.version) return Effect.succeed(found.used)
    // If the write counts already, a reading would count it twice. Its claim replaces the earlier charges.
    if (!readsTotals || (previous && chargesCount(previous))) return Effect.succeed([])
    const reading = withStoreTimeout(() => withNow((now) => spending.used(charges, now)), deadlineAt)
    return Effect.mapError(reading, asUnsent)
  }

  return {
    look: Effect.fnUntraced(function* (previous, readsTotals) {
      const plan = yield* (planned ??= yield* Effect.exit(planOf(writing, limits)))
      const { refusal, over } = judge(plan, yield* totalsFor(plan, previous, readsTotals))
      return { unlessRefused: refusal ?? Effect.void, over, billWith: (allowed) => billOf(plan, previous, allowed) }
    }),
    noteFailure: ({ code }) => {
      if (code === "limit_exceeded" && refusedBy !== undefined)
        limitMetrics(refusedBy).refusals.updateUnsafe(1, services)
    }
  }
}
