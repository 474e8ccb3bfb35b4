/** `Tool.idempotent` in an agent, on a resume, and in Effect AI's own loop. */
import { describe, expect } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { LanguageModel, Tool as AiTool, Toolkit } from "effect/ai"
import { TestClock } from "effect/testing"
import { Approvals, Confirmations, Tool, Toolbox, TransientError } from "effect-triage"
import { EffectAi } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import { firstCheckpoint, goOn, makeDesk, test, withPlainStore, withStoreDown } from "./checkpointKit.ts"
import { refundOf, resultsIn } from "./support.ts"

const Change = Schema.Struct({ state: Schema.String })
const setTo = (state: string) => ({ name: "set_state", arguments: { state } })
const closeReopenClose = ["closed", "open", "closed"]
const mayHaveBeenMade = { status: "error", message: expect.stringMatching(/may have been made.*safe to ask/) }

/** The state "lost" never gets a reply. */
const makeIssue = () => {
  const states: Array<string> = []
  const run = ({ state }: typeof Change.Type) =>
    Effect.suspend(() => {
      states.push(state)
      return state === "lost" ? new TransientError({ code: "network", message: "Reset." }) : Effect.succeed(state)
    })
  const retry = { retries: 0 }
  const options = { name: "set_state", description: "", parameters: Change, success: Schema.String, retry, run }
  return { states, options, toolbox: Toolbox.make(Tool.idempotent(options)) }
}

test("an agent sends every call, also when another conversation makes the same calls at the same time", function* () {
  const { toolbox, states } = makeIssue()
  for (let chats = 0; chats < 2; chats++) yield* goOn(toolbox, "Go.", [{ calls: closeReopenClose.map(setTo) }, "Done."])
  expect(states).toEqual([...closeReopenClose, ...closeReopenClose])
})

test("a lost reply holds no run and calls no person", function* () {
  const { refund, sent } = makeDesk()
  const toolbox = Toolbox.make(Tool.idempotent(makeIssue().options), refund)
  const { outcome } = yield* goOn(toolbox, "Go.", [{ calls: [setTo("lost"), refundOf("A")] }, "Done."])
  expect([outcome._tag, resultsIn(outcome.history)[0], sent]).toMatchObject(["Answered", mayHaveBeenMade, ["refund A"]])
  expect(yield* Confirmations.pending()).toEqual([])
})

test("EffectAi.guard sends every call, each with a key of its own", function* () {
  const { options, states } = makeIssue()
  const keys = new Set<string>()
  const Issues = Toolkit.make(AiTool.make("set_state", { parameters: Change, success: Schema.String }))
  const handlers = Issues.toLayer({
    set_state: (change) =>
      Effect.flatMap(EffectAi.idempotencyKey, (key) => (keys.add(key), Effect.orDie(options.run(change))))
  })
  const toolkit = EffectAi.guard(Issues, { set_state: { kind: "idempotent" } })
  const model = ScriptedModel.layer([{ calls: closeReopenClose.map(setTo) }])
  const response = yield* Effect.provide(LanguageModel.generateText({ prompt: "Go.", toolkit }), [handlers, model])
  expect([states, keys.size, EffectAi.shouldStop(response)]).toEqual([closeReopenClose, 3, false])
})

describe("a resume", () => {
  test("finds the result of each call that was made, and sends none again", function* () {
    const { toolbox, states } = makeIssue()
    const stored = yield* firstCheckpoint(toolbox, closeReopenClose.map(setTo), "after the calls")
    const { read } = yield* goOn(toolbox, stored, ["Done."], { onUnsent: "send" })
    expect([read, states]).toMatchObject([closeReopenClose.map((result) => ({ result })), closeReopenClose])
  })

  test("says that a call with no result may have been made, even if its tool has gone or its store is down", function* () {
    const { toolbox, states } = makeIssue()
    const stored = yield* firstCheckpoint(toolbox, [setTo("closed")], "before the calls")
    for (const tools of [toolbox, Toolbox.make()]) {
      expect((yield* withPlainStore(goOn(tools, stored))).read).toMatchObject([mayHaveBeenMade])
      expect((yield* withStoreDown(goOn(tools, stored))).read).toMatchObject([mayHaveBeenMade])
    }
    expect([states, yield* Confirmations.pending()]).toEqual([[], []])
  })

  test('sends such a call once under onUnsent: "send", but not from an old checkpoint', function* () {
    const { toolbox, states } = makeIssue()
    const [stored, old] = [
      yield* firstCheckpoint(toolbox, [setTo("closed")], "before the calls"),
      yield* firstCheckpoint(toolbox, [setTo("open")], "before the calls")
    ]
    for (let runs = 0; runs < 2; runs++) {
      expect((yield* goOn(toolbox, stored, ["Done."], { onUnsent: "send" })).read).toMatchObject([{ result: "closed" }])
    }
    yield* TestClock.adjust("2 days")
    expect((yield* goOn(toolbox, old, ["Done."], { onUnsent: "send" })).read).toMatchObject([mayHaveBeenMade])
    expect(states).toEqual(["closed"])
  })

  test("sends an approved call once, and a new call needs a new approval", function* () {
    const { options, states } = makeIssue()
    const toolbox = Toolbox.make(Tool.idempotent({ ...options, needsApproval: true }))
    const { history, holds } = yield* goOn(toolbox, "Go.", [{ calls: [setTo("closed")] }])
    yield* Approvals.grant(holds[0]?.approvalId ?? "", { by: "maintainer" })
    expect((yield* goOn(toolbox, history)).read).toMatchObject([{ result: "closed" }])
    const again = yield* goOn(toolbox, history, [{ calls: [setTo("closed")] }])
    expect([again.read, again.holds, states]).toMatchObject([
      [{ result: "closed" }],
      [{ reason: "approval" }],
      ["closed"]
    ])
  })
})
