/** One seed of the shop: errands among faults, and then a calm in which every errand must end. */
import { Effect } from "effect"
import { Writes } from "effect-triage"
import { writeIdOf } from "../../../src/writes/keys.ts"
import { PATIENCE } from "../calm.ts"
import type { Services } from "../fleet.ts"
import { checkNothingLeft, simulation } from "../run.ts"
import { makeWorld } from "../world.ts"
import { startAgent, startCallers } from "./callers.ts"
import { violationsOf } from "./checker.ts"
import type { Books, Decision, Listed } from "./facts.ts"
import type { Entry, Errand } from "./plan.ts"
import { choosePlan } from "./plan.ts"
import { hasAllNotices } from "./rules/approvals.ts"
import type { Member, Shop } from "./shop.ts"
import { makeShop } from "./shop.ts"
import { doRounds, freezeForAWhile, RECONCILE_EVERY, reconcilerOf, reopenRefund, subjectOf } from "./staff.ts"
import { startDurableAgent, startOrder } from "./workflows.ts"

/** A reconciler that crashes keeps others from its work for less than this. */
const LONGEST_LEASE = 120_000

const starters: Record<Entry, (shop: Shop, errand: Errand, onDone: () => void) => void> = {
  call: startCallers,
  executeAll: startCallers,
  agent: startAgent,
  workflow: startOrder,
  "durable agent": startDurableAgent
}

/** Keeps a role filled: if its process crashes, a new one goes on a second later. */
const keepRunning = (shop: Shop, role: string, work: (member: Member) => Effect.Effect<unknown, unknown, Services>) => {
  const member = shop.member(role)
  member.start(work(member), (exit) => exit ?? shop.world.simulator.after(1000, () => keepRunning(shop, role, work)))
}

const startTroubles = (shop: Shop) => {
  const { simulator, dice, strikes, scenario: plan } = shop.world
  for (let at = 0; at < plan.faultsEnd; at += 2000) {
    simulator.after(at, () => {
      if (strikes("freeze", at === 0 ? 1 : 0.5)) freezeForAWhile(shop)
      if (plan.prunes) shop.stores.prune()
      if (!strikes("needless reopening", 0.5)) return
      const { scope, order, entry } = plan.errands[dice.between(0, plan.errands.length - 1)]!
      if (entry === "call") shop.member("desk").start(reopenRefund(writeIdOf(scope, "refund", order)))
    })
  }
  if (plan.change === "nothing") return
  simulator.after(plan.deployAt, shop.deploy)
  simulator.after(plan.isRolling ? plan.faultsEnd : plan.deployAt, shop.retireOldCode)
}

/** Reads the list in small pages, so that paging is on trial too. */
const readBooks = Effect.fnUntraced(function* ({ world }: Shop) {
  const listed: Array<Listed> = []
  for (let page = yield* Writes.list({ limit: 4 }); page.length > 0;) {
    for (const write of page) {
      const { status, summary, idempotencyKey } = write
      listed.push({ ...subjectOf({ ...write, key: summary ?? write.key }), status, summary, idempotencyKey })
    }
    page = page.length < 4 ? [] : yield* Writes.list({ limit: 4, after: page.at(-1) })
  }
  const at = world.simulator.now()
  return { at, listed, totals: yield* Writes.spending() } satisfies Books
})

const finish = <A>(shop: Shop, what: string, effect: Effect.Effect<A, unknown, Services>): A => {
  let result: Effect.Effect<A, unknown> | undefined
  shop.member("auditor").start(effect, (exit) => (result = exit))
  shop.world.until(what, PATIENCE, () => result !== undefined)
  return Effect.runSync(result ?? Effect.interrupt)
}

/** Goes on until a whole span has passed with nothing sent and nothing for a person to do, and every notice has come. */
const comeToRest = (shop: Shop) => {
  const { world, journal, stores } = shop
  const { simulator, scenario: plan } = world
  const activity = () => journal.requests.length + journal.sightings.length + journal.askings.length
  const awaitsNotice = ({ kind, asking, began, answer }: Decision) =>
    answer !== "refused" &&
    simulator.now() < began + plan.expiresAfter + LONGEST_LEASE &&
    !hasAllNotices(journal, asking.approvalId, kind)
  const leasesEndAt = simulator.now() + LONGEST_LEASE
  const awaitsRoom = () => plan.limit !== undefined && stores.hasUnconfirmedRefusals() && simulator.now() < leasesEndAt
  const giveUpAt = simulator.now() + PATIENCE
  for (let isQuiet = false; !isQuiet;) {
    if (simulator.now() > giveUpAt) return world.violate("the shop never came to rest")
    const before = activity()
    world.pass(2 * plan.span)
    // A reconciler that ran all the time would cost more than the errands do.
    if (plan.asksPeople || plan.limit) {
      const sweeps = Effect.timeoutOption(reconcilerOf(shop, shop.member("auditor")), 1.5 * RECONCILE_EVERY)
      finish(shop, "a reconciler stopped", sweeps)
    }
    const isIdle = finish(shop, "a person was answered", doRounds(shop))
    isQuiet = isIdle && before === activity() && !journal.decisions.some(awaitsNotice) && !awaitsRoom()
  }
}

const runShop = (shop: Shop): Books => {
  const { world, stores } = shop
  const { simulator, scenario: plan } = world
  const unfinished = new Set(plan.errands)
  const lastStallEnds = simulator.now() + plan.faultsEnd + plan.longestStall
  startTroubles(shop)
  for (const errand of plan.errands) {
    simulator.after(errand.at, () => {
      stores.keep(errand.order)
      starters[errand.entry](shop, errand, () => {
        unfinished.delete(errand)
        // A reconciler may yet send an approved write, and it needs the record to know that it has.
        // A claim that the store commits late needs it too.
        if (!plan.sendApproved && !plan.rates.has("store commits after failing")) stores.release(errand.order)
      })
    })
  }
  const rounds = Effect.suspend(() => (stores.mayHaveWork() ? doRounds(shop) : Effect.succeed(true)))
  keepRunning(shop, "desk", () => rounds.pipe(Effect.ignore, Effect.delay(plan.personEvery), Effect.forever))
  const reconcilers = ["reconciler", "second reconciler"].slice(0, plan.reconcilers)
  for (const role of reconcilers) keepRunning(shop, role, (member) => reconcilerOf(shop, member))

  world.pass(plan.faultsEnd)
  world.stopFaults()
  world.note?.("faults stop")
  world.until("every errand ended", PATIENCE, () => unfinished.size === 0)
  // One that has just crashed starts again a second later.
  world.pass(1000)
  for (const role of reconcilers) shop.member(role).stop()
  // A change that the store commits late, and a process that is stalled, can each take this long.
  world.pass(Math.max(0, lastStallEnds - simulator.now()))
  comeToRest(shop)
  return finish(shop, "the books were read", readBooks(shop))
}

export const simulateShop = simulation((run) => {
  const plan = choosePlan(run.dice)
  run.note?.(JSON.stringify({ ...plan, rates: Object.fromEntries(plan.rates) }))
  const shop = makeShop(makeWorld(run, plan))
  let books: Books | undefined
  try {
    books = runShop(shop)
  } finally {
    const { errands, limit, expiresAfter, skew } = plan
    const prunedBefore = shop.stores.prunedBefore()
    violationsOf({ ...shop.journal, errands, limit, expiresAfter, skew, prunedBefore, books }).forEach(run.violate)
  }
  for (const member of shop.members) member.stop()
  run.pass(1000)
  for (const { host } of shop.members) if (!host.crashed()) checkNothingLeft(run, host.name, host)
})
