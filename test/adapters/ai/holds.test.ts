/** What holds a run's writes, in an agent and in Effect AI's own loop. */
import { describe, expect } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { LanguageModel } from "effect/ai"
import { Tool, Toolbox, Verdict } from "effect-triage"
import { EffectAi } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import type { Refund } from "../../../examples/support/shop.ts"
import type { All } from "./checkpointKit.ts"
import { goOn, makeDesk, settleAll, test } from "./checkpointKit.ts"
import { refundOf, resultsIn } from "./support.ts"

const red = { error_type: "dangerous_write" }
const cancelled = { error_type: "cancelled" }
const readOnly = { onDoubt: "read-only" } as const

const oneTurn = (toolbox: Toolbox.Toolbox<All>, calls: Array<ScriptedModel.Call>) =>
  LanguageModel.generateText({ prompt: "Go.", toolkit: EffectAi.toolkit(toolbox) }).pipe(
    Effect.provide(ScriptedModel.layer([{ calls }]))
  )

describe("a wrapper that catches the red error", () => {
  const makeWrapped = () => {
    const { refund, sent } = makeDesk()
    const call = (params: typeof Refund.Type) =>
      Effect.orElseSucceed(refund.call(params), () => ({ receipt: "queued" }))
    return { toolbox: Toolbox.make({ ...refund, call }), sent, calls: [refundOf("lost"), refundOf("B")] }
  }

  test("pauses an agent until the write is settled", function* () {
    const { toolbox, sent, calls } = makeWrapped()
    const { history, holds } = yield* goOn(toolbox, "Go.", [{ calls }])
    expect([holds, resultsIn(history)]).toMatchObject([[{ reason: "in_doubt" }], [red, cancelled]])
    expect((yield* goOn(toolbox, history)).holds).toHaveLength(1)
    yield* settleAll(Verdict.applied({ receipt: "R-9" }))
    expect([(yield* goOn(toolbox, history)).read, sent]).toMatchObject([[{ status: "ok" }, {}], ["refund lost"]])
  })

  test("holds a turn of Effect AI, and stops its loop", function* () {
    const { toolbox, sent, calls } = makeWrapped()
    expect([EffectAi.shouldStop(yield* oneTurn(toolbox, calls)), sent]).toEqual([true, ["refund lost"]])
  })
})

test("EffectAi.shouldStop is true after approval_required", function* () {
  const toolbox = Toolbox.make(Tool.write({ ...makeDesk().options("refund"), needsApproval: true }))
  expect(EffectAi.shouldStop(yield* oneTurn(toolbox, [refundOf("A")]))).toBe(true)
})

test("a held agent answers a write from its record, in its first run and after a resume", function* () {
  const { refund, sent } = makeDesk()
  const toolbox = Toolbox.make(refund)
  const again = { calls: ["lost", "A", "C"].map(refundOf) }
  const first = yield* goOn(toolbox, "Go.", [{ calls: ["A", "lost"].map(refundOf) }, again, "Hm."], readOnly)
  const next = yield* goOn(toolbox, [...first.history, { role: "user", content: "Again." }], [again, "Hm."], readOnly)
  for (const { history, holds } of [first, next]) {
    expect(resultsIn(history).slice(-3)).toMatchObject([red, { replayed: true }, cancelled])
    expect(holds).toHaveLength(1)
  }
  expect(sent).toEqual(["refund A", "refund lost"])
})

test("a resumed agent that waits for approval does not send the same write with smaller parameters", function* () {
  const { options, sent } = makeDesk()
  const toolbox = Toolbox.make(Tool.write({ ...options("refund"), needsApproval: ({ cents }) => cents > 100 }))
  const { history } = yield* goOn(toolbox, "Go.", [{ calls: [refundOf("A")] }])
  const smaller = { name: "refund", arguments: { orderId: "A", cents: 100 } }
  const next = yield* goOn(toolbox, history, [{ calls: [smaller] }, "Hm."], readOnly)
  expect([next.holds, resultsIn(next.history)[1], sent]).toMatchObject([[{ reason: "approval" }], cancelled, []])
})

test("an agent names each parallel step that is in doubt", function* () {
  const { refund, restock } = makeDesk()
  const lost = { orderId: "lost", cents: 1 }
  const run = () => Effect.all([refund.call(lost), restock.call(lost)], { concurrency: 2 })
  const both = Tool.sequence({
    name: "both",
    description: "",
    parameters: Schema.Struct({}),
    success: Schema.Unknown,
    run
  })
  const { holds } = yield* goOn(Toolbox.make(both), "Go.", [{ calls: [{ name: "both" }] }])
  expect(holds.map(({ writeId }) => writeId).toSorted()).toEqual((yield* settleAll(Verdict.notApplied)).toSorted())
})
