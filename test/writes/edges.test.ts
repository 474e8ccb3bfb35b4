import { expect } from "@effect/vitest"
import { Clock, Effect } from "effect"
import { PermanentError } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { failureOf, start } from "../support/time.ts"
import { order, refundOn, scenario } from "../support/writes.ts"

scenario("a call that stalls past its deadline before it reaches the store does not rule the write out", function* () {
  const remote = FakeRemote.make()
  const refund = refundOn(remote, { deadline: 1000 })
  yield* refund.call(order)
  let now = 0
  const jumping: Clock.Clock = Object.create(yield* Clock.Clock, {
    currentTimeMillisUnsafe: { value: () => (now += 1000) },
    currentTimeMillis: { value: Effect.sync(() => (now += 1000)) }
  })
  const error = yield* Effect.flip(Effect.provideService(refund.call(order), Clock.Clock, jumping))
  expect([error.code, remote.sends.length]).toEqual(["store_unavailable", 1])
})

scenario("a deadline that ends a wait for the owner is not blamed on the store", function* (world) {
  const remote = FakeRemote.make({ sends: ["lose-reply"] })
  yield* start(Effect.ignore(refundOn(remote).call(order)))
  world.interference.read = Effect.delay(1)
  expect(yield* failureOf(refundOn(remote, { deadline: 1000 }).call(order))).toMatchObject({
    _tag: "DangerousError",
    message: expect.stringContaining("the deadline passed")
  })
})

scenario("a store that refuses to renew a lease does not change the write's key", function* (world) {
  const remote = FakeRemote.make({ sends: ["rate-limit"] })
  const refund = refundOn(remote, { resend: "not-applied" })
  world.interference.compareAndSet = () => {
    delete world.interference.compareAndSet
    return Effect.fail(new PermanentError({ code: "internal_error", message: "The store is read-only." }))
  }
  expect(yield* failureOf(refund.call(order))).toMatchObject({ code: "internal_error", applied: "no" })
  yield* refund.call(order)
  const [first, second] = remote.sends
  expect([remote.sends.length, second?.idempotencyKey]).toEqual([2, first?.idempotencyKey])
})

scenario("a send in doubt is red even when it took the call's last round and its record is gone", function* (world) {
  const remote = FakeRemote.make({ sends: ["reset"] })
  let claims = 0
  world.interference.insert = (insert) => (++claims < 64 ? Effect.succeed(false as never) : insert)
  world.interference.compareAndSet = () => Effect.succeed(false as never)
  world.interference.read = () => Effect.succeed(undefined as never)
  expect([(yield* failureOf(refundOn(remote).call(order)))._tag, yield* remote.count]).toEqual(["DangerousError", 1])
})
