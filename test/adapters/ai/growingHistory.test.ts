import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Approvals, Tool, Toolbox, Verdict } from "effect-triage"
import { Agent } from "effect-triage/ai"
import type { ChatRequest } from "../../../examples/support/chatMock.ts"
import { startChatMock } from "../../../examples/support/chatMock.ts"
import { goOn, makeDesk, settleAll, test } from "./checkpointKit.ts"
import { idsIn, lookupOf, makeShop, provider, refundOf, resultsIn, services } from "./support.ts"

const readOnly = { onDoubt: "read-only" } as const
const found = Verdict.applied({ receipt: "R-9" })
const breakpoint = { anthropic: { cacheControl: { type: "ephemeral" } } }

const addedTo = (before: Agent.History, after: Agent.History) => {
  expect(after.slice(0, before.length)).toEqual(before)
  return after.slice(before.length)
}

const newsOf = (callId: string | undefined, closed: boolean, words: string) => ({
  role: "user",
  content: expect.stringContaining(words),
  options: { "effect-triage": { callId, closed } }
})

describe("a result that the model has read", () => {
  const readInDoubt = Effect.fnUntraced(function* () {
    const toolbox = Toolbox.make(makeDesk().refund)
    const { history } = yield* goOn(toolbox, "Go.", [{ calls: [refundOf("lost")] }, "I am not sure."], readOnly)
    return { toolbox, history, callId: idsIn(history, "tool-call")[0] ?? "" }
  })

  test("stays, and news that closes its call is appended once", function* () {
    const { toolbox, history, callId } = yield* readInDoubt()
    expect((yield* Tool.withScope(goOn(toolbox, history), "other")).history).toEqual(history)
    yield* settleAll(found)
    const next = yield* goOn(toolbox, history)
    expect(addedTo(history, next.history)).toMatchObject([newsOf(callId, true, "R-9"), { content: "Done." }])
    const last = yield* goOn(toolbox, next.history)
    expect(addedTo(next.history, last.history)).toMatchObject([{ content: "Go on." }, { content: "Done." }])
  })

  test("stays when the caller gives the call another", function* () {
    const { toolbox, history, callId } = yield* readInDoubt()
    const given = Agent.withResult(history, callId, { status: "ok", result: "Paid by hand" })
    expect(addedTo(history, given)).toMatchObject([newsOf(callId, true, "Paid by hand")])
    expect((yield* goOn(toolbox, given)).outcome._tag).toBe("Answered")
  })

  test("is followed from its approval, through a doubt, to its end", function* () {
    const { options, sent } = makeDesk()
    const toolbox = Toolbox.make(Tool.write({ ...options("refund"), needsApproval: true }))
    const asked = yield* goOn(toolbox, "Go.", [{ calls: [refundOf("lost")] }, "It needs approval."], readOnly)
    const [callId] = idsIn(asked.history, "tool-call")
    yield* Approvals.grant(asked.holds[0]?.approvalId ?? "", { by: "finance" })

    const lost = yield* goOn(toolbox, asked.history)
    expect(addedTo(asked.history, lost.history)).toMatchObject([newsOf(callId, false, "dangerous_write")])
    expect(yield* goOn(toolbox, lost.history)).toMatchObject({ history: lost.history, holds: [{ reason: "in_doubt" }] })

    yield* settleAll(found)
    const settled = yield* goOn(toolbox, lost.history)
    expect(addedTo(lost.history, settled.history)).toMatchObject([newsOf(callId, true, "R-9"), { content: "Done." }])
    expect(sent).toEqual(["refund lost"])
  })
})

test("a result that the model has not read is replaced, and its message keeps its options", function* () {
  const toolbox = Toolbox.make(makeDesk().refund)
  const paused = yield* goOn(toolbox, "Go.", [{ calls: [refundOf("lost")] }])
  yield* settleAll(found)
  const cached = paused.history.map((message) =>
    message.role === "tool" ? { ...message, options: breakpoint } : message
  )
  const { history, model } = yield* goOn(toolbox, cached)
  expect(resultsIn(history)).toMatchObject([{ result: { receipt: "R-9" } }])
  expect([history[2]?.options, model.requests[0]?.prompt.content[2]?.options]).toEqual([breakpoint, breakpoint])
})

describe("the request", () => {
  const strict = ({ messages }: ChatRequest) => {
    const ids = messages.flatMap((message) => message.tool_calls ?? []).map(({ id }) => id)
    if (!ids.every((id) => /^[\w-]{1,40}$/.test(id))) return "tool_use.id: String should match pattern"
    if (new Set(ids).size < ids.length) return "tool_use ids must be unique"
    const first = messages.find(({ role }) => role !== "system")
    return first === undefined || first.tool_calls ? "A call must follow a user's message." : undefined
  }

  const exchange = (id: string): Agent.History => [
    { role: "assistant", content: [{ type: "tool-call", id, name: "lookup", params: { id: "A" } }] },
    { role: "tool", content: [{ type: "tool-result", id, name: "lookup", isFailure: false, result: "order A" }] }
  ]

  const run = (url: string, prompt: Agent.History | string) =>
    Effect.provide(Agent.run({ toolbox: makeShop().toolbox, prompt }), [provider(url), services])

  it.live("is valid whatever stretch of the history has been cut out", () =>
    Effect.gen(function* () {
      const { url, requests } = yield* startChatMock(() => "Done.", { refuse: strict })
      const whole: Agent.History = [{ role: "user", content: "Go." }, ...exchange("a"), ...exchange("b")]
      let runs = 0
      for (let from = 0; from < whole.length; from++) {
        for (let to = from + 1; to <= whole.length - Number(from === 0); to++, runs++) {
          const cut = [{ role: "system", content: "Be brief." } as const, ...whole.slice(0, from), ...whole.slice(to)]
          expect(yield* run(url, cut)).toMatchObject({ text: "Done." })
        }
      }
      expect(requests).toHaveLength(runs)
    })
  )

  it.live("has other ids for those of another provider, the same each time, and the history keeps its own", () =>
    Effect.gen(function* () {
      const { url, requests } = yield* startChatMock(["Done.", "Done."], { refuse: strict })
      const ids = ["functions.lookup:0", "functions.lookup:0", "x".repeat(41), "same", "same"]
      const { history } = yield* run(url, [{ role: "user", content: "Go." }, ...ids.flatMap(exchange)])
      expect(idsIn(history, "tool-call")).toEqual(ids)
      yield* run(url, history)
      expect(requests[1]?.messages.slice(0, 11)).toEqual(requests[0]?.messages)
    })
  )

  it.live("gives a provider its own odd id back", () =>
    Effect.gen(function* () {
      const { url, requests } = yield* startChatMock([
        { calls: [{ ...lookupOf("A"), id: "functions.lookup:0" }] },
        "Done."
      ])
      yield* run(url, "Go.")
      expect(requests[1]?.messages[2]?.tool_call_id).toBe("functions.lookup:0")
    })
  )
})
