import { describe, expect } from "@effect/vitest"
import { Effect, Redacted, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Confirmations, IdempotencyStore, Tool, Toolbox, Verdict } from "effect-triage"
import { Agent } from "effect-triage/ai"
import { ScriptedModel } from "effect-triage/testing"
import { Refund } from "../../../examples/support/shop.ts"
import type { All } from "./checkpointKit.ts"
import {
  firstCheckpoint,
  goOn,
  makeDesk,
  settleAll,
  test,
  unsent,
  withPlainStore,
  withStoreDown
} from "./checkpointKit.ts"
import { idsIn, refundOf, resultsIn } from "./support.ts"

const found = Verdict.applied({ receipt: "R-9" })

const made = (receipt: string) => ({ status: "ok", result: { receipt }, replayed: true })

const pruneAll = Effect.andThen(
  TestClock.adjust("1 hour"),
  IdempotencyStore.IdempotencyStore.use((store) => store.prune(3_000_000))
)

describe("checkpoint", () => {
  test("runs before a reply's calls and after their results", function* () {
    const { refund, sent } = makeDesk()
    const seen: Array<unknown> = []
    const checkpoint = (history: Agent.History) => Effect.sync(() => seen.push([history.at(-1)?.role, sent.length]))
    yield* goOn(Toolbox.make(refund), "Go.", [{ calls: [refundOf("A")] }, "Done."], { checkpoint })
    expect(seen).toEqual([
      ["assistant", 0],
      ["tool", 1]
    ])
  })

  test("fails the run with its own error, and nothing more is sent", function* () {
    for (const failsAt of [0, 1]) {
      const { refund, sent } = makeDesk()
      let count = 0
      const checkpoint = () => (count++ === failsAt ? Effect.fail("disk full") : Effect.void)
      const model = ScriptedModel.make([{ calls: [refundOf("A")] }, { calls: [refundOf("B")] }])
      const run = Agent.run({ toolbox: Toolbox.make(refund), prompt: "Go.", checkpoint })
      expect(yield* Effect.flip(Effect.provide(run, model.layer))).toBe("disk full")
      expect([sent.length, model.requests.length]).toEqual([failsAt, 1])
    }
  })
})

describe("a turn of two writes that is cut during the first", () => {
  test("has its second known to be unsent, from the first's record alone", function* () {
    for (const verdict of [Verdict.notApplied, found]) {
      yield* Effect.gen(function* () {
        const { refund, sent, cut } = makeDesk()
        const toolbox = Toolbox.make(refund)
        const stored = yield* cut(toolbox, [refundOf("hang"), refundOf("B")])
        const paused = yield* goOn(toolbox, stored)
        expect(resultsIn(paused.history)).toMatchObject([{ error_type: "dangerous_write" }, unsent])
        expect(yield* settleAll(verdict)).toEqual(paused.holds.map(({ writeId }) => writeId))
        for (const history of [stored, paused.history]) {
          expect((yield* goOn(toolbox, history)).read).toMatchObject([{}, unsent])
        }
        expect(sent).toEqual(["refund hang"])
      }).pipe(withPlainStore, Tool.withScope(verdict._tag))
    }
  })

  test("has its second listed when the first's record is a later one", function* () {
    const { refund } = makeDesk()
    const toolbox = Toolbox.make(refund)
    const stored = yield* firstCheckpoint(toolbox, [refundOf("A"), refundOf("B")], "after the calls")
    yield* pruneAll
    yield* TestClock.adjust("1 hour")
    yield* refund.call(refundOf("A").arguments)
    expect((yield* goOn(toolbox, stored)).holds).toMatchObject([{ call: refundOf("B") }])
  })
})

