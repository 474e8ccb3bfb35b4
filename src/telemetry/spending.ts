/** The metrics of spending limits. Only a limit's name is a label, since scopes and customers have no bound. */
import type * as Context from "effect/Context"
import * as Metric from "effect/Metric"
import { perName } from "./metrics.ts"

export interface LimitMetrics {
  readonly use: Metric.Gauge<number>
  readonly charged: Metric.Counter<number>
  readonly refusals: Metric.Counter<number>
}

export const limitMetrics: (limit: string) => LimitMetrics = /* @__PURE__ */ perName((limit) => {
  const attributes = { limit }
  const counter = (name: string, description: string) =>
    Metric.counter(name, { description, incremental: true, attributes })
  return {
    use: Metric.gauge("effect_triage_spending_used_ratio", {
      description: "The share of its max that a limit's total had used, at this process's latest claim",
      attributes
    }),
    charged: counter("effect_triage_spending_charged_total", "The amounts of claims, even those that were freed later"),
    refusals: counter("effect_triage_spending_refusals_total", "Calls that failed with limit_exceeded")
  }
})

/** `used` has each charge's total, without the claim that has just been stored. */
export const recordClaim = (
  charges: ReadonlyArray<{ readonly name: string; readonly amount: number; readonly max: number }>,
  used: ReadonlyArray<number>,
  context: Context.Context<never>
): void => {
  for (const [n, { name, amount, max }] of charges.entries()) {
    const { use, charged } = limitMetrics(name)
    use.updateUnsafe(((used[n] ?? 0) + amount) / Math.max(max, 1), context)
    charged.updateUnsafe(amount, context)
  }
}
