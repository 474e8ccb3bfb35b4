/** Going on from a sequence that does not take the same straight path twice. */
import { expect } from "@effect/vitest"
import { Effect, Schema } from "effect"
import type { ToolError } from "effect-triage"
import { Approvals, Confirmations, PermanentError, Tool, Toolbox, Verdict } from "effect-triage"
import type { All } from "./checkpointKit.ts"
import { firstCheckpoint, goOn, makeDesk, settleAll, test, withStoreDown } from "./checkpointKit.ts"

const [lost, plain] = [
  { orderId: "lost", cents: 1 },
  { orderId: "A", cents: 1 }
]
const calls = [{ name: "cancel", arguments: {} }]
const alreadyRefunded = new PermanentError({ code: "business_reject", message: "Already refunded." })

const toolboxOf = (run: () => Effect.Effect<unknown, ToolError.ToolError, All>) =>
  Toolbox.make(
    Tool.sequence({ name: "cancel", description: "", parameters: Schema.Struct({}), success: Schema.Unknown, run })
  )

test("a step's doubt holds the run until it is settled, even if the sequence catches it", function* () {
  const { refund, restock, sent } = makeDesk()
  const toolbox = toolboxOf(() => Effect.catch(refund.call(lost), () => restock.call(plain)))
  const paused = yield* goOn(toolbox, "Go.", [{ calls }])
  expect((yield* goOn(toolbox, paused.history)).holds).toEqual(paused.holds)
  yield* settleAll(Verdict.applied({ receipt: "R-9" }))
  expect([(yield* goOn(toolbox, paused.history)).read, sent]).toMatchObject([[{ status: "ok" }], ["refund lost"]])
})

test("a step's doubt holds a run that died, even if the sequence catches it", function* () {
  const { refund, restock } = makeDesk()
  const toolbox = toolboxOf(() => Effect.catch(refund.call(lost), () => restock.call(plain)))
  const stored = yield* firstCheckpoint(toolbox, calls, "after the calls")
  expect((yield* goOn(toolbox, stored)).holds).toMatchObject([{ reason: "in_doubt" }])
})

test("steps that ran side by side are not called unsent", function* () {
  const { refund, options, sent } = makeDesk()
  const email = Tool.write({ ...options("email"), check: () => Effect.andThen(Effect.yieldNow, alreadyRefunded) })
  const toolbox = toolboxOf(() => Effect.all([email.call(plain), refund.call(plain)], { concurrency: 2 }))
  yield* refund.call(plain)
  const { read } = yield* goOn(toolbox, yield* firstCheckpoint(toolbox, calls, "after the calls"))
  expect([read, sent]).toMatchObject([[{ message: expect.stringContaining("did not finish") }], ["refund A"]])
})

test("a precondition that the run's own step has broken does not hide that step", function* () {
  const { refund, sent } = makeDesk()
  const toolbox = toolboxOf(() => (sent.length > 0 ? alreadyRefunded : refund.call(plain)))
  const { read } = yield* goOn(toolbox, yield* firstCheckpoint(toolbox, calls, "after the calls"))
  expect(read).toMatchObject([{ message: expect.stringMatching(/^Already refunded.*may have made some/) }])
})

test("a sequence that no longer reaches its approved step still names the steps made", function* () {
  const { refund, options, sent } = makeDesk()
  const email = Tool.write({ ...options("email"), needsApproval: true })
  const steps = Effect.andThen(refund.call(plain), email.call(plain))
  const toolbox = toolboxOf(() => (sent.length > 0 ? alreadyRefunded : steps))
  const paused = yield* goOn(toolbox, "Go.", [{ calls }])
  yield* Approvals.grant(paused.holds[0]?.approvalId ?? "", { by: "finance" })
  expect((yield* goOn(toolbox, paused.history)).read).toMatchObject([
    { message: expect.not.stringContaining("not sent"), partial_result: { steps_made: [{ tool: "refund" }] } }
  ])
})

test("a sequence stays paused while its store is down, even if its code catches every error", function* () {
  const { refund } = makeDesk()
  const toolbox = toolboxOf(() => Effect.ignore(refund.call(lost)))
  const stored = yield* firstCheckpoint(toolbox, calls, "after the calls")
  const { history, holds } = yield* withStoreDown(goOn(toolbox, stored))
  expect(holds).toMatchObject([{ reason: "in_doubt" }])
  const paused = yield* goOn(toolbox, history)
  expect(yield* settleAll(Verdict.applied({ receipt: "R-9" }))).toEqual([paused.holds[0]?.writeId])
  expect((yield* goOn(toolbox, paused.history)).outcome._tag).toBe("Answered")
})

test("an approved sequence outlasts an outage of its store", function* () {
  const { refund, options, sent } = makeDesk()
  const email = Tool.write({ ...options("email"), needsApproval: true })
  const toolbox = toolboxOf(() => Effect.andThen(refund.call(plain), email.call(plain)))
  const paused = yield* goOn(toolbox, "Go.", [{ calls }])
  yield* Approvals.grant(paused.holds[0]?.approvalId ?? "", { by: "finance" })
  const { history, holds } = yield* withStoreDown(goOn(toolbox, paused.history))
  const message = expect.stringMatching(/^email was not sent.* may have been approved and made since\.$/)
  expect(holds).toEqual([{ ...paused.holds[0], message }])
  expect((yield* withStoreDown(goOn(toolbox, history))).holds).toEqual(holds)
  expect([(yield* goOn(toolbox, history)).read, sent]).toMatchObject([[{ status: "ok" }], ["refund A", "email A"]])
})

test("a step in doubt holds a run that died, even if the sequence now takes another branch", function* () {
  const { refund, restock, sent } = makeDesk()
  const toolbox = toolboxOf(() => (sent.length > 0 ? restock.call(plain) : refund.call(lost)))
  const stored = yield* firstCheckpoint(toolbox, calls, "after the calls")
  const [doubt] = yield* Confirmations.pending()
  for (const onUnsent of ["tell", "send"] as const) {
    expect((yield* goOn(toolbox, stored, [], { onUnsent })).holds).toMatchObject([{ writeId: doubt?.writeId }])
  }
  expect(sent).toEqual(["refund lost"])
})