describe("a write with no record", () => {
  test("is known to be unsent by a store that has forgotten nothing since", function* () {
    const { refund, sent } = makeDesk()
    const stored = yield* firstCheckpoint(Toolbox.make(refund), [refundOf("A")], "before the calls")
    expect((yield* goOn(Toolbox.make(refund), stored)).read).toMatchObject([unsent])
    expect([sent, yield* Confirmations.pending()]).toEqual([[], []])
  })

  test("is otherwise listed once, and settling it frees the run", function* () {
    const { refund, sent } = makeDesk()
    const toolbox = Toolbox.make(refund)
    const stored = yield* firstCheckpoint(toolbox, [refundOf("A")], "after the calls")
    yield* pruneAll
    const { holds } = yield* Tool.withLabels(goOn(toolbox, stored), { chat: "7" })
    yield* goOn(toolbox, stored)
    expect(yield* Confirmations.pending()).toMatchObject([
      { writeId: holds[0]?.writeId, key: "A", params: refundOf("A").arguments }
    ])
    yield* settleAll(found)
    expect((yield* goOn(toolbox, stored)).read).toMatchObject([made("R-9")])
    expect(sent).toHaveLength(1)
  })

  test("is settled by its verify as soon as it is listed", function* () {
    const toolbox = Toolbox.make(Tool.write({ ...makeDesk().options("refund"), verify: () => Effect.succeed(found) }))
    const stored = yield* firstCheckpoint(toolbox, [refundOf("A")], "after the calls")
    yield* pruneAll
    expect((yield* goOn(toolbox, stored)).read).toMatchObject([made("R-9")])
  })

  test('is sent under onUnsent: "send", in order and not after a doubt', function* () {
    const { refund, sent } = makeDesk()
    const toolbox = Toolbox.make(refund)
    const stored = yield* firstCheckpoint(toolbox, ["A", "lost", "C"].map(refundOf), "before the calls")
    const { history, read } = yield* withPlainStore(goOn(toolbox, stored, [], { onUnsent: "send" }))
    expect(resultsIn(history)).toMatchObject([{ status: "ok" }, { error_type: "dangerous_write" }, unsent])
    expect([sent, read]).toEqual([["refund A", "refund lost"], undefined])
  })

  test('is not sent under onUnsent: "send" while a later call of its turn is in doubt', function* () {
    const { refund, sent } = makeDesk()
    const toolbox = Toolbox.make(refund)
    const stored = yield* firstCheckpoint(toolbox, ["A", "lost"].map(refundOf), "before the calls")
    yield* toolbox.execute(refundOf("lost"))
    const { history } = yield* goOn(toolbox, stored, [], { onUnsent: "send" })
    expect(resultsIn(history)).toMatchObject([unsent, { error_type: "dangerous_write" }])
    expect(sent).toEqual(["refund lost"])
  })

  test("needs no person because the store was down when the run first went on", function* () {
    const { refund, sent } = makeDesk()
    const toolbox = Toolbox.make(refund)
    const stored = yield* firstCheckpoint(toolbox, ["A", "B"].map(refundOf), "before the calls")
    const paused = yield* withStoreDown(goOn(toolbox, stored))
    expect(paused.holds).toHaveLength(2)
    expect((yield* goOn(toolbox, paused.history)).read).toMatchObject([unsent, unsent])
    yield* goOn(toolbox, paused.history, ["Done."], { onUnsent: "send" })
    expect(sent).toEqual(["refund A", "refund B"])
  })

  test("is listed if the second 0.1.0 found the store down, since that history does not say so", function* () {
    const toolbox = Toolbox.make(makeDesk().refund)
    const stored = yield* firstCheckpoint(toolbox, [refundOf("A")], "before the calls")
    const { history } = yield* withStoreDown(goOn(toolbox, stored))
    const older: Agent.History = JSON.parse(JSON.stringify(history).replace('"unchecked":true', ""))
    const { holds } = yield* goOn(toolbox, older)
    expect(yield* settleAll(Verdict.notApplied)).toEqual([holds[0]?.writeId])
  })

  test("is listed when only the toolbox's own execute makes the call a write", function* () {
    const plain = Toolbox.make(makeDesk().refund)
    const toolbox: typeof plain = { ...plain, execute: (call) => plain.execute({ ...call, name: "refund" }) }
    const stored = yield* firstCheckpoint(toolbox, [{ ...refundOf("A"), name: "alias" }], "after the calls")
    expect((yield* goOn(toolbox, stored)).read).toMatchObject([made("R-1")])
    yield* pruneAll
    const paused = yield* goOn(toolbox, stored)
    expect(yield* settleAll(found)).toEqual([paused.holds[0]?.writeId])
    expect((yield* goOn(toolbox, paused.history)).outcome._tag).toBe("Answered")
  })

  test("is not sent from a checkpoint that may have outlived its records", function* () {
    const { refund, sent } = makeDesk()
    const stored = yield* firstCheckpoint(Toolbox.make(refund), [refundOf("A")], "after the calls")
    yield* TestClock.adjust("2 days")
    expect((yield* goOn(Toolbox.make(refund), stored, [], { onUnsent: "send" })).holds).toHaveLength(1)
    expect(sent).toHaveLength(1)
  })
})

