import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, Tool, Writes } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { Durable } from "effect-triage/workflow"
import { nap, run } from "../adapters/workflow/flow.ts"
import { inMemory, tenSeconds } from "../adapters/workflow/memory.ts"
import { refundBasics } from "../support/writes.ts"
import { goodwill, signed, used } from "./support.ts"

const [A, B] = [
  { orderId: "A", cents: 200 },
  { orderId: "B", cents: 200 }
]

it.effect("a workflow that goes over a limit undoes its steps, and a frozen undo parks until it is unfrozen", () =>
  Effect.gen(function* () {
    const [payments, reversals] = [FakeRemote.make(), FakeRemote.make()]
    const pay = Tool.write({ ...refundBasics, spendingLimits: [goodwill], run: payments.send })
    const reverse = Tool.write({ ...refundBasics, name: "reverse", run: reversals.send })
    yield* Writes.freeze({ tool: "reverse" }, signed)
    const { ending } = yield* run(
      Effect.all([Durable.call(pay, A, { undo: () => reverse.call(A) }), nap(), Durable.call(pay, B)])
    )
    expect([yield* ending, yield* reversals.count]).toEqual(["waiting", 0])
    yield* Writes.unfreeze({ tool: "reverse" }, signed)
    yield* tenSeconds
    expect(yield* ending).toMatchObject({ code: "limit_exceeded" })
    expect([yield* payments.count, yield* reversals.count, yield* used]).toEqual([1, 1, [200]])
  }).pipe(Effect.provide(inMemory))
)

it.effect("a workflow waits for each grant that its limits need, and for a freeze between them", () =>
  Effect.gen(function* () {
    const pay = Tool.write({
      ...refundBasics,
      needsApproval: ({ orderId }) => orderId === "A",
      spendingLimits: [{ ...goodwill, whenOver: "ask" }],
      run: FakeRemote.make().send
    })
    const grant = Effect.gen(function* () {
      const [request, ...others] = yield* Approvals.pending()
      yield* Approvals.grant(request!.approvalId, signed)
      yield* TestClock.adjust("1 minute")
      return [request!.reason.includes("goodwill"), others.length]
    })
    const { ending } = yield* run(Durable.call(pay, A))
    yield* pay.call(B)
    expect([yield* grant, yield* ending]).toEqual([[false, 0], "waiting"])
    yield* Writes.freeze({}, signed)
    expect([yield* grant, yield* ending, yield* used]).toEqual([[true, 0], "waiting", [200]])
    yield* Writes.unfreeze({}, signed)
    yield* tenSeconds
    expect([yield* ending, yield* used]).toEqual([{ receipt: "R-2" }, [400]])
  }).pipe(Effect.provide(inMemory))
)
