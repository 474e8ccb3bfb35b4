/** Stands in for the agent and its colleagues: it makes the day's calls, and follows up on what people then decide. */
import { Console, Effect, References } from "effect"
import { Approvals, Reconciler, Tool, Writes } from "effect-triage"
import type { Bank } from "../support/bank.ts"
import type { Case } from "./cases.ts"
import { cases, HELD_TRANSFER } from "./cases.ts"
import { earlier } from "./earlier.ts"
import { paymentTools } from "./tools.ts"

type Tools = ReturnType<typeof paymentTools>

const call = (tools: Tools, { tool, payment, shop }: Case) =>
  tools[tool]
    .call(payment)
    .pipe(
      Tool.withScope(shop),
      Tool.withLabels({ conversation: `chat-${payment.orderId.slice(-4)}`, channel: "web" }),
      Effect.ignore
    )

/** One transfer is approved and then held up by a freeze. It is sent when you lift the freeze. */
const holdTransfer = Effect.gen(function* () {
  const request = (yield* Approvals.pending()).find(({ key }) => key === HELD_TRANSFER)
  if (request) yield* earlier(20, Approvals.grant(request.approvalId, { by: "Finance" }))
  const note = "The shop's bank account is being changed."
  yield* earlier(8, Writes.freeze({ scope: "garden-shop", tool: "bank_transfer" }, { by: "Finance", note }))
})

export const stageTheDay = (tools: Tools) =>
  Effect.forEach(cases, (request) => earlier(request.minutesAgo, call(tools, request)), {
    concurrency: "unbounded"
  }).pipe(
    Effect.andThen(holdTransfer),
    // The failures are staged, so they are not logged.
    Effect.provideService(References.MinimumLogLevel, "None")
  )

export const followUp = (bank: Bank) => {
  // A real reconciler would check the writes in doubt and settle them. This one cannot, so they are left for you.
  const tools = paymentTools({ ...bank, find: () => Promise.reject(new Error("The demo leaves this check to you.")) })
  return Reconciler.layer({
    tools: Object.values(tools),
    interval: "500 millis",
    sendApproved: true,
    onApprovalChanged: ({ summary }, { outcome, by }) => Console.log(`${summary}: ${outcome}${by ? ` by ${by}` : ""}`),
    // A write that did not happen is asked for again, as an agent would.
    onSettled: ({ key }, { verdict }) => {
      const request = cases.find(({ payment }) => payment.orderId === key)
      return request && verdict === "not-applied" ? call(tools, request) : Effect.void
    }
  })
}
