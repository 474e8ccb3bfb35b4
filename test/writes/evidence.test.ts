import { describe, expect } from "@effect/vitest"
import { Clock, Deferred, Effect, Fiber, Redacted, Schema } from "effect"
import { Confirmations, IdempotencyStore, Tool, Verdict } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { TestClock } from "effect/testing"
import { failureOf, start, within } from "../support/time.ts"
import { order, refundBasics, refundOn, scenario, World } from "../support/writes.ts"

const R1 = { receipt: "R-1" }
const [person, webhook] = [{ by: "on-call" }, { by: "webhook" }]
const eventsOf = (writeId: string) =>
  Effect.map(Confirmations.history(writeId), (entries) => entries.map(({ event }) => event))

/** Leaves a write in doubt, and rules it out. It gives the record as it was sent. */
const ruledOut = Effect.fnUntraced(function* (newKey: boolean) {
  const world = yield* World
  yield* Effect.flip(refundOn(FakeRemote.make({ sends: ["reset"] })).call(order))
  const sent = world.record()
  yield* Confirmations.resolve(sent, Verdict.notApplied, { ...person, newKey })
  return sent
})

describe("verify says that a write landed, while a person rules it out", () => {
  const racing = Effect.fnUntraced(function* () {
    const world = yield* World
    const remote = FakeRemote.make({ sends: ["reset"] })
    const answer = yield* Deferred.make<void>()
    const verify: typeof remote.verify = (...asked) => Effect.tap(remote.verify(...asked), () => Deferred.await(answer))
    const call = yield* start(Effect.result(refundOn(remote, { verify }).call(order)))
    yield* Confirmations.resolve(world.record(), Verdict.notApplied, person)
    return { remote, answered: within(Effect.andThen(Deferred.succeed(answer, undefined), Fiber.join(call))) }
  })

  scenario("the write is applied, and is not sent again", function* (world) {
    const { remote, answered } = yield* racing()
    expect(yield* answered).toMatchObject({ success: R1 })
    expect([yield* refundOn(remote).call(order), yield* remote.count]).toEqual([R1, 1])
    expect(yield* eventsOf(world.record().writeId)).toEqual(["claimed", "unanswered", "decided", "verified"])
  })

  scenario("the write is applied even if its record was pruned meanwhile", function* () {
    const { remote, answered } = yield* racing()
    yield* IdempotencyStore.IdempotencyStore.use((store) => store.prune(Infinity))
    yield* answered
    expect([yield* refundOn(remote).call(order), yield* remote.count]).toEqual([R1, 1])
  })

  scenario("the write goes to a person if it has been paid again meanwhile", function* () {
    const { remote, answered } = yield* racing()
    expect(yield* refundOn(remote).call(order)).toEqual({ receipt: "R-2" })
    expect(yield* answered).toMatchObject({ failure: { _tag: "DangerousError" } })
    expect(yield* Confirmations.pending()).toHaveLength(1)
  })
})

describe("a webhook reports a payment under an earlier key", () => {
  scenario("while the next claim is being sent: no retry follows, and a person gets both keys", function* (world) {
    const first = yield* ruledOut(true)
    const remote = FakeRemote.make({ sends: ["rate-limit"] })
    const call = yield* start(Effect.flip(refundOn(remote, { resend: "not-applied" }).call(order)))
    const paid = Confirmations.report(first, Verdict.applied(R1), webhook)
    expect([yield* paid, yield* paid]).toEqual(["left_for_person", "left_for_person"])
    expect([(yield* within(Fiber.join(call)))._tag, remote.sends.length]).toEqual(["DangerousError", 1])

    const { history = [], idempotencyKey, state } = world.record()
    expect([state._tag, idempotencyKey === first.idempotencyKey]).toEqual(["Unknown", false])
    expect(history.filter(({ event }) => event === "reported")).toMatchObject([
      { idempotencyKey: first.idempotencyKey }
    ])
  })

  scenario("after the next claim has succeeded: it is reopened, once", function* (world) {
    const first = yield* ruledOut(true)
    yield* refundOn(FakeRemote.make()).call(order)
    const paid = Confirmations.report(first, Verdict.applied(R1), webhook)
    expect([yield* paid, yield* paid]).toEqual(["reopened", "left_for_person"])
    yield* Confirmations.resolve(world.record(), Verdict.applied(R1), person)
    expect([yield* paid, world.record().state._tag]).toEqual(["unchanged", "Applied"])
  })

  scenario("and the sender then dies: verify does not settle the write", function* (world) {
    const first = yield* ruledOut(true)
    const remote = FakeRemote.make({ sends: ["lose-reply"] })
    const frozen = yield* TestClock.make({ warningDelay: "1 hour" })
    const refund = refundOn(remote, { verify: remote.verify })
    yield* start(Effect.provideService(Effect.ignore(refund.call(order)), Clock.Clock, frozen))
    yield* Confirmations.report(first, Verdict.applied(R1), webhook)
    yield* TestClock.adjust("1 minute")
    expect((yield* failureOf(refund.call(order)))._tag).toBe("DangerousError")
    yield* Confirmations.resolve(world.record(), Verdict.applied(R1), person)
    expect([yield* refund.call(order), world.record().earlierLanding]).toEqual([R1, undefined])
  })

  scenario("a failure under that key, or a key that was never sent, changes nothing", function* (world) {
    const first = yield* ruledOut(true)
    yield* refundOn(FakeRemote.make()).call(order)
    const errors = yield* Effect.all([
      Effect.flip(Confirmations.report(first, Verdict.notApplied, webhook)),
      Effect.flip(Confirmations.report({ ...first, idempotencyKey: "other" }, Verdict.applied(R1), webhook)),
      Effect.flip(Confirmations.report({ ...first, handle: "x".repeat(1001) }, Verdict.applied(R1), webhook))
    ])
    expect(errors.map(({ code }) => code)).toEqual(["key_conflict", "key_conflict", "invalid_param"])
    expect(world.record().state._tag).toBe("Applied")
  })
})

