/** The errands that have no workflow engine: plain calls, `executeAll`, and agents that are killed and resumed. */
import { Cause, Effect, Exit } from "effect"
import { Tool, Toolbox, ToolResult } from "effect-triage"
import type { ToolError } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import type { Services } from "../fleet.ts"
import type { Host } from "../world.ts"
import type { Ending, Visit } from "./facts.ts"
import type { Action, Errand } from "./plan.ts"
import type { Member, Shop } from "./shop.ts"
import type { Order } from "./tools.ts"
import { CurrentVisit } from "./tools.ts"

export type AnyWrite = Tool.Tool<"write", string, Order, unknown, ToolError.ToolError, Services>

export const toolFor = ({ tools }: Member, action: Action): AnyWrite => tools[action]()

export const toolboxFor = (member: Member, { turns }: Errand): Toolbox.Toolbox<Services> =>
  Toolbox.make(...[...new Set(turns.flat())].map((action) => toolFor(member, action)))

const orderOf = ({ order, cents }: Errand): Order => ({ orderId: order, cents })

const callsOf = (errand: Errand, turn: number) =>
  (errand.turns[turn] ?? []).map((name, place) => ({ id: `${turn}.${place}`, name, arguments: orderOf(errand) }))

const tell = (shop: Shop, { order }: Errand, visit: Visit, call: Toolbox.Call, result: ToolResult.ToolResult) => {
  const { world, journal } = shop
  const action = call.name as Action
  // A call that still waits because its store is down makes no promise that nothing was sent.
  const isUnsure = awaitedIn(result) !== undefined && /\bstore\b/.test(result.message ?? "")
  const outcome = isUnsure ? "store_unavailable" : result.status === "error" ? result.error_type : "ok"
  world.count(`told: ${outcome}`)
  world.note?.(`${visit.thread} is told of ${action}: ${outcome} ${result.message ?? ""}`)
  journal.told.push({ order, action, callId: call.id ?? "", visit, at: world.simulator.now(), outcome })
}

const awaitedIn = (result: ToolResult.ToolResult | undefined) =>
  result?.status === "error" && result.error_type === "approval_required" ? result.approval_id : undefined

export const end = ({ world, journal }: Shop, { order }: Errand, thread: string, exit: Exit.Exit<unknown, unknown>) => {
  const outcome: Ending["outcome"] = Exit.isSuccess(exit) ? "succeeded" : Cause.hasFails(exit.cause) ? "failed" : "died"
  const cause = Exit.isSuccess(exit) ? undefined : Object(Cause.squash(exit.cause))
  const detail = String(cause?.code ?? cause?.message ?? "")
  world.note?.(`${thread} has ${outcome} ${detail} ${cause?.message ?? ""}`)
  journal.endings.push({ order, thread, at: world.simulator.now(), outcome, detail })
}

/** Saves something outside the process. The process may die just before, or just after. */
export const saving = ({ world }: Shop, host: Host, save: () => void): Effect.Effect<void> =>
  Effect.callback((resume) => {
    world.endanger(host, 0.2)
    if (host.crashed()) return
    world.simulator.after(world.dice.upTo(3), () => {
      save()
      world.endanger(host, 0.1)
      host.deliver(() => resume(Effect.void))
    })
  })

/** Each turn is asked for once, by a caller of its own. */
export const startCallers = (shop: Shop, errand: Errand, onDone: () => void): void => {
  const { simulator, dice, scenario } = shop.world
  let left = errand.turns.length
  const ask = (turn: number) => {
    const member = shop.server()
    const visit = { thread: `${errand.order} caller ${turn + 1}`, began: simulator.now() }
    const calls = callsOf(errand, turn)
    const results =
      errand.entry === "call"
        ? Effect.forEach(calls, (call) =>
            Effect.match(toolFor(member, call.name).call(call.arguments), {
              onSuccess: (): ToolResult.ToolResult => ({ status: "ok", result: null }),
              onFailure: ToolResult.fromError
            })
          )
        : toolboxFor(member, errand).executeAll(calls)
    shop.world.note?.(`${visit.thread} begins on ${member.host.name}`)
    member.start(results.pipe(Tool.withScope(errand.scope), Effect.provideService(CurrentVisit, visit)), (exit) => {
      if (exit?._tag === "Failure") end(shop, errand, visit.thread, exit)
      const given = exit?._tag === "Success" ? exit.value : []
      given.forEach((result, place) => tell(shop, errand, visit, calls[place]!, result))
      // The first call of a turn comes before all of its other writes.
      shop.noteWait(visit, awaitedIn(given[0]), { at: visit.began })
      if (--left === 0) onDone()
    })
  }
  let at = 0
  for (const turn of errand.turns.keys()) {
    simulator.after(at, () => ask(turn))
    at += dice.upTo(dice.pick(20, 1000, scenario.span, 2 * scenario.span))
  }
}

/** A model that asks for the errand's turns in order, whatever it is told, and then answers. */
export const modelFor = (errand: Errand) =>
  ScriptedModel.layer(({ prompt }) => {
    const asked = prompt.content.filter(
      ({ role, content }) => role === "assistant" && content.some(({ type }) => type === "tool-call")
    )
    return asked.length < errand.turns.length ? { calls: callsOf(errand, asked.length) } : "Done."
  })

export const listenerFor = (shop: Shop, errand: Errand, visit: Visit) => (event: Agent.Event) =>
  Effect.sync(() => {
    if (event._tag !== "ToolFinished") return
    tell(shop, errand, visit, event.call, event.result)
    shop.noteWait(visit, awaitedIn(event.result))
  })

/** Runs an agent from its stored history, again after each crash and each pause, until it has ended. */
export const startAgent = (shop: Shop, errand: Errand, onDone: () => void): void => {
  const { world, stores } = shop
  const { simulator, dice, scenario } = world
  const thread = `${errand.order} agent`
  let stored = JSON.stringify([{ role: "user", content: "Help." }])
  const run = () => {
    const member = shop.server()
    const visit = { thread, began: simulator.now() }
    const save = (history: Agent.History) => saving(shop, member.host, () => (stored = JSON.stringify(history)))
    world.note?.(`${thread} runs on ${member.host.name}`)
    const running = Agent.run({
      toolbox: toolboxFor(member, errand),
      prompt: JSON.parse(stored) as Agent.History,
      checkpoint: save,
      onEvent: listenerFor(shop, errand, visit),
      onUnsent: scenario.onUnsent,
      onDoubt: scenario.onDoubt
    }).pipe(
      Effect.tap(({ history }) => save(history)),
      Effect.provide(modelFor(errand)),
      Tool.withScope(errand.scope),
      Effect.provideService(CurrentVisit, visit)
    )
    member.start(running, (exit) => {
      const holds = exit?._tag === "Success" && exit.value._tag === "NeedsConfirmation" ? exit.value.writes : []
      const isPaused = holds.length > 0
      for (const { approvalId } of holds) shop.noteWait(visit, approvalId, { isStored: true })
      if (isPaused) stores.keepLatest(errand.order)
      world.count(`shop: an agent ${exit === undefined ? "is killed" : isPaused ? "pauses" : "ends"}`)
      if (exit === undefined || isPaused) return simulator.after(dice.between(500, scenario.span), run)
      end(shop, errand, thread, exit)
      return onDone()
    })
  }
  run()
}
