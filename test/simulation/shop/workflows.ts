/** The errands that run on a workflow engine: orders whose charge has an undo, and durable agents. */
import { Clock, Effect, Layer, Schema } from "effect"
import { DurableClock, DurableDeferred, Workflow } from "effect/workflow"
import { PermanentError, TransientError } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { listenerFor, modelFor, toolboxFor, toolFor } from "./callers.ts"
import { startExecution } from "./engine.ts"
import type { Errand } from "./plan.ts"
import type { Member, Shop } from "./shop.ts"

const Failure = Schema.Union([TransientError, PermanentError])

const Order = Workflow.make("Order", { payload: {}, error: Failure, idempotencyKey: () => "" })

/** Charges, makes the errand's own calls, and ships. If anything fails, the charge is to be paid back. */
const placeOrder = Effect.fnUntraced(function* (member: Member, errand: Errand, stamps: boolean) {
  const { tools } = member
  const { scope, flow } = errand
  const order = { orderId: errand.order, cents: errand.cents }
  // Each replay computes another time.
  const stamp = stamps && { stamp: Math.floor(yield* Clock.currentTimeMillis) }
  const params = { ...order, ...stamp, channel: "web" }
  const undoable = { scope, undo: () => tools.chargeback().call(order) }
  const charge = Durable.call(tools.charge(), params, undoable)

  if (flow === "race") {
    const effects = [Effect.asVoid(charge), Effect.sleep(60_000)] as const
    yield* DurableDeferred.raceAll({ name: "charge", success: Schema.Void, error: Failure, effects })
    yield* DurableClock.sleep({ name: "pack", duration: 1000, inMemoryThreshold: 0 })
  } else yield* charge
  // The chargeback has the order for its key, so it cannot take back both.
  if (flow === "two charges") yield* Durable.call(tools.charge().occurrence(2), params, undoable)
  for (const action of errand.turns.flat()) yield* Durable.call(toolFor(member, action), order, { scope })
  yield* Durable.call(tools.ship(), order, { scope })
})

export const startOrder = (shop: Shop, errand: Errand, onDone: () => void): void => {
  const { simulator, dice } = shop.world
  const isShared = errand.flow === "shared charge"
  // Two executions share a charge only if they ask for the very same one.
  const stamps = !isShared && dice.chance(0.6)
  let left = isShared ? 2 : 1
  const register = (member: Member) => Order.toLayer(() => placeOrder(member, errand, stamps))
  const start = (thread: string) =>
    startExecution(shop, errand, { thread, payload: {}, register }, () => --left === 0 && onDone())
  start(`${errand.order} workflow`)
  if (isShared) simulator.after(dice.upTo(dice.pick(60, 2000)), () => start(`${errand.order} second workflow`))
}

export const startDurableAgent = (shop: Shop, errand: Errand, onDone: () => void): void =>
  startExecution(
    shop,
    errand,
    {
      thread: `${errand.order} agent`,
      payload: { id: errand.order, prompt: "Help.", scope: errand.scope },
      register: (member, visit) => {
        const options = { toolbox: toolboxFor(member, errand), onEvent: listenerFor(shop, errand, visit) }
        return Layer.provide(Durable.agent({ name: "Support", ...options }).layer, modelFor(errand))
      }
    },
    onDone
  )
