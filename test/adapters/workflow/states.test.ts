import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { TestClock } from "effect/testing"
import { Tool } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { A, listedTools, nap, run, shopWith, thenFail } from "./flow.ts"
import { inMemory } from "./memory.ts"
import type { Fault } from "./shop.ts"

const setUp = (faults: Record<string, Fault> = {}) => {
  const { shop, options } = shopWith(faults)
  const set = (name: string) => {
    const { description, parameters, success, run } = options(name)
    return Tool.idempotent({ name, description, parameters, success, run, retry: { retries: 0 } })
  }
  const [close, reopen] = [set("close"), set("reopen")]
  const undoable = Durable.call(close, A, { undo: () => reopen.call(A) })
  return { shop, steps: () => shop.stepsOf("A"), close, reopen, undoable }
}

const provide = Effect.provide(inMemory)

describe("a step that sets a state", () => {
  it.effect("is sent each time that it is asked for, and not again in a replay", () =>
    Effect.gen(function* () {
      const { steps, close, reopen } = setUp()
      yield* run(Effect.forEach([close, reopen, close], (tool, at) => Effect.tap(Durable.call(tool, A), nap(`${at}`))))
      expect(steps()).toEqual(["close", "reopen", "close"])
    }).pipe(provide)
  )

  it.effect("keeps the parameters that it was first asked with, if it has a name or follows another write", () =>
    Effect.gen(function* () {
      const { shop, close, reopen } = setUp()
      let replays = 0
      const body = Effect.gen(function* () {
        const order = { orderId: `replay ${++replays}` }
        yield* Durable.call(close, order, { name: "close" })
        yield* Durable.call(reopen, order)
        yield* nap()
      })
      yield* run(body)
      expect([replays, shop.ledger.length, shop.stepsOf("replay 1")]).toEqual([2, 2, ["close", "reopen"]])
    }).pipe(provide)
  )

  it.effect("is undone each time that it was made, by an undo that sets a state", () =>
    Effect.gen(function* () {
      const { steps, undoable } = setUp({ "reopen 1": "lose-request" })
      yield* run(thenFail(Effect.all([undoable, nap(), undoable])))
      expect([steps(), yield* listedTools]).toEqual([["close", "close", "reopen", "reopen"], []])
    }).pipe(provide)
  )

  it.effect("gives the workflow a yellow failure that may have landed", () =>
    Effect.gen(function* () {
      const { close } = setUp({ close: "lose-reply" })
      const { ending } = yield* run(Durable.call(close, A))
      expect([yield* ending, yield* listedTools]).toMatchObject([{ code: "server_error", applied: "maybe" }, []])
    }).pipe(provide)
  )

  it.effect("with an undo is tried until it has a result, once an attempt may have landed", () =>
    Effect.gen(function* () {
      const { steps, undoable } = setUp({ "close 1": "lose-reply", "close 2": "busy" })
      yield* run(thenFail(undoable))
      expect([steps(), yield* listedTools]).toEqual([["close", "close", "reopen"], []])
    }).pipe(provide)
  )

  it.effect("with an undo is listed if it may have landed and is then refused", () =>
    Effect.gen(function* () {
      const { steps, undoable } = setUp({ "close 1": "lose-reply", "close 2": "refuse" })
      const { ending } = yield* run(undoable)
      expect(yield* ending).toMatchObject({ code: "business_reject", applied: "maybe" })
      expect([steps(), yield* listedTools]).toEqual([["close"], ["workflow step close"]])
    }).pipe(provide)
  )

  it.effect("with an undo is listed if it is cut short while it is being sent", () =>
    Effect.gen(function* () {
      const { steps, undoable } = setUp({ close: "hang" })
      yield* run(Effect.all([undoable, thenFail(Effect.sleep("1 second"))], { concurrency: 2 }))
      yield* TestClock.adjust("1 minute")
      expect([steps(), yield* listedTools]).toEqual([["close"], ["workflow step close"]])
    }).pipe(provide)
  )

  it.effect("with an undo is not listed if it is refused at once", () =>
    Effect.gen(function* () {
      const { steps, undoable } = setUp({ close: "refuse" })
      yield* run(undoable)
      expect([steps(), yield* listedTools]).toEqual([[], []])
    }).pipe(provide)
  )
})
