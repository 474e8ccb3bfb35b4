/** Paths beside other features: parallel steps, retries, idempotent steps and approvals. */
import { describe, expect } from "@effect/vitest"
import { Effect, Fiber, Schedule, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Approvals, Classify, IdempotencyStore, Tool, Toolbox, TransientError } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { failureOf, start, within } from "../support/time.ts"
import type { World } from "../support/writes.ts"
import { asked, order, Refund, refundBasics, scenario, storeDown } from "../support/writes.ts"
import { again, approveAll, counts, sequence, step } from "./pathsKit.ts"

/** Its first send gets a 401, which may hide a send for one minute. */
const refusedOnce = () => {
  const remote = FakeRemote.make()
  let sends = 0
  const refund = Tool.write({
    ...refundBasics,
    settleAfter: "1 minute",
    verify: remote.verify,
    run: (...call) => (++sends > 1 ? remote.send(...call) : Effect.fail(Classify.error({ status: 401 })))
  })
  return { refund, remote }
}

describe("a run that asks for one write twice", () => {
  const halved = { ...order, cents: 2100 }

  scenario("is refused other parameters, also after a prune", function* () {
    const [refund, notify] = [step("refund"), step("notify", [], true)]
    const codes: Array<string> = []
    const second = Effect.match(refund.call(halved), { onFailure: ({ code }) => code, onSuccess: () => "ok" })
    const run = again(
      sequence(
        () => Effect.all([refund.call(order), Effect.map(second, (code) => codes.push(code)), notify.call(order)]),
        false
      )
    )
    expect((yield* Effect.flip(run)).code).toBe("approval_required")
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    yield* approveAll
    yield* run
    expect([codes, yield* counts(refund, notify)]).toEqual([
      ["key_conflict", "key_conflict"],
      [1, 1]
    ])
  })

  scenario("goes on after it has caught that refusal", function* () {
    const [refund, notify] = [step("refund"), step("notify")]
    const twice = sequence(() =>
      Effect.all([refund.call(order), Effect.flip(refund.call(halved)).pipe(Effect.orDie), notify.call(order)])
    )
    yield* twice.call(order)
    expect(yield* counts(refund, notify)).toEqual([1, 1])
  })

  scenario("cannot make a step that it passed over by trying it more often than before", function* () {
    const [{ refund, remote }, credit] = [refusedOnce(), step("credit")]
    const compensate = (times: number) =>
      sequence((params) => Effect.catch(Effect.retry(refund.call(params), { times }), () => credit.call(params)))
    yield* Effect.flip(compensate(0).call(order))
    yield* TestClock.adjust("2 minutes")
    yield* compensate(0).call(order)
    yield* Effect.result(compensate(1).call(order))
    expect([yield* remote.count, yield* counts(credit)]).toEqual([0, [1]])
  })
})

describe("parallel steps", () => {
  scenario("go on when they begin in another order than before", function* () {
    const [refund, restock] = [step("refund"), step("restock", [], true)]
    const lookups = [10, 500, 500, 10]
    const lookUp = Effect.suspend(() => Effect.sleep(lookups.shift() ?? 0))
    const both = sequence(
      (params) =>
        Effect.forEach([refund, restock], (tool) => Effect.andThen(lookUp, tool.call(params)), { concurrency: 2 }),
      false
    )
    const run = again(both)
    expect((yield* failureOf(run)).code).toBe("approval_required")
    yield* approveAll
    yield* within(run)
    expect(yield* counts(refund, restock)).toEqual([1, 1])
  })

  scenario("are still refused if none of them is the step that was made", function* () {
    const [refund, credit, voucher] = [step("refund"), step("credit"), step("voucher")]
    yield* sequence(refund.call).call(order)
    const others = sequence((params) => Effect.all([credit.call(params), voucher.call(params)], { concurrency: 2 }))
    const refused = yield* start(Effect.flip(others.call(order)))
    yield* Effect.replicateEffect(TestClock.adjust("10 seconds"), 40)
    expect((yield* Fiber.join(refused)).code).toBe("key_conflict")
    expect(yield* counts(refund, credit, voucher)).toEqual([1, 0, 0])
  })
})

