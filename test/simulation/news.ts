/** News that comes from outside: the remote's webhooks, payments that bounce, and people who reopen a write. */
import { Effect, Exit } from "effect"
import { Confirmations, Verdict } from "effect-triage"
import type { ToolError } from "effect-triage"
import { writeIdOf } from "../../src/writes/keys.ts"
import type { Landing, Target } from "./facts.ts"
import { errorOf, nameOf, READ_ONLY } from "./facts.ts"
import type { Fleet, Member, Services } from "./fleet.ts"
import { identityOf } from "./fleet.ts"
import type { FinalVerdict } from "./remote.ts"
import type { World } from "./world.ts"

const DELIVERIES = 3

interface About {
  readonly idempotencyKey: string
  readonly handle?: string | undefined
}

const idOf = ({ write, occurrence }: Target): string =>
  writeIdOf(identityOf(write).scope, "refund", identityOf(write).key, occurrence)

/** Starts the news, and gives a way to ask whether any is still on its way. */
export const startNews = (world: World, fleet: Fleet): (() => boolean) => {
  const { simulator, dice, strikes, scenario } = world
  const { remote } = fleet
  /** The writes that have had a reason to be reopened. */
  const disputed = new Set<string>()
  const underWay = new Set<{ by?: Member }>()
  let desk: Member | undefined

  /** Tries again after a failure of the store. `onAnswer` gets any other ending. */
  const deliver = <A>(
    delay: number,
    news: Effect.Effect<A, ToolError.Classified, Services>,
    onAnswer: (answer: A | undefined) => void,
    tries = DELIVERIES
  ) => {
    const delivery: { by?: Member } = {}
    underWay.add(delivery)
    simulator.after(delay, () => {
      const by = (delivery.by = desk = desk && !desk.host.crashed() ? desk : fleet.boot("desk"))
      by.host.deliver(() =>
        by.fork(news).addObserver((exit) => {
          underWay.delete(delivery)
          const error = errorOf({ exit })
          if (Exit.isSuccess(exit)) onAnswer(exit.value)
          else if (error === undefined) world.violate("a report or a reopening died")
          else if (error._tag === "PermanentError" && error.message !== READ_ONLY) onAnswer(undefined)
          else if (tries > 1) deliver(dice.upTo(scenario.span), news, onAnswer, tries - 1)
        })
      )
    })
  }

  /** Where a report may be about either of two claims, or two jobs were accepted, a person rightly decides. */
  const isAmbiguous = (target: Target, idempotencyKey: string, verdict: FinalVerdict) =>
    remote.jobsFor(target) > 1 || (verdict._tag === "NotApplied" && fleet.store.claimsUnder(idempotencyKey) > 1)

  /** Late word of an earlier attempt, from `verify` or from its stalled sender, hands a write to a person. */
  const hasEarlierAttempt = (target: Target, idempotencyKey: string) =>
    fleet.store.claimsUnder(idempotencyKey) > 1 || remote.hasJobUnderAnotherKey(target, idempotencyKey)

  const report = (target: Target, about: About, verdict: FinalVerdict, onAnswer?: () => void) => {
    const writeId = idOf(target)
    const { idempotencyKey } = about
    const news = Confirmations.report({ writeId, ...about }, verdict, { by: "the webhook" })
    for (let copies = strikes("report repeated") ? 2 : 1; copies > 0; copies--) {
      deliver(strikes("report late") ? dice.upTo(3 * scenario.span) : dice.upTo(20), news, (outcome) => {
        world.count(`report: ${outcome ?? "refused"}`)
        world.note?.(`a report of ${verdict._tag} about ${idempotencyKey.slice(0, 4)}: ${outcome ?? "refused"}`)
        const needsPerson = outcome === "reopened" || outcome === "left_for_person"
        const wasWithPerson = outcome === "left_for_person" && hasEarlierAttempt(target, idempotencyKey)
        const isExpected = wasWithPerson || disputed.has(writeId) || isAmbiguous(target, idempotencyKey, verdict)
        if (needsPerson && !isExpected) world.violate(`a true report about ${nameOf(target)}: ${outcome}`)
        onAnswer?.()
      })
    }
  }

  const reopen = (target: Target, onAnswer?: () => void) => {
    disputed.add(idOf(target))
    const news = Confirmations.reopen({ writeId: idOf(target) }, { by: "finance", note: "Look again" })
    deliver(dice.upTo(20), news, () => onAnswer?.())
  }

  const bounce = (landing: Landing) => {
    const { params, idempotencyKey } = landing
    world.note?.(`${landing.receipt} bounces`)
    landing.bouncedAt = simulator.now()
    const known = () => void (landing.bounceKnownAt ??= simulator.now())
    disputed.add(idOf(params))
    if (dice.chance(0.5)) reopen(params, known)
    else report(params, { idempotencyKey }, Verdict.notApplied, known)
  }

  const audit = () => {
    for (const landing of remote.ledger()) {
      const isSettled = landing.bouncedAt === undefined && fleet.store.holdsApplied(idOf(landing.params))
      if (isSettled && strikes("payment bounces", 0.5)) bounce(landing)
    }
    if (strikes("needless reopening", 0.3)) reopen(dice.pick<Target>({ write: 0, occurrence: 1 }, ...scenario.calls))
  }

  if (scenario.webhooks) {
    remote.onNews((sent, idempotencyKey, verdict, handle) => {
      if (sent.hidden) disputed.add(idOf(sent))
      if (!strikes("report lost")) report(sent, { idempotencyKey, ...(scenario.namesJobs && { handle }) }, verdict)
    })
  }
  for (let at = 0; scenario.reopens && at < scenario.faultsEnd; at += scenario.span / 2) simulator.after(at, audit)

  return () => [...underWay].some(({ by }) => !by?.host.crashed())
}
