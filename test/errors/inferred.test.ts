import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Classify, PermanentError } from "effect-triage"
import { Http } from "effect-triage/http"
import { FetchHttpClient } from "effect/http"
import { reply, serve } from "../../examples/support/loopback.ts"
import { isInferred } from "../../src/errors/marks.ts"
import { errorWith } from "./outcome.ts"

const own = new PermanentError({ code: "not_found", message: "No such order" })

const everyWay = (thrown: unknown, options?: Classify.Options) =>
  Effect.all([
    Effect.succeed(Classify.error(thrown, options)),
    Effect.flip(Classify.tryPromise(() => Promise.reject(thrown), options)),
    Effect.flip(Classify.failures(Effect.fail(thrown), options))
  ]).pipe(Effect.map((errors) => errors.map(isInferred)))

it("sendsOnce does not outrank the trace of an earlier request", () => {
  expect(Classify.error({ status: 404, redirected: true }, { sendsOnce: true }).applied).toBe("maybe")
})

describe("a refusal counts as inferred", () => {
  it.effect("when it was read from what a client threw, also by a rule", () =>
    Effect.gen(function* () {
      expect(yield* everyWay(errorWith({ status: 404 }))).toEqual([true, true, true])
      expect(yield* everyWay(errorWith({ status: 404 }), { rules: [() => own] })).toEqual([true, true, true])
      expect(isInferred(own)).toBe(false)
    })
  )

  it.effect("when it was read from a Response", () =>
    Effect.map(Effect.flip(Classify.response(new Response("", { status: 404 }))), (error) =>
      expect(isInferred(error)).toBe(true)
    )
  )

  it.effect.each([true, false])("unless the client sends once (sendsOnce: %s)", (sendsOnce) =>
    Effect.gen(function* () {
      const thrown = errorWith({ status: 404 })
      const others = yield* Effect.all([
        Effect.flip(Effect.fail(thrown).pipe(Classify.failures({ sendsOnce }))),
        Effect.flip(Classify.response(new Response("", { status: 404 }), { sendsOnce })),
        Effect.flip(Classify.response(new Response("{}"), { sendsOnce, successRules: [() => own] }))
      ])
      const marks = [
        ...(yield* everyWay(thrown, { sendsOnce })),
        ...(yield* everyWay(thrown, { sendsOnce, rules: [() => own] })),
        ...others.map(isInferred)
      ]
      expect(marks).toEqual(Array.from({ length: 9 }, () => !sendsOnce))
    })
  )

  it("still, when sendsOnce is given only to a later Classify", () => {
    expect(isInferred(Classify.error(Classify.error({ status: 404 }), { sendsOnce: true }))).toBe(true)
  })

  it.effect("not when the user built it", () =>
    Effect.map(everyWay(own), (marks) => expect(marks).toEqual([false, false, false]))
  )

  it.live("not when Http.client saw it, even if it is classified again", () =>
    Effect.gen(function* () {
      const url = yield* serve((_, response) => reply(response, 404, {}))
      const error = yield* Effect.flip(Classify.failures((yield* Http.client).post(url)))
      expect([error.code, isInferred(error)]).toEqual(["not_found", false])
    }).pipe(Effect.provide(FetchHttpClient.layer))
  )
})