describe.each([
  "renames the tool",
  "renames it with storedAs",
  "removes it",
  "adds a parameter",
  "changes the key",
  "makes it a read"
] as const)("after a deploy that %s", (change) => {
  const deployed = () => {
    const base = { ...makeDesk().options("refund"), run: () => Effect.die("ran") }
    const parameters = Schema.Struct({ ...Refund.fields, why: Schema.String })
    return {
      "renames the tool": () => Toolbox.make(Tool.write({ ...base, name: "pay_back" })),
      "renames it with storedAs": () => Toolbox.make(Tool.write({ ...base, name: "pay_back", storedAs: "refund" })),
      "removes it": () => Toolbox.make(),
      "adds a parameter": () => Toolbox.make(Tool.write({ ...base, parameters })),
      "changes the key": () => Toolbox.make(Tool.write({ ...base, key: ({ orderId }) => `v2 ${orderId}` })),
      "makes it a read": () => Toolbox.make(Tool.read(base))
    }[change]()
  }

  test("a checkpoint gives what truly became of each write", function* () {
    const { refund, cut } = makeDesk()
    const stored = yield* cut(Toolbox.make(refund), ["A", "hang", "C"].map(refundOf))
    const paused = yield* goOn(deployed(), stored)
    expect(resultsIn(paused.history)).toMatchObject([made("R-1"), { error_type: "dangerous_write" }, unsent])
    expect(yield* settleAll(found)).toEqual(paused.holds.map(({ writeId }) => writeId))
    for (const history of [stored, paused.history]) {
      expect((yield* goOn(deployed(), history)).read).toMatchObject([made("R-1"), made("R-9"), unsent])
    }
  })

  test("a write whose record has gone is a pause that settling ends", function* () {
    const stored = yield* firstCheckpoint(Toolbox.make(makeDesk().refund), [refundOf("A")], "after the calls")
    yield* pruneAll
    const paused = yield* goOn(deployed(), stored)
    expect(yield* Confirmations.pending()).toMatchObject([{ tool: "refund", params: refundOf("A").arguments }])
    expect(yield* settleAll(Verdict.notApplied)).toEqual(paused.holds.map(({ writeId }) => writeId))
    const { read } = yield* goOn(deployed(), paused.history)
    expect(read).toMatchObject([{ message: expect.stringContaining("did not happen") }])
  })
})

describe("a tool that has gone", () => {
  test("never shows a stored secret", function* () {
    const success = Schema.Struct({ token: Schema.Redacted(Schema.String) })
    const run = () => Effect.succeed({ token: Redacted.make("plum-tree-42") })
    const mint = Tool.write({ ...makeDesk().options("refund"), success, run })
    const stored = yield* firstCheckpoint(Toolbox.make(mint), [refundOf("A")], "after the calls")
    expect((yield* goOn(Toolbox.make(), stored)).read).toMatchObject([{ status: "ok", result: null }])
  })

  test("pauses a history that has no ids, until a person settles the call", function* () {
    const marked = yield* firstCheckpoint(Toolbox.make(makeDesk().refund), [refundOf("A")], "after the calls")
    const stored = marked.map((message) => ({ ...message, options: {} }))
    const paused = yield* goOn(Toolbox.make(), stored)
    expect(yield* settleAll(found)).toEqual([paused.holds[0]?.writeId])
    for (const history of [stored, paused.history]) {
      expect((yield* goOn(Toolbox.make(), history)).read).toMatchObject([made("R-9")])
    }
  })

  test("tells nothing of another scope's write, whatever the history says", function* () {
    const toolbox = Toolbox.make(makeDesk().refund)
    const stored = yield* Tool.withScope(firstCheckpoint(toolbox, [refundOf("A")], "after the calls"), "acme")
    const edited: Agent.History = JSON.parse(JSON.stringify(stored).replace("acme", "globex"))
    expect((yield* Tool.withScope(goOn(Toolbox.make(), edited), "globex")).read).toMatchObject([unsent])
  })
})

describe("a sequence that is cut", () => {
  const cancelOf = (...steps: Array<string>) => ({ name: "cancel", arguments: { steps } })

  test("names the steps that were made, and asking again makes only the rest", function* () {
    const { cancel, cut, sent } = makeDesk()
    const toolbox = Toolbox.make(cancel)
    const call = cancelOf("A", "hang", "C")
    const stored = yield* cut(toolbox, [call])
    const paused = yield* withPlainStore(goOn(toolbox, stored))
    expect(yield* settleAll(found)).toEqual([paused.holds[0]?.writeId])
    for (const history of [stored, paused.history]) {
      const { read } = yield* withPlainStore(goOn(toolbox, history))
      expect(read).toMatchObject([{ error_type: "cancelled", partial_result: { steps_made: [{}, {}] } }])
    }
    expect(sent).toHaveLength(2)
    yield* goOn(toolbox, paused.history, [{ calls: [call] }, "Done."])
    expect(sent).toEqual(["refund A", "refund hang", "refund C"])
  })

  test("and then removed is a pause that settling ends", function* () {
    const stored = yield* firstCheckpoint(Toolbox.make(makeDesk().cancel), [cancelOf("A")], "after the calls")
    const paused = yield* goOn(Toolbox.make(), stored)
    expect(yield* settleAll(Verdict.applied("cancelled"))).toEqual([paused.holds[0]?.writeId])
    expect((yield* goOn(Toolbox.make(), paused.history)).read).toMatchObject([{ result: "cancelled" }])
  })
})

