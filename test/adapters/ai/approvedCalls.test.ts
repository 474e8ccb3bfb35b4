/** A call that waited for approval is made once, exactly as it was approved, whatever has changed since. */
import { expect } from "@effect/vitest"
import { Clock, Effect, Schema, SchemaGetter } from "effect"
import { TestClock } from "effect/testing"
import type { ToolError } from "effect-triage"
import { Approvals, IdempotencyStore, PermanentError, Tool, Toolbox, TransientError, Verdict } from "effect-triage"
import { Refund } from "../../../examples/support/shop.ts"
import type { All } from "./checkpointKit.ts"
import { goOn, makeDesk, settleAll, test } from "./checkpointKit.ts"
import { refundOf, resultsIn } from "./support.ts"

const finance = { by: "finance" }
const order = { orderId: "A", cents: 1 }
const cancel = { name: "cancel", arguments: {} }
const denied = [{ error_type: "approval_denied" }]
const busy = new TransientError({ code: "rate_limited", message: "Slow down.", applied: "no" })

const sequenceOf = (run: () => Effect.Effect<unknown, ToolError.ToolError, All>) =>
  Toolbox.make(
    Tool.sequence({ name: "cancel", description: "", parameters: Schema.Struct({}), success: Schema.Unknown, run })
  )

const pause = Effect.fnUntraced(function* (toolbox: Toolbox.Toolbox<All>, call: { name: string; arguments: object }) {
  const { history, holds } = yield* goOn(toolbox, "Go.", [{ calls: [call] }])
  expect(holds).toMatchObject([{ reason: "approval" }])
  return { history, holds, approvalId: holds[0]?.approvalId ?? "" }
})

const grantAll = Effect.flatMap(
  Approvals.pending(),
  Effect.forEach(({ approvalId }) => Approvals.grant(approvalId, finance))
)

const pruneAll = Effect.andThen(
  TestClock.adjust("1 hour"),
  IdempotencyStore.IdempotencyStore.use((store) => store.prune(3_000_000))
)

test("a denial outlives a deploy that removed needsApproval, also when the model asks again", function* () {
  const { options, refund, sent } = makeDesk()
  const asking = Tool.write({ ...options("refund"), needsApproval: true })
  const { history, approvalId } = yield* pause(Toolbox.make(asking), refundOf("A"))
  expect((yield* goOn(Toolbox.make(refund), history)).holds).toMatchObject([{ approvalId }])
  yield* Approvals.deny(approvalId, finance)
  const { model } = yield* goOn(Toolbox.make(refund), history, [{ calls: [refundOf("A")] }, "Done."])
  expect([model.requests[1]?.results, sent]).toMatchObject([[...denied, ...denied], []])
})

test("a grant that was withdrawn gives approval_denied", function* () {
  const { options, sent } = makeDesk()
  const toolbox = Toolbox.make(Tool.write({ ...options("refund"), needsApproval: true }))
  const { history, approvalId } = yield* pause(toolbox, refundOf("A"))
  yield* grantAll
  yield* Approvals.withdraw(approvalId, { by: "the customer" })
  expect([(yield* goOn(toolbox, history)).read, sent, yield* Approvals.pending()]).toMatchObject([denied, [], []])
})

test("an approved call that fails yellow stays paused, and is sent when the run goes on again", function* () {
  const { options, sent } = makeDesk()
  let isBusy = true
  const { run, ...rest } = options("refund")
  const refund = Tool.write({ ...rest, needsApproval: true, run: (params) => (isBusy ? busy : run(params)) })
  const toolbox = Toolbox.make(refund)
  const { history, holds } = yield* pause(toolbox, refundOf("A"))
  yield* grantAll
  const failed = yield* goOn(toolbox, history)
  expect(failed).toMatchObject({ read: undefined, holds: [{ approvalId: holds[0]?.approvalId }] })
  expect(failed.holds[0]?.message).toContain("Slow down.")
  isBusy = false
  expect([(yield* goOn(toolbox, failed.history)).read, sent]).toMatchObject([[{ status: "ok" }], ["refund A"]])
})

test("an approved call that fails orange is the model's to read", function* () {
  const run = () => new PermanentError({ code: "business_reject", message: "Card closed.", applied: "no" })
  const toolbox = Toolbox.make(Tool.write({ ...makeDesk().options("refund"), needsApproval: true, run }))
  const { history } = yield* pause(toolbox, refundOf("A"))
  yield* grantAll
  expect((yield* goOn(toolbox, history)).read).toMatchObject([{ error_type: "business_reject" }])
})

