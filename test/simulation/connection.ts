/** The bad connection between a process and a store. */
import { Effect, Exit } from "effect"
import { PermanentError, TransientError } from "effect-triage"
import type { ToolError } from "effect-triage"
import { READ_ONLY } from "./facts.ts"
import type { Hazards, Host, World } from "./world.ts"

type Operation<A> = Effect.Effect<A, ToolError.Classified>

export const down = Exit.fail(new TransientError({ code: "store_unavailable", message: "The store is down." }))
const refusal = Exit.fail(new PermanentError({ code: "internal_error", message: READ_ONLY }))

const STORE_TIMEOUT = 10_000

/** Calls poll the store, so its faults are rarer for each read than for each change. */
const READ = 0.1
export const CHANGE = 0.5

const changes = new Set(["insert", "compareAndSet", "claim", "add", "lift"])

/** One request to a store, and its reply. `weight` scales the rate of each fault. */
export const exchange = <A>(world: World<Hazards>, host: Host, weight: number, operation: Operation<A>): Operation<A> =>
  Effect.callback((resume) => {
    const { simulator, dice, strikes, atOnce } = world
    if (host.crashed()) return world.violate(`${host.name} reached the store after it crashed`)
    const latency = () => (strikes("store slow", weight) ? dice.between(1, STORE_TIMEOUT * 1.2) : dice.upTo(3))
    const reply = (exit: Exit.Exit<A, ToolError.Classified>) =>
      void simulator.after(latency(), () => {
        world.endanger(host, weight / 4)
        host.deliver(() => resume(exit))
      })

    if (strikes("store fails before commit", weight)) return reply(down)
    if (strikes("store refuses", weight)) return reply(refusal)
    if (strikes("store commits after failing", weight)) {
      simulator.after(dice.between(1, world.scenario.span * 2), () => atOnce(operation))
      return reply(down)
    }
    simulator.after(latency(), () => {
      const exit = atOnce(operation)
      if (strikes("store fails after commit", weight)) reply(down)
      else if (strikes("store dies", weight)) reply(Exit.die("The store's driver threw."))
      else if (!strikes("store reply lost", weight)) reply(exit)
    })
    world.endanger(host, weight / 4)
  })

/** A store as one process sees it. Every member is behind the connection, including those that are added later. */
export const connectTo = <Store extends object>(world: World<Hazards>, host: Host, store: Store): Store => {
  const connect = (name: string, member: unknown) => {
    if (name === "prune") return () => Effect.die("Only the operator prunes.")
    if (typeof member !== "function") return member && connectTo(world, host, member)
    return (...args: Array<unknown>) => exchange(world, host, changes.has(name) ? CHANGE : READ, member(...args))
  }
  return Object.fromEntries(Object.entries(store).map(([name, member]) => [name, connect(name, member)])) as Store
}
