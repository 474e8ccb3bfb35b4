import { Schema } from "effect"
import { Tool } from "effect-triage"
import { BackOffice } from "./backOffice.ts"

export const Order = Schema.Struct({ orderId: Schema.String })

export const lookUp = Tool.read({
  name: "look_up",
  description: "List what has been done about an order",
  parameters: Order,
  success: Schema.Array(Schema.String),
  run: ({ orderId }) => BackOffice.use((office) => office.changesTo(orderId))
})

// The chat and the cancellation share this tool and its key, so an order cannot be refunded by both.
export const refund = Tool.write({
  name: "refund",
  description: "Refund an order",
  parameters: Schema.Struct({ ...Order.fields, dollars: Schema.Int.check(Schema.isGreaterThan(0)) }),
  success: Schema.Void,
  key: ({ orderId }) => orderId,
  summary: ({ orderId, dollars }) => `Refund $${dollars} for order ${orderId}`,
  needsApproval: ({ dollars }) => dollars > 100 && "Refunds over $100 need approval.",
  run: ({ orderId, dollars }, { idempotencyKey }) =>
    BackOffice.use((office) => office.send(`refund $${dollars}`, orderId, idempotencyKey))
})

const warehouse = (name: string, description: string) =>
  Tool.write({
    name,
    description,
    parameters: Order,
    success: Schema.Void,
    key: ({ orderId }) => orderId,
    run: ({ orderId }, { idempotencyKey }) => BackOffice.use((office) => office.send(name, orderId, idempotencyKey))
  })

export const holdParcel = warehouse("hold_parcel", "Keep an order from being shipped")

export const releaseParcel = warehouse("release_parcel", "Let an order be shipped after all")

export const restock = warehouse("restock", "Put an order's goods back on the shelf")
