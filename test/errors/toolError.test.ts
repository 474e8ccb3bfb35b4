import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Schema } from "effect"
import { DangerousError, PermanentError, ToolError, TransientError } from "effect-triage"

const message = "It failed."
const yellow = (code: ToolError.TransientCode) => new TransientError({ code, message })
const orange = (code: ToolError.PermanentCode) => new PermanentError({ code, message })
const red = new DangerousError({ message, writeId: "w", idempotencyKey: "k" })

describe("an error made from a code and a message", () => {
  it.each([
    [yellow("timeout"), "maybe", "change_params"],
    [yellow("rate_limited"), "no", "wait_or_degrade"],
    [yellow("server_error"), "maybe", "degrade_or_stop"],
    [yellow("network"), "maybe", "degrade_or_stop"],
    [yellow("circuit_open"), "no", "wait_or_degrade"],
    [yellow("store_unavailable"), "no", "wait_or_degrade"],
    [orange("invalid_param"), "no", "fix_params"],
    [orange("not_found"), "no", "correct_input"],
    [orange("unknown_tool"), "no", "correct_input"],
    [orange("permission_deny"), "no", "ask_user"],
    [orange("business_reject"), "no", "stop_report"],
    [orange("key_conflict"), "no", "stop_report"],
    [orange("loop_detected"), "no", "stop_report"],
    [orange("cancelled"), "maybe", "stop_report"],
    [orange("internal_error"), "maybe", "stop_report"]
  ])("has the defaults of $0.code", (error, applied, action) => {
    expect([error.applied, ToolError.strategy(error)]).toEqual([applied, action])
  })

  it("is red with the code dangerous_write", () => {
    expect([red._tag, red.code, ToolError.strategy(red)]).toEqual([
      "DangerousError",
      "dangerous_write",
      "verify_or_stop"
    ])
  })

  it("keeps an applied and a suggested action of its own", () => {
    const error = new TransientError({ code: "timeout", message, applied: "no", suggestedAction: "ask_user" })
    expect([error.applied, ToolError.strategy(error)]).toEqual(["no", "ask_user"])
  })

  it("gets the same default from make and from decoding", () => {
    expect(TransientError.make({ code: "rate_limited", message }).applied).toBe("no")
    const decoded = Schema.decodeSync(PermanentError)({ _tag: "PermanentError", code: "cancelled", message })
    expect(decoded.applied).toBe("maybe")
  })

  it("survives a round trip through JSON", () => {
    const codec = Schema.fromJsonString(Schema.toCodecJson(TransientError))
    const error = new TransientError({ code: "network", message, applied: "no", retryAfter: Duration.seconds(2) })
    expect(Schema.decodeSync(codec)(Schema.encodeSync(codec)(error))).toEqual(error)
  })
})

describe("ToolError.handle", () => {
  const handled = (failure: ToolError.ToolError | Error) =>
    Effect.fail(failure).pipe(
      ToolError.handle({
        TransientError: (error) => Effect.succeed(`yellow ${error.code}`),
        PermanentError: (error) => Effect.succeed(`orange ${error.code}`),
        DangerousError: (error) => Effect.succeed(`red ${error.writeId}`)
      })
    )

  it.effect("gives each colour to its handler", () =>
    Effect.gen(function* () {
      const results = yield* Effect.forEach([yellow("network"), orange("not_found"), red], handled)
      expect(results).toEqual(["yellow network", "orange not_found", "red w"])
    })
  )

  it.effect("lets any other error pass", () =>
    Effect.gen(function* () {
      const other = new Error("other")
      expect(yield* Effect.flip(handled(other))).toBe(other)
    })
  )
})
