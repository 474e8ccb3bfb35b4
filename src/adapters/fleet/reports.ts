/** What the store is told when an attempt ends. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Admission, CircuitBreakerStore } from "effect/persistence/CircuitBreaker"
import * as Ref from "effect/Ref"
import type { Evidence, Settings } from "../../policies/circuit.ts"
import { cooldownAfter } from "../../policies/circuit.ts"
import type { RecentAttempts } from "../../policies/failureRate.ts"
import { addAttempt, tooManyFailed } from "../../policies/failureRate.ts"
import { makeNamedRefs } from "../../policies/namedRefs.ts"

type Report = Parameters<CircuitBreakerStore["Service"]["record"]>[0]

export type Reporter = (
  key: string,
  settings: Settings,
  admission: Admission,
  evidence: Evidence,
  now: number
) => Effect.Effect<Report>

const outcomes = { success: "Success", failure: "Failure", neither: "Ignored" } as const

/**
 * The store keeps one rule for a circuit and has no window of time. So each process measures the failure rate of its
 * own attempts, and when that is too high it opens the circuit for all.
 */
export const makeReporter = (): Reporter => {
  const windows = makeNamedRefs<RecentAttempts>([])

  return Effect.fnUntraced(function* (key, settings, { generation, probe, consecutiveOpenings }, evidence, now) {
    const rate = settings.failureRate
    let mustOpen = false
    if (rate !== undefined && !probe && evidence !== "neither") {
      // The generation changes with each transition, so a circuit that closes again starts with an empty window.
      const window = windows.refOf(`${generation}:${key}`)
      const recent = yield* Ref.updateAndGet(window, (before) => addAttempt(before, evidence === "failure", now, rate))
      mustOpen = tooManyFailed(recent, rate)
    }
    return {
      key,
      generation,
      outcome: mustOpen ? "Failure" : outcomes[evidence],
      tripPolicy: { _tag: "Consecutive", failures: mustOpen ? 1 : settings.threshold },
      openFor: Duration.millis(cooldownAfter(probe ? consecutiveOpenings : 0, settings))
    } satisfies Report
  })
}
