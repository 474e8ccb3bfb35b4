/** Writes that set a state, wait for approval, repeat on purpose, finish later, or have several steps. */
import { Effect, Layer, Schema } from "effect"
import { Approvals, Breaker, Confirmations, IdempotencyStore, Tool, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"

const Order = Schema.Struct({ orderId: Schema.String, cents: Schema.Int })
const basics = (name: string) => ({
  name,
  description: name,
  parameters: Order,
  success: FakeRemote.Receipt,
  key: ({ orderId }: typeof Order.Type) => orderId
})

const bank = FakeRemote.make()
const started: Array<Tool.RunContext> = []
const jobs = {
  start: (_params: typeof Order.Type, context: Tool.RunContext) => Effect.sync(() => `job-${started.push(context)}`),
  find: (_id: string) => Effect.succeed(Verdict.absent)
}

const statuses = new Map<string, string>()
const shop = { setStatus: (orderId: string, status: string) => Effect.sync(() => void statuses.set(orderId, status)) }

const setStatus = Tool.idempotent({
  name: "set_status",
  description: "Set the status of an order",
  parameters: Schema.Struct({ orderId: Schema.String, status: Schema.Literals(["open", "closed"]) }),
  success: Schema.Void,
  run: ({ orderId, status }) => shop.setStatus(orderId, status)
})

const refund = Tool.write({
  ...basics("refund"),
  needsApproval: ({ cents }) => cents > 10_000 && "Over $100",
  run: bank.send
})

const partial = Tool.write({
  ...basics("partial_refund"),
  maxOccurrences: 5,
  needsApproval: (_params, { occurrence }) => occurrence > 2,
  run: bank.send
})
const second = partial.occurrence(2).call({ orderId: "A-1", cents: 500 })

const payout = Tool.write({
  ...basics("payout"),
  verifyFor: "1 second",
  // Send context.writeId and context.idempotencyKey along, for the webhook to give back.
  run: (params, context) => Effect.map(jobs.start(params, context), (jobId) => Tool.accepted(jobId)),
  verify: (_params, { handle, idempotencyKey }) => jobs.find(handle ?? idempotencyKey)
})
const onWebhook = (write: { writeId: string; idempotencyKey: string; handle?: string }, receipt?: string) =>
  Confirmations.report(write, receipt ? Verdict.applied({ receipt }) : Verdict.notApplied, { by: "bank" })

const restock = Tool.write({ ...basics("restock"), run: bank.send })
const email = Tool.write({ ...basics("email"), run: bank.send })

const cancelOrder = Tool.sequence({
  name: "cancel_order",
  description: "Refund, restock and tell the customer",
  parameters: Order,
  success: Schema.Void,
  run: (order) => Effect.all([refund.call(order), restock.call(order), email.call(order)], { discard: true })
})

const credit = Tool.write({ ...basics("credit"), run: bank.send })

const compensate = Tool.sequence({
  name: "compensate",
  description: "Refund an order, or give credit if the refund is refused",
  parameters: Order,
  success: FakeRemote.Receipt,
  key: ({ orderId }) => orderId,
  run: (order) => Effect.catchTag(refund.call(order), "PermanentError", () => credit.call(order))
})

const program = Effect.gen(function* () {
  for (const status of ["closed", "open", "closed"] as const) yield* setStatus.call({ orderId: "A-1", status })
  console.log("status:", statuses.get("A-1"))

  const large = { orderId: "A-2", cents: 25_000 }
  console.log("approval:", (yield* Effect.flip(refund.call(large))).code)
  for (const { approvalId } of yield* Approvals.pending()) yield* Approvals.grant(approvalId, { by: "finance" })
  console.log("granted:", yield* refund.call(large))

  console.log("repeats:", yield* partial.call({ orderId: "A-1", cents: 500 }), yield* second)

  console.log("slow job:", (yield* Effect.flip(payout.call(large))).message)
  yield* Effect.forEach(started, (write) => onWebhook(write, "P-1"))
  console.log("after its webhook:", yield* payout.call(large))

  yield* cancelOrder.call({ orderId: "A-3", cents: 4200 })
  yield* compensate.call({ orderId: "A-4", cents: 900 })
  console.log("changes made:", yield* bank.count)
})

await Effect.runPromise(
  Effect.provide(program, Layer.mergeAll(Breaker.layer(), IdempotencyStore.layerMemory, Approvals.layerMemory))
)
