import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { TestClock } from "effect/testing"
import { Confirmations, Tool, Toolbox, Verdict } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import { startBank } from "../../../examples/support/bank.ts"
import { startChatMock } from "../../../examples/support/chatMock.ts"
import { refundCall } from "../../../examples/support/shop.ts"
import { storeAt } from "../../fixtures/sqlClient.ts"
import withIds from "./checkpoint-with-ids.json" with { type: "json" }
import stored from "./paused-history.json" with { type: "json" }
import waitingSequence from "./waiting-sequence.json" with { type: "json" }
import { goOn as goOnWith, makeDesk, test } from "./checkpointKit.ts"
import { runBundled } from "./program.ts"
import { makeShop, provider, refundOf, services } from "./support.ts"

const replayed = {
  status: "ok",
  result: { receipt: "R-1" },
  replayed: true,
  message: expect.stringContaining("Nothing was sent")
}

const confirm = Effect.gen(function* () {
  const writes = yield* Confirmations.pending()
  expect(writes).toHaveLength(1)
  for (const write of writes) yield* Confirmations.resolve(write, Verdict.applied(replayed.result), { by: "on-call" })
})

it.live(
  "a run that one process paused and a second settled goes on in a third",
  () =>
    Effect.gen(function* () {
      const folder = mkdtempSync(join(tmpdir(), "triage-agent-"))
      yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true })))
      const db = join(folder, "writes.db")
      const bank = yield* startBank({ fault: () => "commit-then-reset", statusIsDown: () => true })
      const askAgain = { reasoning: "", calls: [refundCall] }
      const mock = yield* startChatMock([askAgain, askAgain, "Refunded."], { thinking: true })
      const run = (prompt: string | Agent.History) =>
        runBundled("test/adapters/ai/runOnce.ts", [db, bank.url, mock.url, JSON.stringify(prompt)]).pipe(
          Effect.map((printed): Agent.Outcome => JSON.parse(printed))
        )

      const paused = yield* run("Refund order A-17.")
      expect(paused._tag).toBe("NeedsConfirmation")
      yield* Effect.provide(confirm, storeAt(db))
      expect(yield* run(paused.history)).toMatchObject({ _tag: "Answered", text: "Refunded." })
      expect(mock.requests.map(({ results }) => results)).toEqual([[], [replayed], [replayed, replayed]])
      expect(bank.ledger).toHaveLength(1)
    }),
  120_000
)

// Users hold files like this one. If this fails, mend the code and leave the file alone.
it.live("a history stored by the first 0.1.0 goes on", () =>
  Effect.gen(function* () {
    const history = stored as Agent.History
    const { refund, toolbox, sent } = makeShop()
    const { url, requests } = yield* startChatMock(["Done.", "Done."], { thinking: true })
    const goOn = (prompt: Agent.History) => Effect.provide(Agent.run({ toolbox, prompt }), provider(url))
    yield* Effect.ignore(refund.call(refundOf("lost").arguments))

    expect((yield* goOn(history))._tag).toBe("NeedsConfirmation")
    yield* confirm
    const outcome = yield* goOn(history)
    expect(outcome.history.slice(0, 5)).toEqual(history.slice(0, 5))
    expect(requests[0]).toMatchObject({
      results: [{ result: "order A" }, { error_type: "invalid_param" }, replayed],
      messages: [
        { content: "You run a shop." },
        { content: [{ type: "text" }, { image_url: { url: "data:image/png;base64,iVBORw==" } }] },
        { reasoning_content: "Look first." },
        {},
        { reasoning_content: "" },
        {},
        {}
      ]
    })

    // With no results, the scope and the unparsed arguments are read from the assistant's message.
    const crashed = history.slice(0, 5)
    expect((yield* Effect.flip(Tool.withScope(goOn(crashed), "globex"))).message).toContain("another scope")
    yield* goOn(crashed)
    expect(requests[1]?.results).toMatchObject([{}, { message: expect.stringContaining("JSON") }, replayed])

    expect(Agent.withResult(history, "call_1_1", { status: "ok", result: null }).slice(0, 5)).toEqual(crashed)
    expect(sent).toEqual(["lost"])
  }).pipe(Tool.withScope("acme"), Effect.provide(services))
)

// Users hold files like this one too.
it.effect("a checkpoint that holds its writes' ids goes on after their tool has gone", () =>
  Effect.gen(function* () {
    const { refund, lookup, sent } = makeShop()
    yield* TestClock.setTime(1_800_000_000_000)
    yield* refund.call(refundOf("A").arguments)
    const model = ScriptedModel.make(["Done."])
    yield* Effect.provide(Agent.run({ toolbox: Toolbox.make(lookup), prompt: withIds as Agent.History }), model.layer)
    expect(model.requests[0]?.results).toMatchObject([replayed, { result: "order A" }, { error_type: "cancelled" }])
    expect(sent).toEqual(["A"])
  }).pipe(Tool.withScope("acme"), Effect.provide(services))
)

// 0.3.0 stored this one. Its first step has no record here, as after a prune.
test("a history that holds a waiting sequence's steps goes on", function* () {
  const { cancel, refund, sent } = makeDesk()
  yield* Effect.ignore(refund.call(refundOf("lost").arguments))
  yield* confirm
  const { read } = yield* goOnWith(Toolbox.make(cancel), waitingSequence as Agent.History)
  expect([read, sent]).toMatchObject([[{ result: "cancelled" }], ["refund lost"]])
})
