/** Runs that are cut at a chosen write, and stores that can or cannot say how far back they remember. */
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Latch, Layer, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, Confirmations, IdempotencyStore, Tool, TransientError } from "effect-triage"
import type { Toolbox } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import { Receipt, Refund } from "../../../examples/support/shop.ts"
import type { Services } from "./support.ts"
import { services, throughJson } from "./support.ts"

export type All = Services | Approvals.Approvals

export const test = (name: string, body: () => Generator<Effect.Effect<unknown, unknown, All>, void, never>) =>
  it.effect(name, () => Effect.provide(Effect.gen(body), Layer.merge(services, Layer.fresh(Approvals.layerMemory))))

/** The same store with only its five required members, as a user's own would be. */
export const withPlainStore = <A, E, R>(self: Effect.Effect<A, E, R>) =>
  Effect.updateService(self, IdempotencyStore.IdempotencyStore, (store) => ({ ...store, remembersSince: undefined }))

export const withStoreDown = <A, E, R>(self: Effect.Effect<A, E, R>) =>
  Effect.updateService(self, IdempotencyStore.IdempotencyStore, (store) => ({
    ...store,
    read: () => Effect.fail(new TransientError({ code: "store_unavailable", message: "Down." }))
  }))

/** A send for an order named "hang" never ends, and one for "lost" gets no reply. Both only the first time. */
export const makeDesk = () => {
  const sent: Array<string> = []
  const hanging = Latch.makeUnsafe()
  const options = <const Name extends string>(name: Name) => ({
    name,
    description: "",
    parameters: Refund,
    success: Receipt,
    key: ({ orderId }: typeof Refund.Type) => orderId,
    run: ({ orderId }: typeof Refund.Type) =>
      Effect.suspend(() => {
        const isFirst = !sent.includes(`${name} ${orderId}`)
        sent.push(`${name} ${orderId}`)
        if (isFirst && orderId === "hang") return Effect.andThen(hanging.open, Effect.never)
        return isFirst && orderId === "lost"
          ? Effect.fail(new TransientError({ code: "network", message: "Reset." }))
          : Effect.succeed({ receipt: `R-${sent.length}` })
      })
  })
  const [refund, restock] = [Tool.write(options("refund")), Tool.write(options("restock"))]
  const cancel = Tool.sequence({
    name: "cancel",
    description: "",
    parameters: Schema.Struct({ steps: Schema.Array(Schema.String) }),
    success: Schema.String,
    run: ({ steps }) =>
      Effect.as(
        Effect.forEach(steps, (orderId) => refund.call({ orderId, cents: 4200 })),
        "cancelled"
      )
  })

  /** Gives the last checkpoint of a run that is interrupted while it sends "hang". */
  const cut = Effect.fnUntraced(function* (toolbox: Toolbox.Toolbox<All>, calls: Array<ScriptedModel.Call>) {
    let stored: Agent.History = []
    const run = Agent.run({ toolbox, prompt: "Go.", checkpoint: (history) => Effect.sync(() => (stored = history)) })
    const fiber = yield* Effect.forkChild(Effect.provide(run, ScriptedModel.layer([{ calls }])))
    yield* hanging.await
    yield* Fiber.interrupt(fiber)
    yield* TestClock.adjust("1 minute")
    return throughJson(stored)
  })
  return { sent, options, refund, restock, cancel, cut }
}

/** Gives the first checkpoint of a run, as if the process had died just after storing it, or after the calls. */
export const firstCheckpoint = Effect.fnUntraced(function* (
  toolbox: Toolbox.Toolbox<All>,
  calls: Array<ScriptedModel.Call>,
  dies: "before the calls" | "after the calls"
) {
  const stored: Array<Agent.History> = []
  const checkpoint = (history: Agent.History) =>
    Effect.suspend(() => (stored.push(history) === 1 && dies === "after the calls" ? Effect.void : Effect.fail("died")))
  yield* Effect.flip(
    Effect.provide(Agent.run({ toolbox, prompt: "Go.", checkpoint }), ScriptedModel.layer([{ calls }]))
  )
  return throughJson(stored[0] ?? [])
})

/** `read` is what the model's first request holds of results, if it was asked. */
export const goOn = Effect.fnUntraced(function* (
  toolbox: Toolbox.Toolbox<All>,
  prompt: string | Agent.History,
  script: ScriptedModel.Script = ["Done."],
  options: Pick<Agent.Options<All>, "onDoubt" | "onUnsent" | "checkpoint" | "limits"> = {}
) {
  const model = ScriptedModel.make(script)
  const outcome = yield* Effect.provide(Agent.run({ toolbox, prompt, ...options }), model.layer)
  const holds = outcome._tag === "NeedsConfirmation" ? outcome.writes : []
  return { outcome, holds, history: throughJson(outcome.history), read: model.requests[0]?.results, model }
})

/** Settles every write that is listed, and gives their ids. */
export const settleAll = (verdict: Parameters<typeof Confirmations.resolve>[1]) =>
  Effect.flatMap(
    Confirmations.pending(),
    Effect.forEach((write) => Effect.as(Confirmations.resolve(write, verdict, { by: "on-call" }), write.writeId))
  )

export const unsent = { error_type: "cancelled", message: expect.stringMatching(/not sent.*safe to ask/) }
