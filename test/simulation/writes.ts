/** One seed of the write simulation: a time of faults, and then a calm in which everything must settle. */
import { Effect } from "effect"
import { approverOnDuty } from "./approver.ts"
import { PATIENCE, settleEverything } from "./calm.ts"
import { violationsOf } from "./checker.ts"
import type { Decision } from "./facts.ts"
import type { Fleet, Member } from "./fleet.ts"
import { makeFleet } from "./fleet.ts"
import { startNews } from "./news.ts"
import { personOnDuty } from "./person.ts"
import { checkNothingLeft, simulation } from "./run.ts"
import type { Call } from "./scenario.ts"
import { chooseScenario, LEASE_GRACE } from "./scenario.ts"
import type { World } from "./world.ts"
import { makeWorld } from "./world.ts"

const LONGEST_BACKOFF = 30_000

/** With this, a reconciler keeps its books in settled records too, and so races with every other change to them. */
const notices = { onSettled: () => Effect.void }

/** Gives the writes that may have been pruned after they happened, and so must not be asked for again. */
const sufferFaults = (world: World, fleet: Fleet, hasNewsOnItsWay: () => boolean): ReadonlySet<number> => {
  const { simulator, scenario, dice } = world
  const faultsEndAt = simulator.now() + scenario.faultsEnd
  const members: Array<Member> = []
  const slots = new Map<number, Member>()
  const unfinished = new Map<Call, Member | undefined>()
  const open = () => [...unfinished].filter(([, member]) => !member?.host.crashed()).map(([call]) => call)
  const retired = new Set<number>()

  const memberIn = (slot: number): Member => {
    const running = slots.get(slot)
    if (running && !running.host.crashed()) return running
    const member = fleet.boot("process")
    members.push(member)
    slots.set(slot, member)
    if (scenario.reconcileEvery)
      member.reconcile({ interval: scenario.reconcileEvery, ...(scenario.announces && notices) })
    return member
  }

  // The operator keeps an applied write's record for as long as anyone may claim the write, and no longer.
  const prune = () => {
    // Only a job's record shows that its report of failure is not about a later job under the same key.
    if (fleet.remote.hasFailedJobs() && (fleet.remote.hasLateNews() || hasNewsOnItsWay())) return
    const wanted = new Set(
      open()
        .filter(fleet.mayClaim)
        .map(({ write }) => write)
    )
    const ledger = fleet.remote.ledger()
    const kept = ledger.filter(({ params }) => wanted.has(params.write)).map(({ at }) => Math.floor(at))
    // When a grant ends, only a change to the write's record stops a call that has taken that grant already.
    const fences = scenario.approvalFrom ? fleet.unsentSince().map(Math.floor) : []
    const before = Math.min(simulator.now() - dice.upTo(scenario.span), ...kept, ...fences)
    for (const { at, params } of ledger) if (Math.floor(at) < before) retired.add(params.write)
    fleet.store.prune(before)
  }

  const begin = (call: Call) => {
    const member = memberIn(call.slot)
    unfinished.set(call, member)
    member.call(call, () => unfinished.delete(call))
  }

  // Whoever waited goes on, and another caller may ask for a different amount at that very moment.
  let extraId = 1000
  let grantsLeft = 3
  const goOn = ({ write, occurrence, cents, approvalId }: Decision) => {
    const common = { write, occurrence, trusted: false, inquiry: false, at: dice.upTo(dice.pick(3, scenario.span)) }
    if (retired.has(write) || grantsLeft-- <= 0 || simulator.now() + common.at >= faultsEndAt) return
    const calls: Array<Call> = [{ ...common, id: ++extraId, cents, awaited: approvalId, slot: 0 }]
    if (dice.chance(0.4)) calls.push({ ...common, id: ++extraId, cents: dice.pick(200, 300), slot: scenario.slots - 1 })
    calls.forEach(plan)
  }
  const plan = (call: Call) => {
    unfinished.set(call, undefined)
    simulator.after(call.at, () => begin(call))
  }

  scenario.calls.forEach(plan)
  for (let person = 0; person < scenario.people + scenario.approvers; person++) {
    const desk = fleet.boot("desk")
    members.push(desk)
    desk.daemon(
      person < scenario.people ? personOnDuty(world, fleet, scenario.personEvery) : approverOnDuty(world, fleet, goOn)
    )
  }
  for (let at = 0; scenario.pruneEvery && at < scenario.faultsEnd; at += scenario.pruneEvery) simulator.after(at, prune)

  world.pass(scenario.faultsEnd)
  world.stopFaults()
  world.note?.("faults stop")
  for (const member of members) member.stopDaemons()
  world.until("every call ended", PATIENCE, () => open().length === 0)
  // By then every lease has lapsed, and whatever was on its way to the store or the remote has arrived.
  world.pass(2 * scenario.span + scenario.lateBy + scenario.tool.timeout + LONGEST_BACKOFF + 4 * LEASE_GRACE)
  world.until("every job and report ended", PATIENCE, () => !fleet.remote.isRunning() && !hasNewsOnItsWay())
  return retired
}

export const simulateWrites = simulation((run) => {
  const world = makeWorld(run, chooseScenario(run.dice))
  const { rates, calls: _calls, ...options } = world.scenario
  run.note?.(JSON.stringify({ ...options, rates: Object.fromEntries(rates) }))

  const fleet = makeFleet(world)
  try {
    const hasNewsOnItsWay = startNews(world, fleet)
    settleEverything(world, fleet, sufferFaults(world, fleet, hasNewsOnItsWay))
    world.until("every report ended", PATIENCE, () => !hasNewsOnItsWay())
  } finally {
    const { hasty, tool, expiresAfter, skew } = world.scenario
    const terms = { settleAfterIsTrue: !hasty, maxOccurrences: tool.maxOccurrences, expiresAfter, skew }
    const { results, decisions, network, remote } = fleet
    const facts = {
      ...terms,
      results,
      decisions,
      requests: network.requests,
      withdrawn: fleet.store.withdrawn,
      ledger: remote.ledger()
    }
    violationsOf(facts).forEach(run.violate)
  }

  const stalled = new Set(fleet.hosts)
  for (const host of fleet.hosts) host.deliver(() => stalled.delete(host))
  run.until("every stall ended", PATIENCE, () => [...stalled].every((host) => host.crashed()))
  for (const host of fleet.hosts) if (!host.crashed()) checkNothingLeft(run, host.name, host)
  if (fleet.network.isTravelling()) run.violate("the simulation ended with a request on its way")
})