describe("an idempotent step that got no answer", () => {
  const labelFailing = (times: number) => {
    let sends = 0
    const lost = new TransientError({ code: "network", message: "It was reset." })
    return Tool.idempotent({
      name: "label",
      description: "",
      parameters: Refund,
      success: Schema.Void,
      retry: { retries: 0 },
      run: () => (++sends > times ? Effect.void : Effect.fail(lost))
    })
  }

  scenario("may be passed over", function* () {
    const [label, refund] = [labelFailing(1), step("refund")]
    const run = sequence((params) => Effect.andThen(Effect.ignore(label.call(params)), refund.call(params)))
    yield* within(Effect.replicateEffect(run.call(order), 2))
    expect(yield* counts(refund)).toEqual([1])
  })

  scenario("may be asked for again", function* () {
    const [label, refund] = [labelFailing(1), step("refund")]
    const persist = (params: typeof order) => Effect.retry(label.call(params), { times: 1 })
    const run = again(sequence((params) => Effect.andThen(persist(params), refund.call(params)), false))
    yield* within(Effect.replicateEffect(run, 2))
    expect(yield* counts(refund)).toEqual([1])
  })
})

describe("a step that waits for approval", () => {
  scenario("adds nothing to its path, however often it is asked for", function* (world) {
    const run = sequence(step("refund", [], true).call).call(order)
    yield* Effect.flip(run)
    world.operations.length = 0
    yield* Effect.replicateEffect(Effect.flip(run), 3)
    expect(world.operations).not.toContain("insert")
  })

  scenario("gives its own refusal to code that has waited for the grant", function* () {
    const refund = step("refund", ["reject"], true)
    const untilDecided = (params: typeof order) =>
      Effect.retry(
        Effect.tapError(refund.call(params), () => approveAll),
        {
          while: ({ code }) => code === "approval_required",
          schedule: Schedule.spaced(1000)
        }
      )
    const result = yield* within(Toolbox.make({ ...refund, call: untilDecided }).execute(asked()))
    expect(result).toMatchObject({ error_type: "business_reject" })
  })
})

scenario("an idempotent write that was denied gives that denial to code that has waited for it", function* () {
  const basics = { name: "label", description: "", parameters: Refund, success: Schema.Void }
  const label = Tool.idempotent({ ...basics, needsApproval: true, run: () => Effect.void })
  const denyAll = Effect.flatMap(Approvals.pending(), (requests) =>
    Effect.forEach(requests, ({ approvalId }) => Approvals.deny(approvalId, { by: "manager" }))
  )
  const untilDecided = (params: typeof order) =>
    Effect.retry(
      Effect.tapError(label.call(params), () => denyAll),
      { while: ({ code }) => code === "approval_required" }
    )
  const result = yield* Toolbox.make({ ...label, call: untilDecided }).execute(asked(order, "label"))
  expect(result).toMatchObject({ error_type: "approval_denied" })
})

describe("a step whose record cannot be read", () => {
  const failOnce = (world: World["Service"], tool: string) => {
    world.interference.read = (read) =>
      Effect.flatMap(read, (record) => {
        if (Object(record).tool !== tool) return Effect.succeed(record)
        delete world.interference.read
        return storeDown
      })
  }
  const orCredit = (first: ReturnType<typeof step>, credit: ReturnType<typeof step>) => (params: typeof order) =>
    Effect.catch(first.call(params), () => credit.call(params))

  scenario("lets no fallback go while its refusal may hide a send", function* (world) {
    const [{ refund }, credit] = [refusedOnce(), step("credit")]
    const run = sequence(orCredit({ ...credit, call: refund.call }, credit)).call(order)
    expect((yield* Effect.flip(run))._tag).toBe("TransientError")
    failOnce(world, "refund")
    yield* Effect.result(run)
    expect(yield* counts(credit)).toEqual([0])
  })

  scenario("lets no fallback go if it was made, even without a key", function* (world) {
    const [refund, credit] = [step("refund"), step("credit")]
    const run = sequence(orCredit(refund, credit), false).call(order)
    yield* run
    failOnce(world, "refund")
    expect([yield* Effect.flip(run), yield* counts(refund, credit)]).toMatchObject([
      { code: "store_unavailable" },
      [1, 0]
    ])
  })
})
