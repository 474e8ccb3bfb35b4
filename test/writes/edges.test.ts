import { expect } from "@effect/vitest"
import { Clock, Effect, Schema, SchemaGetter } from "effect"
import { Confirmations, IdempotencyStore, PermanentError, Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { failureOf, start } from "../support/time.ts"
import { order, refundOn, scenario, storeDown } from "../support/writes.ts"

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

const shape = { name: "other", description: "", parameters: Schema.Struct({}), success: Schema.Unknown }

scenario("a tool that fails inside a write does not make the write look unsent", function* () {
  const remote = FakeRemote.make()
  const missing = new PermanentError({ code: "not_found", message: "No such receipt." })
  const receipt = Tool.read({ ...shape, run: () => Effect.fail(missing) })
  const refund = Tool.write({
    ...shape,
    key: () => "A-17",
    run: (params, context) => Effect.andThen(remote.send(params, context), receipt.call({})),
    verify: remote.verify
  })
  expect([yield* refund.call({}), yield* refund.call({})]).toEqual([{ receipt: "R-1" }, { receipt: "R-1" }])
  expect([yield* remote.count, (yield* Effect.flip(receipt.call({}))).applied]).toEqual([1, "no"])
})

scenario("a result that could not be encoded is not replayed as an empty one", function* () {
  const [odd, empty] = [{ at: new Date(0) }, undefined].map((value, n) =>
    Tool.write({ ...shape, key: () => String(n), run: () => Effect.succeed(value) }).call({})
  )
  expect(yield* Effect.andThen(odd!, Effect.flip(odd!))).toMatchObject({ code: "key_conflict" })
  expect(yield* Effect.andThen(empty!, empty!)).toBeUndefined()
})

scenario("parameters that cannot be stored are a bug, and not the caller's to mend", function* (world) {
  const id = Schema.String.pipe(
    Schema.decodeTo(Schema.String, {
      decode: SchemaGetter.passthrough(),
      encode: SchemaGetter.forbidden(() => "One way only.")
    })
  )
  const tool = Tool.write({ ...shape, parameters: Schema.Struct({ id }), key: () => "k", run: () => Effect.void })
  expect(yield* Effect.flip(tool.call({ id: "a" }))).toMatchObject({ code: "internal_error", applied: "no" })
  expect([world.operations, world.logs]).toEqual([[], [expect.stringContaining("One way only.")]])
})

scenario("a timeout with no practical end still makes a record that can be stored", function* (world) {
  const remote = FakeRemote.make({ sends: ["lose-reply"] })
  yield* start(Effect.ignore(refundOn(remote, { timeout: Number.MAX_SAFE_INTEGER }).call(order)))
  expect([Schema.is(IdempotencyStore.WriteRecord)(world.record()), remote.sends.length]).toEqual([true, 1])
  expect(yield* Confirmations.pending()).toEqual([])
})

scenario("a call that cannot read an earlier call's record says that the write may have been made", function* (world) {
  const refund = refundOn(FakeRemote.make())
  yield* refund.call(order)
  world.interference.read = () => storeDown
  expect(yield* failureOf(refund.call(order))).toMatchObject({
    code: "store_unavailable",
    message: expect.stringContaining("An earlier one may have made the write")
  })
})
