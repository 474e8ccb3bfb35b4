/** The parts of one run of the shop, and the processes that run the real library. */
import { Context, Effect } from "effect"
import type { Exit, Fiber } from "effect"
import { Approvals, Breaker, IdempotencyStore } from "effect-triage"
import type { Services } from "../fleet.ts"
import type { Host, World } from "../world.ts"
import { makeBank } from "./bank.ts"
import type { Journal } from "./facts.ts"
import { makeJournal } from "./facts.ts"
import type { Plan } from "./plan.ts"
import { makeStores } from "./stores.ts"
import type { Surroundings, Tools } from "./tools.ts"
import { defineTools } from "./tools.ts"

export interface Member {
  readonly host: Host
  readonly tools: Tools
  readonly isNew: boolean
  /** `onEnd` gets nothing if the process crashes first. It is called outside the process. */
  readonly start: <A, E>(effect: Effect.Effect<A, E, Services>, onEnd?: (exit?: Exit.Exit<A, E>) => void) => void
  /** Interrupts all that the process has started. */
  readonly stop: () => void
}

export interface Shop extends Surroundings {
  readonly journal: Journal
  readonly members: ReadonlyArray<Member>
  /** The process that has this role. If it has crashed, a new one takes its place. */
  readonly member: (role: string) => Member
  /** One of the two processes that serve errands. */
  readonly server: () => Member
  /** From now on, a new process has the new code. */
  readonly deploy: () => void
  readonly retireOldCode: () => void
}

export const makeShop = (world: World<Plan>): Shop => {
  const { scenario: plan, dice, simulator } = world
  const journal = makeJournal()
  const members: Array<Member> = []
  const roles = new Map<string, Member>()
  let isDeployed = false

  const boot = (role: string): Member => {
    const process = world.spawn(dice.upTo(plan.skew))
    const running = new Map<{ fiber?: Fiber.Fiber<unknown, unknown> }, () => void>()
    const crash = () => {
      if (process.crashed()) return
      process.crash()
      for (const onCrash of running.values()) simulator.after(0, onCrash)
    }
    const host: Host = { ...process, crash, name: `${role} ${members.length + 1}` }
    const fork = Effect.runForkWith(
      host.context.pipe(
        Context.add(IdempotencyStore.IdempotencyStore, shop.stores.connect(host)),
        Context.add(Approvals.Approvals, shop.stores.connectApprovals(host)),
        Context.add(Breaker.Breaker, Effect.runSync(Effect.provide(Breaker.Breaker, Breaker.layer(plan.breaker))))
      )
    )
    const start: Member["start"] = (effect, onEnd) => {
      const task: { fiber?: Fiber.Fiber<unknown, unknown> } = {}
      running.set(task, () => onEnd?.())
      host.deliver(() =>
        (task.fiber = fork(effect)).addObserver((exit) => {
          if (host.crashed()) return
          running.delete(task)
          onEnd?.(exit)
        })
      )
    }
    const stop = () => host.deliver(() => [...running.keys()].forEach(({ fiber }) => fiber?.interruptUnsafe()))
    const tools = defineTools(shop, host, isDeployed ? plan.change : "nothing")
    const member = { host, tools, isNew: isDeployed, start, stop }
    members.push(member)
    roles.set(role, member)
    return member
  }

  const member = (role: string) => {
    const known = roles.get(role)
    return known && !known.host.crashed() ? known : boot(role)
  }

  const shop: Shop = {
    world,
    journal,
    bank: makeBank(world, journal),
    stores: makeStores(world),
    members,
    member,
    server: () => member(dice.pick("east", "west")),
    noteWait: (visit, approvalId, more) => {
      if (visit && approvalId) journal.waits.push({ visit, approvalId, at: simulator.now(), isStored: false, ...more })
    },
    deploy: () => void (isDeployed = true),
    retireOldCode: () => {
      world.note?.("the processes with the old code are killed")
      for (const { host, isNew } of members) if (!isNew) host.crash()
    }
  }
  return shop
}
