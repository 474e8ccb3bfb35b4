/** Runs the simulations for each of many seeds, and adds up what happened. */
import { circuitTransitions, simulateBreaker } from "./breaker.ts"
import { faults } from "./faults.ts"
import type { Simulation } from "./run.ts"
import { simulateShop } from "./shop/simulate.ts"
import { approvalStates, transitions } from "./store.ts"
import { simulateWrites } from "./writes.ts"

type Simulations = Readonly<Record<string, Simulation>>

export const simulations = {
  writes: simulateWrites,
  breaker: simulateBreaker,
  shop: simulateShop
} satisfies Simulations

/** An odd seed runs one write tool and the breaker, and an even seed runs the shop. */
export const simulationsOf = (seed: number): Simulations => {
  const { shop, ...others } = simulations
  return seed % 2 === 0 ? { shop } : others
}

const shopMilestones = [
  ...["is killed", "pauses", "ends"].map((what) => `an agent ${what}`),
  ...["is killed", "parks"].map((what) => `a workflow ${what}`),
  ...["grant", "denial", "withdrawal"].map((kind) => `a ${kind} is made`),
  ...["granted", "denied", "withdrawn", "expired", "sent", "refused"].map((outcome) => `a notice says ${outcome}`),
  "a withdrawal is refused",
  "a person settles a write",
  "a person is asked by a workflow",
  "a write that landed is ruled out",
  "records pruned"
]

/** Everything that a long run should reach. */
export const milestones: ReadonlyArray<string> = [
  ...faults.map((fault) => `fault: ${fault}`),
  ...transitions.map((transition) => `record: ${transition}`),
  ...approvalStates.map((state) => `approval: ${state}`),
  ...["grant", "denial"].flatMap((what) => ["made", "refused", "unknown"].map((how) => `approval: ${what} ${how}`)),
  ...["settled", "unchanged", "reopened", "left_for_person", "refused"].map((outcome) => `report: ${outcome}`),
  ...shopMilestones.map((what) => `shop: ${what}`),
  ...["cancelled", "frozen", "limit_exceeded", "approval_denied"].map((code) => `told: ${code}`),
  ...circuitTransitions.map((transition) => `circuit: ${transition}`)
]

/** Adds one seed's counts to `totals`, and gives its violations, each with the way to replay it. */
export const trySeed = (seed: number, totals: Map<string, number>, among = simulationsOf(seed)): Array<string> =>
  Object.entries(among).flatMap(([name, simulate]) => {
    const { violations, counts } = simulate(seed)
    for (const [what, times] of counts) totals.set(what, (totals.get(what) ?? 0) + times)
    return violations.map((rule) => `Seed ${seed}, ${name}: ${rule}. Replay: npm run simulate -- --replay ${seed}`)
  })
