import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { AiError } from "effect/ai"
import { TestClock } from "effect/testing"
import { Approvals, Tool, Toolbox, Verdict } from "effect-triage"
import { ScriptedModel } from "effect-triage/testing"
import { Durable } from "effect-triage/workflow"
import { begin, decide, inMemory, tenSeconds, withNoRoomToPark } from "./memory.ts"
import { stepOptions, support, supportReply } from "./program.ts"
import type { Fault } from "./shop.ts"
import { makeShop } from "./shop.ts"

const setUp = (faults: Record<string, Fault> = {}, script: ScriptedModel.Script = supportReply) => {
  const shop = makeShop(({ step }) => faults[step])
  const model = ScriptedModel.make(script)
  const { workflow, layer } = support(shop.remote)
  const provide = Effect.provide(Layer.provideMerge(layer, Layer.merge(inMemory, model.layer)))
  return { shop, model, workflow, provide }
}

const ticket = (prompt: string) => ({ id: "ticket-1", prompt, scope: "shop-1" })

const grant = Effect.flatMap(Approvals.pending(), ([request]) =>
  Approvals.grant(request!.approvalId, { by: "finance" })
)

describe("Durable.agent", () => {
  it.effect("waits for an approval and for a doubt, and asks the model nothing meanwhile", () => {
    const { shop, model, workflow, provide } = setUp({ email: "lose-reply" })
    return Effect.gen(function* () {
      const { ending } = yield* begin(workflow, ticket("A!"))
      expect([yield* ending, shop.stepsOf("A!"), model.requests.length]).toEqual(["waiting", [], 1])
      yield* Effect.andThen(grant, TestClock.adjust("10 minutes"))
      expect([yield* ending, shop.stepsOf("A!"), model.requests.length]).toEqual(["waiting", ["refund", "email"], 2])
      yield* decide(Verdict.applied({ receipt: "by hand" }))
      expect(yield* ending).toMatchObject({ _tag: "Answered", text: "Refunded A!.", history: { length: 6 } })
      expect([shop.stepsOf("A!"), model.requests.length]).toEqual([["refund", "email"], 3])
    }).pipe(provide)
  })

  it.effect("tells the model when a request expires", () => {
    const { workflow, provide } = setUp()
    return Effect.gen(function* () {
      const { ending } = yield* begin(workflow, ticket("A!"))
      yield* TestClock.adjust("20 minutes")
      expect(yield* ending).toMatchObject({ text: "No refund for A!." })
    }).pipe(provide)
  })

  it.effect("keeps its caller's labels through a replay", () => {
    const { shop, model, workflow, provide } = setUp()
    return Effect.gen(function* () {
      yield* Tool.withLabels(begin(workflow, ticket("A!")), { conversation: "c-7" })
      yield* Effect.andThen(grant, TestClock.adjust("5 minutes"))
      const sent = { scope: "shop-1", labels: { conversation: "c-7" } }
      expect([shop.ledger, model.requests.length]).toMatchObject([[sent, sent], 3])
    }).pipe(provide, withNoRoomToPark)
  })

  it.effect("takes its caller's scope, and keeps two scopes' runs apart under one id", () => {
    const shop = makeShop()
    const toolbox = Toolbox.make(...["refund", "email"].map((name) => Tool.write(stepOptions(shop.remote, name))))
    const { workflow, layer } = Durable.agent({ name: "Unscoped", toolbox })
    return Effect.gen(function* () {
      const payload = { id: "ticket-1", prompt: "A" }
      for (const scope of ["shop-1", "shop-2", "shop-1"]) {
        const { id } = yield* Tool.withScope(begin(workflow, payload), scope)
        expect(yield* Tool.withScope(workflow.executionId(payload), scope)).toBe(id)
      }
      expect(shop.ledger.map(({ scope }) => scope)).toEqual(["shop-1", "shop-1", "shop-2", "shop-2"])
    }).pipe(Effect.provide(Layer.provideMerge(layer, Layer.merge(inMemory, ScriptedModel.layer(supportReply)))))
  })

  it.effect("keeps one loop guard across its checkpoints", () => {
    const { workflow, provide } = setUp({}, () => ({ calls: [{ name: "refund", arguments: { orderId: "A" } }] }))
    return Effect.gen(function* () {
      const { ending } = yield* begin(workflow, ticket("A"))
      expect(yield* ending).toMatchObject({ _tag: "Stopped", reason: "loop_detected" })
    }).pipe(provide)
  })

  it.effect("fails with the history so far when the model does", () => {
    const reason = new AiError.AuthenticationError({ kind: "InvalidKey" })
    const denied = Effect.fail(new AiError.AiError({ module: "Test", method: "generateText", reason }))
    const { workflow, provide } = setUp({}, (request) => (request.index === 0 ? supportReply(request) : denied))
    return Effect.gen(function* () {
      const { ending } = yield* begin(workflow, ticket("A"))
      yield* tenSeconds
      expect(yield* ending).toMatchObject({ code: "permission_deny", partialResult: { length: 3 } })
    }).pipe(provide)
  })

  it("refuses a bad option when it is defined", () => {
    const toolbox = Toolbox.make(Tool.write(stepOptions(makeShop().remote, "refund")))
    expect(() => Durable.agent({ name: " ", toolbox })).toThrow("Durable.agent: name")
    expect(() => Durable.agent({ name: "Support", toolbox, limits: { maxTurns: 0 } })).toThrow("maxTurns")
  })
})

it("does not compile without the scope that a tool needs, or with an undo for a read", () => {
  const { remote } = makeShop()
  const pay = Tool.write({ ...stepOptions(remote, "pay"), scoped: true })
  const read = { name: "hours", description: "Hours", parameters: Schema.Struct({}), success: Schema.Void }
  const hours = Tool.read({ ...read, run: () => Effect.void })
  // @ts-expect-error: no scope
  void Durable.call(pay, { orderId: "A" })
  // @ts-expect-error: no scope
  void support(remote).workflow.execute({ id: "ticket-1", prompt: "A" })
  // @ts-expect-error: a read has nothing to undo
  expect(() => Durable.call(hours, {}, { undo: () => Effect.void })).toThrow("left out for a read")
})
