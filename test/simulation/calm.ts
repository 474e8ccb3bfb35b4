/** What must come about once faults have stopped: every doubt is listed and settles, and every write can be made. */
import { Effect, Exit } from "effect"
import { Approvals } from "effect-triage"
import type { Confirmations } from "effect-triage"
import { decide } from "./approver.ts"
import type { CallResult, Target } from "./facts.ts"
import { errorOf, isSameWrite, nameOf } from "./facts.ts"
import type { Fleet, Services } from "./fleet.ts"
import { targetOf } from "./fleet.ts"
import { listAll, settleByHand } from "./person.ts"
import type { World } from "./world.ts"

/** Longer than anything may take once faults have stopped. */
export const PATIENCE = 20 * 60_000

/** `retired` are the writes that may have been pruned after they happened, and so must not be asked for again. */
export const settleEverything = (world: World, fleet: Fleet, retired: ReadonlySet<number>): void => {
  const { scenario, simulator } = world
  const wanted = Array.from({ length: scenario.writes }, (_, write) => write)
    .filter((write) => !retired.has(write))
    .flatMap((write) => Array.from({ length: scenario.tool.maxOccurrences }, (_, n) => ({ write, occurrence: n + 1 })))
  const desk = fleet.boot("desk")
  let calls = scenario.calls.length

  const atDesk = <A>(effect: Effect.Effect<A, unknown, Services>): A => {
    const fiber = desk.fork(effect)
    world.until("a person was answered", PATIENCE, () => fiber.pollUnsafe() !== undefined)
    return Effect.runSync(fiber.pollUnsafe() ?? Effect.interrupt)
  }

  const grant = (approvalId: string | undefined) => {
    const request = atDesk(Approvals.pending()).find((open) => open.approvalId === approvalId)
    if (request) atDesk(decide(world, fleet, request, simulator.now(), true))
  }

  // It cannot verify, so a write in doubt has nowhere to hide.
  const blind = fleet.boot("process", { verify: undefined, deadline: undefined })
  const demand = (target: Target, complaint: string) => {
    // A refusal that may hide a send is not listed: the next call asks `verify` about it.
    const needsVerify = fleet.network.refusalsInferred.some((sent) => isSameWrite(sent, target))
    const member = needsVerify ? fleet.boot("process", { deadline: undefined }) : blind
    // The remote repeats its rejection of a key once for each key that it has closed.
    for (let tries = 0; tries <= 2 * scenario.calls.length; tries++) {
      const cents = fleet.remote.ledger().findLast(({ params }) => isSameWrite(params, target))?.params.cents ?? 200
      const results: Array<CallResult> = []
      const call = { ...target, id: ++calls, cents, trusted: false, at: 0, slot: 0, inquiry: false }
      member.call(call, (result) => results.push(result))
      world.until("a call ended", PATIENCE, () => results.length > 0)
      const [result] = results
      if (result === undefined || Exit.isSuccess(result.exit)) return
      const error = errorOf(result)
      if (error?.code === "approval_required") grant(error.approvalId)
      else if (error?.code === "approval_denied") world.pass(scenario.expiresAfter + scenario.skew)
      else if (error?._tag === "DangerousError" && error.handle !== undefined) settleListed(atDesk(listAll))
      else if (error?.code !== "business_reject") return world.violate(`${nameOf(target)} ${complaint}`)
    }
    world.violate(`${nameOf(target)} is refused for ever`)
  }

  // A person settles only what the reconciler reports and `verify` has no way to settle.
  const needsPerson = ({ idempotencyKey, reopened, accepted }: Confirmations.PendingWrite) =>
    reopened ||
    scenario.verify === "none" ||
    (scenario.verify === "find" &&
      scenario.tool.settleAfter === undefined &&
      !accepted &&
      !fleet.remote.landingOf(idempotencyKey))

  const settleListed = (listed: ReadonlyArray<Confirmations.PendingWrite>) => {
    let left = listed.length
    if (left === 0) return
    desk.reconcile({
      onNeedsPerson: (write) => (needsPerson(write) ? settleByHand(world, fleet, write, 0) : Effect.void)
    })
    for (let waited = 0; left > 0 && waited < PATIENCE; waited += 10_000) {
      world.pass(10_000)
      left = atDesk(listAll).length
    }
    if (left > 0) world.violate(`${left} writes stayed in doubt after faults stopped`)
    desk.stopDaemons()
  }

  const listed = atDesk(listAll)
  const isHeld = ({ write, occurrence }: Target) =>
    listed.map(targetOf).some((held) => held.write === write && held.occurrence <= occurrence)
  for (const target of wanted) if (!isHeld(target)) demand(target, "is not listed as in doubt, yet cannot be made")
  settleListed(listed)
  for (const target of wanted) if (isHeld(target)) demand(target, "was settled, yet cannot be made")
  if (atDesk(listAll).length > 0) world.violate("a write is in doubt at the end")
}
