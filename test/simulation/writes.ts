/** One seed of the write simulation: a time of faults, and then a calm in which everything must settle. */
import { Effect, Exit } from "effect"
import type { Told } from "./checker.ts"
import { errorOf, judge } from "./checker.ts"
import type { Fleet, Member } from "./fleet.ts"
import { identityOf, makeFleet } from "./fleet.ts"
import { listAll, personOnDuty, settleByHand } from "./person.ts"
import { checkNothingLeft, simulation } from "./run.ts"
import type { Call } from "./scenario.ts"
import { chooseScenario, LEASE_GRACE } from "./scenario.ts"
import type { World } from "./world.ts"
import { makeWorld } from "./world.ts"

/** Longer than anything may take once faults have stopped. */
const PATIENCE = 20 * 60_000

const LONGEST_BACKOFF = 30_000

/** Gives the writes that may have been pruned after they happened, and so must not be asked for again. */
const sufferFaults = (world: World, fleet: Fleet): ReadonlySet<number> => {
  const { simulator, scenario, dice } = world
  const members: Array<Member> = []
  const slots = new Map<number, Member>()
  const unfinished = new Map<Call, Member | undefined>(scenario.calls.map((call) => [call, undefined]))
  const open = () => [...unfinished].filter(([, member]) => !member?.host.crashed()).map(([call]) => call)
  const retired = new Set<number>()

  const memberIn = (slot: number): Member => {
    const running = slots.get(slot)
    if (running && !running.host.crashed()) return running
    const member = fleet.boot("process")
    members.push(member)
    slots.set(slot, member)
    if (scenario.reconcileEvery) member.reconcile({ interval: scenario.reconcileEvery })
    return member
  }

  // The operator keeps an applied write's record for as long as anyone may ask for the write, and no longer.
  const prune = () => {
    const wanted = new Set(open().map(({ write }) => write))
    const ledger = fleet.network.ledger()
    const kept = ledger.filter(({ params }) => wanted.has(params.write)).map(({ at }) => Math.floor(at))
    const before = Math.min(simulator.now() - dice.upTo(scenario.span), ...kept)
    for (const { at, params } of ledger) if (Math.floor(at) < before) retired.add(params.write)
    fleet.prune(before)
  }

  for (const call of scenario.calls) {
    simulator.after(call.at, () => {
      const member = memberIn(call.slot)
      unfinished.set(call, member)
      member.call(call, () => unfinished.delete(call))
    })
  }
  for (let person = 0; person < scenario.people; person++) {
    const desk = fleet.boot("desk")
    members.push(desk)
    desk.daemon(personOnDuty(world, fleet, scenario.personEvery))
  }
  for (let at = 0; scenario.pruneEvery && at < scenario.faultsEnd; at += scenario.pruneEvery) simulator.after(at, prune)

  world.pass(scenario.faultsEnd)
  world.stopFaults()
  world.note?.("faults stop")
  for (const member of members) member.stopDaemons()
  world.until("every call ended", PATIENCE, () => open().length === 0)
  // By then every lease has lapsed, and whatever was on its way to the store or the remote has arrived.
  world.pass(2 * scenario.span + scenario.lateBy + scenario.tool.timeout + LONGEST_BACKOFF + 4 * LEASE_GRACE)
  return retired
}

const settleEverything = (world: World, fleet: Fleet, retired: ReadonlySet<number>): void => {
  const { scenario } = world
  const wanted = Array.from({ length: scenario.writes }, (_, write) => write).filter((write) => !retired.has(write))
  const desk = fleet.boot("desk")
  let calls = scenario.calls.length

  const pending = () => {
    const fiber = desk.fork(listAll)
    world.until("the list was read", PATIENCE, () => fiber.pollUnsafe() !== undefined)
    const exit = fiber.pollUnsafe()
    if (exit && Exit.isSuccess(exit)) return exit.value
    world.violate("the writes in doubt could not be listed")
    return []
  }

  // It cannot verify, so a write in doubt has nowhere to hide.
  const member = fleet.boot("process", { verify: undefined, deadline: undefined })
  const demand = (write: number, complaint: string) => {
    // The remote repeats its rejection of a key once for each key that it has closed.
    for (let tries = 0; tries <= 2 * scenario.calls.length; tries++) {
      const cents = fleet.network.ledger().find(({ params }) => params.write === write)?.params.cents ?? 100
      const reports: Array<Told> = []
      member.call({ id: ++calls, write, cents, at: 0, slot: 0, inquiry: false }, (report) => reports.push(report))
      world.until("a call ended", PATIENCE, () => reports.length > 0)
      const [report] = reports
      if (report === undefined || Exit.isSuccess(report.exit)) return
      if (errorOf(report)?.code !== "business_reject") return world.violate(`write ${write} ${complaint}`)
    }
    world.violate(`write ${write} is rejected for ever`)
  }

  const listed = pending()
  const isListed = (write: number) =>
    listed.some(({ scope, key }) => scope === identityOf(write).scope && key === identityOf(write).key)
  for (const write of wanted) if (!isListed(write)) demand(write, "is not listed as in doubt, yet cannot be made")

  // A person settles only what the reconciler reports and `verify` has no way to settle.
  const needsPerson = (idempotencyKey: string) =>
    scenario.verify === "none" ||
    (scenario.verify === "find" &&
      scenario.tool.settleAfter === undefined &&
      !fleet.network.ledger().some((entry) => entry.idempotencyKey === idempotencyKey))
  if (listed.length > 0) {
    desk.reconcile({
      onNeedsPerson: (write) => (needsPerson(write.idempotencyKey) ? settleByHand(world, fleet, write, 0) : Effect.void)
    })
    let left = listed.length
    for (let waited = 0; left > 0 && waited < 120_000; waited += 10_000) {
      world.pass(10_000)
      left = pending().length
    }
    if (left > 0) world.violate(`${left} writes stayed in doubt after faults stopped`)
    desk.stopDaemons()
  }
  for (const write of wanted) if (isListed(write)) demand(write, "was settled, yet cannot be made")
  if (pending().length > 0) world.violate("a write is in doubt at the end")
}

export const simulateWrites = simulation((run) => {
  const world = makeWorld(run, chooseScenario(run.dice))
  const { rates, calls: _calls, ...options } = world.scenario
  run.note?.(JSON.stringify({ ...options, rates: Object.fromEntries(rates) }))

  const fleet = makeFleet(world)
  try {
    settleEverything(world, fleet, sufferFaults(world, fleet))
  } finally {
    judge(fleet.network.ledger(), fleet.told, !world.scenario.hasty).forEach(run.violate)
  }

  run.simulator.drain()
  for (const host of fleet.hosts) if (!host.crashed()) checkNothingLeft(run, host.name, host)
  if (fleet.network.isTravelling()) run.violate("the simulation ended with a request on its way")
})
