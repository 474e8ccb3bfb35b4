/** The program whose unfinished workflows are frozen in the fixture. Both releases run it, so never change it. */
import { Effect, Layer, Schema } from "effect"
import { DurableDeferred, Workflow } from "effect/workflow"
import { Tool, Toolbox } from "effect-triage"
import { ScriptedModel } from "effect-triage/testing"
import { Durable } from "effect-triage/workflow"
import { Failure, stepOptions, supportReply } from "../program.ts"
import type { Remote } from "../shop.ts"

export const Order = Workflow.make("Order", {
  payload: { orderId: Schema.String },
  success: Schema.String,
  error: Failure,
  idempotencyKey: ({ orderId }) => orderId
})

export const Packed = DurableDeferred.make("packed")

/** `afterCharge` runs once the charge is recorded, and before the engine has stored its step. */
export const program = (remote: Remote, price: number, afterCharge: (orderId: string) => Effect.Effect<void>) => {
  const write = (step: string) => Tool.write(stepOptions(remote, step))
  const parameters = Schema.Struct({ orderId: Schema.String })
  const described = { description: "A step", parameters }
  const quote = Tool.read({ ...described, name: "quote", success: Schema.Finite, run: () => Effect.succeed(price) })
  const book = Tool.sequence({
    ...described,
    name: "book",
    success: Schema.Void,
    run: (order) => Effect.forEach(["reserve", "insure"], (step) => write(step).call(order), { discard: true })
  })
  const plainCharge = Tool.write({
    ...stepOptions(remote, "charge"),
    parameters: Schema.Struct({ orderId: Schema.String, at: Schema.Finite }),
    needsApproval: ({ orderId }) => orderId.endsWith("!")
  })
  const charge: typeof plainCharge = {
    ...plainCharge,
    call: (params) => Effect.tap(plainCharge.call(params), afterCharge(params.orderId))
  }

  const orders = Order.toLayer(
    Effect.fnUntraced(function* ({ orderId }) {
      const order = { orderId }
      const quoted = yield* Durable.call(quote, order)
      yield* Durable.call(book, order, { undo: () => write("release").call(order) })
      const at = orderId.startsWith("timed") ? Date.now() : 0
      const { receipt } = yield* Durable.call(charge, { orderId, at }, { undo: () => write("refund").call(order) })
      if (orderId.startsWith("packing")) yield* DurableDeferred.await(Packed)
      yield* Durable.call(write("ship"), order, { name: "shipment" })
      return `${receipt} at ${quoted}`
    })
  )
  const refund = Tool.write({ ...stepOptions(remote, "refund"), needsApproval: true })
  const agent = Durable.agent({ name: "Support", toolbox: Toolbox.make(refund, write("email")) })
  return { agent, layer: Layer.merge(orders, Layer.provide(agent.layer, ScriptedModel.layer(supportReply))) }
}
