/** The people and the reconcilers that work beside the errands. People are slow, and they race each other. */
import { Effect, Exit, Layer } from "effect"
import { Approvals, Confirmations, Reconciler, Verdict } from "effect-triage"
import { errorOf } from "../facts.ts"
import type { Services } from "../fleet.ts"
import { receiptOf } from "./bank.ts"
import type { Asking, Decision, Freeze, Subject } from "./facts.ts"
import { isAbout, ledgerOf, nameOf } from "./facts.ts"
import { mayBeMistaken, ruleOutDuringCheck } from "./mistakes.ts"
import type { Member, Shop } from "./shop.ts"

interface Item {
  readonly tool: string
  readonly key: string
  readonly occurrence?: number
  readonly params?: unknown
}

/** An idempotent write has its order only in its parameters, and a workflow's question only inside its key. */
export const subjectOf = ({ tool, key, occurrence = 1, params }: Item): Subject => ({
  tool,
  occurrence,
  order: Object(params).orderId ?? /\bo\d+\b/.exec(key)?.[0] ?? key
})

const settle = (shop: Shop, write: Confirmations.PendingWrite) =>
  Effect.suspend(() => {
    const { world, journal, bank } = shop
    const subject = subjectOf(write)
    const isQuestion = write.tool.startsWith("workflow step")
    journal.sightings.push({ ...subject, isForPerson: write.reopened === true })
    world.count(`shop: a person ${isQuestion ? "is asked by a workflow" : "settles a write"}`)
    if (bank.isTravelling(subject.order)) return Effect.void
    // A workflow asks about its charge. To its question about parameters, "not applied" means "use today's".
    const about = isQuestion ? { ...subject, tool: "charge" } : subject
    const landing = write.key.endsWith("/parameters") ? undefined : ledgerOf(journal).find((one) => isAbout(one, about))
    if (landing && mayBeMistaken(shop, write) && world.strikes("mistaken person", 2)) {
      return Effect.ignore(ruleOutDuringCheck(shop, write))
    }
    const verdict = landing ? Verdict.applied(receiptOf(landing)) : Verdict.notApplied
    world.note?.(`a person finds ${nameOf(subject)} ${verdict._tag}`)
    const resolve = Effect.suspend(() => {
      bank.reveal(subject)
      return Confirmations.resolve(write, verdict, { by: "on-call" })
    })
    return Effect.ignore(Effect.delay(resolve, world.dice.upTo(2000)))
  })

const actions = { grant: Approvals.grant, denial: Approvals.deny, withdrawal: Approvals.withdraw }

const decide = ({ world, journal }: Shop, kind: Decision["kind"], asking: Asking) =>
  Effect.suspend(() => {
    const { now } = world.simulator
    const decision: Decision = { kind, asking, began: now(), ended: Infinity, answer: "unknown" }
    journal.decisions.push(decision)
    return Effect.map(Effect.exit(actions[kind](asking.approvalId, { by: "finance" })), (exit) => {
      decision.ended = now()
      if (Exit.isSuccess(exit)) decision.answer = "made"
      else if (errorOf({ exit })?.code === "key_conflict") decision.answer = "refused"
      world.count(`shop: a ${kind} is ${decision.answer}`)
      world.note?.(`a ${kind} for ${nameOf(asking)} is ${decision.answer}`)
    })
  })

const consider = (shop: Shop, request: Approvals.PendingApproval) =>
  Effect.suspend(() => {
    const { simulator, dice, strikes, scenario } = shop.world
    const { approvalId, reason, expiresAt } = request
    const { cents, stamp } = Object(request.params)
    const asking = { ...subjectOf(request), approvalId, cents, stamp, reason, expiresAt, seenAt: simulator.now() }
    shop.journal.askings.push(asking)
    const thinkFor = dice.upTo(strikes("decision late") ? scenario.span : 3)
    // A customer changes their mind at about the time that the approved write is sent.
    if (strikes("withdrawal", 1.5)) {
      const after = thinkFor + dice.between(0, dice.pick(20, RECONCILE_EVERY, scenario.span))
      simulator.after(after, () => shop.member("desk").start(decide(shop, "withdrawal", asking)))
    }
    return Effect.delay(decide(shop, strikes("denial") ? "denial" : "grant", asking), thinkFor)
  })

/** One look at both lists. It says whether they were empty. */
export const doRounds = Effect.fnUntraced(function* (shop: Shop) {
  const requests = shop.world.scenario.asksPeople ? yield* Approvals.pending() : []
  const doubts = yield* Confirmations.pending()
  const work: Array<Effect.Effect<void, never, Services>> = [
    ...requests.map((request) => consider(shop, request)),
    ...doubts.map((write) => settle(shop, write))
  ]
  yield* Effect.all(work, { concurrency: "unbounded" })
  return work.length === 0
})

export const RECONCILE_EVERY = 4000

export const reconcilerOf = ({ world, journal }: Shop, { tools }: Member) => {
  const { sendApproved, asksPeople, errands } = world.scenario
  const hasOrders = errands.some(({ entry }) => entry === "workflow")
  const closes = errands.some(({ turns }) => turns.flat().includes("close"))
  return Layer.launch(
    Reconciler.layer({
      tools: [
        tools.refund(),
        tools.credit(),
        ...(hasOrders ? [tools.charge()] : []),
        ...(closes ? [tools.close()] : [])
      ],
      interval: RECONCILE_EVERY,
      maxBackoff: 2 * RECONCILE_EVERY,
      ...(asksPeople && {
        sendApproved,
        onApprovalChanged: ({ approvalId }: Approvals.PendingApproval, { outcome }: { readonly outcome: string }) =>
          Effect.sync(() => {
            world.count(`shop: a notice says ${outcome}`)
            world.note?.(`a notice says ${outcome}`)
            journal.notices.push({ approvalId, outcome })
          })
      })
    })
  )
}

/**
 * Freezes some writes for a while. It goes straight to the store, as the command line does from its own process.
 * `Writes.freeze` would tell every simulated process at once, since they all share one real one.
 */
export const freezeForAWhile = ({ world, journal, stores }: Shop): void => {
  const { simulator, dice, scenario } = world
  const target = { scope: dice.pick(undefined, "a"), tool: dice.pick(undefined, undefined, "refund", "chargeback") }
  if (journal.freezes.some(({ until }) => until === Infinity)) return
  const freeze: Freeze = { ...target, from: simulator.now(), until: Infinity }
  world.note?.(`a freeze begins: ${JSON.stringify(target)}`)
  world.atOnce(stores.freezes.add({ ...target, by: "on-call", frozenAt: Math.floor(freeze.from) }))
  journal.freezes.push(freeze)
  simulator.after(dice.between(3000, 2 * scenario.span), () => {
    freeze.until = simulator.now()
    world.note?.("the freeze ends")
    world.atOnce(stores.freezes.lift(target, { by: "on-call", at: Math.floor(freeze.until) }))
  })
}

/** A person doubts a refund that has been settled. */
export const reopenRefund = (writeId: string) =>
  Effect.ignore(Confirmations.reopen({ writeId }, { by: "finance", note: "Look again" }))
