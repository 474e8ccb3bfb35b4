import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Breaker, TransientError } from "effect-triage"
import { breakerSuite, call, failTimes } from "./breakerSuite.ts"

describe("Breaker.layer", () => {
  breakerSuite({ layer: Breaker.layer })

  it.effect("forgets old closed circuits before open ones when there are too many", () =>
    Effect.gen(function* () {
      const failure = Effect.fail(new TransientError({ code: "network", message: "down" }))
      yield* failTimes(2)
      yield* call(failure, "old")
      for (let n = 0; n < 10_000; n++) yield* call(failure, `new-${n}`)
      yield* call(failure, "old")
      expect([yield* Breaker.state("a"), yield* Breaker.state("old")]).toEqual(["open", "closed"])
    }).pipe(Effect.provide(Breaker.layer({ threshold: 2 })))
  )
})