describe("a tool with a replaced call", () => {
  test("is not taken for unsent when that call made another write than the one asked for", function* () {
    const { refund, sent } = makeDesk()
    const call = (params: typeof Refund.Type) => refund.call({ ...params, orderId: params.orderId.toUpperCase() })
    const toolbox = Toolbox.make({ ...refund, call })
    const stored = yield* firstCheckpoint(toolbox, [refundOf("A"), refundOf("b")], "after the calls")
    const paused = yield* goOn(toolbox, stored)
    expect(paused.holds).toMatchObject([{ call: refundOf("b") }])
    yield* settleAll(found)
    const { outcome, read } = yield* goOn(toolbox, paused.history)
    expect(read).toMatchObject([made("R-1"), made("R-9")])
    expect(idsIn(outcome.history, "tool-result")).toEqual(idsIn(outcome.history, "tool-call"))
    expect(sent).toEqual(["refund A", "refund B"])
  })

  test("is freed by settling the write that it really made", function* () {
    const { refund } = makeDesk()
    const toolbox = Toolbox.make({ ...refund, call: () => refund.call(refundOf("lost").arguments) })
    const paused = yield* goOn(toolbox, "Go.", [{ calls: [refundOf("A")] }])
    expect((yield* goOn(toolbox, paused.history)).holds).toHaveLength(1)
    expect(yield* settleAll(found)).toEqual([paused.holds[0]?.writeId])
    expect((yield* goOn(toolbox, paused.history)).read).toMatchObject([
      { message: expect.stringContaining("was made") }
    ])
  })
})

describe("a write to which a user's code gives a scope of its own frees its run once it is settled", () => {
  const inShop = Tool.withScope("shop-1")
  type Wrap = (refund: ReturnType<typeof makeDesk>["refund"]) => Toolbox.Toolbox<All>
  const wraps: Record<string, Wrap> = {
    "in a replaced call": (refund) =>
      Toolbox.make({ ...refund, call: (params: typeof Refund.Type) => inShop(refund.call(params)) }),
    "in a sequence": ({ name, description, parameters, success, call }) =>
      Toolbox.make(Tool.sequence({ name, description, parameters, success, run: (params) => inShop(call(params)) })),
    "around a toolbox": (refund) => {
      const toolbox = Toolbox.make(refund)
      return { ...toolbox, execute: (call) => inShop(toolbox.execute(call)) }
    }
  }
  for (const [where, wrap] of Object.entries(wraps)) {
    test(where, function* () {
      const { refund, sent } = makeDesk()
      const toolbox = wrap(refund)
      const paused = yield* goOn(toolbox, "Go.", [{ calls: [refundOf("lost")] }])
      expect((yield* goOn(toolbox, paused.history)).holds).toHaveLength(1)
      expect(yield* settleAll(found)).toEqual([paused.holds[0]?.writeId])
      const { outcome, read } = yield* goOn(toolbox, paused.history)
      expect([outcome._tag, sent]).toEqual(["Answered", ["refund lost"]])
      expect(read).toMatchObject([{ message: expect.stringMatching(/was (already )?made/) }])
    })
  }
})

describe("a doubt that was about another write is no success of the call that it held", () => {
  test("when that was the occurrence before", function* () {
    const refund = Tool.write({ ...makeDesk().options("refund"), maxOccurrences: 2 })
    yield* Effect.flip(refund.call(refundOf("lost").arguments))
    const second = { name: "refund", arguments: { ...refundOf("lost").arguments, occurrence: 2 } }
    const { history } = yield* goOn(Toolbox.make(refund), "Go.", [{ calls: [second] }])
    yield* settleAll(found)
    expect((yield* goOn(Toolbox.make(refund), history)).read).toMatchObject([unsent])
  })

  test("when that had other parameters", function* () {
    const { refund } = makeDesk()
    yield* Effect.flip(refund.call({ orderId: "lost", cents: 1 }))
    const { history } = yield* goOn(Toolbox.make(refund), "Go.", [{ calls: [refundOf("lost")] }])
    yield* settleAll(found)
    for (const toolbox of [Toolbox.make(refund), Toolbox.make()]) {
      expect((yield* goOn(toolbox, history)).read).toMatchObject([{ error_type: "key_conflict" }])
    }
  })
})