for (const part of ["parameters", "key"]) {
  test(`a default of "now" in the ${part} is sent as it was approved`, function* () {
    const sent: Array<number> = []
    const at = Schema.optionalKey(Schema.Int).pipe(
      Schema.decodeTo(Schema.Int, {
        decode: SchemaGetter.withDefault(Clock.currentTimeMillis),
        encode: SchemaGetter.passthrough()
      })
    )
    const refund = Tool.write({
      name: "refund",
      description: "",
      parameters: Schema.Struct({ ...Refund.fields, at }),
      success: Schema.Int,
      key: (params) => (part === "key" ? `${params.orderId} ${params.at}` : params.orderId),
      needsApproval: true,
      run: (params) => Effect.sync(() => sent.push(params.at))
    })
    const { history } = yield* pause(Toolbox.make(refund), refundOf("A"))
    yield* grantAll
    for (const replayed of [{}, { replayed: true }]) {
      yield* TestClock.adjust("1 minute")
      expect((yield* goOn(Toolbox.make(refund), history)).read).toMatchObject([{ status: "ok", ...replayed }])
    }
    expect([sent, yield* Approvals.pending()]).toEqual([[0], []])
  })
}

test("a wrapper with fewer parameters is sent once", function* () {
  const { options, sent } = makeDesk()
  const refund = Tool.write({ ...options("refund"), needsApproval: true })
  const parameters = Schema.Struct({ orderId: Schema.String })
  const call = ({ orderId }: typeof parameters.Type) => refund.call({ orderId, cents: 500 })
  const toolbox = Toolbox.make({ ...refund, parameters, call })
  const { history } = yield* pause(toolbox, { name: "refund", arguments: { orderId: "A" } })
  yield* grantAll
  for (let runs = 0; runs < 2; runs++) expect((yield* goOn(toolbox, history)).read).toMatchObject([{ status: "ok" }])
  expect(sent).toEqual(["refund A"])
})

test("a sequence whose parallel steps need approval makes each of them once", function* () {
  const { options, restock, sent } = makeDesk()
  const [refund, email] = ["refund", "email"].map((name) => Tool.write({ ...options(name), needsApproval: true }))
  const steps = [restock, refund, email].flatMap((step) => step?.call(order) ?? [])
  const toolbox = sequenceOf(() => Effect.all(steps, { concurrency: "unbounded" }))
  let last = yield* goOn(toolbox, "Go.", [{ calls: [cancel] }])
  for (let grants = 0; grants < 2 && last.holds.length > 0; grants++) {
    yield* grantAll
    last = yield* goOn(toolbox, last.history)
  }
  expect([last.read, sent.toSorted()]).toMatchObject([[{ status: "ok" }], ["email A", "refund A", "restock A"]])
})

test("a sequence that fell back before it waited takes the same path when it goes on", function* () {
  const { options, sent } = makeDesk()
  let isBusy = true
  const { run, ...rest } = options("refund")
  const refund = Tool.write({ ...rest, run: (params) => (isBusy ? busy : run(params)) })
  const [credit, email] = [Tool.write(options("credit")), Tool.write({ ...options("email"), needsApproval: true })]
  const payBack = Effect.catchTag(refund.call(order), "TransientError", () => credit.call(order))
  const toolbox = sequenceOf(() => Effect.andThen(payBack, email.call(order)))
  const { history } = yield* pause(toolbox, cancel)
  isBusy = false
  yield* grantAll
  expect([(yield* goOn(toolbox, history)).read, sent]).toMatchObject([[{ status: "ok" }], ["credit A", "email A"]])
})

for (const [orderId, heard] of [
  ["lost", { error_type: "dangerous_write" }],
  ["A", { status: "ok" }]
] as const) {
  test(`a sequence that took another branch after its grant, and stored no result, is told of its write for ${orderId}`, function* () {
    const { options, restock, sent } = makeDesk()
    const refund = Tool.write({ ...options("refund"), needsApproval: true })
    let isInStock = false
    const toolbox = sequenceOf(() => (isInStock ? restock.call({ ...order, orderId }) : refund.call(order)))
    const { history } = yield* pause(toolbox, cancel)
    yield* grantAll
    isInStock = true
    yield* goOn(toolbox, history)
    const again = yield* goOn(toolbox, history)
    expect([resultsIn(again.history), sent]).toMatchObject([[heard], [`restock ${orderId}`]])
  })
}

