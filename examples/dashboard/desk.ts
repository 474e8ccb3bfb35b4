/** Stands in for the agent: it makes the day's calls, and makes each again once a person has decided about it. */
import { Effect, References } from "effect"
import { Confirmations, Tool } from "effect-triage"
import type { Case } from "./cases.ts"
import { cases } from "./cases.ts"
import { earlier } from "./earlier.ts"
import type { paymentTools } from "./tools.ts"

export const runDesk = Effect.fnUntraced(
  function* (tools: ReturnType<typeof paymentTools>) {
    const doubts = new Map<Case, string>()
    const call = (request: Case) =>
      tools[request.tool].call(request.payment).pipe(
        Tool.withScope(request.shop),
        Tool.withLabels({ conversation: `chat-${request.payment.orderId.slice(-4)}`, channel: "web" }),
        Effect.catchTag("DangerousError", ({ writeId }) => Effect.sync(() => writeId && doubts.set(request, writeId))),
        Effect.ignore
      )
    yield* Effect.forEach(cases, (request) => earlier(request.minutesAgo, call(request)), { concurrency: "unbounded" })

    // Asking again is always safe. A write in doubt is skipped only because the call would check it, and so settle it.
    const goOn = Effect.fnUntraced(function* (request: Case) {
      const writeId = doubts.get(request)
      if (writeId === undefined || (yield* Confirmations.find(writeId)) === undefined) yield* call(request)
    })
    yield* Effect.forEach(cases, goOn).pipe(Effect.delay("500 millis"), Effect.forever, Effect.forkScoped)
  },
  // The failures are staged, so they are not logged.
  Effect.provideService(References.MinimumLogLevel, "None")
)
