import { describe, expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { IdempotencyStore, Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { start, within } from "../support/time.ts"
import { order, refundBasics, scenario, storeDown } from "../support/writes.ts"
import { again, approveAll, counts, orElse, sequence, step } from "./pathsKit.ts"

describe("a sequence with a key", () => {
  scenario("gets the refusal that it passed over again", function* () {
    const [refund, credit] = [step("refund", ["rate-limit"]), step("credit")]
    const compensate = sequence(orElse(refund, credit))
    expect(yield* compensate.call(order)).toEqual(yield* compensate.call(order))
    expect([yield* counts(refund, credit), refund.remote.sends.length]).toEqual([[0, 1], 1])
  })

  scenario("tries a step again that it did not pass over", function* () {
    const [refund, restock] = [step("refund"), step("restock", ["rate-limit"])]
    const cancel = sequence((params) => Effect.andThen(refund.call(params), restock.call(params)))
    yield* Effect.flip(cancel.call(order))
    yield* cancel.call(order)
    expect(yield* counts(refund, restock)).toEqual([1, 1])
  })

  scenario("remembers a refusal after which it succeeded with no further write", function* () {
    const refund = step("refund", ["rate-limit"])
    const tryRefund = sequence((params) => Effect.orElseSucceed(refund.call(params), () => "later"))
    expect([yield* tryRefund.call(order), yield* tryRefund.call(order)]).toEqual(["later", "later"])
  })

  scenario("may try a refused step again after another, and takes that same way the next time", function* () {
    const [refund, unlock, notify] = [step("refund", ["rate-limit"]), step("unlock"), step("notify", ["rate-limit"])]
    const persist = sequence((params) =>
      refund.call(params).pipe(
        Effect.catch(() => Effect.andThen(unlock.call(params), refund.call(params))),
        Effect.andThen(notify.call(params))
      )
    )
    yield* Effect.flip(persist.call(order))
    yield* persist.call(order)
    expect(yield* counts(refund, unlock, notify)).toEqual([1, 1, 1])
  })

  scenario("refuses a new write, naming the steps made, when a read sends it another way", function* () {
    const [refund, credit, voucher] = [step("refund"), step("credit"), step("voucher")]
    let isCardValid = true
    const compensate = sequence((params) =>
      isCardValid ? refund.call(params) : Effect.catch(credit.call(params), () => Effect.ignore(voucher.call(params)))
    )
    yield* compensate.call(order)
    isCardValid = false
    expect(yield* Effect.flip(compensate.call(order))).toMatchObject({
      code: "key_conflict",
      message: expect.stringContaining("refund"),
      partialResult: { steps_made: [{ tool: "refund" }] }
    })
    expect(yield* counts(refund, credit, voucher)).toEqual([1, 0, 0])
  })

  scenario("remembers a step that another call had made already", function* () {
    const [refund, credit] = [step("refund"), step("credit")]
    yield* Effect.andThen(refund.call(order), sequence(refund.call).call(order))
    expect((yield* Effect.flip(sequence(credit.call).call(order))).code).toBe("key_conflict")
  })

  scenario("may take another way if the earlier one made nothing", function* () {
    const [refund, credit] = [step("refund", ["reject"]), step("credit")]
    const ways = [refund, credit, refund]
    const compensate = sequence((params) => ways.shift()!.call(params))
    const codes = yield* Effect.replicateEffect(
      Effect.match(compensate.call(order), { onFailure: ({ code }) => code, onSuccess: () => "ok" }),
      3
    )
    expect([codes, yield* counts(refund, credit)]).toEqual([
      ["business_reject", "ok", "key_conflict"],
      [0, 1]
    ])
  })

  scenario("does not fall back when the record of a step that was made cannot be read", function* (world) {
    const [refund, credit] = [step("refund"), step("credit")]
    const compensate = sequence(orElse(refund, credit))
    yield* compensate.call(order)
    const { writeId } = world.record()
    let hasFailed = false
    world.interference.read = (read) =>
      Effect.flatMap(read, (record) => {
        if (hasFailed || Object(record).writeId !== writeId) return Effect.succeed(record)
        hasFailed = true
        return storeDown
      })
    expect((yield* Effect.flip(compensate.call(order))).code).toBe("store_unavailable")
    expect(yield* counts(refund, credit)).toEqual([1, 0])
  })

  scenario("makes one of two ways when two runs race, at every difference of pace", function* (world) {
    world.interference.read = world.interference.insert = world.interference.compareAndSet = Effect.delay(10)
    for (let lead = 0; lead <= 100; lead += 5) {
      const [refund, credit] = [step("refund"), step("credit")]
      const params = { ...order, orderId: `order-${lead}` }
      const first = yield* start(Effect.result(sequence(refund.call).call(params)))
      const second = yield* start(Effect.delay(Effect.result(sequence(credit.call).call(params)), lead))
      yield* within(Fiber.joinAll([first, second]), "10 seconds")
      const [refunds = 0, credits = 0] = yield* counts(refund, credit)
      expect(refunds + credits).toBe(1)
    }
  })

  scenario("finishes parallel steps, whichever of them was refused", function* (world) {
    world.interference.read = Effect.delay(1)
    const [refund, restock] = [step("refund", ["rate-limit"]), step("restock")]
    const both = sequence((params) =>
      Effect.flatMap(
        Effect.all([Effect.result(refund.call(params)), Effect.result(restock.call(params))], { concurrency: 2 }),
        ([first]) => Effect.fromResult(first)
      )
    )
    yield* within(Effect.andThen(Effect.flip(both.call(order)), both.call(order)))
    expect(yield* counts(refund, restock)).toEqual([1, 1])
  })

  scenario("sends nothing if its path cannot be saved, or its key is blank", function* (world) {
    const refund = step("refund")
    const blank = yield* Effect.flip(sequence(refund.call).call({ ...order, orderId: " " }))
    world.interference.insert = () => storeDown
    const unsaved = yield* Effect.flip(sequence(refund.call).call(order))
    expect([blank, unsaved]).toMatchObject([{ code: "invalid_param" }, { code: "store_unavailable", applied: "no" }])
    expect(refund.remote.sends).toEqual([])
  })

  scenario("costs the same for each step, however many there are", function* (world) {
    const refund = step("refund")
    const cost = Effect.fnUntraced(function* (steps: number) {
      world.operations.length = 0
      const ids = Array.from({ length: steps }, (_, n) => `${steps}-${n}`)
      const all = sequence(() => Effect.forEach(ids, (orderId) => refund.call({ ...order, orderId })))
      yield* all.call({ ...order, orderId: `all-${steps}` })
      return world.operations.length
    })
    const [ten, twenty, thirty] = [yield* cost(10), yield* cost(20), yield* cost(30)]
    expect(thirty - twenty).toBe(twenty - ten)
  })
})

scenario("a sequence without a key starts afresh when its caller asks again", function* () {
  const [refund, credit] = [step("refund", ["rate-limit"]), step("credit")]
  yield* Effect.replicateEffect(sequence(orElse(refund, credit), false).call(order), 2)
  expect(yield* counts(refund, credit)).toEqual([1, 1])
})

describe("a call that the library runs again", () => {
  scenario("takes one path, as a sequence without a key and as a wrapper", function* () {
    const [refund, credit] = [step("refund", ["rate-limit"]), step("credit")]
    yield* Effect.replicateEffect(again({ ...refund, call: orElse(refund, credit) }), 2)
    const [payout, voucher] = [step("payout", ["rate-limit"]), step("voucher")]
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    yield* Effect.replicateEffect(again(sequence(orElse(payout, voucher), false)), 2)
    expect(yield* counts(refund, credit, payout, voucher)).toEqual([0, 1, 0, 1])
  })

  scenario("does not repeat a step whose record was pruned while it waited", function* () {
    const [charge, ship] = [step("charge"), step("ship", [], true)]
    const run = again(sequence((params) => Effect.all([charge.call(params), ship.call(params)]), false))
    expect((yield* Effect.flip(run)).code).toBe("approval_required")
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    yield* approveAll
    expect([yield* run, yield* counts(charge, ship)]).toEqual([
      [{ receipt: "R-1" }, { receipt: "R-1" }],
      [1, 1]
    ])
  })

  scenario("makes each step as first asked, though its parameters are computed anew", function* () {
    const [charge, ship] = [step("charge"), step("ship", [], true)]
    let cents = 0
    const stamped = (params: typeof order) => ({ ...params, cents: ++cents })
    const run = again(
      sequence((params) => Effect.all([charge.call(stamped(params)), ship.call(stamped(params))]), false)
    )
    yield* Effect.flip(run)
    yield* approveAll
    yield* run
    expect([...charge.remote.sends, ...ship.remote.sends].map(({ params }) => Object(params).cents)).toEqual([1, 2])
  })
})

scenario("a step that stops for approval lets the send beside it end", function* () {
  const remote = FakeRemote.make()
  const slow = Tool.write({ ...refundBasics, name: "slow", run: (...call) => Effect.delay(remote.send(...call), 1000) })
  const asking = step("refund", [], true)
  const both = sequence((params) => Effect.all([slow.call(params), asking.call(params)], { concurrency: 2 }), false)
  const error = yield* within(Effect.flip(both.call(order)))
  expect(error).toMatchObject({ code: "approval_required", partialResult: { steps_made: [{ tool: "slow" }] } })
})
