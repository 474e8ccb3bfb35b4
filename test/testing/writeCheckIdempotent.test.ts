import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { PermanentError, Tool } from "effect-triage"
import { WriteCheck } from "effect-triage/testing"
import { found } from "./writeCheckKit.ts"

type Run = (closed: Array<number>, issue: number) => Effect.Effect<unknown, PermanentError>

const closeOnce: Run = (closed, issue) => Effect.sync(() => closed.includes(issue) || closed.push(issue))

const check = (run: Run, { needsApproval = false, params = (issue: number) => ({ issue }) } = {}) => {
  const closed: Array<number> = []
  const tool = Tool.idempotent({
    name: "close",
    description: "Close an issue",
    parameters: Schema.Struct({ issue: Schema.Int }),
    success: Schema.Void,
    needsApproval,
    run: ({ issue }) => Effect.asVoid(run(closed, issue))
  })
  return WriteCheck.report(tool, { params, count: () => closed.length })
}

it.effect.each([false, true])("passes a tool that sets a state (needsApproval: %s)", (needsApproval) =>
  Effect.gen(function* () {
    const { text, trials } = yield* check(closeOnce, { needsApproval })
    expect(text).toContain("passed")
    expect(trials).toContain("every reply is lost")
    expect(trials).toContain("the process crashes once the write is recorded as unconfirmed")
  })
)

it.effect("fails a tool that makes something happen each time, and names Tool.write", () =>
  Effect.gen(function* () {
    const report = yield* check((closed, issue) => Effect.sync(() => closed.push(issue)))
    expect(found(report)).toEqual(["duplicate run"])
    expect(report.text).toContain("use `Tool.write` with a `key`")
  })
)

it.effect("fails a tool that reports a repeat as a failure", () =>
  Effect.gen(function* () {
    const gone = new PermanentError({ code: "not_found", message: "No open issue has that number." })
    const report = yield* check((closed, issue) =>
      closed.includes(issue) ? Effect.fail(gone) : closeOnce(closed, issue)
    )
    expect(found(report)).toEqual(["false-report run"])
    expect(report.text).toContain("take that answer for a success")
  })
)

it.effect("proves nothing if the state never changes, or if every trial sets the same one", () =>
  Effect.gen(function* () {
    expect(found(yield* check(() => Effect.void))).toEqual(["unproven count"])
    const report = yield* check(closeOnce, { params: () => ({ issue: 1 }) })
    expect(found(report)).toEqual(["unproven params"])
    expect(report.text).toContain("Two trials had the same parameters.")
  })
)
