import { describe, expect, it } from "@effect/vitest"
import { Clock, Effect, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Classify, Tool, TransientError, Verdict } from "effect-triage"
import type { ToolError } from "effect-triage"
import { Durable } from "effect-triage/workflow"
import { A, listedTools, run, shopWith, thenFail } from "./flow.ts"
import { inMemory, withNoRoomToPark } from "./memory.ts"

const LAG = 30_000

/** The first request of the unsure tool is refused with `status`. If `hasLanded`, its client had sent one before that. */
const setUp = (status: number, hasLanded: boolean, settings: { readonly refusals?: number } = {}) => {
  const { shop, write, options } = shopWith()
  const state = { requests: 0, shownAt: Infinity, canVerify: true }
  const unsure = (name: string) =>
    Tool.write({
      ...options(name),
      settleAfter: "1 minute",
      run: (order, context) =>
        Effect.gen(function* () {
          if (++state.requests > (settings.refusals ?? 1)) return yield* options(name).run(order, context)
          if (hasLanded) {
            yield* options(name).run(order, context)
            state.shownAt = (yield* Clock.currentTimeMillis) + LAG
          }
          return yield* Classify.error(Object.assign(new Error("Refused"), { status }))
        }),
      verify: () =>
        Effect.flatMap(Clock.currentTimeMillis, (now) =>
          state.canVerify
            ? Effect.succeed(now >= state.shownAt ? Verdict.applied({ receipt: "found" }) : Verdict.absent)
            : Effect.fail(new TransientError({ code: "server_error", message: "Down." }))
        )
    })
  const reserve = Durable.call(write("reserve"), A, { undo: () => write("release").call(A) })
  return { steps: () => shop.stepsOf("A"), write, unsure, reserve, state }
}

const later = TestClock.adjust("11 minutes")

const parkings = { "in memory": <A, E, R>(self: Effect.Effect<A, E, R>) => self, "by suspending": withNoRoomToPark }

describe.each(Object.entries(parkings))("a refusal that may hide a send parks a workflow %s", (_how, parking) => {
  const provide = <A, E, R>(self: Effect.Effect<A, E, R>) => parking(Effect.provide(self, inMemory))

  for (const [status, code] of [
    [401, "permission_deny"],
    [429, "rate_limited"]
  ] as const) {
    it.effect(`which goes on if the write behind a ${status} has landed`, () =>
      Effect.gen(function* () {
        const { steps, unsure, reserve } = setUp(status, true)
        const { ending } = yield* run(Effect.andThen(reserve, Durable.call(unsure("charge"), A)))
        expect([yield* ending, steps()]).toEqual(["waiting", ["reserve", "charge"]])
        yield* later
        expect([yield* ending, steps()]).toEqual([{ receipt: "found" }, ["reserve", "charge"]])
      }).pipe(provide)
    )

    it.effect(`which gets a ${status} once that is confirmed, and does not send the write again`, () =>
      Effect.gen(function* () {
        const { steps, unsure, reserve, state } = setUp(status, false)
        const { ending } = yield* run(Effect.andThen(reserve, Durable.call(unsure("charge"), A)))
        expect([yield* ending, steps()]).toEqual(["waiting", ["reserve"]])
        yield* later
        expect([yield* ending, steps(), state.requests]).toMatchObject([{ code }, ["reserve", "release"], 1])
      }).pipe(provide)
    )
  }

  it.effect("for as long as verify gives no answer", () =>
    Effect.gen(function* () {
      const { steps, unsure, reserve, state } = setUp(401, true)
      state.canVerify = false
      const { ending } = yield* run(Effect.andThen(reserve, Durable.call(unsure("charge"), A)))
      yield* later
      expect([yield* ending, steps()]).toEqual(["waiting", ["reserve", "charge"]])
      state.canVerify = true
      yield* later
      expect(yield* ending).toEqual({ receipt: "found" })
    }).pipe(provide)
  )

  it.effect("which sends its own request once another caller's refusal is confirmed", () =>
    Effect.gen(function* () {
      const { steps, unsure } = setUp(401, false)
      yield* Effect.flip(unsure("charge").call(A))
      const { ending } = yield* run(Durable.call(unsure("charge"), A))
      yield* later
      expect([yield* ending, steps()]).toEqual([{ receipt: "charge-A" }, ["charge"]])
    }).pipe(provide)
  )

  for (const hasLanded of [true, false]) {
    const what = hasLanded ? "had landed" : "had not landed"
    const sequence = <R>(run: () => Effect.Effect<unknown, ToolError.ToolError, R>) =>
      Tool.sequence({ name: "pay", description: "Pay", parameters: Schema.Struct({}), success: Schema.Any, run })

    it.effect(`though a sequence has caught the refusal of a write that ${what}`, () =>
      Effect.gen(function* () {
        const { unsure, state } = setUp(401, hasLanded)
        const pay = sequence(() => Effect.orElseSucceed(unsure("charge").call(A), () => "unpaid"))
        const { ending } = yield* run(Durable.call(pay, {}))
        expect(yield* ending).toBe("waiting")
        yield* later
        expect([yield* ending, state.requests]).toEqual([hasLanded ? { receipt: "found" } : "unpaid", 1])
      }).pipe(provide)
    )

    it.effect(`before a sequence falls back from a write that ${what}`, () =>
      Effect.gen(function* () {
        const { steps, write, unsure } = setUp(401, hasLanded, { refusals: Infinity })
        const pay = sequence(() => Effect.catch(unsure("charge").call(A), () => write("invoice").call(A)))
        const { ending } = yield* run(Durable.call(pay, {}))
        yield* later
        expect(yield* ending).toEqual({ receipt: hasLanded ? "found" : "invoice-A" })
        expect(steps()).toEqual([hasLanded ? "charge" : "invoice"])
      }).pipe(provide)
    )

    it.effect(`when a step that ${what} is cut short by a failure beside it`, () =>
      Effect.gen(function* () {
        const { steps, write, unsure } = setUp(401, hasLanded)
        const charge = Durable.call(unsure("charge"), A, { undo: () => write("refund").call(A) })
        const { ending } = yield* run(Effect.all([charge, thenFail(Effect.sleep("5 seconds"))], { concurrency: 2 }))
        yield* later
        expect([yield* ending, steps()]).toMatchObject([
          { code: "business_reject" },
          hasLanded ? ["charge", "refund"] : []
        ])
      }).pipe(Effect.provide(inMemory))
    )

    it.effect(`before it gives up an undo that ${what}`, () =>
      Effect.gen(function* () {
        const { steps, write, unsure, reserve } = setUp(401, hasLanded)
        const charge = Durable.call(write("charge"), A, { undo: () => unsure("refund").call(A) })
        yield* run(thenFail(Effect.andThen(reserve, charge)))
        expect([steps().includes("release"), yield* listedTools]).toEqual([false, []])
        yield* later
        expect([steps().slice(2), yield* listedTools]).toEqual(
          hasLanded ? [["refund", "release"], []] : [["release"], ["refund"]]
        )
      }).pipe(provide)
    )
  }
})
