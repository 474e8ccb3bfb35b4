/** The processes that run the real library, and the calls that they make. */
import { Context, Effect, Exit, Layer, Scheduler, Schema } from "effect"
import type { Fiber } from "effect"
import { Approvals, Breaker, IdempotencyStore, Reconciler, Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { callWith } from "../../src/tools/invoke.ts"
import type { CallResult, Decision, Target } from "./facts.ts"
import { errorOf } from "./facts.ts"
import { makeNetwork } from "./network.ts"
import { makeRemote } from "./remote.ts"
import type { Call } from "./scenario.ts"
import { makeStore } from "./store.ts"
import type { CallInProgress, Host, World } from "./world.ts"
import { Caller } from "./world.ts"

const Refund = Schema.Struct({ orderId: Schema.String, cents: Schema.Int })

export const identityOf = (write: number) => ({ scope: write === 1 ? "b" : "a", key: write === 2 ? "o2" : "o1" })

export const targetOf = (listed: { scope: string; key: string; occurrence?: number }): Target => ({
  write: listed.scope === "b" ? 1 : listed.key === "o2" ? 2 : 0,
  occurrence: listed.occurrence ?? 1
})

export type Services = IdempotencyStore.IdempotencyStore | Breaker.Breaker | Approvals.Approvals

export type Fleet = ReturnType<typeof makeFleet>

export type Member = ReturnType<Fleet["boot"]>

export const makeFleet = (world: World) => {
  const { simulator, dice, scenario } = world
  const remote = makeRemote(world)
  const store = makeStore(world, remote)
  const network = makeNetwork(world, remote)
  const hosts: Array<Host> = []
  const results: Array<CallResult> = []
  const decisions: Array<Decision> = []
  const hasSent = new Map<Call, () => boolean>()

  const frozen = new Set<Host>()

  /** Stops a call at one of its steps, as Effect's own scheduler may, to interrupt it or stall its process there. */
  const preempting = (host: Host, interrupt: () => void): Scheduler.Scheduler => {
    const scheduler = Context.get(host.context, Scheduler.Scheduler)
    let steps = dice.between(1, dice.pick(150, 150, 600))
    const preempt = () => {
      if (world.strikes("interruption between steps")) scheduler.makeDispatcher().scheduleTask(interrupt, 0)
      else if (world.strikes("stall between steps")) {
        world.stall(host)
        frozen.add(host)
        host.deliver(() => frozen.delete(host))
      } else return false
      return true
    }
    return {
      executionMode: scheduler.executionMode,
      makeDispatcher: () => scheduler.makeDispatcher(),
      shouldYield: (fiber) => scheduler.shouldYield(fiber) || (--steps === 0 && preempt())
    }
  }

  const underWay = new Map<CallInProgress, Host>()

  /** A sender and an inquiry ask `verify` about a refusal, given the time. A call that waited shares the sender's. */
  const excuseOf = ({ firstSentAt, inquiry, unanswered }: CallInProgress) => {
    const mustAsk = inquiry || firstSentAt !== undefined
    const mayLackTime = scenario.tool.deadline !== undefined || scenario.rates.has("stall between steps")
    return { mayTrustRefusal: !scenario.watchesSends && (!mustAsk || mayLackTime || unanswered === true) }
  }

  /** `overrides` changes the tool for this process alone. */
  const boot = (role: string, overrides?: { readonly verify?: undefined; readonly deadline?: undefined }) => {
    const host: Host = { ...world.spawn(dice.upTo(scenario.skew)), name: `${role} ${hosts.length + 1}` }
    hosts.push(host)
    // Most desks never need it, and defining a tool is the dearest part of a boot.
    const define = () =>
      Tool.write({
        ...scenario.tool,
        name: "refund",
        description: "Refund an order",
        parameters: Refund,
        success: FakeRemote.Receipt,
        key: ({ orderId }) => orderId,
        run: network.run(host),
        verify: scenario.verify === "none" ? undefined : network.verify(host),
        check: scenario.checks ? network.check : undefined,
        needsApproval: scenario.approvalFrom ? network.approvalRule : undefined,
        ...overrides
      })
    let defined: ReturnType<typeof define> | undefined
    const tool = () => (defined ??= define())
    const services = host.context.pipe(
      Context.add(IdempotencyStore.IdempotencyStore, store.connect(host)),
      Context.add(Approvals.Approvals, store.connectApprovals(host)),
      Context.add(Breaker.Breaker, Effect.runSync(Effect.provide(Breaker.Breaker, Breaker.layer(scenario.breaker))))
    )
    const fork = Effect.runForkWith(services)
    const daemons: Array<Fiber.Fiber<unknown, unknown>> = []
    const daemon = (effect: Effect.Effect<unknown, unknown, Services>) => host.deliver(() => daemons.push(fork(effect)))

    const call = (planned: Call, onEnd: (result: CallResult) => void) =>
      host.deliver(() => {
        const { scope, key } = identityOf(planned.write)
        const began = simulator.now()
        world.note?.(`${host.name} begins ${JSON.stringify({ ...planned, awaited: planned.awaited && true })}`)
        const interrupt = (): void => fiber.interruptUnsafe()
        const caller: CallInProgress = { ...planned, began }
        hasSent.set(planned, () => caller.firstSentAt !== undefined)
        underWay.set(caller, host)
        const options = { maySend: !planned.inquiry, occurrence: planned.occurrence, awaitedApproval: planned.awaited }
        const fiber = callWith(tool(), { orderId: key, cents: planned.cents }, options).pipe(
          Tool.withScope(scope),
          Effect.provideService(Caller, caller),
          Effect.provideService(Scheduler.Scheduler, preempting(host, interrupt)),
          fork
        )
        fiber.addObserver((exit) => {
          underWay.delete(caller)
          const { refusedAt } = caller
          const result = { call: planned, began, ended: simulator.now(), exit, refusedAt, ...excuseOf(caller) }
          const outcome = Exit.isSuccess(exit) ? "done" : (errorOf(result)?.code ?? "interrupted")
          world.count(`told: ${outcome}`)
          world.note?.(`call ${planned.id} is told: ${outcome} ${errorOf(result)?.message ?? ""}`)
          results.push(result)
          onEnd(result)
        })
        simulator.after(dice.upTo(dice.pick(10, scenario.tool.timeout, scenario.span)), () => {
          if (fiber.pollUnsafe() || host.crashed()) return
          if (world.strikes("interruption")) host.deliver(interrupt)
          else world.endanger(host, 1)
        })
      })

    return {
      host,
      fork,
      call,
      daemon,
      reconcile: (options: Omit<Reconciler.Options<[], IdempotencyStore.IdempotencyStore>, "tools">) =>
        daemon(Layer.launch(Reconciler.layer({ ...options, tools: [tool()] }))),
      stopDaemons: () => host.deliver(() => daemons.forEach((fiber) => fiber.interruptUnsafe()))
    }
  }

  /** Whether a request under the key is on its way, or a process is stalled where it may be about to send one. */
  const mayYetLand = (idempotencyKey: string) =>
    network.isTravelling(idempotencyKey) || [...frozen].some((host) => !host.crashed())

  /** Only a call that may yet claim its write needs the record kept. */
  const mayClaim = (call: Call) => !call.inquiry && !hasSent.get(call)?.()

  /** When each call began that may still be about to claim its write. */
  const unsentSince = () =>
    [...underWay].flatMap(([call, host]) => (host.crashed() || call.firstSentAt !== undefined ? [] : call.began))

  return { boot, hosts, results, decisions, remote, network, store, mayYetLand, mayClaim, unsentSince }
}
