/**
 * A program written against the second release, with the values that a user builds by hand and the unions that a user
 * switches on. It must compile and run unchanged on every later release, so never edit it to make a check pass.
 */
import assert from "node:assert/strict"
import { Effect, Layer, ManagedRuntime, Schema } from "effect"
import { Approvals, Breaker, Confirmations, IdempotencyStore, Tool, Toolbox } from "effect-triage"
import type { Reconciler } from "effect-triage"
import type { Agent } from "effect-triage/ai"
import type { Dashboard } from "effect-triage/dashboard"
import { Session } from "effect-triage/session"
import type { SqlStore } from "effect-triage/sql"

const Order = Schema.Struct({ orderId: Schema.String })
type Order = typeof Order.Type

const paid: Array<string> = []
const pay = ({ orderId }: Order, { occurrence }: Tool.RunContext) =>
  Effect.sync(() => (paid.push(`${orderId} #${occurrence}`), orderId))

// Every type argument is spelled out, so a new type parameter must come last and have a default.
const spec: Tool.WriteSpec<"refund", Order, string, never, never, never, false, true, 2> = {
  name: "refund",
  description: "Refund an order",
  parameters: Order,
  success: Schema.String,
  key: ({ orderId }) => orderId,
  needsApproval: true,
  maxOccurrences: 2,
  run: pay
}
const refund: Tool.RepeatableWrite<"refund", Order, string, Approvals.Approvals> = Tool.write<
  "refund",
  Order,
  string,
  never,
  never,
  never,
  false,
  true,
  2
>(spec)

const steps: Tool.SequenceSpec<"cancel", Order, string, Tool.Services<typeof refund>, false> = {
  name: "cancel",
  description: "Cancel an order",
  parameters: Order,
  success: Schema.String,
  run: (order) => refund.call(order)
}
const cancel: Tool.Tool<"write", "cancel", Order, string, unknown, Tool.Services<typeof refund>> = Tool.sequence(steps)

export const credit: SqlStore.WriteOptions<"credit", Order, void, never, false> = {
  name: "credit",
  description: "Give store credit",
  parameters: Order,
  success: Schema.Void,
  key: ({ orderId }) => orderId,
  run: ({ orderId }, { sql }) => Effect.asVoid(sql`INSERT INTO credits VALUES (${orderId})`)
}

const context: Tool.RunContext = { idempotencyKey: "key", scope: "", labels: {}, writeId: "id", occurrence: 1 }
export const byHand = spec.run({ orderId: "A-1" }, context)
export const verifyContext: Tool.VerifyContext = { ...context, handle: undefined }
export const requestByHand: Approvals.PendingApproval = {
  approvalId: "request",
  writeId: "id",
  scope: "",
  tool: "refund",
  key: "A-1",
  occurrence: 1,
  params: {},
  reason: "It is large.",
  labels: {},
  requestedAt: 0,
  expiresAt: 1
}
export const settledByHand: Reconciler.SettledWrite = { ...context, tool: "refund", key: "A-1" }
export const outcomeByHand: Reconciler.Outcome = { id: "1", verdict: "applied", at: 0, source: "verify" }
export const entryByHand: Confirmations.HistoryEntry = { at: 0, event: "claimed" }
export const operatorByHand: Dashboard.Operator = { name: "finance" }
export const answeredByHand: Agent.Answered = { _tag: "Answered", text: "", history: [] }
export const stoppedByHand: Agent.Stopped = { _tag: "Stopped", reason: "length", history: [] }

export const reports: Record<Confirmations.ReportOutcome, number> = {
  settled: 1,
  unchanged: 2,
  reopened: 3,
  left_for_person: 4
}
export const verdicts: Record<Reconciler.Outcome["verdict"], number> = { applied: 1, "not-applied": 2 }
export const waits: Record<NonNullable<Agent.WriteInDoubt["reason"]>, number> = { in_doubt: 1, approval: 2 }
export const streamed: Record<Exclude<Agent.StreamEvent["_tag"], Agent.Event["_tag"]>, number> = {
  TextDelta: 1,
  ReasoningDelta: 2,
  Finished: 3
}

/** A store with the optional members of that release, and with none that came later. */
const store = Layer.effect(
  IdempotencyStore.IdempotencyStore,
  IdempotencyStore.IdempotencyStore.use((memory) => {
    const { read, insert, compareAndSet, list, prune } = memory
    const { readVersions, listBounded, listUnannounced, remembersSince } = memory
    const optional = { readVersions, listBounded, listUnannounced, remembersSince }
    return Effect.succeed({ read, insert, compareAndSet, list, prune, ...optional })
  })
).pipe(Layer.provide(IdempotencyStore.layerMemory))

const runtime = ManagedRuntime.make(Layer.mergeAll(store, Approvals.layerMemory, Breaker.layer()))
const ask = (name: string, args: object) => {
  const session = Session.make(Toolbox.make(refund, Tool.sequence(steps)), runtime)
  const own: Session.Session = { definitions: session.definitions, execute: session.execute, shouldStop: () => false }
  return own.execute({ name, arguments: args })
}

for (const args of [{ orderId: "A-1" }, { orderId: "A-1", occurrence: 2 }]) {
  const asked = await ask("refund", args)
  assert.equal(asked.status === "error" && asked.error_type, "approval_required")
  const [request] = await runtime.runPromise(Approvals.pending())
  await runtime.runPromise(Approvals.grant(request!.approvalId, { by: "finance" }))
  assert.equal((await ask("refund", args)).status, "ok")
}
assert.equal(await runtime.runPromise(cancel.call({ orderId: "A-1" })), "A-1")
assert.deepEqual(await runtime.runPromise(Confirmations.pending()), [])
assert.deepEqual(paid, ["A-1 #1", "A-1 #2"])
await runtime.dispose()
console.log("A program with approvals, occurrences and values of its own still works.")
