/** What the framework examples share: a refund tool, a bank that loses its replies, and a model that asks twice. */
import { Effect, Schema } from "effect"
import { Classify, Tool, Verdict } from "effect-triage"
import type { Bank } from "./bank.ts"
import type { ChatScript } from "./chatMock.ts"

export const Refund = Schema.Struct({ orderId: Schema.String, cents: Schema.Int })

export const Receipt = Schema.Struct({ receipt: Schema.String })

export const refundTool = (bank: Pick<Bank, "refund" | "find">) =>
  Tool.write({
    name: "refund",
    description: "Refund an order",
    parameters: Refund,
    success: Receipt,
    key: ({ orderId }) => orderId,
    run: (params, { idempotencyKey }) => Classify.tryPromise((signal) => bank.refund(params, idempotencyKey, signal)),
    verify: (_params, { idempotencyKey }) =>
      Classify.tryPromise((signal) => bank.find(idempotencyKey, signal)).pipe(
        Effect.map((found) => (found ? Verdict.applied(found) : Verdict.absent))
      ),
    verifyFor: "100 millis"
  })

export const refundCall = { name: "refund", arguments: { orderId: "A-17", cents: 4200 } }

export const asksTwice: ChatScript = [{ calls: [refundCall] }, { calls: [refundCall] }, "Order A-17 is refunded."]