test("a sequence that waits for approval repeats no step whose record was pruned", function* () {
  const { options, refund, sent } = makeDesk()
  const email = Tool.write({ ...options("email"), needsApproval: true })
  const toolbox = sequenceOf(() => Effect.tap(refund.call(order), () => email.call(order)))
  const { history } = yield* pause(toolbox, cancel)
  yield* pruneAll
  const stillWaiting = yield* goOn(toolbox, history)
  yield* grantAll
  const { read } = yield* goOn(toolbox, stillWaiting.history)
  expect([read, sent]).toMatchObject([[{ result: { receipt: "R-1" } }], ["refund A", "email A"]])
})

test("a sequence that waits for a doubt still knows a step whose record was pruned", function* () {
  const { refund, restock, sent } = makeDesk()
  const toolbox = sequenceOf(() => Effect.tap(restock.call(order), () => refund.call({ ...order, orderId: "lost" })))
  const { history } = yield* goOn(toolbox, "Go.", [{ calls: [cancel] }])
  yield* pruneAll
  yield* settleAll(Verdict.applied({ receipt: "R-9" }))
  const { read } = yield* goOn(toolbox, history)
  expect([read, sent]).toMatchObject([[{ result: { receipt: "R-1" } }], ["restock A", "refund lost"]])
})

test("a model that asks again for an unfinished sequence continues it, on its path and after a prune", function* () {
  const { options, restock, sent } = makeDesk()
  let isBusy = true
  const { run, ...rest } = options("refund")
  const refund = Tool.write({ ...rest, run: (params) => (isBusy ? busy : run(params)) })
  const [credit, email] = [Tool.write(options("credit")), Tool.write(options("email"))]
  const payBack = Effect.catchTag(refund.call(order), "TransientError", () => credit.call(order))
  const toolbox = sequenceOf(() =>
    Effect.all([payBack, restock.call({ ...order, orderId: "lost" }), email.call(order)])
  )
  const { history } = yield* goOn(toolbox, "Go.", [{ calls: [cancel] }])
  isBusy = false
  yield* pruneAll
  yield* settleAll(Verdict.applied({ receipt: "R-9" }))
  const told = yield* goOn(toolbox, history, ["I will try again."])
  expect(told.read).toMatchObject([{ message: expect.stringContaining("only the missing steps") }])
  const { model } = yield* goOn(toolbox, told.history, [{ calls: [cancel] }, "Done."])
  expect(model.requests[1]?.results[1]).toMatchObject({ status: "ok" })
  expect(sent).toEqual(["credit A", "restock lost", "email A"])
})

test("a sequence keeps its steps in news, when the model has read that it waits", function* () {
  const { options, refund, sent } = makeDesk()
  const [email, text] = ["email", "text"].map((name) => Tool.write({ ...options(name), needsApproval: true }))
  const toolbox = sequenceOf(() => Effect.all([refund, email, text].flatMap((step) => step?.call(order) ?? [])))
  let last = yield* goOn(toolbox, "Go.", [{ calls: [cancel] }, "It needs approval."], { onDoubt: "read-only" })
  for (let grants = 0; grants < 2; grants++) {
    yield* pruneAll
    yield* grantAll
    const before = last.history
    last = yield* goOn(toolbox, before)
    expect(last.history.slice(0, before.length)).toEqual(before)
  }
  expect([last.outcome._tag, sent]).toEqual(["Answered", ["refund A", "email A", "text A"]])
})

test("two calls that waited for one write are both in doubt when its send is", function* () {
  const { options, sent } = makeDesk()
  const toolbox = Toolbox.make(Tool.write({ ...options("refund"), needsApproval: true }))
  const paused = yield* goOn(toolbox, "Go.", [{ calls: [refundOf("lost"), refundOf("lost")] }])
  yield* grantAll
  const { history } = yield* goOn(toolbox, paused.history)
  const red = { error_type: "dangerous_write" }
  expect([resultsIn(history), sent]).toMatchObject([[red, red], ["refund lost"]])
})