describe("two jobs under one key", () => {
  /** Job 1's reply is lost, and the write is ruled out. Job 2 is then accepted under the same key. */
  const secondJob = Effect.fnUntraced(function* () {
    yield* ruledOut(false)
    let jobs = 1
    const payout = Tool.write({ ...refundBasics, run: () => Effect.sync(() => Tool.accepted(`job-${++jobs}`)) })
    yield* Effect.flip(payout.call(order))
    return { payout, write: (yield* World).record(), jobs: () => jobs }
  })

  for (const handle of [undefined, "job-1"]) {
    scenario(`a failure with the handle ${handle} is left for a person, and job 2's payment settles it`, function* () {
      const { payout, write, jobs } = yield* secondJob()
      const failed = Confirmations.report({ ...write, handle }, Verdict.notApplied, webhook)
      expect([yield* failed, yield* failed]).toEqual(["left_for_person", "left_for_person"])
      expect((yield* Effect.flip(payout.call(order)))._tag).toBe("DangerousError")
      expect(yield* Confirmations.report({ ...write, handle: "job-2" }, Verdict.applied(R1), webhook)).toBe("settled")
      expect([yield* payout.call(order), jobs()]).toEqual([R1, 2])
      expect((yield* eventsOf(write.writeId)).filter((event) => event === "reported")).toHaveLength(2)
    })
  }

  scenario("a failure with job 2's handle rules the write out", function* () {
    const { write } = yield* secondJob()
    expect(yield* Confirmations.report({ ...write, handle: "job-2" }, Verdict.notApplied, webhook)).toBe("settled")
  })

  scenario("job 1's failure does not reopen job 2's payment, but is kept", function* (world) {
    const { write } = yield* secondJob()
    yield* Confirmations.report({ ...write, handle: "job-2" }, Verdict.applied(R1), webhook)
    expect(yield* Confirmations.report({ ...write, handle: "job-1" }, Verdict.notApplied, webhook)).toBe("unchanged")
    expect(world.record()).toMatchObject({ state: { _tag: "Applied" } })
    expect(world.record().history?.at(-1)?.note).toContain("job-1")
  })

  scenario("job 1's payment goes to a person, since job 2 may pay too", function* () {
    const { write } = yield* secondJob()
    expect(yield* Confirmations.report({ ...write, handle: "job-1" }, Verdict.applied(R1), webhook)).toBe("reopened")
    const second = Confirmations.report({ ...write, handle: "job-2" }, Verdict.applied(R1), webhook)
    expect(yield* second).toBe("left_for_person")
  })
})

scenario("a person who has not seen word of a payment cannot rule a reopened write out", function* (world) {
  yield* refundOn(FakeRemote.make()).call(order)
  yield* Confirmations.reopen(world.record(), { ...person, note: "It may have bounced" })
  const seen = world.record()
  yield* Confirmations.report(seen, Verdict.applied(R1), webhook)
  expect(yield* Effect.flip(Confirmations.resolve(seen, Verdict.notApplied, person))).toMatchObject({
    code: "key_conflict"
  })
})

scenario("reopening keeps no part of a result that holds a secret", function* (world) {
  const success = Schema.Struct({ code: Schema.Redacted(Schema.String) })
  const run = () => Effect.succeed({ code: Redacted.make("GIFT-1234") })
  yield* Tool.write({ ...refundBasics, success, run }).call(order)
  yield* Confirmations.reopen(world.record(), { ...person, note: "Look again" })
  expect(JSON.stringify(world.record())).not.toContain("GIFT-1234")
})
